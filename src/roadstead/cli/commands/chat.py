"""`roadstead chat`."""

import contextlib
import sys
import uuid
from json import loads
from typing import TYPE_CHECKING

from cyclopts import App

from roadstead.cli.output import print_json, printable
from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import Item, Json, as_text

if TYPE_CHECKING:
    from roadstead.client import Answer, Client, Update


def register(app: App) -> None:
    app.command(chat)


def chat(
    name: str | None = None,
    message: str | None = None,
    /,
    *,
    endpoint_version: str | None = None,
    custom_inputs: str | None = None,
    json: bool = False,
) -> None:
    """Talk to an endpoint in the terminal.

    Args:
        name: The endpoint. It may be left out if there is only one.
        message: Ask this and stop. Without it, each line that you type is a message.
        endpoint_version: Ask this version of it, by name or number, whatever its traffic.
        custom_inputs: A JSON object to send with every message.
        json: Print each whole reply as JSON.
    """
    from roadstead.client import Client

    client = Client()
    fields = {"version": endpoint_version, "custom_inputs": parsed_custom_inputs(custom_inputs)}
    conversation = _Conversation(client, name or _only_endpoint(client), fields, as_json=json)
    if message is not None:
        conversation.say(message)
        return
    is_typed = sys.stdin.isatty()
    if is_typed:
        import readline  # noqa: F401  Importing it gives `input` line editing.

        print(f"Talking to {conversation.endpoint}. Ctrl-D ends.")
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            line = input("\n> " if is_typed else "").strip()
            try:
                if line:
                    conversation.say(line)
            except RoadsteadError as error:
                if not is_typed:
                    raise
                print(printable(f"Error: {error.message}\n{error.detail or ''}"), file=sys.stderr)


def parsed_custom_inputs(custom_inputs: str | None) -> Json | None:
    try:
        return None if custom_inputs is None else dict(loads(custom_inputs))
    except (TypeError, ValueError):
        raise bad_request('--custom-inputs must be a JSON object, such as {"region": "north"}.') from None


def _only_endpoint(client: "Client") -> str:
    names = [endpoint.name for endpoint in client.endpoints() if endpoint.can_query]
    if len(names) != 1:
        raise bad_request(f"Name an endpoint. You can call: {', '.join(names) or 'none'}.")
    return names[0]


class _Conversation:
    def __init__(self, client: "Client", endpoint: str, fields: Json, *, as_json: bool) -> None:
        self.endpoint = endpoint
        self._client = client
        self._as_json = as_json
        self._fields = {**fields, "context": {"conversation_id": str(uuid.uuid4())}}
        self._history: list[Item] = []

    def say(self, text: str) -> None:
        from roadstead.client import ServerError, path

        asked = [*self._history, {"role": "user", "content": text}]
        try:
            for update in self._client.ask_streaming(self.endpoint, asked, **self._fields):
                if answer := update.answer:
                    self._history = asked + answer.output
                    print_json(answer.response) if self._as_json else _show_sources(answer)
                elif not self._as_json:
                    _show(update)
        except ServerError as error:
            # Those who manage the endpoint may read the cause from the turn's row.
            with contextlib.suppress(ServerError):
                turn = self._client.call(
                    "GET", path("endpoints", self.endpoint, "turns", str(error.request_id))
                )
                error.detail = None if turn["error"] == error.message else turn["error"]
            raise


def _show(update: "Update") -> None:
    match update.item:
        case None:
            print(printable(update.text), end="", flush=True)
        case {"type": "message"}:
            print()
        case {"name": name, "arguments": arguments}:
            print(printable(f"  → {name}({arguments!s:.200})"))
        case {"type": "function_call_output", "output": output}:
            print(printable(f"  ← {as_text(output):.200}"))


def _show_sources(answer: "Answer") -> None:
    others = dict(answer.custom_outputs)
    if isinstance(others.get("citations"), list):
        del others["citations"]
    for number, citation in enumerate(answer.citations, start=1):
        source = citation.uri or citation.title or citation.text[:200]
        print(printable(f"{'' if number > 1 else chr(10)}[{number}] {source}"))
    if others:
        print(printable(f"\ncustom_outputs: {as_text(others):.2000}"))
