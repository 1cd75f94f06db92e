"""A LangChain runnable. This module is imported only for an agent that is one."""

import functools
import sys
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.runnables.utils import AddableDict
from mlflow.langchain.langchain_tracer import MlflowLangchainTracer
from mlflow.utils.autologging_utils import get_autologging_config

from roadstead.core.completions import openai_messages
from roadstead.core.current import current_turn
from roadstead.core.errors import bad_request
from roadstead.core.items import Event, Json, split_content, without_nulls
from roadstead.core.request import Request
from roadstead.worker.adapters import free_form, plain
from roadstead.worker.adapters.base import Call
from roadstead.worker.adapters.chat_agent import chat_reply

_MIDDLEWARE_MODULE = "langchain.agents.middleware.types"


class RunnableAdapter:
    def __init__(self, runnable: Any) -> None:
        self.is_async = can_run_async()
        self._invoke = runnable.ainvoke if self.is_async else runnable.invoke
        self._stream = runnable.astream if self.is_async else runnable.stream
        schema = input_schema(runnable)
        # LangChain says `root` for a step that takes the input whole.
        self._keys = [key for key in schema.get("properties", ()) if key != "root"]
        self._required = [key for key in schema.get("required", ()) if key != "root"]
        self._takes_list = any(form.get("type") == "array" for form in schema.get("anyOf", [schema]))
        self._question_key = question_key(self._keys)
        self._is_chat = not self._keys or "messages" in self._keys or self._question_key is not None
        self.style = "LangChain" if self._is_chat else free_form.STYLE

    def prepare(self, request: Request) -> Call:
        if not self._is_chat:
            body = own_input(request)
            run = functools.partial(self._invoke, body, run_config())
            return free_form.json_call(body, run, streams=False)
        given, pieces = self._input(request), _Pieces()
        return Call(
            name="predict_stream" if request.stream else "predict",
            inputs=given,
            run=functools.partial(self._stream if request.stream else self._invoke, given, run_config()),
            streams=request.stream,
            translate=pieces.translate if request.stream else reply_of,
            finish=pieces.finish,
        )

    def _input(self, request: Request) -> Any:
        if not self._keys:
            return openai_messages(request) if self._takes_list else plain.question(request)
        given = chat_input(request, self._keys)
        for key in (key for key in self._required if key not in given):
            if key not in (request.custom_inputs or {}):
                raise bad_request(f"This agent needs `custom_inputs.{key}`.", f"custom_inputs.{key}")
            given[key] = (request.custom_inputs or {})[key]
        return given


def can_run_async() -> bool:
    """LangChain's async calls suit both sync and async steps. Only middleware that wraps calls may refuse them."""
    for kind in middleware_classes():
        base = sys.modules[_MIDDLEWARE_MODULE].AgentMiddleware
        for name in ("wrap_model_call", "wrap_tool_call"):
            has_sync, has_async = (getattr(kind, n) is not getattr(base, n) for n in (name, f"a{name}"))
            if has_sync and not has_async:
                return False
    return True


def middleware_classes() -> list[type]:
    """All that the process has. A compiled agent does not say which are its own."""
    module = sys.modules.get(_MIDDLEWARE_MODULE)
    kinds: list[type] = [] if module is None else module.AgentMiddleware.__subclasses__()
    for kind in kinds:
        kinds += kind.__subclasses__()
    return kinds


def input_schema(runnable: Any) -> Json:
    try:
        schema: Json = runnable.get_input_jsonschema()
    except Exception:
        # A state may hold types that JSON Schema cannot describe.
        return {"properties": dict.fromkeys(getattr(runnable, "stream_channels_list", ()))}
    return schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2]) or schema


def question_key(keys: list[str]) -> str | None:
    known = [key for key in plain.QUESTION_NAMES if key in keys]
    others = [key for key in keys if key not in ("messages", "custom_inputs", *plain.HISTORY_NAMES)]
    return known[0] if known else others[0] if len(others) == 1 and "messages" not in keys else None


