"""Which checkpointer thread a turn continues, and which of its messages that thread has yet to hear."""

import hashlib
import itertools
import json
from typing import Any

from roadstead.core.current import current_turn
from roadstead.core.request import Request


def thread_of(request: Request) -> str | None:
    """The authenticated caller is part of the id, so the same conversation id from another is another thread."""
    turn = current_turn.get()
    can_be_continued = request.format == "responses" and request.state.get("store") is not False
    if turn is None or not (request.conversation_id or can_be_continued):
        return None
    # The turns that continue a response have its id as their conversation's.
    owner = json.dumps([turn.caller, request.user_id, request.conversation_id or turn.id])
    return hashlib.sha256(owner.encode()).hexdigest()


def taken_back(sent: list[Any], stored: list[Any]) -> list[Any]:
    """The thread's later turns, if the caller's history stops at an earlier answer, as on a retry or an edit."""
    # The question must match too: a thread that missed some turns may have an earlier answer that is alike.
    last = dict(_exchanges(sent)).get(_after_last_answer(sent))
    ends = [end for end, said in _exchanges(stored) if said == last]
    later = stored[ends[-1] :] if ends else []
    later = list(itertools.dropwhile(lambda message: message.type != "human", later))
    is_answered = any(message.type == "ai" for message in later)
    return later if is_answered else []


def news(sent: list[Any], stored: list[Any]) -> list[Any]:
    """Some callers send the whole conversation each time, and some only their latest message."""
    if not stored:
        return sent
    start = _after_last_answer(sent)
    asked = [place for place in range(start) if sent[place].type == "human"]
    heard = next((message.content for message in reversed(stored) if message.type == "human"), None)
    matches = [place for place in asked if sent[place].content == heard]
    if matches and matches[-1] != asked[-1]:
        # The thread missed some turns, as one in another worker's memory does.
        start = asked[asked.index(matches[-1]) + 1]
    answered = {message.tool_call_id for message in stored if message.type == "tool"}
    instructions = [message.content for message in stored if message.type == "system"]
    fresh = [
        message
        for message in sent[start:]
        if not (message.type == "system" and message.content in instructions)
        and not (message.type == "tool" and message.tool_call_id in answered)
    ]
    # A turn that failed has left its question in the thread, and the caller asks it again.
    waiting = [m.content for m in stored[_after_last_answer(stored) :] if m.type == "human"]
    repeats = bool(waiting) and [message.content for message in fresh[: len(waiting)]] == waiting
    return fresh[len(waiting) :] if repeats else fresh


def _exchanges(messages: list[Any]) -> list[tuple[int, tuple[str, str]]]:
    """Where each answer ends, with its question's text and its own."""
    found, question = [], ""
    for end, message in enumerate(messages, start=1):
        if message.type == "human":
            question = message.text
        elif message.type == "ai" and message.text:
            found.append((end, (question, message.text)))
    return found


def _after_last_answer(messages: list[Any]) -> int:
    return max((place + 1 for place, message in enumerate(messages) if message.type == "ai"), default=0)
