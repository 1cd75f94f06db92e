"""Inside a served agent: who is asking, and how."""

from typing import Any

from roadstead.worker.current import TurnContext, current_turn


class NoCallerError(RuntimeError):
    """The code that asked is not working for a turn."""


def name() -> str:
    """The user whose token made this call. Unlike `context.user_id`, the caller cannot choose it."""
    return _turn().caller


def turn_id() -> str:
    """The id that the reply, the row and the trace share."""
    return _turn().id


def params() -> dict[str, Any]:
    """The request's other fields, such as `temperature` and `max_tokens`. Outside a turn there are none."""
    turn = current_turn.get()
    given = dict(turn.request.params) if turn else {}
    if "max_output_tokens" in given:
        given["max_tokens"] = given["max_output_tokens"]
    return given


def _turn() -> TurnContext:
    if (turn := current_turn.get()) is None:
        raise NoCallerError(
            "There is no caller here. Ask inside `predict`, or in a task that it hands to a ThreadPoolExecutor."
        )
    return turn
