"""Inside a served agent: who is asking, and how."""

import os
from collections.abc import Callable
from typing import Any

from roadstead.core.current import TurnContext, current_turn
from roadstead.core.errors import RoadsteadError
from roadstead.discovery import find_server


class NoCallerError(RuntimeError):
    """The code that asked is not working for a turn, or may not act for that turn's caller."""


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


def token() -> str:
    """A token that acts for the caller, within the agent's scopes, until this turn ends."""
    if (delegated := _turn().token) is None:
        raise NoCallerError(
            "This agent may not act for its caller. Log it with a UserAuthPolicy, or deploy it with --on-behalf-of."
        )
    return delegated


def credentials() -> Any:
    """For `WorkspaceClient(credentials_strategy=...)`. Each request goes as the caller of the turn that makes it."""
    return _CallersCredentials()


def host() -> str:
    """The address at which the agent reaches Roadstead."""
    return os.environ.get("ROADSTEAD_URL") or _authors_server()[0]


def service_token() -> str:
    """The agent's own token, for the resources that it declared."""
    return os.environ.get("ROADSTEAD_TOKEN") or _authors_server()[1]


class _CallersCredentials:
    def auth_type(self) -> str:
        return "model_serving_user_credentials"

    def __call__(self, config: Any) -> Callable[[], dict[str, str]]:
        return lambda: {"Authorization": f"Bearer {token()}"}


def _authors_server() -> tuple[str, str]:
    """Outside a worker, as when `log_model` tries it, an agent runs as its author. No worker is told of that."""
    try:
        return find_server()
    except RoadsteadError as error:
        raise NoCallerError(f"This code is not being served by Roadstead. {error.message}") from None


def _turn() -> TurnContext:
    if (turn := current_turn.get()) is None:
        raise NoCallerError(
            "There is no caller here. Ask inside `predict`, or in a task that it hands to a ThreadPoolExecutor."
        )
    return turn
