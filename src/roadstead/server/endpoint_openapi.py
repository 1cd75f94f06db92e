"""One endpoint's own OpenAPI document, from which a front end can generate its types."""

from typing import Any

from roadstead.core.items import Json
from roadstead.store.catalog import Endpoint

_TEXT = {"type": "string"}
_OBJECTS = {"type": "array", "items": {"type": "object"}}


def describe(endpoint: Endpoint, base_url: str) -> Json:
    version = endpoint.main_version
    declared = {
        "CustomInputs": version and version.spec.custom_inputs_schema,
        "CustomOutputs": version and version.spec.custom_outputs_schema,
    }
    schemas = {name: _rebased(schema or {"type": "object"}, name) for name, schema in declared.items()}
    context = {"type": "object", "properties": {"conversation_id": _TEXT, "user_id": _TEXT}}
    asked = {"custom_inputs": _reference("CustomInputs"), "context": context, "stream": {"type": "boolean"}}
    answered = {"id": _TEXT, "custom_outputs": _reference("CustomOutputs")}
    schemas |= {
        "ChatAgentRequest": _object("messages", _OBJECTS, asked),
        "ResponsesRequest": _object("input", {"anyOf": [_TEXT, _OBJECTS]}, asked),
        "ChatAgentReply": _object("messages", _OBJECTS, answered),
        "ResponsesReply": _object("output", _OBJECTS, answered),
    }
    operation = {
        "operationId": "invoke",
        "requestBody": {"required": True, "content": _either("ChatAgentRequest", "ResponsesRequest")},
        "responses": {
            "200": {
                "description": "The answer, in the request's format.",
                "content": {
                    **_either("ChatAgentReply", "ResponsesReply"),
                    "text/event-stream": {"schema": _TEXT},
                },
            }
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": endpoint.name, "version": version.name if version else "none"},
        "servers": [{"url": base_url.rstrip("/")}],
        "paths": {f"/serving-endpoints/{endpoint.name}/invocations": {"post": operation}},
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _object(key: str, schema: Json, others: Json) -> Json:
    return {"type": "object", "required": [key], "properties": {key: schema, **others}}


def _either(*names: str) -> Json:
    return {"application/json": {"schema": {"oneOf": [_reference(name) for name in names]}}}


def _rebased(schema: Any, name: str) -> Any:
    """A schema's references to its own parts, now that it stands inside a larger document."""
    if isinstance(schema, list):
        return [_rebased(entry, name) for entry in schema]
    if not isinstance(schema, dict):
        return schema
    rebased = {key: _rebased(value, name) for key, value in schema.items() if key != "$id"}
    if str(schema.get("$ref")).partition("/")[0] == "#":
        rebased["$ref"] = _reference(name)["$ref"] + schema["$ref"][1:]
    return rebased
