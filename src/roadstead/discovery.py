"""How a client finds a server: from the environment, or from the note that a server on this machine leaves."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path

from roadstead.core.errors import Code, RoadsteadError


class NoServerError(RoadsteadError):
    def __init__(self, message: str) -> None:
        super().__init__(Code.TEMPORARILY_UNAVAILABLE, message)


def home() -> Path:
    return Path(os.environ.get("ROADSTEAD_HOME") or Path.home() / ".roadstead")


def default_data_folder() -> Path:
    return home() / "data"


@contextlib.contextmanager
def announce(url: str, token: str) -> Iterator[None]:
    """The note is locked while its server lives, so one that a killed server left is never believed."""
    folder = home() / "servers"
    path = folder / f"{os.getpid()}.json"
    with contextlib.ExitStack() as stack:
        # A server with no home, as in many containers, still runs; its clients are told the URL and token.
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_suffix(".new")
            note = stack.enter_context(
                os.fdopen(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "w")
            )
            fcntl.flock(note, fcntl.LOCK_EX)
            json.dump({"url": url, "token": token}, note)
            note.flush()
            draft.replace(path)
            stack.callback(path.unlink, missing_ok=True)
        yield


def find_server(url: str | None = None, token: str | None = None) -> tuple[str, str]:
    url = (url or os.environ.get("ROADSTEAD_URL") or "").rstrip("/")
    token = token or os.environ.get("ROADSTEAD_TOKEN")
    if url and token:
        return url, token
    # An agent must never come by the admin's token.
    local = {} if os.environ.get("ROADSTEAD_WORKER") else _local_servers()
    if not url:
        if len(local) > 1:
            raise RoadsteadError(
                Code.BAD_REQUEST,
                f"Several servers are running. Set ROADSTEAD_URL to one of: {', '.join(local)}",
            )
        if not local:
            raise NoServerError(
                "No server is running here. Start one with `roadstead serve`, or set ROADSTEAD_URL."
            )
        url = next(iter(local))
    token = token or local.get(url.replace("://localhost:", "://127.0.0.1:"))
    if not token:
        raise RoadsteadError(Code.UNAUTHENTICATED, f"Set ROADSTEAD_TOKEN to your token for {url}.")
    return url, token


def _local_servers() -> dict[str, str]:
    servers = {}
    for path in sorted((home() / "servers").glob("*.json")):
        with contextlib.suppress(FileNotFoundError), path.open() as note:
            try:
                fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                fields = json.load(note)
                servers[fields["url"]] = fields["token"]
            else:
                path.unlink()
    return servers
