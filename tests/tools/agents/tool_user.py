"""Calls a tool on the connection that the question names."""

import os

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from roadstead import caller


async def agent(messages):
    name, _, whose = messages[-1]["content"].partition(" ")
    token = caller.token() if whose == "as-caller" else os.environ["DATABRICKS_TOKEN"]
    url = f"{os.environ['DATABRICKS_HOST']}/api/2.0/mcp/external/{name}"
    try:
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            text = (await client.call_tool("add", {"a": 2, "b": 3})).content[0].text
    except* MCPError as group:
        text = repr(group)
    return text
