"""Checks of a request's fields, and the fields that all formats share."""

from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Item, Json, without_nulls
from roadstead.core.request import Request

MAX_ID_CHARS = 500

_KINDS = {str: "a string", list: "an array", dict: "an object", bool: "true or false", int: "an integer"}
_KINDS[float] = "a number"
_OURS = {"model", "stream", "custom_inputs", "context", "client_request_id", "databricks_options"}
_PARAM_TYPES: dict[str, tuple[type, ...]] = {
    "temperature": (float, int),
    "top_p": (float, int),
    "presence_penalty": (float, int),
    "frequency_penalty": (float, int),
    "top_logprobs": (int,),
    "max_tool_calls": (int,),
    "service_tier": (str,),
    "safety_identifier": (str,),
    "prompt_cache_key": (str,),
    "max_tokens": (int,),
    "max_completion_tokens": (int,),
    "max_output_tokens": (int,),
    "tools": (list,),
    "tool_choice": (str, dict),
    "parallel_tool_calls": (bool,),
    "metadata": (dict,),
    "reasoning": (dict,),
    "response_format": (dict,),
    "stream_options": (dict,),
    "text": (dict,),
    "instructions": (str,),
    "truncation": (str,),
    "store": (bool,),
    "user": (str, int),
}


def kind_of(value: Any) -> str:
    return "null" if value is None else "a boolean" if type(value) is bool else _KINDS[type(value)]


def checked(value: Any, path: str, *types: type) -> Any:
    if type(value) not in types:
        wanted = " or ".join(_KINDS[kind] for kind in types if kind is not int or float not in types)
        raise bad_request(f"`{path}` must be {wanted}, not {kind_of(value)}.", path)
    return value


def optional(fields: Json, key: str, *types: type, within: str = "") -> Any:
    value = fields.get(key)
    return None if value is None else checked(value, within + key, *types)


def required(fields: Json, key: str, *types: type, within: str = "") -> Any:
    if fields.get(key) is None:
        raise bad_request(f"`{within}{key}` is missing.", within + key)
    return checked(fields[key], within + key, *types)


def check_content(message: Json, within: str) -> None:
    content = optional(message, "content", str, list, within=within)
    for number, part in enumerate(content if isinstance(content, list) else ()):
        if isinstance(checked(part, f"{within}content[{number}]", dict, str), dict):
            where = f"{within}content[{number}]."
            kind = required(part, "type", str, within=where)
            if kind in ("text", "input_text", "output_text"):
                required(part, "text", str, within=where)
            for key in ("annotations", "summary"):
                for entry in optional(part, key, list, within=where) or ():
                    checked(entry, f"{where}{key}[]", dict)
    attachments = optional(message, "attachments", dict, within=within)
    for source in (attachments or {}).values():
        checked(source, f"{within}attachments.*", str)


def params_of(body: Json, conversation_key: str) -> Json:
    params = {k: v for k, v in body.items() if k not in _OURS and k != conversation_key and v is not None}
    for key in params.keys() & _PARAM_TYPES.keys():
        checked(params[key], key, *_PARAM_TYPES[key])
    for number, tool in enumerate(params.get("tools", ())):
        required(checked(tool, f"tools[{number}]", dict), "type", str, within=f"tools[{number}].")
    for alias in ("max_completion_tokens", "max_tokens"):
        if alias in params:
            params.setdefault("max_output_tokens", params.pop(alias))
    if "user" in params:
        params["user"] = _label(params, "user")
    return params


def build_request(format_name: str, body: Json, items: list[Item], params: Json) -> Request:
    for number, tool in enumerate(params.get("tools", ())):
        if tool["type"] == "function":
            required(tool, "name", str, within=f"tools[{number}].")
    context = optional(body, "context", dict)
    if context is not None:
        labels = {key: _label(context, key, "context.") for key in ("conversation_id", "user_id")}
        context = without_nulls({**context, **labels})
    custom_inputs = optional(body, "custom_inputs", dict)
    options = optional(body, "databricks_options", dict) or {}
    given = context or {}
    return Request(
        format=format_name,
        input=items,
        stream=bool(optional(body, "stream", bool)),
        custom_inputs=custom_inputs,
        context=context,
        params=params,
        client_request_id=_label(body, "client_request_id"),
        conversation_id=given.get("conversation_id") or _customary(custom_inputs, "session_id", "thread_id"),
        user_id=given.get("user_id") or params.get("user") or _customary(custom_inputs, "user_id"),
        return_trace=bool(optional(options, "return_trace", bool, within="databricks_options.")),
    )


def _label(fields: Json, key: str, within: str = "") -> str | None:
    value = optional(fields, key, str, int, within=within)
    if value is not None and len(str(value)) > MAX_ID_CHARS:
        raise bad_request(f"`{within}{key}` is longer than {MAX_ID_CHARS} characters.", within + key)
    return None if value is None else str(value)


def _customary(custom_inputs: Json | None, *keys: str) -> str | None:
    """Many front ends send their ids in `custom_inputs`. That is the agent's own space, so nothing is refused."""
    values = ((custom_inputs or {}).get(key) for key in keys)
    return next((str(value)[:MAX_ID_CHARS] for value in values if type(value) in (str, int)), None)
