"""The web app's links, as a starting server shows them. Output that may be a log gets no secret."""

import os
import sys
import threading
from urllib.parse import urlencode

from roadstead.auth.login import login_link
from roadstead.review import links
from roadstead.serving.services import Services


async def print_console(services: Services, url: str, admin_token: str, command: str) -> None:
    if sys.stdout.isatty():
        link = await login_link(services.directory, url, admin_token)
        print(f"  Console:    {link}  (signs you in once)", flush=True)
    else:
        print(f"  Console:    {url}/app/  (`{command} login` prints a link that signs you in)", flush=True)


async def print_agent(services: Services, url: str, name: str, command: str) -> None:
    print(f"  Playground: {url}{_playground(name)}")
    if not sys.stdout.isatty():
        print(f"  Review app: `{command} status {name}` prints its secret link", flush=True)
        return
    endpoint = services.fleet.endpoint(name)
    if link := (await links.app_of(services, endpoint)).url(services.vault, f"{url}/", endpoint):
        print(f"  Review app: {link}", flush=True)


async def open_playground(services: Services, url: str, admin_token: str, name: str) -> None:
    import webbrowser

    # Without a desktop, `webbrowser` would start a text browser in this terminal.
    has_desktop = sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if not (sys.stdout.isatty() and has_desktop):
        return
    page, _, code = (await login_link(services.directory, url, admin_token)).partition("#")
    link = f"{page}?{urlencode({'next': _playground(name)})}#{code}"
    # Some browsers return only when they are closed, which must not keep the server from stopping.
    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _playground(name: str) -> str:
    return f"/app/playground?endpoint={name}"
