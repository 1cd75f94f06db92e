"""Real clients, unmodified."""

import asyncio
import json
import subprocess

import agents
import openai
import pytest
import requests
from langchain_openai import ChatOpenAI
from mlflow.deployments import get_deploy_client
from mlflow.entities import Trace
from mlflow.types.agent import ChatAgentChunk, ChatAgentResponse
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent

from tests.formats.scripts import CITATIONS, call, message, result, said, saying, tool_call, tool_said

QUESTION = [{"role": "user", "content": "When is high water?"}]
FAILING = {"custom_inputs": {"raise": "a secret"}}


def cited(agent):
    items = [call("c1"), result("c1", "12:00"), message("At noon.")]
    messages = [said("", "a", tool_calls=[tool_call("c1")]), tool_said("c1", "12:00"), said("At noon.")]
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    return {
        "custom_inputs": saying(agent, items, messages, usage=usage, custom_outputs={"citations": CITATIONS})
    }


@pytest.fixture(params=["/v1", "/serving-endpoints"])
def client(server, request):
    with server.openai(prefix=request.param) as opened:
        yield opened


@pytest.fixture
def deployments(server, monkeypatch):
    monkeypatch.setenv("DATABRICKS_HOST", server.url)
    monkeypatch.setenv("DATABRICKS_TOKEN", server.token)
    return get_deploy_client("databricks")


def test_openai_lists_the_endpoints(client):
    assert {model.id for model in client.models.list()} >= {"responder", "chatter"}


def test_openai_responses(client, agent):
    asked = {"model": agent, "input": "When?", "extra_body": cited(agent)}
    with client.responses.stream(**asked) as events:
        assert [event.delta for event in events if event.type == "response.output_text.delta"] == ["At noon."]
        streamed = events.get_final_response()
    for reply in (streamed, client.responses.create(**asked)):
        assert (reply.output_text, reply.usage.total_tokens) == ("At noon.", 7)
        assert reply.custom_outputs == {"citations": CITATIONS}
        # A reply's items are the next request's input.
        assert (
            client.responses.create(model=agent, input=reply.output + QUESTION).output_text == "Hello there."
        )


def test_openai_chat_completions(client, agent):
    asked = {"model": agent, "messages": QUESTION, "extra_body": cited(agent)}
    with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as events:
        chunks = [event.chunk for event in events if event.type == "chunk"]
        streamed = events.get_final_completion()
    single = client.chat.completions.create(**asked)
    assert single.custom_outputs == chunks[-2].custom_outputs == {"citations": CITATIONS}
    for reply in (streamed, single):
        answer = reply.choices[0].message
        assert (answer.content, answer.tool_calls, reply.usage.total_tokens) == ("At noon.", None, 7)


def test_openai_raises_on_a_failure_in_mid_stream(client, agent):
    options = {"model": agent, "extra_body": FAILING}
    for start in (
        lambda: client.responses.create(input="When?", stream=True, **options),
        lambda: client.responses.stream(input="When?", **options),
        lambda: client.chat.completions.create(messages=QUESTION, stream=True, **options),
        lambda: client.chat.completions.stream(messages=QUESTION, **options),
    ):
        seen = []
        with pytest.raises(openai.APIError, match="The agent raised an error") as raised, start() as events:
            seen.extend(events)
        assert "Hello" in str(seen) and "secret" not in str(raised.value.body)


@pytest.mark.parametrize(
    ("key", "reply_type", "chunk_type"),
    [
        ("messages", ChatAgentResponse, ChatAgentChunk),
        ("input", ResponsesAgentResponse, ResponsesAgentStreamEvent),
    ],
)
def test_mlflow_reads_replies_and_traces_with_its_own_types(deployments, agent, key, reply_type, chunk_type):
    inputs = {key: QUESTION, "databricks_options": {"return_trace": True}, **cited(agent)}
    reply = deployments.predict(endpoint=agent, inputs=inputs)
    chunks = list(deployments.predict_stream(endpoint=agent, inputs=inputs))
    assert reply_type(**reply).custom_outputs == {"citations": CITATIONS}
    assert [chunk_type(**chunk) for chunk in chunks][-1].custom_outputs == {"citations": CITATIONS}
    for last, name in ((reply, "predict"), (chunks[-1], "predict_stream")):
        trace = Trace.from_dict(last["databricks_output"]["trace"])
        assert trace.data.spans[0].name == name and "At noon." in trace.data.response


