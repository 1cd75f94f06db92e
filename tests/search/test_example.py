"""examples/restricted_docs, run as its README says."""

import json
from pathlib import Path

import pytest

from tests.search.model import scripted_model
from tests.support.server import Server

EXAMPLE = Path(__file__).parents[2] / "examples/restricted_docs"
QUESTION = {"input": "What is the budget for next year?"}


@pytest.fixture(scope="module")
def model():
    with scripted_model() as model:
        yield model


@pytest.fixture(scope="module")
def site(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("example")
    code = (EXAMPLE / "handbook_helper.py").read_text()
    (folder / "undeclared.py").write_text(code.replace('"writer"', '"other"'))
    (folder / "as_itself.py").write_text(code.replace(", on_behalf_of=True", ""))
    agents = (EXAMPLE / "handbook_helper.py", folder / "undeclared.py", folder / "as_itself.py")
    declared = ("--on-behalf-of", "--resource", "model:writer", "--resource", "index:handbook")
    with Server(folder, *agents, *declared) as server:
        for name in ("writer", "other"):
            server.cli("model", "add", name, "--url", model.url)
        readers = ("--readers", "people=recruiter", "--readers", "finance=accountant,service:as_itself")
        server.cli("index", "add", "handbook", EXAMPLE / "handbook", *readers)
        yield server


def ask(site, user, endpoint="handbook_helper", may_search=True):
    http = site.client(site.user(user, **{endpoint: "CAN_QUERY"}))
    if may_search:
        site.cli("grant", "index:handbook", user, "CAN_QUERY")
    reply = site.invoke(endpoint, QUESTION, http)
    return reply, site.row(endpoint, reply.headers["x-request-id"])


def cited(reply):
    return [citation["document_uri"] for citation in reply.json()["custom_outputs"]["citations"]]


@pytest.mark.parametrize(
    ("user", "folder", "known", "unknown"),
    [("recruiter", "people", "six new", "400,000"), ("accountant", "finance", "400,000", "six new")],
)
def test_two_users_get_different_cited_answers(site, user, folder, known, unknown):
    reply, row = ask(site, user)
    assert reply.status_code == 200, row["error"]
    assert known in reply.json()["output"][0]["content"][0]["text"]
    assert cited(reply) == [f"handbook/{folder}/plan.md"]
    assert unknown not in reply.text + json.dumps(row)
    spans = [span["attributes"] for span in json.loads(row["trace"])["data"]["spans"]]
    (search,) = (span for span in spans if span["mlflow.spanType"] == '"RETRIEVER"')
    (document,) = json.loads(search["mlflow.spanOutputs"])
    assert (known in document["page_content"], [document["metadata"]["doc_uri"]]) == (True, cited(reply))


def test_a_failed_search_is_an_error_though_the_agent_itself_may_search(site, model):
    model.requests.clear()
    reply, row = ask(site, "visitor", may_search=False)
    assert (reply.status_code, model.requests) == (424, [])
    assert "The search of handbook failed: visitor needs CAN_QUERY" in row["error"]


def test_an_undeclared_model_is_refused(site, model):
    model.requests.clear()
    reply, row = ask(site, "recruiter", "undeclared")
    assert (reply.status_code, model.requests) == (424, [])
    assert "did not declare the endpoint other" in row["error"]


def test_as_itself_an_agent_reads_only_what_names_it(site):
    reply, _ = ask(site, "recruiter", "as_itself")
    assert cited(reply) == ["handbook/finance/plan.md"]
