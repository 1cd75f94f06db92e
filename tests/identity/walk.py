"""A well-formed request for every route of the app, so that only a check of access can turn it away."""

import re
from dataclasses import dataclass, field

from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

from roadstead.server.app import App
from roadstead.server.http import OPENAI_ROUTES
from roadstead.server.invocations import target_of

_INVOKE_PATHS = [
    "/serving-endpoints/{name}/invocations",
    "/serving-endpoints/{name}/served-models/{version}/invocations",
    *filter(target_of, OPENAI_ROUTES),
]
# For routes that read their body themselves, and so declare no schema.
RAW_BODIES = {"POST /mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}}
_PLAIN_VALUES = {"string": "x", "integer": 1, "number": 1, "boolean": False, "null": None}


@dataclass
class Route:
    method: str
    path: str
    body_schema: dict | None = None
    query_schemas: dict = field(default_factory=dict)
    is_turn: bool = False

    def __str__(self):
        return f"{self.method} {self.path}"

    def send(self, http, names):
        """`names` has real values, by the name of a parameter or field."""
        kind = next((kind for kind in ("index", "connection") if kind in self.path), None)
        names = {**names, "name": names[kind or "endpoint"]}
        path = re.sub(r"\{(\w+)[^}]*\}", lambda match: str(names.get(match[1], "x")), self.path)
        query = {key: _example(schema, schema, names, key) for key, schema in self.query_schemas.items()}
        body = self.body_schema and _example(self.body_schema, self.body_schema, names)
        if self.is_turn:
            body = {"model": names["endpoint"], "input": "hello"}
        return http.request(self.method, path, params=query, json=RAW_BODIES.get(str(self), body))


def every_route():
    routes = [Route("POST", path, is_turn=True) for path in _INVOKE_PATHS]
    for route in iter_route_contexts(App(services=None).api.routes):
        body = getattr(route, "body_field", None)
        in_query = route.dependant.query_params if hasattr(route, "dependant") else []
        query = {part.alias: _schema(part) for part in in_query if part.field_info.is_required()}
        for method in sorted((route.methods or {"GET"}) - {"HEAD"}):
            routes.append(Route(method, route.path, body and _schema(body), query))
    return routes


def _schema(part):
    return TypeAdapter(part.field_info.annotation).json_schema()


def _example(schema, root, names, key=None):
    if "$ref" in schema:
        return _example(root["$defs"][schema["$ref"].rpartition("/")[2]], root, names, key)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _example(choices[0], root, names, key)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "array":
        return [_example(schema.get("items", {}), root, names)] * schema.get("minItems", 0)
    if schema.get("type") == "object":
        return {
            key: _example(schema["properties"][key], root, names, key) for key in schema.get("required", [])
        }
    return names.get(key, _PLAIN_VALUES[schema.get("type", "string")])