@pytest.mark.parametrize("key", ["messages", "input"])
def test_mlflow_raises_on_a_failure_in_mid_stream(deployments, agent, key):
    seen = []
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        seen.extend(deployments.predict_stream(endpoint=agent, inputs={key: QUESTION, **FAILING}))
    assert "Hello" in str(seen) and "secret" not in str(seen)


def test_clients_accept_keep_alives(server, deployments, tmp_path):
    """The agent is silent until the client has read a chunk, which only the first keep-alive can bring."""

    def gated(name):
        return {"custom_inputs": {"stream": [{"wait_for": str(tmp_path / name)}, "Late."]}}

    with server.openai().responses.stream(model="responder", input="When?", extra_body=gated("a")) as events:
        (tmp_path / "a").touch()
        assert events.get_final_response().output_text == "Late."
    chunks = deployments.predict_stream(endpoint="responder", inputs={"input": "When?", **gated("b")})
    assert next(chunks)["type"] == "response.created"
    (tmp_path / "b").touch()
    assert list(chunks)[-1]["response"]["output"][0]["content"][0]["text"] == "Late."


async def run_sdk(server, agent, model_type, stream, extra_body=None):
    async with openai.AsyncOpenAI(base_url=server.url + "/v1", api_key=server.token, max_retries=0) as client:
        settings = agents.ModelSettings(extra_body=extra_body)
        asker = agents.Agent(
            "asker", instructions="Be brief.", model=model_type(agent, client), model_settings=settings
        )
        if not stream:
            return (await agents.Runner.run(asker, "When?")).final_output
        run = agents.Runner.run_streamed(asker, "When?")
        async for _ in run.stream_events():
            pass
        return run.final_output


@pytest.mark.parametrize("model_type", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_the_agents_sdk(server, agent, model_type, stream):
    assert asyncio.run(run_sdk(server, agent, model_type, stream)) == "Hello there."
    with pytest.raises(openai.APIError, match="The agent raised an error"):
        asyncio.run(run_sdk(server, agent, model_type, stream, FAILING))


def test_the_agents_sdk_needs_chat_completions_for_an_agent_that_shows_its_tools(server, agent, stream):
    assert (
        asyncio.run(run_sdk(server, agent, agents.OpenAIChatCompletionsModel, stream, cited(agent)))
        == "At noon."
    )
    with pytest.raises(agents.ModelBehaviorError):
        asyncio.run(run_sdk(server, agent, agents.OpenAIResponsesModel, stream, cited(agent)))


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(server, agent, use_responses_api):
    model = ChatOpenAI(
        model=agent, base_url=server.url + "/v1", api_key=server.token, use_responses_api=use_responses_api
    )
    assert model.invoke("When?").text == "Hello there."
    assert "".join(chunk.text for chunk in model.stream("When?")) == "Hello there."
    assert model.invoke("When?", extra_body=cited(agent)).usage_metadata["total_tokens"] == 7
    with pytest.raises(openai.APIError, match="The agent raised an error"):
        list(model.stream("When?", extra_body=FAILING))


def curl(server, agent, body):
    url = f"{server.url}/serving-endpoints/{agent}/invocations"
    command = ["curl", "-sS", "--noproxy", "*", "-u", f"token:{server.token}", "-d", json.dumps(body), url]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_curl(server, agent):
    context = {"conversation_id": "abc12345", "user_id": 4510}
    body = {"messages": QUESTION, "context": context, "stream": False, "max_tokens": 64, "temperature": 0.1}
    reply = json.loads(curl(server, agent, body | cited(agent)).stdout)
    assert reply["messages"][-1] == said("At noon.")
    assert reply["databricks_output"] == {"databricks_request_id": reply["id"]}
    assert reply["custom_outputs"] == {"citations": CITATIONS} and "choices" not in reply
    failed = curl(server, agent, body | FAILING | {"stream": True})
    assert failed.returncode != 0 and "Hello" in failed.stdout and "AGENT_FAILED" in failed.stdout
