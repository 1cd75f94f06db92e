"""A compiled LangGraph graph. This module is imported only for an agent that is one."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import add_messages
from langgraph.types import Command

from roadstead.core.errors import bad_request
from roadstead.core.items import Event, Json
from roadstead.core.messages import items_from_message
from roadstead.core.request import Request
from roadstead.worker.adapters import free_form, graph_threads, plain, runnable
from roadstead.worker.adapters.base import Call, closing_fields
from roadstead.worker.adapters.graph_memory import IdleThreads
from roadstead.worker.adapters.graph_voices import Voices
from roadstead.worker.encoding import as_dict

_INTERRUPT = "__interrupt__"
_STREAM_TAG = "stream"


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
        self._idle_threads = IdleThreads(graph.checkpointer)
        self._voices = Voices(graph)

    def prepare(self, request: Request) -> Call:
        thread = graph_threads.thread_of(request) if self._remembers else None
        graph, config = self._graph, runnable.run_config(thread)
        if self._remembers and thread is None:
            # Nobody could come back to this thread, so it must not fill the checkpointer.
            graph = graph.copy(update={"checkpointer": MemorySaver()})
        if not self._is_chat:
            body = runnable.own_input(request)
            invoke = self._async_result if self.is_async else self._result
            return free_form.json_call(
                body, functools.partial(invoke, graph, body, config, thread), streams=False
            )
        inputs = runnable.chat_input(request, self._keys)
        given = dict(inputs)
        if "messages" in given:
            try:
                given["messages"] = convert_to_messages(given["messages"])
            except (ValueError, KeyError, TypeError) as error:
                raise bad_request(f"This agent cannot take the messages: {error!s:.200}") from None
        events = self._async_events if self.is_async else self._events
        return Call(
            name="predict_stream" if request.stream else "predict",
            inputs=inputs,
            run=functools.partial(events, graph, given, config, request, thread),
            streams=True,
            translate=lambda events: events,
        )

    def _result(self, graph: Any, body: Json, config: Json, thread: str | None) -> Any:
        with self._idle_threads.using(thread):
            return graph.invoke(body, config)

    async def _async_result(self, graph: Any, body: Json, config: Json, thread: str | None) -> Any:
        with self._idle_threads.using(thread):
            return await graph.ainvoke(body, config)

    def _events(
        self, graph: Any, given: Any, config: Json, request: Request, thread: str | None
    ) -> Iterator[list[Event]]:
        run = _Run(self._voices, streams=request.stream)
        with self._idle_threads.using(thread):
            given = _continuing(graph, graph.get_state(config), given, request) if thread else given
            steps = graph.stream(given, config, stream_mode=run.modes, subgraphs=True)
            with contextlib.closing(steps):
                for step in steps:
                    yield run.step(*step)
        yield run.end()

    async def _async_events(
        self, graph: Any, given: Any, config: Json, request: Request, thread: str | None
    ) -> AsyncIterator[list[Event]]:
        run = _Run(self._voices, streams=request.stream)
        with self._idle_threads.using(thread):
            given = _continuing(graph, await graph.aget_state(config), given, request) if thread else given
            steps = graph.astream(given, config, stream_mode=run.modes, subgraphs=True)
            async with contextlib.aclosing(steps):
                async for step in steps:
                    yield run.step(*step)
        yield run.end()


def _make_async(saver: Any) -> None:
    """The SQLite and PostgreSQL savers refuse async calls, which async tools need."""
    for name in ("get_tuple", "put", "put_writes"):
        code = getattr(getattr(saver, f"a{name}"), "__code__", None)
        if code and "NotImplementedError" in code.co_names:
            setattr(saver, f"a{name}", functools.partial(asyncio.to_thread, getattr(saver, name)))


def _continuing(graph: Any, stored: Any, given: Json, request: Request) -> Any:
    custom_inputs = request.custom_inputs or {}
    if "resume" in custom_inputs and any(task.interrupts for task in stored.tasks):
        return Command(resume=custom_inputs["resume"])
    if "messages" not in given:
        return given
    sent, kept = given["messages"], _messages(stored.values)
    can_remove = getattr(graph.channels["messages"], "operator", None) is add_messages
    gone = graph_threads.taken_back(sent, kept) if can_remove else []
    removals = [RemoveMessage(id=message.id) for message in gone]
    return {**given, "messages": [*removals, *graph_threads.news(sent, kept[: len(kept) - len(gone)])]}


def _messages(state: Any) -> list[BaseMessage]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", None)
    return convert_to_messages(messages if isinstance(messages, list) else [messages] if messages else [])


def _place(path: Iterable[str]) -> list[str]:
    """LangGraph writes each step of a path as NODE:TASK."""
    return [step.partition(":")[0] for step in path]


class _Run:
    """The answer is the messages of the final state. A stream sends early those that are sure to be among them."""

    def __init__(self, voices: Voices, *, streams: bool) -> None:
        self.modes = ["values", "updates", "messages"] if streams else ["values", "updates"]
        self._voices = voices
        self._streams = streams
        self._first_replies: dict[str, str | None] = {}
        self._is_heard: dict[str | None, bool] = {}
        self._held: dict[tuple[str, ...], Any] = {}
        self._ran: dict[tuple[str, ...], list[str]] = {}
        self._interrupts: list[Any] = []
        self._paths: set[tuple[str, ...]] = set()
        self._seen: set[object] = set()
        self._open: dict[str | None, list[str]] = {}
        self._last_text: Any = None
        self._has_answered = False
        self._final: Any = {}

    def step(self, path: tuple[str, ...], mode: str, value: Any) -> list[Event]:
        if mode == "messages":
            return self._token(path, *value)
        if mode == "values":
            return self._state(path, value) if self._streams or not path else []
        if isinstance(value, dict):
            self._ran.setdefault(path, []).extend(name for name in value if not name.startswith("__"))
            if not path:
                self._interrupts += [interrupt.value for interrupt in value.get(_INTERRUPT, ())]
        return []

    def _token(self, path: tuple[str, ...], chunk: Any, about: Json) -> list[Event]:
        if not isinstance(chunk, AIMessage):
            return []
        events = [] if chunk.id in self._is_heard else self._begin_reply(path, chunk.id, about)
        is_heard = self._is_heard[chunk.id] and isinstance(chunk, AIMessageChunk)
        if not is_heard or not (content := runnable.spoken(chunk.content)):
            return events
        self._open.setdefault(chunk.id, []).append(
            content if isinstance(content, str) else content[-1]["text"]
        )
        return [*events, {"type": "response.output_text.delta", "item_id": chunk.id, "delta": content}]

    def _begin_reply(self, path: tuple[str, ...], reply: str | None, about: Json) -> list[Event]:
        task = about["langgraph_checkpoint_ns"]
        # A later reply in the same task is that of a router on one of the node's edges.
        is_first = self._first_replies.setdefault(task, reply) == reply
        speaks = is_first and self._voices.speaks(_place(task.split("|")))
        self._is_heard[reply] = speaks or _STREAM_TAG in about.get("tags", ())
        if not speaks:
            return []
        # Nothing that follows this node rewrites messages, so the earlier ones are settled too, and go first.
        outer = (path[:depth] for depth in range(len(path) + 1))
        return [event for one in outer if one in self._held for event in self._said(self._held.pop(one))]

    def _state(self, path: tuple[str, ...], state: Any) -> list[Event]:
        if not path:
            self._final = state
        ran = self._ran.pop(path, [])
        if path not in self._paths:
            # A graph's first state is what it was given.
            self._paths.add(path)
            if not path:
                self._unseen(state)
            return []
        if self._streams and ran and all(self._voices.is_settled([*_place(path), name]) for name in ran):
            self._held.pop(path, None)
            return self._said(state)
        self._held[path] = state
        return []

    def end(self) -> list[Event]:
        events = self._said(self._final)
        state = {key: value for key, value in as_dict(self._final).items() if key != _INTERRUPT}
        if (
            not self._has_answered
            and not self._interrupts
            and (plain.answer_name(state) or "messages" not in state)
        ):
            name = plain.answer_name(state)
            answer = runnable.spoken(getattr(state[name], "content", state[name])) if name else None
            if not any("".join(texts) == answer for texts in self._open.values()):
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
