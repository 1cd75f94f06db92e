"""MLflow's ResponsesAgent."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import pydantic
from mlflow.types.responses import ResponsesAgentRequest
from mlflow.types.responses_helpers import Message, OutputItem

from roadstead.core.items import TEXT_PARTS, Item, Json, as_text, split_content, text_of
from roadstead.core.messages import attachment_part, is_parts
from roadstead.core.request import Request
from roadstead.worker.adapters.base import Call, is_async, is_implemented, refusal, whole_reply
from roadstead.worker.mlflow_private import method_as_written

_KNOWN_FIELDS = ResponsesAgentRequest.model_fields.keys()
_MESSAGE_FIELDS = Message.model_fields.keys()
_INPUT_PARTS = {"input_text", "input_image", "input_file"}
_RESULT_PARTS = (*TEXT_PARTS, "input_image", "input_file", "input_video", "image_url", "file")
_TYPED_ITEMS = {"function_call", "function_call_output", "mcp_approval_request", "mcp_approval_response"}


class OpenRequest(ResponsesAgentRequest):  # type: ignore[misc]
    """Keeps the fields that MLflow's class would drop."""

    model_config = pydantic.ConfigDict(extra="allow")
    # Under MLflow's own annotation, `model_dump` would leave out a message's extra fields.
    input: list[Any]


class OpenMessage(Message):  # type: ignore[misc]
    model_config = pydantic.ConfigDict(extra="allow")


class ResponsesAdapter:
    style = "ResponsesAgent"

    def __init__(self, predict: Callable[..., Any], predict_stream: Callable[..., Any] | None) -> None:
        self._predict = predict
        self._predict_stream = predict_stream
        self.is_async = is_async(predict) and (predict_stream is None or is_async(predict_stream))

    @classmethod
    def of(cls, agent: Any) -> "ResponsesAdapter":
        stream = method_as_written(agent, "predict_stream")
        return cls(method_as_written(agent, "predict"), stream if is_implemented(stream) else None)

    def prepare(self, request: Request) -> Call:
        fields = request_fields(request)
        stream = self._predict_stream if request.stream else None
        return Call(
            name="predict_stream" if stream else "predict",
            inputs={"request": fields},
            run=functools.partial(stream or self._predict, typed_request(fields)),
            streams=stream is not None,
            translate=_as_given if stream else whole_reply,
        )


def _as_given(event: Any) -> tuple[Any]:
    return (event,)


def request_fields(request: Request) -> Json:
    translated = request.format != "responses"
    # `instructions` already stand in the input, as a system message.
    fields = {
        key: value for key, value in request.params.items() if key not in ("instructions", "stream_options")
    }
    fields["input"] = [_acceptable(item, number, translated) for number, item in enumerate(request.input)]
    if "tools" in fields:
        fields["tools"] = [
            {**tool, "parameters": tool.get("parameters") or {}} if tool["type"] == "function" else tool
            for tool in fields["tools"]
        ]
    for name in ("custom_inputs", "context"):
        if (value := getattr(request, name)) is not None:
            fields[name] = value
    return fields


def typed_request(fields: Json) -> Any:
    items = [_typed_item(item, number) for number, item in enumerate(fields["input"])]
    is_plain = fields.keys() <= _KNOWN_FIELDS and OpenMessage not in map(type, items)
    request_type = ResponsesAgentRequest if is_plain else OpenRequest
    try:
        request = request_type(**{**fields, "input": []})
    except pydantic.ValidationError as error:
        raise refusal(error) from None
    request.input = items
    return request


def _acceptable(item: Item, number: int, translated: bool) -> Item:
    """`item` as MLflow's types, and the models that agents pass it to, want it."""
    item = {key: value for key, value in item.items() if key != "message" or item["type"] != "function_call"}
    if translated:
        item.pop("id", None)
    match item:
        case {"type": "function_call_output", "output": output}:
            if translated:
                item.pop("name", None)
            has_parts = is_parts(output, _RESULT_PARTS)
            item["output"] = split_content(output, "input_text")[0] if has_parts else as_text(output)
        case {"type": "message", "content": content}:
            if attachments := item.pop("attachments", None):
                parts = split_content(content or None, "input_text")[0]
                item["content"] = parts + [
                    attachment_part(name, source) for name, source in attachments.items()
                ]
            elif isinstance(content, list) and item["role"] == "assistant":
                # MLflow takes the assistant's own parts only in an item that has an id.
                item.update(
                    {"id": item.get("id", f"msg_{number}")} if content else {"content": text_of(item)}
                )
        case {"type": "reasoning"}:
            item = {"id": f"rs_{number}", "summary": [], **item}
    return item


def _typed_item(item: Item, number: int) -> Any:
    try:
        if item["type"] in _TYPED_ITEMS:
            return OutputItem(**item)
        if item["type"] == "message":
            content = item["content"]
            if isinstance(content, str) or all(part["type"] in _INPUT_PARTS for part in content):
                return (Message if item.keys() <= _MESSAGE_FIELDS else OpenMessage)(**item)
    except pydantic.ValidationError as error:
        raise refusal(error, f"input[{number}]") from None
    with contextlib.suppress(pydantic.ValidationError):
        return OutputItem(**item)
    # A type of item or part that this MLflow does not know passes through unchecked.
    return OutputItem.model_construct(**item)
