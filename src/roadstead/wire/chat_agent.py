"""MLflow's ChatAgent format: `messages` in, `messages` out, and chunks that each hold a `delta`."""

from functools import partial

from roadstead.core.answer import Answer
from roadstead.core.items import Event, Item, Json, chat_usage, without_nulls
from roadstead.core.messages import Transcript, has_message_form, tool_call
from roadstead.wire.base import Format, Heading
from roadstead.wire.chat_request import decode_messages
from roadstead.wire.responses import unknown_fields


def _reply(heading: Heading, answer: Answer) -> Json:
    return without_nulls(
        {
            **unknown_fields(answer),
            "id": heading.id,
            "messages": Transcript(answer.items).messages,
            "finish_reason": answer.finish_reason,
            "custom_outputs": answer.custom_outputs,
            "usage": answer.usage and chat_usage(answer.usage),
            "steps": [item for item in answer.items if not has_message_form(item)] or None,
        }
    )


class _Stream:
    def __init__(self, heading: Heading) -> None:
        self._id = heading.id
        self._transcript = Transcript()
        self._messages: dict[int, Json] = {}
        self._sent_fields: dict[int, Json] = {}
        self._unannounced: dict[int, Json] = {}
        self._latest: Json = {"role": "assistant", "content": "", "id": heading.id}

    def start(self) -> list[Json]:
        return []

    def encode(self, events: list[Event]) -> list[Json]:
        chunks = []
        for event in events:
            delta = self._delta(event)
            custom_outputs = event.get("custom_outputs")
            if delta is None and custom_outputs and self._messages:
                delta = self._empty_delta()
            if delta is not None:
                chunks.append({"id": self._id, "delta": delta})
                if custom_outputs:
                    chunks[-1]["custom_outputs"] = custom_outputs
        return chunks

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        # A citation may have come after its message was done.
        late = (self._closing(n, item) for n, item in enumerate(answer.items) if item["type"] == "message")
        closing = {key: value for key, value in reply.items() if key != "messages"}
        last = {"finish_reason": "stop", **closing, "delta": self._empty_delta()}
        if answer.revised:
            last["revised_items"] = answer.revised
        return [*({"id": self._id, "delta": delta} for delta in late if delta), last]

    def fail(self, reply: Json, error: Json) -> list[Json]:
        return [{"id": self._id, "delta": self._empty_delta(), "error": error}]

    def _delta(self, event: Event) -> Json | None:
        match event["type"]:
            case "response.output_text.delta" | "response.refusal.delta":
                index = event["output_index"]
                message = self._messages[index]
                delta = {"role": message["role"], "content": event["delta"], "id": message["id"]}
                if index in self._unannounced:
                    self._sent_fields[index] = self._unannounced.pop(index)
                    delta.update(self._sent_fields[index])
                return delta
            case "response.output_item.added" if has_message_form(event["item"]):
                self._messages[event["output_index"]] = message = self._transcript.place(event["item"])
                if message["role"] != "tool":
                    self._latest = message
                self._unannounced[event["output_index"]] = self._transcript.fields(event["item"])
            case "response.output_item.done" if has_message_form(event["item"]):
                delta_or_none = self._closing(event["output_index"], event["item"])
                if delta_or_none and event["item"]["type"] == "function_call":
                    delta_or_none["tool_calls"] = [tool_call(event["item"])]
                return delta_or_none
        return None

    def _closing(self, index: int, item: Item) -> Json | None:
        """The fields of a finished item that the client has not had yet."""
        fields = self._transcript.fields(item)
        if self._sent_fields.get(index) == fields:
            return None
        self._sent_fields[index] = fields
        return {**self._messages[index], **fields}

    def _empty_delta(self) -> Json:
        """Every chunk needs a message. Naming the latest one adds nothing to the client's transcript."""
        return dict(self._latest)


CHAT_AGENT = Format("chat_agent", partial(decode_messages, "chat_agent"), _reply, _Stream)
