"""The packages that Roadstead never installs, and what to use in their place."""

from roadstead.core.errors import RoadsteadError, bad_request

REPLACEMENTS = {
    "databricks-agents": "`from roadstead import agents`",
    "databricks-ai-bridge": "`roadstead.caller.credentials()` with databricks-sdk",
    "databricks-ai-search": "databricks-sdk's `vector_search_indexes`",
    "databricks-langchain": "`ChatOpenAI` from langchain-openai",
    "databricks-openai": "the openai package",
}


def refusal(name: str, wanted_by: str = "The agent") -> RoadsteadError:
    return bad_request(
        f"{wanted_by} requires {name}, which is never installed: its licence, or that of a package it brings, "
        f"allows use only with Databricks' services. Drop it from the requirements and use {REPLACEMENTS[name]}."
    )
