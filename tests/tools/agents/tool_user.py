"""Calls a tool on the connection that the question names, or itself as a tool."""

import os

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from roadstead import caller


async def agent(messages):
    name, _, whose = messages[-1]["content"].partition(" ")
    token = caller.token() if whose == "as-caller" else os.environ["DATABRICKS_TOKEN"]
    path = "/mcp" if name == "itself" else f"/api/2.0/mcp/external/{name}"
    call = ("tool_user", {"message": name}) if name == "itself" else ("add", {"a": 2, "b": 3})
    url = os.environ["DATABRICKS_HOST"] + path
    try:
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=90
            ) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            text = (await client.call_tool(*call)).content[0].text
    except* MCPError as group:
        text = repr(group)
    return text
