"""What each of the client's methods sends, and makes of the reply. No I/O, so both clients share it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from roadstead.client.results import Answer, Endpoint, Update
from roadstead.core.items import Event, Json, without_nulls

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    method: str
    path: str
    # Given the reply's JSON or, in a stream, each event.
    read: Callable[[Any], T]
    # For httpx.
    options: Json = field(default_factory=dict)


def path(*segments: str) -> str:
    """A path of our own API. Whatever a segment holds, it stays one segment."""
    return _under("/api/v1", *segments)


def _under(root: str, *segments: str) -> str:
    return "/".join([root, *(quote(segment, safe="") for segment in segments)])


def call(method: str, path: str, body: Any = None, **options: Any) -> Call[Any]:
    """The JSON that any route answers. `options` go to httpx."""
    return Call(method, path, lambda reply: reply, {"json": body, **options})


def ask(endpoint: str, input: str | list[Json], **fields: Any) -> Call[Answer]:
    """Run one turn. `fields` are those of a Responses request, such as `custom_inputs`, or a `version` to ask."""
    return _turn(Answer.of, endpoint, input, fields | {"stream": False})


def ask_streaming(endpoint: str, input: str | list[Json], **fields: Any) -> Call[Update]:
    """Run one turn, and yield its progress. The last update has the answer. Raises if the turn fails."""
    return _turn(Update, endpoint, input, fields | {"stream": True})


def stream(endpoint: str, input: str | list[Json], **fields: Any) -> Call[Event]:
    """The Responses events of one turn. Raises if the turn fails."""
    return _turn(dict, endpoint, input, fields | {"stream": True})


def _turn(read: Callable[[Any], T], endpoint: str, input: str | list[Json], fields: Json) -> Call[T]:
    headers = without_nulls({"Idempotency-Key": fields.pop("idempotency_key", None)})
    route = "/v1/responses"
    if (version := fields.pop("version", None)) is not None:
        route = _under("/serving-endpoints", endpoint, "served-models", str(version), "invocations")
    body = {"model": endpoint, "input": input, **fields}
    return Call("POST", route, read, {"json": body, "headers": headers})


def get(turn_id: str) -> Call[Answer]:
    """A stored or running turn, as it stands."""
    return Call("GET", _under("/v1/responses", turn_id), Answer.of)


def follow(turn_id: str, *, starting_after: int | None = None) -> Call[Update]:
    """A turn's updates, from the one after this `sequence_number`."""
    query = without_nulls({"stream": True, "starting_after": starting_after})
    return Call("GET", _under("/v1/responses", turn_id), Update, {"params": query})


def cancel(turn_id: str) -> Call[Answer]:
    """Stop a turn that runs in the background."""
    return Call("POST", _under("/v1/responses", turn_id, "cancel"), Answer.of)


def new_conversation() -> Call[str]:
    """An id to pass to `ask` as `conversation`."""
    return Call("POST", "/v1/conversations", lambda made: str(made["id"]), {"json": {}})


def feedback(
    endpoint: str,
    turn_id: str,
    *,
    is_good: bool | None = None,
    comment: str | None = None,
    corrected_answer: str | None = None,
) -> Call[None]:
    """Rate or comment on an answer. A second rating replaces your first."""
    rating = {"answer_correct": {"value": "positive" if is_good else "negative"}}
    assessment = {
        "ratings": None if is_good is None else rating,
        "free_text_comment": comment,
        "suggested_output": corrected_answer,
    }
    body = {"dataframe_records": [{"request_id": turn_id, "text_assessments": [without_nulls(assessment)]}]}
    route = _under("/serving-endpoints", endpoint, "served-models", "feedback", "invocations")
    return Call("POST", route, lambda _: None, {"json": body})


def endpoints() -> Call[list[Endpoint]]:
    """The endpoints that you may see."""

    def read(listed: list[Json]) -> list[Endpoint]:
        return [Endpoint(*(one[known.name] for known in fields(Endpoint))) for one in listed]

    return Call("GET", path("endpoints"), read)
