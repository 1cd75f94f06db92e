"""The forms that an evaluation set takes."""

import itertools
import json

import pandas as pd
import pytest

from roadstead.core.errors import RoadsteadError
from roadstead.evaluation.results import row_from_json, row_to_json
from roadstead.evaluation.summary import summarise
from tests.evaluation.mock_judge import verdict

ASKED = {"role": "user", "content": "What is the fee?"}
ROW = {"request": "What is the fee?", "response": "Twelve euros.", "expected_response": "12 euros"}
EXPECTED = {"expected_response": "12 euros"}
CORRECT = "response/llm_judged/correctness"

FORMS = {
    "columns": {name: [value] for name, value in ROW.items()},
    "frame": pd.DataFrame([ROW]),
    "messages": [{**ROW, "request": {"messages": [ASKED]}}],
    "input": [{**ROW, "request": {"input": [ASKED]}}],
    "input text": [{**ROW, "request": {"input": "What is the fee?"}}],
    "query": [{**ROW, "request": {"query": "What is the fee?", "history": []}}],
    "completion": [{**ROW, "response": {"choices": [{"message": {"content": "Twelve euros."}}]}}],
    "top": [{"inputs": {"question": "What is the fee?"}, "outputs": "Twelve euros.", **EXPECTED}],
    "nulls": [
        {**ROW, "expected_facts": None, "guidelines": float("nan"), "expectations": None, "trace": pd.NA}
    ],
    **{
        f"inputs {key}": [
            {"inputs": {key: "What is the fee?"}, "outputs": "Twelve euros.", "expectations": EXPECTED}
        ]
        for key in ("question", "query", "prompt")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_puts_the_same_questions_to_the_judge(form, evaluate, judge):
    plain = evaluate([ROW], cache=False)
    other = evaluate(FORMS[form], cache=False)

    assert other.metrics == plain.metrics
    assert plain.metrics[f"{CORRECT}/rating/percentage"] == 1
    assert sorted(judge.prompts[:3]) == sorted(judge.prompts[3:])


@pytest.mark.parametrize("expected", [["a.md", "c.md"], [{"doc_uri": "a.md"}, {"doc_uri": "c.md"}]])
def test_expected_documents_are_objects_or_strings(expected, evaluate):
    retrieved = [{"doc_uri": "a.md", "content": "A"}, {"doc_uri": "b.md", "content": "B"}]
    row = {**ROW, "retrieved_context": retrieved, "expected_retrieved_context": expected}
    result = evaluate([row], metrics=["document_recall"])

    assert result.metrics["retrieval/ground_truth/document_recall/average"] == 0.5
    assert list(result.tables["eval_results"]["retrieval/ground_truth/document_recall"]) == [0.5]


def test_judges_are_chosen_for_each_row(evaluate):
    bare = {"request": "Fee?", "response": "Twelve."}
    result = evaluate(pd.DataFrame([{**bare, "expected_facts": ["WRONG"]}, ROW, bare]))

    table = result.tables["eval_results"]
    assert list(table[f"{CORRECT}/rating"].fillna("-")) == ["no", "yes", "-"]
    assert table[f"{CORRECT}/rationale"][2].startswith("Not scored. The row has no expected_response")
    assert result.metrics[f"{CORRECT}/rating/percentage"] == 0.5
    assert not [column for column in table if "groundedness" in column]


def test_of_several_messages_the_last_text_is_judged(evaluate, judge):
    call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": "A WRONG first guess.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "WRONG"},
        {"role": "assistant", "content": "Twelve euros."},
    ]
    (row,) = evaluate([ROW], lambda request: {"messages": messages}).rows

    assert (row.evidence.response, row.overall.status) == ("Twelve euros.", "yes")


