"""Logged turns as cases, with what their reviewers said."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, select

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import Item, Json, as_text
from roadstead.core.jsonio import parse_body
from roadstead.evaluation.cases import Case, case_of_turn, cases_from
from roadstead.evaluation.evidence import gather
from roadstead.store import assessments
from roadstead.store.assessments import RATING, Assessment, SourceType
from roadstead.store.conversation_tables import conversation_items, conversations
from roadstead.store.tables import turns
from roadstead.wire.responses import RESPONSES

# All that a stored turn's agent was given: `conversations.history.given_to`.
History = Callable[[Connection, Json], list[Item]]

_STATE = ("previous_response_id", "conversation", "background", "store")
_LISTS = ("expected_facts", "expected_response", "expected_retrieved_context", "expected_tools", "guidelines")


def to_replay(connection: Connection, turn: Json, history: History) -> Case:
    """Expecting what its reviewers asked for or, if they only approved, the answer that it got."""
    said = _by_people(connection, turn)
    expected = _expectations(said)
    answers = [*expected.pop("expected_response", ()), *(one.corrected_answer for one in said)]
    ratings = {one.value in (True, "positive") for one in said if _rates_the_answer(one)}
    if ratings == {True} and not any(answers) and turn["status_code"] == 200:
        answers = [gather(case_of_turn(turn).stored.get("response")).response]
    if answers := list(dict.fromkeys(filter(None, answers))):
        # A row cannot expect both, and facts are the more exact.
        expected["corrected_answers" if "expected_facts" in expected else "expected_response"] = answers
    return _case(turn, _whole_request(connection, turn, history), expected)


def to_judge(connection: Connection, turn: Json, history: History) -> Case:
    """With its answer and its trace. A correction is left out: that there is one gives the verdict away."""
    expected = _expectations(_by_people(connection, turn))
    if "expected_facts" in expected:
        expected.pop("expected_response", None)
    try:
        request = _whole_request(connection, turn, history)
    except RoadsteadError:
        request = turn["request"]
    case = case_of_turn({**turn, "request": request})
    if case.problem or not expected:
        return case
    try:
        expecting = _case(turn, request, expected)
    except RoadsteadError:
        return case
    expecting.stored = case.stored
    return expecting


def _case(turn: Json, request: Any, expected: Json) -> Case:
    try:
        return cases_from([{"request_id": turn["id"], "request": request, "expectations": expected}])[0]
    except RoadsteadError as error:
        cause = error.message.partition("Row 1: ")[2]
        raise bad_request(f"The turn {turn['id']} cannot be replayed: {cause}") from None


def _whole_request(connection: Connection, turn: Json, history: History) -> Any:
    """One that stands alone: a replay must neither depend on the user's conversation nor add to it."""
    if turn["format"] != RESPONSES.name:
        return turn["request"]
    request = parse_body(turn["request"].encode())
    state = RESPONSES.decode(request).state
    if state.get("conversation"):
        turn = {**turn, "id": _next_kept(connection, turn, state["conversation"]["id"])}
    if state.get("conversation") or state.get("previous_response_id"):
        request["input"] = history(connection, {**turn, "response": state})
    return {name: value for name, value in request.items() if name not in _STATE}


def _next_kept(connection: Connection, turn: Json, conversation_id: str) -> str:
    """Where the turn's history ends. A turn that failed left nothing in its conversation to mark the place."""
    if connection.scalar(select(conversations.c.id).filter_by(id=conversation_id)) is None:
        raise bad_request(f"The turn {turn['id']} cannot be replayed: its conversation has been deleted.")
    kept = select(turns.c.id).join(conversation_items, conversation_items.c.turn_id == turns.c.id)
    later = kept.where(conversation_items.c.conversation_id == conversation_id, turns.c.seq >= turn["seq"])
    return str(connection.scalar(later.order_by(turns.c.seq).limit(1)) or turn["id"])


def _by_people(connection: Connection, turn: Json) -> list[Assessment]:
    return assessments.current(connection, turn_id=turn["id"], source_type=SourceType.HUMAN.value)


def _rates_the_answer(one: Assessment) -> bool:
    is_rating = one.name in (RATING, "user_feedback") and one.position is None and not one.is_expectation
    return is_rating and one.value is not None


def _expectations(said: Sequence[Assessment]) -> Json:
    """Several reviewers' lists are joined. A queue's question of facts may have any name."""
    expected: Json = {}
    for one in said:
        if not one.is_expectation or one.value is None:
            continue
        name = "expected_facts" if one.queue_id and isinstance(one.value, list) else one.name
        if name in _LISTS:
            entries = [*expected.get(name, ()), *(one.value if isinstance(one.value, list) else [one.value])]
            expected[name] = list({as_text(entry): entry for entry in entries}.values())
        elif name.startswith("expected"):
            expected[name] = one.value
    return expected
