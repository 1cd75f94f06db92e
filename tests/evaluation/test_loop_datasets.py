"""From logged turns and files to datasets, stored runs, reports and calibration."""

import json
from html.parser import HTMLParser

import openpyxl
import pytest

import roadstead
from roadstead.core.errors import RoadsteadError
from tests.evaluation.office import FLAGS, HOSTILE, open_office


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("office")) as opened:
        yield opened


def answer_of(office, turn_id):
    return office.call("GET", f"turns/{turn_id}")["answer"]


def test_logged_turns_replay_with_their_whole_history(office):
    http = office.server.http
    chained = office.ask("two", previous_response_id=office.ask("one"), instructions="Be brief.")
    thread = http.post("/v1/conversations").json()["id"]
    office.ask("first", conversation=thread)
    failed = office.ask("crash", conversation=thread)
    threaded = office.ask("second", conversation=thread, custom_inputs={"ending": "!"}, stream=True)
    office.ask("third", conversation=thread)
    chat = {"model": "clerk", "messages": [{"role": "user", "content": "chat"}], "stream": True}
    chatted = http.post("/v1/chat/completions", json=chat).headers["x-request-id"]
    items = http.get(f"/v1/conversations/{thread}/items").json()

    office.server.cli("dataset", "add", "clerk", "history", chained, threaded, chatted, failed)
    *rows, crashed = roadstead.evaluate("history", **office.options).rows

    assert [row.evidence.response for row in rows] == [
        answer_of(office, t) for t in (chained, threaded, chatted)
    ]
    assert rows[1].evidence.response == "Heard: first / Heard: first / second!"
    assert [said["content"] for said in crashed.case.history] == ["first", "Heard: first"]
    assert http.get(f"/v1/conversations/{thread}/items").json() == items


def test_a_replay_is_never_in_the_users_own_conversation(office):
    ids = {
        "context": {"conversation_id": "hers", "user_id": "ada"},
        "custom_inputs": {"thread_id": 7, "a": 1},
    }
    office.call("POST", "datasets/private/turns", {"turn_ids": [office.ask("Remember me.", **ids)]})
    rows = [roadstead.evaluate("private", **office.options).rows[0] for _ in range(2)]

    sent = [json.loads(office.server.row("clerk", row.evidence.turn_id)["request_raw"]) for row in rows]
    assert len({"hers", *(one["context"]["conversation_id"] for one in sent)}) == 3
    assert len({7, *(one["custom_inputs"]["thread_id"] for one in sent)}) == 3
    assert (sent[0]["context"]["user_id"], sent[0]["custom_inputs"]["a"]) == ("ada", 1)
    assert rows[0].case.request["context"] == ids["context"]


def test_reviewers_words_become_expectations(office):
    corrected, approved, with_facts, plain = turns = [office.ask(f"q{n}") for n in range(4)]
    office.rate(corrected, False, "Twelve.")
    office.rate(approved, True)
    office.rate(with_facts, False, "It is 12.")
    facts = {"assessment_name": "expected_facts", "expectation": {"value": ["12", "a night"]}}
    route = f"/api/3.0/mlflow/traces/tr-{with_facts.replace('-', '')}/assessments"
    office.server.http.post(route, json={"assessment": facts}).raise_for_status()

    office.call("POST", "datasets/reviewed/turns", {"turn_ids": turns})
    assert [(case["expected_response"], case["expected_facts"]) for case in office.cases("reviewed")] == [
        (["Twelve."], []),
        (["Heard: q1"], []),
        ([], ["12", "a night"]),
        ([], []),
    ]

    office.rate(plain, False, "Later.")
    grown = office.call("POST", "datasets/reviewed/turns", {"reviewed": 1})
    assert (grown["added"], grown["replaced"], grown["rows"]) == (0, 1, 4)
    assert office.cases("reviewed")[3]["expected_response"] == ["Later."]


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_an_exported_dataset_comes_back_the_same(office, ending):
    own = {"request": {"input": "=1+1", "custom_inputs": {"a": 1}}, "expected_facts": ["x"], "topic": "sums"}
    office.upload("original", ["Fee?", "Fee?", own])
    office.server.cli("dataset", "export", "clerk", "original", f"out.{ending}")
    office.server.cli("dataset", "upload", "clerk", ending, f"out.{ending}")
    assert office.cases(ending) == office.cases("original")