@pytest.mark.parametrize("failure", ["I would say no.", 500])
def test_a_failing_judge_is_retried_and_then_an_error(failure, evaluate, judge):
    judge.reply = lambda prompt: failure
    result = evaluate([ROW], metrics=["correctness"])

    table = result.tables["eval_results"]
    assert len(judge.prompts) >= 3
    assert table[f"{CORRECT}/rating"].isna().all() and table[f"{CORRECT}/error_message"].notna().all()
    assert result.metrics == {f"{CORRECT}/error_count": 1, "response/overall_assessment/error_count": 1}

    replies = itertools.chain([failure], itertools.repeat(verdict("yes")))
    judge.reply = lambda prompt: next(replies)
    assert evaluate([ROW], metrics=["correctness"]).rows[0].overall.status == "yes"


def test_a_judge_that_is_down_is_an_error(evaluate, judge):
    judge.stop()
    (row,) = evaluate([ROW]).rows

    assert (row.ratings["correctness"].status, row.overall.status, row.root_cause) == ("error", "error", None)


def test_custom_inputs_history_and_own_columns_are_kept(evaluate, judge):
    earlier = [{"role": "user", "content": "I have a ketch."}, {"role": "assistant", "content": "Noted."}]
    request = {"messages": [*earlier, ASKED], "custom_inputs": {"port": "Oban"}}
    received = []
    result = evaluate([{"request": request, "topic": "fees"}], lambda r: received.append(r) or "Twelve.")

    shown = result.tables["eval_results"].iloc[0]
    assert received == [request]
    assert (shown["request"], shown["custom_inputs"], shown["topic"]) == (request, {"port": "Oban"}, "fees")
    assert any("ketch" in prompt for prompt in judge.prompts)


def test_a_bad_row_ends_nothing(evaluate):
    bad = [
        {"response": "No question."},
        {**ROW, "expected_facts": ["Both"]},
        {**ROW, "response": {"output": [{}]}, "trace": {"data": {"spans": [1]}}},
        7,
    ]
    result = evaluate([*bad, ROW])

    assert [row.root_cause for row in result.rows] == ["bad_row"] * 4 + [None]
    assert "not both" in result.rows[1].overall.rationale
    assert result.summary.judges["correctness"].assured == 0.2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no rows"),
        ([{"text": "Fee?"}], {}, "no `request`"),
        ([{"request": "Fee?"}], {}, "No row has a `response`"),
        ([ROW], {"metrics": ["corectness"]}, "no judge named 'corectness'"),
        ([ROW], {"concurrency": 0}, "from 1 to"),
        ([ROW], {"prompts": {"safety": "Safe?"}}, "is taken"),
        ([ROW], {"judge_url": "localhost:1"}, "must be like"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(data, options, message, evaluate):
    with pytest.raises(RoadsteadError, match=message):
        evaluate(data, **options)


def test_rows_survive_json_and_give_the_same_summary(evaluate):
    result = evaluate([{**ROW, "retrieved_context": ["Fees", "WRONG"], "note": "half \ud83d"}, ROW])
    back = [row_from_json(json.loads(json.dumps(row_to_json(row), allow_nan=False))) for row in result.rows]

    assert back == result.rows
    assert summarise(back) == result.summary


@pytest.mark.parametrize(
    "reply",
    [
        {
            "choices": [
                {"message": {"content": "Twelve.", "annotations": [{"url_citation": {"url": "fees.md"}}]}}
            ]
        },
        {
            "output": [
                {"content": [{"type": "output_text", "text": "12", "annotations": [{"url": "fees.md"}] * 2}]}
            ]
        },
        {"content": "Twelve.", "custom_outputs": {"citations": [{"metadata": '{"uri": "fees.md"}'}]}},
        {"content": "Twelve.", "citations": ["fees.md"]},
    ],
)
def test_citations_are_read_as_the_review_app_reads_them(evaluate, reply):
    row = {"request": "Fee?", "response": reply, "expected_retrieved_context": ["fees.md"]}
    [result] = evaluate([row], metrics=["document_recall"]).rows
    assert result.evidence.citations == [{"doc_uri": "fees.md", "content": None}]
