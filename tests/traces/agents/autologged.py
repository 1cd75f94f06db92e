"""An agent whose spans all come from autolog. The question names the library."""

import asyncio
import os

import agents
import mlflow
import openai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from mlflow.pyfunc import ResponsesAgent

MODEL = {"base_url": os.environ["MODEL_URL"], "api_key": "none", "max_retries": 0}
MESSAGES = [{"role": "user", "content": "What does a berth cost?"}]

# The SDK's own exporter would send its traces to OpenAI.
agents.set_trace_processors([])
agents.set_tracing_disabled(False)
mlflow.set_experiment("its own")
mlflow.openai.autolog()
mlflow.langchain.autolog()


def fees() -> str:
    """The price of a berth."""
    return "ten euros"


CLIENT = openai.OpenAI(**MODEL)
GRAPH = create_agent(ChatOpenAI(model="scripted", **MODEL), [fees])


async def hand_off():
    async with openai.AsyncOpenAI(**MODEL) as client:
        model = agents.OpenAIChatCompletionsModel("scripted", client)
        triage = agents.Agent("triage", model=model, handoffs=[agents.Agent("billing", model=model)])
        return (await agents.Runner.run(triage, MESSAGES)).final_output


async def run_graph():
    return (await GRAPH.ainvoke({"messages": MESSAGES}))["messages"][-1].content


class Autologged(ResponsesAgent):
    def predict(self, request):
        match request.input[0].content:
            case "openai":
                reply = CLIENT.chat.completions.create(model="scripted", messages=MESSAGES)
                text = reply.choices[0].message.content
            case "langgraph":
                text = GRAPH.invoke({"messages": MESSAGES})["messages"][-1].content
            case "langgraph-async":
                text = asyncio.run(run_graph())
            case "langchain-stream":
                text = "".join(chunk.text for chunk in ChatOpenAI(model="scripted", **MODEL).stream(MESSAGES))
            case "handoff":
                text = asyncio.run(hand_off())
        return {"output": [self.create_text_output_item(text, "m")]}

    async def predict_stream(self, request):
        async with openai.AsyncOpenAI(**MODEL) as client:
            async for chunk in await client.chat.completions.create(
                model="scripted", messages=MESSAGES, stream=True, stream_options={"include_usage": True}
            ):
                if chunk.choices:
                    yield self.create_text_delta(chunk.choices[0].delta.content, "m")


mlflow.models.set_model(Autologged())
