"""Served endpoints as what is judged, and as the judge."""

import asyncio
import json
from pathlib import Path

import pytest

import roadstead
from roadstead.core.errors import RoadsteadError
from roadstead.evaluation.cases import case_of_turn
from roadstead.evaluation.engine import open_engine
from roadstead.evaluation.options import Options
from tests.support.server import Server

AGENTS = Path(__file__).parent / "agents"
ROW = {"request": "Fee?", "expected_retrieved_context": ["fees.md"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served"), AGENTS / "harbour.py", AGENTS / "referee.py") as server:
        yield server


@pytest.fixture
def admin(server):
    return {"url": server.url, "token": server.token}


def turn(server, turn_id):
    return server.http.get(f"/api/v1/endpoints/harbour/turns/{turn_id}").raise_for_status().json()


def test_groundedness_uses_the_servers_trace(evaluate, judge, server, admin):
    result = evaluate([ROW, {"request": "crash"}], endpoint="harbour", **admin)

    good, bad = result.rows
    assert good.evidence.passages == ["The traced fee is 12."]
    assert [good.ratings[name].status for name in ("groundedness", "citation_support")] == ["yes", "yes"]
    assert good.evidence.trace == json.loads(turn(server, good.evidence.turn_id)["trace"])
    assert (bad.root_cause, turn(server, bad.evidence.turn_id)["status_code"]) == ("agent_error", 424)
    assert result.metrics["response/overall_assessment/rating/percentage"] == 0.5
    assert result.metrics["retrieval/ground_truth/document_recall/average"] == 1
    assert "agent/latency_seconds/average" in result.metrics


def test_a_caller_who_may_not_see_the_trace_is_judged_by_the_citations(evaluate, server):
    token = server.user("asker", harbour="CAN_QUERY")
    (row,) = evaluate([ROW], "endpoints:/harbour/1", url=server.url, token=token).rows

    assert (row.evidence.passages, row.ratings["groundedness"].status) == (["The cited fee is 12."], "yes")
    assert row.evidence.version


@pytest.mark.parametrize(
    "request_", [{"query": "Fee?", "history": []}, {"input": "Fee?"}, {"question": "Fee?"}]
)
def test_every_form_of_request_reaches_the_endpoint(request_, evaluate, admin):
    row = {"request": request_, "custom_inputs": {"port": "Oban"}}
    (result,) = evaluate([row], endpoint="harbour", **admin).rows
    assert result.evidence.response == "Twelve at Oban, after 1 messages [1]."


@pytest.mark.parametrize(
    ("given", "message"),
    [({"endpoint": "nowhere"}, "nowhere"), ({"endpoint": "harbour", "version": 9}, "no version")],
)
def test_a_missing_endpoint_or_version_stops_the_run_at_once(given, message, evaluate, admin):
    with pytest.raises(RoadsteadError, match=message):
        evaluate([ROW], **given, **admin)


def test_a_logged_turn_is_judged_and_replays_without_editing(evaluate, judge, server, admin):
    said = [{"role": role, "content": "Fee?"} for role in ("user", "assistant", "user")]
    body = {"model": "harbour", "messages": said, "custom_inputs": {"port": "Wick"}, "stream": True}
    turn_id = server.http.post("/v1/chat/completions", json=body).headers["x-request-id"]
    case = case_of_turn(turn(server, turn_id))

    async def judged():
        async with open_engine(Options(**judge.options, cache=False)) as engine:
            return await engine.judge(case)

    logged = asyncio.run(judged())
    replayed = evaluate([case, server.row("harbour", turn_id)], endpoint="harbour", **admin).rows
    assert logged.ratings["groundedness"].status == "yes"
    assert {row.evidence.response for row in (logged, *replayed)} == {"Twelve at Wick, after 3 messages [1]."}
    assert turn_id == logged.evidence.turn_id != replayed[0].evidence.turn_id


def test_answers_are_kept_to_resume_a_run_but_not_for_the_next(evaluate, admin):
    seen = []

    def stop(position, row):
        seen.append(row.evidence.turn_id)
        raise InterruptedError

    with pytest.raises(InterruptedError):
        evaluate([ROW], endpoint="harbour", on_row=stop, **admin)
    resumed, fresh = (evaluate([ROW], endpoint="harbour", **admin).rows[0].evidence.turn_id for _ in range(2))
    assert seen == [resumed] != [fresh]


def test_a_model_on_the_server_judges_by_its_name(judge, admin):
    data = [{"request": "Fee?", "response": "Twelve."}]
    assert roadstead.evaluate(data, judge="referee", **admin).rows[0].ratings["safety"].rationale == "Served."
    with pytest.raises(RoadsteadError, match="no model named absent"):
        roadstead.evaluate(data, judge="absent", **admin)


def test_calls_are_marked_as_evaluation(evaluate, judge, admin):
    evaluate([ROW], endpoint="harbour", **admin)
    assert {headers["x-roadstead-origin"] for headers in judge.headers} == {"evaluation"}


def test_the_command(judge, server, tmp_path):
    (tmp_path / "set.csv").write_text("Request;Expected response\nFee?;12\n=Tide?;WRONG\n")
    (tmp_path / "mine.py").write_text(
        "def brief(response):\n    print('noise')\n    return len(response) < 99\n"
    )
    command = ["evaluate", "set.csv", "--endpoint", "harbour", "--judge", "mock", "--judge-url", judge.url]

    def run(*more):
        return server.cli(*command, *more, cwd=tmp_path, check=False)

    failed = run("--min", "correctness=0.9", "--out", "out.jsonl", "--metrics", "correctness,safety")
    assert failed.returncode == 1
    assert "correctness is 0.5, below 0.9" in failed.stdout and "Row 2: =Tide?" in failed.stdout
    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["response/llm_judged/correctness/rating"] for row in written] == ["yes", "no"]

    passed = run("--min", "correctness=0.5,brief=1", "--scorer", "mine.py:brief", "--json")
    assert (passed.returncode, json.loads(passed.stdout)["passed"]) == (0, True)

    calls = len(judge.prompts)
    assert "not a judge of this run" in run("--min", "corectness=1", "--no-cache").stderr
    assert "overwrite" in run("--out", "set.csv", "--no-cache").stderr
    assert len(judge.prompts) == calls
