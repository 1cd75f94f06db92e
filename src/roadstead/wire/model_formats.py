"""The formats in which a model's own reply reaches the caller, with nothing changed but its id."""

from dataclasses import replace

from roadstead.core.answer import Answer
from roadstead.core.errors import bad_request
from roadstead.core.gateway import Gateway
from roadstead.core.items import Event, Json
from roadstead.core.request import Request
from roadstead.wire.base import Format, Heading
from roadstead.wire.chat_completions import CHAT_COMPLETIONS
from roadstead.wire.fields import build_request, required
from roadstead.wire.responses import RESPONSES

# The event that carries a service's chunk, and the answer's field that holds its whole reply.
CHUNK_EVENT = "roadstead.chunk"
WHOLE_REPLY = "json"


def _decode_chat(body: Json) -> Request:
    # Unlike an agent, a model can give several answers.
    return CHAT_COMPLETIONS.decode({**body, "n": None})


def _chat_reply(heading: Heading, answer: Answer) -> Json:
    whole = answer.fields.get(WHOLE_REPLY)
    return {**whole, "id": heading.id} if whole else CHAT_COMPLETIONS.reply(heading, answer)


class _ChatStream:
    def __init__(self, heading: Heading) -> None:
        self._id = heading.id
        self._wants_usage = bool(heading.request.params.get("stream_options", {}).get("include_usage"))
        # From the first `finish_reason` on, which may go out only once the turn is stored.
        self._held: list[Json] = []

    def start(self) -> list[Json]:
        return []

    def encode(self, events: list[Event]) -> list[Json]:
        chunks: list[Json] = []
        for chunk in (event["chunk"] for event in events if event["type"] == CHUNK_EVENT):
            if chunk.get("choices") or (self._wants_usage and chunk.get("usage")):
                ends = self._held or any(choice.get("finish_reason") for choice in chunk.get("choices") or ())
                (self._held if ends else chunks).append({**chunk, "id": self._id})
        return chunks

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        if self._held:
            return self._held
        # The service gave no `finish_reason`, or did not stream at all.
        choice = dict(reply["choices"][0])
        message = choice.pop("message")
        if calls := message.get("tool_calls"):
            message = {
                **message,
                "tool_calls": [{"index": index, **call} for index, call in enumerate(calls)],
            }
        choice["delta"] = message if WHOLE_REPLY in answer.fields else {}
        return [{**reply, "object": "chat.completion.chunk", "choices": [choice]}]

    def fail(self, reply: Json, error: Json) -> list[Json]:
        return [{"error": error}]


def _decode_embeddings(body: Json) -> Request:
    required(body, "input", str, list)
    if body.get("stream"):
        raise bad_request("Embeddings cannot be streamed.", "stream")
    return build_request("embeddings", body, [], {})


def _embeddings_reply(heading: Heading, answer: Answer) -> Json:
    return {**answer.fields.get(WHOLE_REPLY, {}), "id": heading.id}


RELAYED_CHAT = replace(CHAT_COMPLETIONS, decode=_decode_chat, reply=_chat_reply, stream=_ChatStream)
EMBEDDINGS = Format("embeddings", _decode_embeddings, _embeddings_reply, _ChatStream)


def format_for_model(of_route: Format | None, body: Json, gateway: Gateway | None) -> Format:
    if of_route is None and body.get("messages") is None:
        given = required(body, "input", str, list)
        return RESPONSES if given and isinstance(given[0], dict) else EMBEDDINGS
    if of_route not in (None, CHAT_COMPLETIONS):
        return of_route
    # A stream that is masked must be written anew.
    return CHAT_COMPLETIONS if gateway and gateway.output_mask else RELAYED_CHAT