def test_excel_never_cuts_a_cell_unseen(office, tmp_path):
    office.upload("long", ["word " * 7000])
    refused = office.server.cli("dataset", "export", "clerk", "long", tmp_path / "long.xlsx", check=False)
    assert "too long for Excel" in refused.stderr and not (tmp_path / "long.xlsx").exists()

    roadstead.evaluate("long", **office.options).save(tmp_path / "run.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "run.xlsx").active.values
    assert {cell[-20:] for cell in row if len(str(cell)) > 30_000} == {"… [cut to fit Excel]"}


@pytest.mark.parametrize(
    ("route", "options", "message"),
    [
        ("bad/file?filename=a.jsonl", {"content": '{"request": "a"}\n{oops'}, "Line 2"),
        ("bad/file?filename=a.exe", {"content": "x"}, "endings"),
        ("b%20d/file?filename=a.csv", {"content": "request\na"}, "cannot name a dataset"),
        ("bad/file?filename=a.csv", {"content": "request\n" + "a\n" * 20_001}, "at most 20,000"),
        ("bad/turns", {"json": {"turn_ids": ["none"]}}, "has no turn"),
    ],
    ids=["row", "format", "name", "size", "turn"],
)
def test_bad_input_adds_nothing(office, route, options, message):
    reply = office.server.http.post(f"/api/v1/endpoints/clerk/datasets/{route}", **options)
    assert reply.is_client_error
    assert message in reply.text
    assert "bad" not in [one["name"] for one in office.server.http.get("/api/v1/datasets").json()]


def test_runs_are_stored_compared_and_saved(office):
    rows = [{"request_id": f"r{n}", "request": f"q{n}", "expected_response": "12"} for n in range(3)]
    office.upload("fees", [*rows, HOSTILE])
    first = json.loads(office.server.cli("evaluate", "fees", *FLAGS, "--json").stdout)["run"]
    office.upload("fees", [{**rows[0], "request": "tide"}, {**rows[1], "request": "crash"}, "New?"])
    second = roadstead.evaluate("clerk/fees", **office.options)

    stored = office.run(second.number)
    assert (stored["state"], stored["summary"]["root_causes"]) == (
        "done",
        {"correctness": 1, "agent_error": 1},
    )
    compared = office.call("GET", f"evaluations/{second.number}/against/{first}")
    correctness = next(one for one in compared["judges"] if one["judge"] == "correctness")
    assert (compared["paired"], compared["only_after"]) == (4, 1)
    assert (correctness["before"], correctness["after"], correctness["worse"]) == (1, 0.5, 2)
    assert (
        "Got worse\n  Row 1: tide"
        in office.server.cli("runs", "compare", "clerk", first, second.number).stdout
    )

    office.server.cli("runs", "show", "clerk", second.number, "--out", "run.html")
    page = (office.server.folder / "run.html").read_text()
    assert page == office.server.http.get(f"/api/v1/endpoints/clerk/evaluations/{second.number}/file").text
    parser, tags, texts = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page)
    assert HOSTILE in texts
    assert not tags & {"img", "script", "link", "a"}