def chat_input(request: Request, keys: list[str]) -> Json:
    given: Json = {key: plain.history(request) for key in plain.HISTORY_NAMES if key in keys}
    if "messages" in keys:
        given["messages"] = openai_messages(request)
    if key := question_key(keys):
        given[key] = plain.question(request)
    if "custom_inputs" in keys:
        given["custom_inputs"] = request.custom_inputs or {}
    return given


def own_input(request: Request) -> Json:
    if request.format != free_form.FORMAT:
        raise free_form.not_a_chat_agent()
    if not isinstance(request.body, dict):
        raise bad_request("The body must be a JSON object.")
    return request.body


def run_config(thread: str | None = None) -> Json:
    """Nothing that the caller wrote goes in here: the config chooses whose memory is read."""
    turn = current_turn.get()
    assert turn is not None
    memory = thread or turn.id
    config: Json = {"configurable": {"thread_id": memory, "session_id": memory, "user_id": turn.caller}}
    # An agent that calls autolog itself has chosen, whether on or off.
    if get_autologging_config("langchain", "log_traces") is None:
        tracer = MlflowLangchainTracer()
        tracer.run_inline = True
        config["callbacks"] = [tracer]
    return config


def spoken(content: Any) -> Any:
    """A message's text and reasoning, without the blocks in which some models repeat their tool calls."""
    if isinstance(content, str):
        return content
    parts, thoughts = split_content(content, "output_text")
    reasoning = [{"type": "reasoning", "summary": thoughts}] if thoughts else []
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    return [*reasoning, {"type": "text", "text": text}] if reasoning else text


def chat_message(message: Any) -> Json:
    fields = without_nulls({"id": message.id, "name": message.name})
    if isinstance(message, ToolMessage):
        return {**fields, "role": "tool", "content": message.content, "tool_call_id": message.tool_call_id}
    calls = [
        {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
        for call in getattr(message, "tool_calls", ())
    ]
    return {**fields, "role": "assistant", "content": spoken(message.content), "tool_calls": calls}


def reply_of(output: Any) -> list[Event]:
    if isinstance(output, dict):
        messages = output.get("messages")
        if isinstance(messages, list) and messages and isinstance(messages[-1], BaseMessage):
            return reply_of(messages[-1])
        texts = {key: spoken(v.content) if isinstance(v, BaseMessage) else v for key, v in output.items()}
        if name := plain.answer_name(texts):
            # The other keys are the chain's working state, such as its prompt and its documents.
            return plain.any_reply({name: texts[name], "custom_outputs": texts.get("custom_outputs") or {}})
    if isinstance(output, BaseMessage):
        return chat_reply({"messages": [chat_message(output)]})
    return plain.any_reply(output)


class _Pieces:
    """Text goes out as it comes. Any other output is gathered, and answered at the end."""

    def __init__(self) -> None:
        self._chunks = plain.AnyChunks()
        self._has_spoken = False
        self._gathered: Any = None

    def translate(self, chunk: Any) -> list[Event]:
        if isinstance(chunk, AddableDict) and (name := plain.answer_name(chunk)):
            chunk = chunk[name]
        if isinstance(chunk, AIMessageChunk):
            if chunk.tool_call_chunks:
                calls = AIMessageChunk(content="", tool_call_chunks=chunk.tool_call_chunks)
                self._gathered = self._gathered + calls if self._gathered else calls
            content = spoken(chunk.content)
        elif isinstance(chunk, str):
            content = chunk
        else:
            adds = isinstance(chunk, AddableDict) and isinstance(self._gathered, AddableDict)
            self._gathered = self._gathered + chunk if adds else chunk
            return []
        self._has_spoken = True
        return self._chunks.translate({"content": content})

    def finish(self) -> list[Event]:
        rest = self._gathered
        if self._has_spoken and isinstance(rest, dict):
            rest = {"custom_outputs": rest["custom_outputs"]} if rest.get("custom_outputs") else None
        return [*self._chunks.finish(), *([] if rest is None else reply_of(rest))]
