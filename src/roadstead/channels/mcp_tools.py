"""An endpoint as an MCP tool: its description, the request that its arguments make, and its result. No I/O."""

from typing import Any

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import Json, as_text, without_nulls
from roadstead.serving.turn import Turn
from roadstead.store.catalog import Endpoint
from roadstead.wire.fields import checked, optional, required

_ROLES = ("user", "assistant", "system")
_ARGUMENTS: Json = {
    "message": {"type": "string", "description": "What to ask or tell the agent."},
    "history": {
        "type": "array",
        "description": "The conversation so far, oldest first, without `message`.",
        "items": {
            "type": "object",
            "properties": {"role": {"type": "string", "enum": list(_ROLES)}, "content": {"type": "string"}},
            "required": ["role", "content"],
        },
    },
    "conversation_id": {
        "type": "string",
        "description": "Any label, the same for each call of one conversation. It does not replace `history`.",
    },
    "custom_inputs": {"type": "object", "description": "Further inputs that this agent understands."},
}
# `custom_outputs` is left open: an answer that breaks the endpoint's schema is flagged, but still given.
_RESULT: Json = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "custom_outputs": {"type": "object"},
        "turn_id": {"type": "string"},
    },
    "required": ["text", "turn_id"],
}


def is_tool(endpoint: Endpoint) -> bool:
    """Plain models, and agents that take free-form JSON, are not asked with a message."""
    serving = [version for version in endpoint.versions if endpoint.share(version)]
    return bool(serving) and not any(
        version.style == "PythonModel" or getattr(version.spec, "upstream", None) for version in serving
    )


def tool_of(endpoint: Endpoint) -> Json:
    version = endpoint.main_version
    arguments, needed = dict(_ARGUMENTS), ["message"]
    if schema := version and version.spec.custom_inputs_schema:
        arguments["custom_inputs"] = _ARGUMENTS["custom_inputs"] | _embedded(schema)
        if schema.get("required"):
            needed.append("custom_inputs")
    return {
        "name": endpoint.name,
        "description": endpoint.settings.tags.get("description") or f"Ask the agent {endpoint.name}.",
        "inputSchema": {
            "type": "object",
            "properties": arguments,
            "required": needed,
            "additionalProperties": False,
        },
        "outputSchema": _RESULT,
    }


def _embedded(schema: Any) -> Any:
    """A reference counts from the root, which is now the tool's schema. An `$id` starts a root of its own."""
    if isinstance(schema, list):
        return [_embedded(entry) for entry in schema]
    if not isinstance(schema, dict) or isinstance(schema.get("$id"), str):
        return schema
    moved = {key: _embedded(value) for key, value in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and reference[:2] in ("#", "#/"):
        moved["$ref"] = "#/properties/custom_inputs" + reference[1:]
    return moved


def request_of(arguments: Json) -> Json:
    """A Responses request. It is streamed, since only then can an agent be stopped part-way."""
    if unknown := sorted(arguments.keys() - _ARGUMENTS.keys()):
        raise bad_request(f"There is no argument `{unknown[0]:.80}`. There are: {', '.join(_ARGUMENTS)}.")
    history = optional(arguments, "history", list) or []
    messages = [_earlier_message(entry, f"history[{number}]") for number, entry in enumerate(history)]
    conversation = optional(arguments, "conversation_id", str)
    return without_nulls(
        {
            "input": [*messages, {"role": "user", "content": required(arguments, "message", str)}],
            "custom_inputs": optional(arguments, "custom_inputs", dict),
            "context": {"conversation_id": conversation} if conversation else None,
            "stream": True,
        }
    )


def _earlier_message(entry: Any, path: str) -> Json:
    role = required(checked(entry, path, dict), "role", str, within=f"{path}.")
    if role not in _ROLES:
        raise bad_request(f"`{path}.role` must be one of: {', '.join(_ROLES)}.")
    return {"role": role, "content": required(entry, "content", str, within=f"{path}.")}


def result_of(turn: Turn) -> Json:
    if turn.error is not None:
        return failure_of(turn.error, turn.heading.id)
    text = turn.answer.text
    structured = {"text": text, "custom_outputs": turn.answer.custom_outputs, "turn_id": turn.heading.id}
    # Many hosts show their model only the text blocks, which would leave it without the citations.
    texts = [text, as_text(turn.answer.custom_outputs)] if turn.answer.custom_outputs else [text]
    content = [{"type": "text", "text": one} for one in texts]
    return {"content": content, "structuredContent": without_nulls(structured)}


def failure_of(error: RoadsteadError, request_id: str) -> Json:
    return {"content": [{"type": "text", "text": f"{error.message} (request {request_id})"}], "isError": True}
