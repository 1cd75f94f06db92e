"""A compiled LangGraph graph. This module is imported only for an agent that is one."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import MemorySaver
from langgraph.types import Command

from roadstead.core.errors import bad_request
from roadstead.core.items import Event, Json
from roadstead.core.messages import items_from_message
from roadstead.core.request import Request
from roadstead.worker.adapters import free_form, graph_threads, plain, runnable
from roadstead.worker.adapters.base import Call, closing_fields
from roadstead.worker.encoding import as_dict

_INTERRUPT = "__interrupt__"


class GraphAdapter:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self.is_async = runnable.can_run_async()
        self._keys = list(runnable.input_schema(graph).get("properties", ()))
        self._is_chat = "messages" in self._keys or runnable.question_key(self._keys) is not None
        self.style = "LangGraph" if self._is_chat else free_form.STYLE
        self._remembers = isinstance(graph.checkpointer, BaseCheckpointSaver)
        if self._remembers:
            _make_async(graph.checkpointer)

    def prepare(self, request: Request) -> Call:
        thread = graph_threads.thread_of(request) if self._remembers else None
        graph, config = self._graph, runnable.run_config(thread)
        if self._remembers and thread is None:
            # Nobody could come back to this thread, so it must not fill the checkpointer.
            graph = graph.copy(update={"checkpointer": MemorySaver()})
        if not self._is_chat:
            body = runnable.own_input(request)
            invoke = graph.ainvoke if self.is_async else graph.invoke
            return free_form.json_call(body, functools.partial(invoke, body, config), streams=False)
        inputs = runnable.chat_input(request, self._keys)
        given = dict(inputs)
        if "messages" in given:
            try:
                given["messages"] = convert_to_messages(given["messages"])
            except (ValueError, KeyError, TypeError) as error:
                raise bad_request(f"This agent cannot take the messages: {error!s:.200}") from None
        events = _async_events if self.is_async else _events
        return Call(
            name="predict_stream" if request.stream else "predict",
            inputs=inputs,
            run=functools.partial(events, graph, given, config, request, thread is not None),
            streams=True,
            translate=lambda events: events,
        )


def _make_async(saver: Any) -> None:
    """The SQLite and PostgreSQL savers refuse async calls, which async tools need."""
    for name in ("get_tuple", "put", "put_writes"):
        code = getattr(getattr(saver, f"a{name}"), "__code__", None)
        if code and "NotImplementedError" in code.co_names:
            setattr(saver, f"a{name}", functools.partial(asyncio.to_thread, getattr(saver, name)))


def _events(
    graph: Any, given: Any, config: Json, request: Request, has_thread: bool
) -> Iterator[list[Event]]:
    given = _continuing(graph.get_state(config), given, request) if has_thread else given
    run = _Run(streams=request.stream)
    with contextlib.closing(graph.stream(given, config, stream_mode=run.modes, subgraphs=True)) as steps:
        for step in steps:
            yield run.step(*step)
    yield run.end()


async def _async_events(
    graph: Any, given: Any, config: Json, request: Request, has_thread: bool
) -> AsyncIterator[list[Event]]:
    given = _continuing(await graph.aget_state(config), given, request) if has_thread else given
    run = _Run(streams=request.stream)
    async with contextlib.aclosing(
        graph.astream(given, config, stream_mode=run.modes, subgraphs=True)
    ) as steps:
        async for step in steps:
            yield run.step(*step)
    yield run.end()


def _continuing(stored: Any, given: Json, request: Request) -> Any:
    custom_inputs = request.custom_inputs or {}
    if "resume" in custom_inputs and any(task.interrupts for task in stored.tasks):
        return Command(resume=custom_inputs["resume"])
    if "messages" not in given:
        return given
    return {**given, "messages": graph_threads.news(given["messages"], _messages(stored.values))}


def _messages(state: Any) -> list[BaseMessage]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", None)
    return convert_to_messages(messages if isinstance(messages, list) else [messages] if messages else [])


class _Run:
    """A message is part of the answer once it enters the state. A single reply has only the final state's."""

    def __init__(self, *, streams: bool) -> None:
        self.modes = ["values", "updates", "messages"] if streams else ["values", "updates"]
        self._streams = streams
        self._interrupts: list[Any] = []
        self._paths: set[tuple[str, ...]] = set()
        self._seen: set[object] = set()
        self._open: dict[str | None, list[str]] = {}
        self._last_text: Any = None
        self._has_answered = False
        self._final: Any = {}

    def step(self, path: tuple[str, ...], mode: str, value: Any) -> list[Event]:
        if mode == "messages":
            return self._token(value[0])
        if mode == "values":
            return self._state(path, value) if self._streams or not path else []
        if not path and isinstance(value, dict):
            self._interrupts += [interrupt.value for interrupt in value.get(_INTERRUPT, ())]
        return []

    def _token(self, chunk: Any) -> list[Event]:
        if not isinstance(chunk, AIMessageChunk) or not (content := runnable.spoken(chunk.content)):
            return []
        self._open.setdefault(chunk.id, []).append(
            content if isinstance(content, str) else content[-1]["text"]
        )
        return [{"type": "response.output_text.delta", "item_id": chunk.id, "delta": content}]

    def _state(self, path: tuple[str, ...], state: Any) -> list[Event]:
        if not path:
            self._final = state
        if path not in self._paths:
            # The first state of a graph, or of a sub-agent, is what it was given.
            self._paths.add(path)
            self._unseen(state)
            return []
        return self._said(state) if self._streams else []

    def end(self) -> list[Event]:
        events = self._said(self._final)
        state = {key: value for key, value in as_dict(self._final).items() if key != _INTERRUPT}
        if (
            not self._has_answered
            and not self._interrupts
            and (plain.answer_name(state) or "messages" not in state)
        ):
            events += runnable.reply_of({**state, "messages": None} if "messages" in state else state)
            state = {}
        events += [{"type": "response.output_item.done", "item_id": item_id} for item_id in self._open]
        outputs = dict(state.get("custom_outputs") or {})
        if self._interrupts:
            outputs["interrupts"] = self._interrupts
        return [*events, closing_fields({"custom_outputs": outputs or None})]

    def _unseen(self, state: Any) -> list[BaseMessage]:
        keyed = {m.id or (place, str(m.content)): m for place, m in enumerate(_messages(state))}
        unseen = [message for key, message in keyed.items() if key not in self._seen]
        self._seen.update(keyed)
        return unseen

    def _said(self, state: Any) -> list[Event]:
        events = []
        for message in self._unseen(state):
            if not isinstance(message, AIMessage | ToolMessage):
                continue
            fields = runnable.chat_message(message)
            if message.id not in self._open and isinstance(message, AIMessage):
                # A node may put its model's words into a message of its own.
                same = (key for key, texts in self._open.items() if "".join(texts) == fields["content"])
                fields["id"] = next(same, message.id)
            text = None if isinstance(message, ToolMessage) or message.tool_calls else fields["content"]
            # A supervisor often hands on its sub-agent's last words as a new message.
            if text is None or text != self._last_text or fields.get("id") in self._open:
                events += [
                    {"type": "response.output_item.done", "item": i} for i in items_from_message(fields)
                ]
            self._open.pop(fields.get("id"), None)
            self._last_text, self._has_answered = text, True
        return events
