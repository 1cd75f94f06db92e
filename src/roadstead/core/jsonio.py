"""JSON as the server reads and writes it."""

import codecs
import json
from typing import Any

import msgspec

from roadstead.core.errors import Code, RoadsteadError, bad_request

MAX_NESTING = 200
# In memory, each takes dozens of times its two bytes.
MAX_CONTAINERS = 1_000_000
_SCAN_BYTES = 1 << 18

dumps = msgspec.json.Encoder().encode
dump_lines = msgspec.json.Encoder().encode_lines
loads = msgspec.json.Decoder().decode


def parse_body(body: bytes) -> Any:
    """A caller's JSON. The errors name the cause and never repeat the body."""
    too_deep = f"The body is nested more than {MAX_NESTING} levels deep."
    brackets = _brackets(body)
    if brackets > MAX_CONTAINERS and _has_too_many_containers(body):
        raise RoadsteadError(
            Code.REQUEST_TOO_LARGE, f"The body has more than {MAX_CONTAINERS:,} arrays and objects."
        )
    try:
        value = _loads_half_characters_too(body.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise bad_request(too_deep) from None
    except UnicodeDecodeError:
        raise bad_request("The body is not UTF-8 text.") from None
    except ValueError as error:
        cause = str(error).removeprefix("JSON is malformed: ") if body.strip() else "it is empty"
        raise bad_request(f"The body is not valid JSON: {cause:.120}.") from None
    if brackets > MAX_NESTING and _is_too_deep(value):
        raise bad_request(too_deep)
    return value


def _brackets(text: bytes) -> int:
    return text.count(b"[") + text.count(b"{")


def _has_too_many_containers(body: bytes) -> bool:
    """Counts the brackets outside strings, without building anything."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = quotes = 0
    for start in range(0, len(unescaped), _SCAN_BYTES):
        parts = unescaped[start : start + _SCAN_BYTES].split(b'"')
        count += _brackets(b"".join(parts[quotes % 2 :: 2]))
        quotes += len(parts) - 1
        if count > MAX_CONTAINERS:
            return True
    return False


def _loads_half_characters_too(body: bytes) -> Any:
    try:
        return loads(body)
    except msgspec.DecodeError:
        if b"\\ud" not in body and b"\\uD" not in body:
            raise
    # JavaScript that cuts a string inside an emoji sends half of it. The half becomes U+FFFD.
    text = json.dumps(json.loads(body.decode()), ensure_ascii=False)
    return loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (node.values() if type(node) is dict else node for node in level)
        level = [child for nodes in children for child in nodes if type(child) in (dict, list)]
        if not level:
            return False
    return True
