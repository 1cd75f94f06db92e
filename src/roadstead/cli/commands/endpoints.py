"""Commands that look at and change running endpoints."""

import contextlib
import re
import time
from typing import Annotated, Any

from cyclopts import App, Parameter

from roadstead.cli.output import print_json, print_table, printable
from roadstead.core.errors import bad_request
from roadstead.core.items import Json


def register(app: App) -> None:
    app.command(list_endpoints, name="list")
    for command in (status, logs, traffic, rollback, delete):
        app.command(command)


def _call(method: str, *segments: str, body: Any = None, **options: Any) -> Any:
    from roadstead.client import Client, path

    return Client().call(method, path("endpoints", *segments), body, **options)


def list_endpoints(*, json: bool = False) -> None:
    """List the endpoints that you may see."""
    endpoints = _call("GET")
    if json:
        print_json(endpoints)
    elif not endpoints:
        print("There are no endpoints. `roadstead deploy agent.py` makes one.")
    else:
        rows = [
            (e["name"], "ready" if e["is_ready"] else "not ready", _split(e), e["query_endpoint"])
            for e in endpoints
        ]
        print_table(("ENDPOINT", "STATE", "TRAFFIC", "URL"), rows)


def status(name: str, /, *, json: bool = False) -> None:
    """Show an endpoint's addresses, tables and versions."""
    _show(_call("GET", name), json)


def traffic(name: str, /, *shares: str, json: bool = False) -> None:
    """Split an endpoint's traffic, as in `roadstead traffic helper v1=90 v2=10`.

    Args:
        name: The endpoint.
        shares: VERSION=PERCENT. One alone leaves the rest to the others. With none, the split is shown.
        json: Print the endpoint as JSON.
    """
    matches = [re.fullmatch(r"(.+)=(\d+)%?", share) for share in shares]
    if not all(matches):
        raise bad_request("Write each share as VERSION=PERCENT, such as v2=10.")
    split = {match[1]: int(match[2]) for match in matches if match}
    _show(_call("PUT", name, "traffic", body={"shares": split}) if split else _call("GET", name), json)


def rollback(name: str, /, *, json: bool = False) -> None:
    """Return an endpoint to the traffic split that it had before."""
    _show(_call("POST", name, "rollback"), json)


def delete(
    name: str, version: str | None = None, /, *, delete_logs: bool = False, json: bool = False
) -> None:
    """Delete an endpoint, or one of its versions. Stored turns are kept.

    Args:
        name: The endpoint.
        version: Delete only this version.
        delete_logs: Also erase the endpoint's stored turns and logs, for good.
        json: Print the result as JSON.
    """
    if version is not None:
        if delete_logs:
            raise bad_request("--delete-logs goes with a whole endpoint, not with one version.")
        _show(_call("DELETE", name, "versions", version), json)
        return
    result = _call("DELETE", name, params={"delete_logs": delete_logs})
    kept = (
        f"Its turns stay in {', '.join(result['kept_tables'])}."
        if result["kept_tables"]
        else "So are its turns."
    )
    print_json(result) if json else print(f"{name} is deleted. {kept}")


def logs(
    name: str,
    version: str | None = None,
    /,
    *,
    build: bool = False,
    follow: Annotated[bool, Parameter(alias="-f")] = False,
    json: bool = False,
) -> None:
    """Show what a version's workers printed.

    Args:
        name: The endpoint.
        version: The version. By default, the newest.
        build: Show how its environment was built instead.
        follow: Keep showing what is added.
        json: Print the text and its offset as JSON.
    """
    from roadstead.client import Client, path

    client = Client()
    versions = client.call("GET", path("endpoints", name))["versions"]
    if not versions:
        raise bad_request(f"The endpoint {name} has no version.")
    address = path("endpoints", name, "versions", version or str(versions[-1]["number"]), "logs")
    params: Json = {"kind": "build" if build else "run"}
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            log = client.call("GET", address, params=params)
            if log["text"] or not follow:
                print_json(log) if json else print(printable(log["text"]), end="", flush=True)
            if not follow:
                return
            params["offset"] = log["offset"]
            time.sleep(0 if log["text"] else 0.3)


def _split(endpoint: Json) -> str:
    return ", ".join(f"{v['name']} {v['traffic']}%" for v in endpoint["versions"] if v["traffic"]) or "none"


def _show(endpoint: Json, as_json: bool) -> None:
    if as_json:
        print_json(endpoint)
        return
    print(f"{endpoint['name']} is {'ready' if endpoint['is_ready'] else 'not ready'}")
    print(f"  Call it:  {endpoint['query_endpoint']}")
    if endpoint["review_app_url"]:
        print(f"  Review:   {endpoint['review_app_url']}")
    print(f"  Tables:   {', '.join(endpoint['tables'])}\n")
    rows = [
        (
            v["name"],
            v["state"],
            f"{v['traffic']}%",
            v["workers"],
            v["style"],
            _model(v),
            _moment(v["created_at"]),
        )
        for v in endpoint["versions"]
    ]
    print_table(("VERSION", "STATE", "TRAFFIC", "WORKERS", "STYLE", "MODEL", "CREATED"), rows)
    for version in endpoint["versions"]:
        if version["message"]:
            print(printable(f"\n{version['name']}: {version['message']}"))


def _model(version: Json) -> str:
    return "/".join(filter(None, (version["model_name"], version["model_version"])))


def _moment(milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(milliseconds / 1000))
