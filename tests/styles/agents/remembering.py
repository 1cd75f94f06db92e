from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


class SyncOnlySaver(MemorySaver):
    async def aget_tuple(self, config):
        raise NotImplementedError("like the SQLite saver")


class State(MessagesState):
    custom_outputs: dict


def agent(state):
    said = state["messages"][-1].content
    if said == "fail":
        raise RuntimeError("asked to")
    if said == "pause":
        said = interrupt("Go on?")
    reply = GenericFakeChatModel(messages=iter([f"You said {said}"])).invoke(state["messages"])
    outputs = {"heard": [m.content for m in state["messages"]], "threads": len(saver.storage)}
    return {"messages": [reply], "custom_outputs": outputs}


saver = SyncOnlySaver()
inner = StateGraph(State).add_node(agent).add_edge(START, "agent").compile()
outer = StateGraph(State).add_node("inner", inner).add_edge(START, "inner").compile(saver)
