"""Applies an endpoint's rate limits and guardrails to a turn."""

import asyncio
import dataclasses
import logging

from roadstead.core.answer import Answer
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.gateway import Gateway, RateLimit
from roadstead.core.items import Event
from roadstead.core.masked_turn import MaskedEvents, masked_answer, masked_request
from roadstead.core.masking import Mask
from roadstead.serving.turn import REHEARSAL, Turn
from roadstead.store.counters import Claim, Counters

# Where neither the agent nor its models count tokens.
_CHARACTERS_PER_TOKEN = 4

logger = logging.getLogger(__name__)


async def admit(turn: Turn, gateway: Gateway, counters: Counters) -> None:
    """Raises for a turn past a limit. One that is blocked has its error, and is still to be stored."""
    limits = _limits(turn, gateway)
    # Tokens are known only afterwards, so the turn that passes a limit is the last to be let in.
    claims = [Claim(f"{key} calls", 1, most.calls) for key, most in limits if most.calls is not None]
    claims += [Claim(f"{key} tokens", 0, most.tokens) for key, most in limits if most.tokens is not None]
    if claims and (full := await counters.take(claims)):
        whose, unit = full.claim.key.partition(" ")[2].rsplit(" ", 1)
        raise RoadsteadError(
            Code.REQUEST_LIMIT_EXCEEDED,
            f"{turn.endpoint.name} allows {full.claim.limit} {unit} a minute for {whose}.",
            retry_seconds=full.seconds_left,
        )
    if mask := gateway.input_mask:
        found: set[str] = set()
        request, turn.body = await asyncio.to_thread(
            masked_request, mask, turn.heading.request, turn.body, found
        )
        if request != turn.heading.request:
            turn.flags.add("input_blocked" if found else "input_masked")
        turn.heading = dataclasses.replace(turn.heading, request=request)
        if found:
            turn.fail(bad_request(f"The request was blocked: it holds {' and '.join(sorted(found))}."))


async def count_tokens(turn: Turn, gateway: Gateway, counters: Counters) -> None:
    keys = {key for key, limit in _limits(turn, gateway) if limit.tokens is not None}
    if not keys or turn.run is None:
        return
    guess = (len(turn.body) + len(turn.answer.text)) // _CHARACTERS_PER_TOKEN
    tokens = (turn.answer.usage or {}).get("total_tokens") or guess
    try:
        await counters.take([Claim(f"{key} tokens", tokens) for key in keys])
    except Exception as error:
        # The turn is stored, and its caller should have it.
        logger.warning("The tokens of the turn %s could not be counted: %r", turn.heading.id, error)


def _limits(turn: Turn, gateway: Gateway) -> list[tuple[str, RateLimit]]:
    """The endpoint's, and the caller's own, or else their groups', or else those for any caller."""
    caller, everyone, own, groups, anyone = turn.caller, [], [], [], []
    for limit in gateway.rate_limits if turn.origin != REHEARSAL else ():
        match limit.key, limit.principal:
            case "endpoint", _:
                everyone.append(("all callers together", limit))
            case "user", None:
                anyone.append((caller.name, limit))
            case "user_group", group if group in caller.groups:
                groups.append((f"the group {group}", limit))
            case "user" | "service_principal", name if caller.name in (name, f"service:{name}"):
                own.append((caller.name, limit))
    return [(f"{turn.endpoint.id} {whose}", limit) for whose, limit in everyone + (own or groups or anyone)]


class OutputGuard:
    def __init__(self, turn: Turn, mask: Mask) -> None:
        self._turn = turn
        self._events = MaskedEvents(mask)
        self._blocked: RoadsteadError | None = None

    def passed(self, events: list[Event]) -> list[Event]:
        masked = self._events.masked(events)
        return [] if self._is_blocked() else masked

    async def finish(self) -> None:
        turn = self._turn
        turn.closing_events += self._events.rest()
        masked = await asyncio.to_thread(masked_answer, self._events.mask, turn.answer, self._events.found)
        if self._is_blocked() or masked != turn.answer:
            turn.flags.add("output_blocked" if self._is_blocked() else "output_masked")
        turn.answer = masked
        if self._blocked is not None:
            self._blocked.detail = f"{self._blocked.message}\n{masked.text}"
            turn.answer, turn.closing_events = Answer(usage=masked.usage), []

    def _is_blocked(self) -> bool:
        if self._events.found and self._blocked is None:
            message = f"The answer was blocked: it holds {' and '.join(sorted(self._events.found))}."
            self._blocked = RoadsteadError(Code.AGENT_FAILED, message)
            self._turn.fail(self._blocked)
        return self._blocked is not None
