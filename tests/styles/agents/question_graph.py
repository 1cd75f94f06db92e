from typing import TypedDict

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.graph import START, StateGraph


class State(TypedDict):
    question: str
    notes: str
    answer: str


async def think(state):
    return {"notes": (await GenericFakeChatModel(messages=iter(["private notes"])).ainvoke("Think.")).content}


async def write(state):
    reply = await GenericFakeChatModel(messages=iter([f"You said {state['question']}"])).ainvoke("Write.")
    return {"answer": reply.content}


graph = StateGraph(State).add_sequence([think, write]).add_edge(START, "think").compile()
