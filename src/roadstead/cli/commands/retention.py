"""Commands that delete stored data: by its age, or by whose it is."""

from typing import Any

from cyclopts import App

from roadstead.cli.output import print_json, print_table, printable
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    app.command(retention)
    app.command(erase)


def retention(
    name: str, /, *, days: int | None = None, forever: bool = False, dry_run: bool = False, json: bool = False
) -> None:
    """Show or set how long an endpoint keeps its turns.

    Args:
        name: The endpoint.
        days: Delete turns for good once they are this many days old.
        forever: Keep everything, as a new endpoint does.
        dry_run: Count the turns that would go, and change nothing.
        json: Print the result as JSON.
    """
    from roadstead.client import Client, path

    if days is not None and forever:
        raise bad_request("Give either --days or --forever.")
    body = {"days": days, "dry_run": dry_run} if days is not None or forever else None
    found = Client().call("PUT" if body else "GET", path("endpoints", name, "retention"), body)
    keeps = "would keep" if body and dry_run else "keeps"
    if json:
        print_json(found)
    elif found["days"] is None:
        print(f"{name} {keeps} every turn.")
    else:
        print(
            f"{name} {keeps} turns for {found['days']:,} day(s). Older, and due for deletion: {found['expired']:,}."
        )


def erase(
    principal: str | None = None,
    /,
    *,
    user_id: str | None = None,
    sent_by: str | None = None,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Delete one person's data from every endpoint, for good. Only an admin may.

    Args:
        principal: The name of a user, a guest or someone in a channel, as their turns show it.
        user_id: Instead, the label that an app gave their turns.
        sent_by: Take the label only as this principal sent it, where two apps use the same ids.
        dry_run: Count what would go, and change nothing.
        json: Print the report as JSON.
    """
    from roadstead.client import Client, path

    if (principal is None) == (user_id is None):
        raise bad_request("Give either a principal's name or --user-id LABEL.")
    if sent_by is not None and user_id is None:
        raise bad_request("--sent-by goes with --user-id.")
    body = {"principal": principal, "user_id": user_id, "sent_by": sent_by, "dry_run": dry_run}
    report = Client().call("POST", path("erasures"), body, timeout=None)
    print_json(report) if json else _show(report)


def _show(report: dict[str, Any]) -> None:
    if report["rows"]:
        print("This would be erased. Nothing has changed." if report["dry_run"] else "Erased:")
        print_table(("TABLE", "ROWS"), report["rows"].items())
    else:
        print("Nothing is stored under that name. It must match exactly, in case too.")
    if report["turns"]:
        print(
            "\nTurns by endpoint: "
            + ", ".join(f"{name} {count:,}" for name, count in report["turns"].items())
        )
    for copies in report["mlflow"]:
        if report["dry_run"]:
            outcome = f"up to {copies['found']:,} traces and assessments would be deleted."
        elif copies["waiting"]:
            outcome = f"{copies['waiting']:,} copies are NOT yet deleted. The server keeps trying."
        else:
            outcome = f"the copies of {copies['found']:,} traces and assessments are deleted."
        print(printable(f"MLflow server {copies['forward']}: {outcome} {copies['error'] or ''}".rstrip()))
    print("\nErasure does not reach:")
    for place in report["not_reached"]:
        print(printable(f"  - {place}"))
