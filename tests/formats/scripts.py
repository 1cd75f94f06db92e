"""Short ways to write what a scripted agent says."""

CITATIONS = [
    {
        "document_uri": "https://docs.example/tides",
        "chunk_text": "High water is at noon.",
        "metadata": {"content_id": 7, "file_id": 3, "metadata": "{}", "chunk_metadata": None},
    }
]


def message(text, id="m", **fields):
    content = [{"type": "output_text", "text": text}] if isinstance(text, str) else text
    return {"type": "message", "id": id, "role": "assistant", "content": content, **fields}


def call(call_id, name="tide", arguments="{}", id=None):
    return {
        "type": "function_call",
        "id": id or f"fc_{call_id}",
        "call_id": call_id,
        "name": name,
        "arguments": arguments,
    }


def result(call_id, output):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def delta(text, id="m", **fields):
    return {"type": "response.output_text.delta", "item_id": id, "delta": text, **fields}


def done(item, **fields):
    return {"type": "response.output_item.done", "item": item, **fields}


def said(text, id="m", **fields):
    return {"role": "assistant", "content": text, "id": id, **fields}


def tool_call(call_id, name="tide", arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_said(call_id, content, name="tide"):
    return {
        "role": "tool",
        "content": content,
        "id": f"t_{call_id}_{name}",
        "name": name,
        "tool_call_id": call_id,
    }


def saying(agent, items, messages, **closing):
    """A script for one answer, given in both agents' terms, that serves `predict` and `predict_stream`."""
    if agent == "chatter":
        chunks = [{"delta": one} for one in messages] + ([closing] if closing else [])
        return {"reply": {"messages": messages, **closing}, "stream": chunks}
    end = [{"type": "response.completed", "response": closing}] if closing else []
    return {"reply": {"output": items, **closing}, "stream": [*map(done, items), *end]}
