"""Counts its turns in its state, and asks before it books."""

import mlflow
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


class State(MessagesState):
    turns: int


def answer(state):
    turns = state.get("turns", 0) + 1
    said = interrupt("Which berth?") if state["messages"][-1].content == "book" else "noted"
    return {"turns": turns, "messages": [("ai", f"{said}, turn {turns}, heard {len(state['messages'])}")]}


graph = StateGraph(State).add_node(answer).add_edge(START, "answer")
mlflow.models.set_model(graph.compile(checkpointer=MemorySaver()))
