"""A LangGraph agent under autolog. Its model streams without waiting."""

import mlflow
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph
from work import tokens_for

mlflow.langchain.autolog()


def write(state):
    # The fake model streams each word and each space apart, so half as many words make as many tokens.
    text = "".join(tokens_for(state["messages"][-1].content)[::2])
    return {"messages": [GenericFakeChatModel(messages=iter([text])).invoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(write).add_edge(START, "write").compile()
