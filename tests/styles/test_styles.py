import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.styles.calls import AGENTS, WAYS, ask, spans, user
from tests.support.server import Server, events_of, wait_for

BARE = ["chat_model", "app", "invoke_only", "function", "generator", "chain", "remembering", "question_graph"]
BARE += ["retrieval_chain", "middleware"]
LOGGED = ["logged_chat_model", "logged_function", "logged_chain", "old_chat"]
STREAMING = {"chat_model", "app", "generator", "chain", "remembering", *LOGGED} - {"old_chat"}
STREAMING |= {"retrieval_chain", "middleware", "question_graph"}

SAVE = """
import sys, mlflow, pandas
agents, chat = sys.argv[1], {"messages": [{"role": "user", "content": "hi"}]}
def save(name, file, **options):
    mlflow.pyfunc.save_model(name, python_model=f"{agents}/{file}.py", pip_requirements=[], **options)
save("logged_chat_model", "chat_model", model_config={"tone": "dry"})
save("logged_function", "generator")
save("old_chat", "old_chat", input_example=chat)
save("hinted", "hinted")
save("scorer", "scorer", input_example=(pandas.DataFrame({"x": [1.5]}), {"factor": 2.0}))
mlflow.langchain.save_model(f"{agents}/chain.py", "logged_chain", pip_requirements=[])
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    subprocess.run([sys.executable, "-c", SAVE, AGENTS], cwd=models, check=True)
    files = [AGENTS / f"{name}.py" for name in (*BARE, "free_form", "voices")]
    folders = [models / name for name in (*LOGGED, "hinted", "scorer")]
    with Server(tmp_path_factory.mktemp("styles"), *files, *folders) as running:
        yield running


pytestmark = pytest.mark.timeout(600)


def test_only_an_agent_with_a_checkpointer_in_memory_is_kept_to_its_workers(server):
    logs = {name: server.cli("logs", name).stdout for name in ("remembering", "question_graph")}
    assert [name for name, log in logs.items() if "load will add no workers" in log] == ["remembering"]


@pytest.mark.parametrize("name", BARE + LOGGED)
def test_every_style_answers_every_format_with_a_trace(server, name):
    for wire, stream in WAYS:
        pieces, turn_id = ask(server, name, "héllo", wire, stream)
        assert "".join(pieces) == "You said héllo", (wire, stream)
        assert (len(pieces) > 1) == (stream and name in STREAMING), (wire, stream)
        assert server.row(name, turn_id)["response"] == "You said héllo"
        assert len(spans(server, name, turn_id)) >= (2 if "chain" in name or "graph" in name else 1)


def test_a_chat_model_answers_with_choices_and_gets_its_params_and_context(server):
    params = {"temperature": 0, "max_tokens": 7, "custom_inputs": {"a": 1}}
    tools = [{"type": "function", "function": {"name": "f", "description": "d"}}]
    body = {"messages": [user("hi")], "stop": "END", "tools": tools, **params}
    reply = server.invoke("logged_chat_model", body).json()
    assert reply["choices"][0]["message"]["content"] == "You said hi"
    seen = reply["custom_outputs"]
    assert seen["config"] == {"tone": "dry"}
    assert seen["params"].items() >= {**params, "stop": ["END"]}.items()
    assert seen["params"]["tools"][0]["function"]["name"] == "f"
    assert "choices" not in server.invoke("chat_model", {"input": "hi"}).json()
    refused = server.invoke("chat_model", {"messages": [user("hi")], "top_k": "many"})
    assert refused.status_code == 400 and "top_k" in refused.text


def test_handlers_get_the_headers_but_no_credentials_or_claimed_identity(server):
    token = server.user("analyst", app="CAN_QUERY")
    sent = {"X-Team": "blue", "Cookie": "a=secret", "Api-Key": token, "X-Forwarded-User": "admin"}
    sent |= {
        "X-Forwarded-Email": "secret",
        "X_Forwarded_Email": "secret",
        "X-Forwarded-Access-Token": "secret",
    }
    reply = server.client(token).post("/v1/responses", json={"model": "app", "input": "hi"}, headers=sent)
    headers = reply.json()["custom_outputs"]["headers"]
    assert (headers["x-team"], headers["x-forwarded-user"]) == ("blue", "analyst")
    assert "secret" not in reply.text and token not in reply.text and "authorization" not in headers


def test_an_async_handler_that_never_awaits_does_not_hold_up_other_turns(server):
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: ask(server, "app", "meet", "responses", False)[0], range(3)))
    assert answers == [["You said meet"]] * 3


def test_a_line_that_blocks_the_loop_is_named_in_the_log(server, tmp_path):
    def is_named():
        logs = [path.read_text(errors="replace") for path in server.data.rglob("*.log")]
        return (
            "blocks the event loop at" in (text := server.output + "".join(logs)) and "invoke_only.py" in text
        )

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(server.invoke, "invoke_only", {"block_until": str(tmp_path / "go")})
        try:
            wait_for(is_named, 30)
        finally:
            (tmp_path / "go").touch()
    assert reply.result().status_code == 200


def test_only_a_dict_handler_takes_json_of_its_own(server):
    reply = server.http.post(
        "/serving-endpoints/invoke_only/invocations", json={"a": 1}, headers={"x-team": "b"}
    )
    assert reply.json() == {"got": {"a": 1}, "team": "b"}
    assert server.invoke("app", {"a": 1}).status_code == 400


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**60), 2**60) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
KEYS = st.sampled_from(["messages", "input", "output", "context", "error", "status", "type", "usage", "q"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(body=st.dictionaries(KEYS, VALUES))
def test_free_form_json_goes_in_and_out_unchanged(server, body):
    assert server.invoke("free_form", body).json() == body


def test_free_form_chunks_are_streamed_and_stored(server):
    response = server.invoke("free_form", {"words": ["a", "b"], "stream": True})
    *chunks, receipt = events_of(response)
    assert chunks == [{"word": "a"}, {"word": "b"}]
    turn_id = receipt["databricks_output"]["databricks_request_id"]
    (row,) = server.sql(f"SELECT response FROM free_form_payload WHERE databricks_request_id = '{turn_id}'")
    assert json.loads(row["response"]) == {"chunks": chunks}


@pytest.mark.parametrize(
    ("name", "body", "predictions"),
    [
        ("scorer", {"inputs": {"x": [1.5, 2.0]}}, [3, 4]),
        ("scorer", {"instances": [{"x": 1.5}, {"x": 2.0}]}, [3, 4]),
        ("scorer", {"dataframe_records": [{"x": 1.5}], "params": {"factor": 4.0}}, [6]),
        ("scorer", {"dataframe_split": {"columns": ["x"], "data": [[1.5]]}}, [3]),
        ("hinted", {"inputs": [1, 2]}, [2, 3]),
        ("free_form", {"dataframe_split": {"columns": ["x"], "data": [[1]]}}, [{"x": 1}]),
        ("free_form", {"inputs": "a", "params": {"p": 1}}, {"input": "a", "params": {"p": 1}}),
        ("free_form", [1, None], [1, None]),
    ],
)
def test_scoring_bodies_give_predictions(server, name, body, predictions):
    assert server.invoke(name, body).json() == {"predictions": predictions}


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("scorer", {"dataframe_records": [{"y": 1}]}, "'x'"),
        ("hinted", {"inputs": ["one"]}, "int"),
        ("free_form", {"dataframe_split": []}, "dataframe_split"),
        ("free_form", {"inputs": 1, "instances": 2}, "only one"),
        ("function", {"messages": []}, "no user message"),
    ],
)
def test_an_input_that_does_not_fit_is_the_callers_fault(server, name, body, cause):
    refused = server.invoke(name, body)
    assert refused.status_code == 400 and cause in refused.json()["message"]


def test_the_openai_routes_refuse_an_agent_that_takes_no_conversation(server):
    refused = server.http.post("/v1/responses", json={"model": "scorer", "input": "hi"})
    assert refused.status_code == 400 and "/invocations" in refused.json()["error"]["message"]


def test_a_function_gets_what_its_parameters_name(server):
    messages = [user("a"), {"role": "assistant", "content": "b"}, user("c")]
    reply = server.invoke("function", {"messages": messages, "custom_inputs": {"x": 1}}).json()
    assert reply["custom_outputs"] == {"earlier": 2, "x": 1}


def test_a_graphs_working_state_stays_out_of_its_reply(server):
    assert "private notes" not in server.invoke("question_graph", {"input": "hi"}).text


@pytest.mark.parametrize(
    ("graph", "is_streamed"),
    [
        *((graph, True) for graph in ("chat", "own_message", "react", "graded", "routed", "tagged")),
        *((graph, False) for graph in ("two_calls", "edited", "redacted", "jumped", "guarded", "consulted")),
    ],
)
def test_a_graph_streams_only_what_its_single_reply_holds(server, graph, is_streamed):
    assert "private" not in server.invoke("voices", {"input": graph, "stream": True}).text
    for wire, stream in WAYS:
        pieces, _ = ask(server, "voices", graph, wire, stream)
        assert "".join(pieces) == "the plain answer"
        assert (len(pieces) > 1) == (stream and is_streamed)


def heard(server, messages, conversation, http=None, **custom_inputs):
    context = {"conversation_id": conversation}
    body = {"messages": messages, "context": context, "custom_inputs": custom_inputs}
    return server.invoke("remembering", body, http).json().get("custom_outputs", {}).get("heard")


def test_a_thread_hears_each_message_once_however_the_caller_sends_them(server):
    history = [user("a"), {"role": "assistant", "content": "You said a"}, user("b")]
    assert heard(server, history[:1], "once") == ["a"]
    assert heard(server, history, "once") == ["a", "You said a", "b"]
    assert heard(server, [user("b")], "once") == ["a", "You said a", "b", "You said b", "b"]
    assert heard(server, history, None) == heard(server, history, None) == ["a", "You said a", "b"]
    assert heard(server, [user("fail")], "retry") is None
    assert heard(server, [user("fail"), user("c")], "retry") == ["fail", "c"]


def test_a_thread_forgets_the_turns_that_its_caller_took_back(server):
    start = [user("a"), {"role": "assistant", "content": "You said a"}]
    heard(server, start[:1], "edited")
    for question in ("b", "b", "c"):
        assert heard(server, [*start, user(question)], "edited") == ["a", "You said a", question]
    assert heard(server, [user("d")], "edited") == ["a", "You said a", "c", "You said c", "d"]


def test_a_thread_belongs_to_its_caller(server):
    other = server.client(server.user("reviewer", remembering="CAN_QUERY"))
    heard(server, [user("my secret")], "shared")
    assert heard(server, [user("x")], "shared", other) == ["x"]
    assert "my secret" not in heard(server, [user("y")], None, other, thread_id="shared")


def test_idle_threads_leave_the_workers_memory_and_come_back_whole(server):
    body = {"messages": [user("pause")], "context": {"conversation_id": "long ago"}}
    heard(server, [user("first")], "long ago")
    server.invoke("remembering", body)
    replies = [server.invoke("remembering", {"input": "hi"}).json() for _ in range(205)]
    assert replies[-1]["custom_outputs"]["threads"] < 200
    assert heard(server, [user("pause")], "long ago", resume="yes") == ["first", "You said first", "pause"]


def test_an_interrupt_is_reported_and_resumed(server):
    body = {"messages": [user("pause")], "context": {"conversation_id": "paused"}}
    assert server.invoke("remembering", body).json()["custom_outputs"] == {"interrupts": ["Go on?"]}
    resumed = server.invoke("remembering", {**body, "custom_inputs": {"resume": "yes"}}).json()
    assert [message["content"] for message in resumed["messages"]] == ["You said yes"]