def test_evaluation_stays_out_of_the_production_charts(office):
    def charted(endpoint, **query):
        reply = office.server.http.get(f"/api/v1/endpoints/{endpoint}/charts/traffic", params=query)
        return reply.json()["overall"]["total"]["turns"]

    live, everything = charted("clerk"), charted("clerk", include_tests=True)
    result = roadstead.evaluate([{"request": "a"}, {"request": "b"}], endpoint="clerk", **office.options)

    assert [row.overall.status for row in result.rows] == ["yes", "yes"]
    assert (charted("clerk"), charted("clerk", include_tests=True)) == (live, everything + 2)
    assert charted("umpire") == 0 < charted("umpire", include_tests=True)


def test_only_managers_reach_datasets_and_runs(office, caplog):
    office.upload("private", ["Fee?"])
    token = office.server.user("reviewer", clerk="CAN_REVIEW", umpire="CAN_QUERY")
    http, options = office.server.client(token), {**office.options, "token": token}

    assert http.get("/api/v1/datasets").json() == []
    for route in ("datasets/private/rows", "evaluations", "evaluations/1/file", "monitor", "rated-cases"):
        assert http.get(f"/api/v1/endpoints/clerk/{route}").status_code == 403
    with pytest.raises(RoadsteadError, match="neither a file nor a dataset"):
        roadstead.evaluate("private", **options)
    result = roadstead.evaluate([{"request": "a"}], endpoint="clerk", **options)
    assert (result.number, result.rows[0].overall.status) == (None, "yes")
    assert "not stored" in caplog.text


def test_calibration_counts_where_judge_and_reviewers_differ(office):
    token = office.server.user("expert", clerk="CAN_REVIEW")
    for question, is_good in [("a", True), ("b", True), ("c", False), ("tide 1", False), ("tide 2", False)]:
        office.rate(office.ask(question), is_good, None if is_good else "No.", token)

    report = json.loads(
        office.server.cli("judges", "calibrate", "clerk", *FLAGS, "--latest", 5, "--json").stdout
    )

    found = report["relevance_to_query"]["by_source"]["expert"]
    assert (found["scored"], found["false_passes"], found["false_failures"]) == (5, 1, 0)
    assert found["kappa"]["value"] == pytest.approx(8 / 13)
    assert "correctness" not in report


def test_calibration_reads_labels_from_a_file(office):
    (office.server.folder / "labels.csv").write_text(
        "request,response,label\na,Fine,yes\nb,WRONG,No\nc,Fine,\n"
    )
    printed = office.server.cli("judges", "calibrate", "labels.csv", *FLAGS).stdout
    assert printed.splitlines()[2].split()[:4] == ["relevance_to_query", "all", "2", "1.00"]


def test_erasing_a_user_reaches_datasets_runs_and_replays(office):
    http = office.server.client(office.server.user("leaver", clerk="CAN_QUERY"))
    turn = office.server.invoke("clerk", {"input": "my secret"}, http).headers["x-request-id"]
    office.call("POST", "datasets/erased/turns", {"turn_ids": [turn, office.ask("harmless")]})
    number = roadstead.evaluate("erased", **office.options).number

    office.server.cli("erase", "leaver")

    assert [case["question"] for case in office.cases("erased")] == ["harmless"]
    assert [line["question"] for line in office.call("GET", f"evaluations/{number}/lines")] == ["harmless"]
    assert office.call("GET", "turns", params={"q": "secret"})["turns"] == []
    prompts = [row["request"] for row in office.server.sql("SELECT request FROM umpire_payload")]
    assert any("harmless" in prompt for prompt in prompts)
    assert not any("my secret" in prompt for prompt in prompts)


def test_only_a_manager_can_keep_a_turn_from_the_monitor(office):
    marked = {"json": {"model": "clerk", "input": "a"}, "headers": {"x-roadstead-origin": "evaluation"}}
    caller = office.server.client(office.server.user("caller", clerk="CAN_QUERY"))
    turns = [http.post("/v1/responses", **marked).json()["id"] for http in (office.server.http, caller)]
    assert [office.call("GET", f"turns/{turn}")["origin"] for turn in turns] == ["evaluation", "api"]
