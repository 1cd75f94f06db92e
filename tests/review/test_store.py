"""The same statements on SQLite and PostgreSQL."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from roadstead.core.errors import RoadsteadError
from roadstead.review import conversations, queues, ratings, results
from roadstead.review.questions import USUAL_QUESTIONS
from roadstead.store import assessments
from roadstead.store.assessments import Verdict
from roadstead.store.erasure import erase_turns
from tests.store.rows import add_endpoint, execute, fetch, store, turn

ENDPOINT = SimpleNamespace(id="endpoint-1")
TRACE = json.dumps({"info": {"assessments": [{"assessment_id": "the agent's own"}]}, "data": {"spans": []}})


@pytest.fixture
def db(database):
    add_endpoint(database, "agent")
    store(database, turn("a", trace=TRACE, question="First"), turn("b", question="Second"))
    return database


def run(db, function, *arguments):
    return asyncio.run(db.write(lambda connection: function(connection, *arguments)))


def decoded(value):
    return json.loads(value) if isinstance(value, str) else value


def test_every_kind_of_value_comes_back_from_the_table_the_view_and_the_trace(db):
    values = [True, 0, 2.5, 2**60 + 1, "7", "港 🙂", ["a"], {"a": [1]}, "a\0b"]
    expected = [*values[:-1], "a\ufffdb"]
    verdicts = [Verdict(source_id="ann", name=f"n{n}", value=value) for n, value in enumerate(values)]
    run(db, assessments.record, "a", verdicts)
    assert [one.value for one in run(db, assessments.current)] == expected
    rows = fetch(db, "SELECT name, text_assessment FROM agent_payload_assessment_logs ORDER BY name")
    assert [decoded(text)["ratings"][name]["value"] for name, text in rows] == expected
    ((trace,),) = fetch(db, "SELECT trace FROM turn_bodies WHERE turn_id = 'a'")
    agents_own, *ours = json.loads(trace)["info"]["assessments"]
    assert agents_own == {"assessment_id": "the agent's own"}
    assert [one["feedback"]["value"] for one in ours] == expected


def test_simultaneous_edits_leave_one_current_rating_and_the_whole_history(db):
    async def edit_at_once():
        edits = [ratings.Rating(value="negative", comment=str(number)) for number in range(12)]
        await asyncio.gather(*(db.write(lambda c, e=e: ratings.rate_answer(c, "a", "ann", e)) for e in edits))

    asyncio.run(edit_at_once())
    (current,) = run(db, assessments.current)
    own = run(db, ratings.own_ratings, "a", "ann")
    assert (len(own.history), own.rating.comment) == (12, current.comment)
    recent = run(db, results.recent_ratings, ENDPOINT.id, 5)
    assert (recent.positive, recent.negative, recent.latest[0].question) == (0, 1, "First")


def test_one_source_cannot_heap_assessments_on_a_turn(db):
    verdicts = [
        Verdict(source_id="ann", name=str(n), value=1) for n in range(assessments.MOST_PER_SOURCE + 1)
    ]
    with pytest.raises(RoadsteadError, match="at most 500"):
        run(db, assessments.record, "a", verdicts)
    assert run(db, assessments.history) == []


def test_conversations_and_queues_follow_their_turns(db):
    execute(
        db, "INSERT INTO review_chats VALUES ('a', 'c', 'endpoint-1', 'ann'), ('b', 'c', 'endpoint-1', 'ann')"
    )
    assert [one.title for one in run(db, conversations.list_conversations, ENDPOINT, "ann")] == ["First"]
    queue = run(db, queues.create, ENDPOINT, "Queue", "", USUAL_QUESTIONS)
    run(db, queues.add_items, queue, ["b", "a", "b"])
    for reviewer, value in [("ann", "positive"), ("bo", "negative")]:
        run(db, queues.answer, queue, "a", reviewer, {"answer_correct": value, "expected_facts": ["x\0"]})
    outcome = run(db, results.results_of, queue)
    assert [(item.question, item.is_disputed) for item in outcome.items] == [
        ("Second", False),
        ("First", True),
    ]
    assert outcome.questions[0].agreement == 0

    run(db, erase_turns, ["a"])
    assert (run(db, queues.items, queue), run(db, assessments.history)) == (["b"], [])
    assert run(db, conversations.turn_ids, ENDPOINT, "ann", "c") == ["b"]
