"""JSON as the server reads and writes it."""

import codecs
import json
from typing import Any

import msgspec

from roadstead.core.errors import bad_request

MAX_NESTING = 200

dumps = msgspec.json.Encoder().encode
loads = msgspec.json.Decoder().decode


def parse_body(body: bytes) -> Any:
    """A caller's JSON. The errors name the cause and never repeat the body."""
    too_deep = f"The body is nested more than {MAX_NESTING} levels deep."
    try:
        value = _loads_half_characters_too(body.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise bad_request(too_deep) from None
    except UnicodeDecodeError:
        raise bad_request("The body is not UTF-8 text.") from None
    except ValueError as error:
        cause = str(error).removeprefix("JSON is malformed: ") if body.strip() else "it is empty"
        raise bad_request(f"The body is not valid JSON: {cause:.120}.") from None
    if body.count(b"[") + body.count(b"{") > MAX_NESTING and _is_too_deep(value):
        raise bad_request(too_deep)
    return value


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
