import json

import pytest

from tests.demo.running import CHECKOUT, PASSAGE, QUESTION, Demo, spans_by_type


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Demo(tmp_path_factory.mktemp("demo")) as demo:
        yield demo


def test_it_quotes_the_best_passage_and_says_so(demo):
    text = demo.ask(QUESTION).output_text
    assert text.startswith("No model is configured")
    assert f"[1] {PASSAGE}" in text


@pytest.mark.parametrize(
    ("question", "document"),
    [
        ("Can I bring my dog?", "rules.md"),
        ("Where can I buy diesel?", "services.md"),
        ("How deep is the channel?", "tides.md"),
        ("What does a red flag mean?", "safety.md"),
        ("what is the SPEED limit", "arrival.md"),
        ("What are the fees for anchoring, and is there a crane?", "fees.md"),
    ],
)
def test_each_marker_has_a_citation_that_quotes_its_document(demo, question, document):
    reply = demo.ask(question)
    citations = reply.custom_outputs["citations"]
    assert citations[0]["document_uri"] == f"documents/{document}"
    assert reply.output_text.count("[") == len(citations)
    for number, citation in enumerate(citations, 1):
        assert f"[{number}] {citation['chunk_text']}" in reply.output_text
        source = CHECKOUT / "src/roadstead/demo" / citation["document_uri"]
        assert citation["chunk_text"] in source.read_text()


@pytest.mark.parametrize("question", ["What is the capital of France?", "what is it?", "港"])
def test_it_says_when_nothing_is_relevant(demo, question):
    reply = demo.ask(question)
    assert reply.output_text.startswith("I found nothing")
    assert reply.custom_outputs == {"citations": []}


def test_it_answers_the_last_question_in_all_its_parts(demo):
    parts = [{"type": "input_text", "text": "Are dogs welcome?"}, {"type": "input_text", "text": "Thanks!"}]
    history = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": PASSAGE}]
    reply = demo.ask([*history, {"role": "user", "content": parts}])
    assert [citation["document_uri"] for citation in reply.custom_outputs["citations"]] == [
        "documents/rules.md"
    ]


def test_a_chat_agent_request_gets_citations_in_the_databricks_shape(demo):
    reply = demo.invoke("docs_helper", {"messages": [{"role": "user", "content": QUESTION}]}).json()
    assert PASSAGE in reply["messages"][-1]["content"]
    (citation,) = reply["custom_outputs"]["citations"]
    assert set(citation) == {"document_uri", "chunk_text", "metadata"}
    kinds = {name: type(value) for name, value in citation["metadata"].items()}
    assert kinds == {"content_id": int, "file_id": int, "metadata": str, "chunk_metadata": str}
    assert json.loads(citation["metadata"]["chunk_metadata"]) == {"heading": "Visitor berths"}


def test_a_stream_gives_the_same_answer_and_stores_what_was_retrieved(demo):
    single = demo.ask(QUESTION)
    events = list(demo.ask(stream=True, client_request_id="streamed"))
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert len(deltas) > 10
    assert "".join(deltas) == single.output_text
    assert events[-1].response.custom_outputs == single.custom_outputs

    spans = spans_by_type(demo.only_row("client_request_id = 'streamed'"))
    assert set(spans) == {"AGENT", "RETRIEVER"}
    assert spans["RETRIEVER"]["mlflow.spanOutputs"][0]["metadata"]["doc_uri"] == "documents/fees.md"


def test_chat_prints_the_answer_and_its_source(demo):
    printed = demo.chat(QUESTION)
    assert f"[1] {PASSAGE}" in printed
    assert "documents/fees.md" in printed


def test_chat_holds_a_conversation_until_its_input_ends(demo):
    printed = demo.chat(typed=f"{QUESTION}\nCan I bring my dog?\n")
    assert printed.index(PASSAGE) < printed.index("Dogs are welcome")


def test_a_failed_search_is_an_error_and_a_restart_mends_it(demo):
    demo.cli("index", "delete", "demo.documents")
    try:
        reply = demo.invoke("docs_helper", {"input": QUESTION, "client_request_id": "no-index"})
        assert reply.status_code == 424
        assert "output" not in reply.json()
        row = demo.only_row("client_request_id = 'no-index'")
        assert "The search of demo.documents failed: There is no index" in row["error"]
    finally:
        demo.stop()
        demo.start()
    assert PASSAGE in demo.ask().output_text
