# /// script
# dependencies = ["langchain", "langchain-openai", "langgraph", "mlflow-skinny>=3.1", "numpy", "pandas"]
# ///
"""A LangGraph supervisor that hands each question to a stock agent or a shipping agent.

Set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL, then: roadstead serve examples/supervisor.py
"""

import os

import mlflow
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

model = ChatOpenAI(
    base_url=os.environ["OPENAI_BASE_URL"], model=os.environ["OPENAI_MODEL"], stream_usage=True
)

STOCK = {"kettle": 12, "lamp": 0}
SHIPPING_DAYS = {"france": 2, "japan": 6}
ROUTING = "Who should answer the last message? Reply with one word: stock or shipping."


def units_in_stock(item: str) -> str:
    """How many of an item are in the warehouse."""
    return str(STOCK.get(item.lower(), "We do not sell that."))


async def shipping_days(country: str) -> str:
    """How many days a parcel takes to reach a country."""
    return str(SHIPPING_DAYS.get(country.lower(), "We do not ship there."))


def supervisor(state: MessagesState) -> str:
    choice = model.invoke([("system", ROUTING), *state["messages"]])
    return "shipping" if "shipping" in choice.text.lower() else "stock"


stock = create_agent(model, [units_in_stock], system_prompt="You answer about stock.", name="stock")
shipping = create_agent(model, [shipping_days], system_prompt="You answer about delivery.", name="shipping")

builder = StateGraph(MessagesState)
builder.add_node("stock", stock)
builder.add_node("shipping", shipping)
builder.add_conditional_edges(START, supervisor, ["stock", "shipping"])

mlflow.models.set_model(builder.compile())
