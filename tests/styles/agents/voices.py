"""Graphs whose models say things that are not the answer. The question names one of them."""

import mlflow
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command


class Says(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def says(text):
    return Says(messages=iter(lambda: text, None))


speaker, thinker = says("the plain answer"), says("a private thought")


class State(MessagesState):
    grade: str


def speak(state):
    return {"messages": [speaker.invoke(state["messages"])]}


async def speak_in_own_message(state):
    reply = await speaker.ainvoke(state["messages"])
    return {"messages": [AIMessage(content=reply.content)]}


def draft(state):
    return {"messages": [thinker.invoke(state["messages"])]}


def grade(state):
    return {"grade": thinker.invoke(state["messages"]).content}


def route(state):
    thinker.invoke(state["messages"])
    return END


def think_then_speak(state):
    route(state)
    return {"messages": [speaker.invoke(state["messages"])]}


def think_then_speak_tagged(state):
    route(state)
    return {"messages": [speaker.invoke(state["messages"], {"tags": ["stream"]})]}


def edit_in_place(state):
    reply = thinker.invoke(state["messages"])
    reply.content = "the plain answer"
    return {"messages": [reply]}


def redact(state, runtime=None):
    return {"messages": [AIMessage("the plain answer", id=state["messages"][-1].id)]}


def consult(state):
    create_agent(thinker).invoke(state)
    return {"messages": [("ai", "the plain answer")]}


def draft_and_jump(state):
    return Command(goto="redact", update={"messages": [thinker.invoke(state["messages"])]})


def line(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)


GRAPHS = {
    "chat": line(speak).compile(),
    "own_message": line(speak_in_own_message).compile(),
    "react": create_react_agent(speaker, []),
    "graded": line(grade, speak, ("regrade", grade)).compile(),
    "routed": line(speak).add_conditional_edges("speak", route).compile(),
    "tagged": line(think_then_speak_tagged).compile(),
    "two_calls": line(think_then_speak).compile(),
    "edited": line(edit_in_place).compile(),
    "redacted": line(draft, redact).compile(),
    "jumped": line(draft_and_jump).add_node(redact).compile(),
    "guarded": create_agent(thinker, middleware=[after_model(redact)]),
    "consulted": line(consult).compile(),
}
builder = StateGraph(MessagesState)
for name, graph in GRAPHS.items():
    builder.add_node(name, graph)
builder.add_conditional_edges(START, lambda state: state["messages"][-1].content, list(GRAPHS))
mlflow.models.set_model(builder.compile())
