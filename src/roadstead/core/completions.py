"""Chat Completions from the side of whoever calls a model: what to send, and how to read what comes back."""

from roadstead.core.errors import bad_request
from roadstead.core.items import Item, Json, without_nulls
from roadstead.core.messages import Transcript, attachment_part, has_message_form
from roadstead.core.request import Request

_MESSAGE_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")


def chat_messages(items: list[Item]) -> list[Json]:
    """The conversation for an agent that reads messages. Earlier reasoning is left out, as chat models expect."""
    for number, item in enumerate(items):
        if not has_message_form(item) and item["type"] != "reasoning":
            raise bad_request(
                f"This agent reads chat messages, which cannot hold an item of type `{item['type']:.60}`.",
                f"input[{number}]",
            )
    return Transcript(items).messages


def openai_messages(request: Request) -> list[Json]:
    """The conversation as a Chat Completions model takes it."""
    messages = []
    for given in chat_messages(request.input):
        message = {name: given[name] for name in _MESSAGE_FIELDS if name in given}
        if given.get("attachments") and given["role"] == "user":
            parts = [_part(name, source) for name, source in given["attachments"].items()]
            message["content"] = [{"type": "text", "text": given["content"]}, *parts]
        messages.append(message)
    return messages


def nested(fields: Json) -> Json:
    """A Responses tool, tool choice or text format, as Chat Completions spells it."""
    inner = without_nulls({**fields, "type": None})
    return {"type": fields["type"], fields["type"]: inner} if inner else fields


def closing(completion: Json, choice: Json) -> Json:
    kept = {name: completion.get(name) for name in ("custom_outputs", "usage")}
    return without_nulls({**kept, "finish_reason": choice.get("finish_reason")})


def agent_chunk(completion: Json, choice: Json, delta: Json) -> Json:
    """A completion's chunk as a ChatAgent's."""
    delta = without_nulls(delta)
    if "refusal" in delta:
        delta["content"] = delta.pop("refusal")
    return {**closing(completion, choice), "delta": delta}


def _part(name: str, source: str) -> Json:
    part = attachment_part(name, source)
    if part.pop("type") == "input_image":
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    return {"type": "file", "file": part}
