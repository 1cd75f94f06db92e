"""`roadstead review`."""

from datetime import datetime

from cyclopts import App


def register(app: App) -> None:
    review = App(name="review", help="An endpoint's review link, instructions and queues.")
    for command in (link, instructions, queue, results):
        review.command(command)
    app.command(review)


def link(
    name: str, *, replace: bool = False, revoke: bool = False, until: str | None = None, json: bool = False
) -> None:
    """Show or change an endpoint's review link.

    Args:
        name: The endpoint.
        replace: Make a new link. The old one's guests lose their access.
        revoke: End the link, and its guests' access.
        until: When the link ends: a local date or time such as 2030-06-01T18:00, or "never".
        json: Print JSON.
    """
    from roadstead.cli.output import print_json
    from roadstead.client import Client, path
    from roadstead.core.errors import bad_request

    if replace and revoke:
        raise bad_request("Give --replace or --revoke, not both.")
    changes = {"link_expires_at": _moment(until)} if until else {}
    client, route = Client(), path("endpoints", name, "review")
    if replace or revoke:
        client.call("POST" if replace else "DELETE", f"{route}/link")
    review = client.call("PATCH", route, changes) if changes else client.call("GET", route)
    if json:
        print_json(review)
        return
    print(review["url"] or "The link is revoked. Make a new one with --replace.")
    if review["url"] and (end := review["link_expires_at"]) is not None:
        print(f"It {'ended' if review['has_expired'] else 'ends'} at {datetime.fromtimestamp(end / 1000)}.")


def instructions(name: str, text: str) -> None:
    """Set what reviewers read first.

    Args:
        name: The endpoint.
        text: Markdown.
    """
    from roadstead.client import Client, path

    Client().call("PATCH", path("endpoints", name, "review"), {"instructions": text})


def queue(name: str, title: str, *turns: str, latest: int = 0, json: bool = False) -> None:
    """Add turns to a review queue, making it if it is new, and print its link.

    Args:
        name: The endpoint.
        title: The queue's name.
        turns: Ids of turns.
        latest: Add so many of the newest answered turns.
        json: Print JSON.
    """
    from roadstead.agents import fill_queue
    from roadstead.cli.output import print_json
    from roadstead.client import Client

    filled = fill_queue(Client(), name, title, {"turn_ids": list(turns), "latest": latest})
    if json:
        print_json(filled)
    else:
        print(f"Turns in the queue: {filled['turns']}\n{filled['url'] or 'The review link is revoked.'}")


def results(name: str, title: str, *, json: bool = False) -> None:
    """Show what a queue's reviewers answered, and how far they agree.

    Args:
        name: The endpoint.
        title: The queue's name.
        json: Print JSON, with every answer.
    """
    from roadstead.cli.output import print_json, print_table
    from roadstead.client import Client, path
    from roadstead.core.errors import not_found

    client, route = Client(), path("endpoints", name, "review", "queues")
    if (found := next((q for q in client.call("GET", route) if q["name"] == title), None)) is None:
        raise not_found(f"The endpoint {name} has no queue named {title!r}.")
    outcome = client.call("GET", f"{route}/{found['id']}/results")
    if json:
        print_json(outcome)
        return
    rows = (
        (
            result["question"]["title"],
            result["answers"],
            ", ".join(f"{value}: {count}" for value, count in result["counts"].items()),
            None if result["agreement"] is None else f"{result['agreement']:.0%}",
            None if result["alpha"] is None else f"{result['alpha']:.2f}",
        )
        for result in outcome["questions"]
    )
    print_table(("QUESTION", "ANSWERS", "COUNTS", "AGREEMENT", "ALPHA"), rows)


def _moment(text: str) -> int | None:
    from roadstead.core.errors import bad_request

    try:
        return None if text == "never" else int(datetime.fromisoformat(text).timestamp() * 1000)
    except ValueError:
        raise bad_request(f"--until takes a date such as 2030-06-01, or never, not {text!r}.") from None
