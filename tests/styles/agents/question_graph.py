from typing import TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict):
    question: str
    notes: str
    answer: str


async def write(state):
    return {"notes": "private notes", "answer": f"You said {state['question']}"}


graph = StateGraph(State).add_node(write).add_edge(START, "write").compile()
