"""A strict client for each format: it checks a stream's rules and rebuilds the reply from the chunks alone."""

from dataclasses import dataclass

RESPONSE_KEYS = set(
    """id object created_at completed_at status incomplete_details model previous_response_id instructions output
    error tools tool_choice truncation parallel_tool_calls text top_p presence_penalty frequency_penalty
    top_logprobs temperature reasoning usage max_output_tokens max_tool_calls store background service_tier
    metadata safety_identifier prompt_cache_key""".split()  # noqa: SIM905
)
ITEM_KEYS = {
    "message": {"id": str, "role": str, "content": list},
    "function_call": {"id": str, "call_id": str, "name": str, "arguments": str},
    "function_call_output": {"id": str, "call_id": str, "output": str | list},
    "reasoning": {"id": str, "summary": list},
}
ENDS = ("response.completed", "response.incomplete", "response.failed")
# For each kind of text: the list that holds its parts, and the key of its done event.
TEXTS = {
    "response.output_text": ("content_index", "text"),
    "response.refusal": ("content_index", "refusal"),
    "response.reasoning_text": ("content_index", "text"),
    "response.reasoning_summary_text": ("summary_index", "text"),
}
PARTS = {"response.content_part": "content_index", "response.reasoning_summary_part": "summary_index"}


def check_item(item):
    for key, kind in ITEM_KEYS.get(item["type"], {}).items():
        assert isinstance(item[key], kind), (key, item)
    assert "status" in item
    for part in item["content"] if item["type"] == "message" else ():
        if part["type"] == "output_text":
            assert isinstance(part["text"], str) and isinstance(part["annotations"], list)


def check_response(response):
    assert response.keys() >= RESPONSE_KEYS
    for item in response["output"]:
        check_item(item)
    if usage := response["usage"]:
        assert isinstance(usage["input_tokens_details"]["cached_tokens"], int)
        assert isinstance(usage["output_tokens_details"]["reasoning_tokens"], int)


def _follow_items(events):
    """Returns the items' ids, and the text that the deltas of each spell."""
    ids, texts, open_items, part_counts, open_parts = [], [], set(), {}, set()
    for event in events:
        family, _, step = event["type"].rpartition(".")
        index = event.get("output_index")
        if family == "response.output_item":
            check_item(event["item"])
            if step == "added":
                assert index == len(ids)
                ids.append(event["item"]["id"])
                texts.append([])
                open_items.add(index)
            else:
                assert event["item"]["id"] == ids[index]
                open_items.remove(index)
        elif family in (
            *PARTS,
            *TEXTS,
            "response.function_call_arguments",
            "response.output_text.annotation",
        ):
            assert index in open_items and event["item_id"] == ids[index]
        if family in PARTS:
            place = (index, PARTS[family])
            if step == "added":
                assert event[place[1]] == part_counts.get(place, 0)
                part_counts[place] = event[place[1]] + 1
                open_parts.add((*place, event[place[1]]))
            else:
                open_parts.remove((*place, event[place[1]]))
        elif family in TEXTS:
            index_key, text_key = TEXTS[family]
            assert (index, index_key, event[index_key]) in open_parts
            assert isinstance(event["delta" if step == "delta" else text_key], str)
            texts[index].append(event["delta"] if step == "delta" else "")
    assert not open_items and not open_parts and len(set(ids)) == len(ids)
    return ids, ["".join(pieces) for pieces in texts]


def reduce_responses(events, revised=False):
    kinds = [event["type"] for event in events]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert kinds[0] == "response.created" and kinds.count("response.created") == 1
    assert kinds[-1] in ENDS and sum(kind in ENDS for kind in kinds) == 1
    check_response(events[0]["response"])
    reply = events[-1]["response"]
    ids, texts = _follow_items(events)
    assert [item["id"] for item in reply["output"]] == ids
    for item, text in zip(reply["output"], texts, strict=True):
        assert revised or item["type"] != "message" or text == _spoken(item)
    return reply


def reduce_chat_agent(chunks):
    messages = {}
    for chunk in chunks:
        delta = chunk["delta"]
        assert all(isinstance(delta[key], str) for key in ("id", "role", "content"))
        before = messages.get(delta["id"], {})
        messages[delta["id"]] = after = {
            **before,
            **delta,
            "content": before.get("content", "") + delta["content"],
        }
        if "tool_calls" in delta:
            after["tool_calls"] = before.get("tool_calls", []) + delta["tool_calls"]
    assert ["finish_reason" in chunk or "error" in chunk for chunk in chunks].index(True) == len(chunks) - 1
    # A last chunk that has no message to name takes the turn's id.
    messages.pop(chunks[-1]["id"], None)
    return {
        **{key: value for key, value in chunks[-1].items() if key != "delta"},
        "messages": list(messages.values()),
    }


def reduce_chat_completions(chunks):
    reply, message, reasons = {}, {"content": ""}, []
    assert chunks[0]["choices"][0]["delta"]["role"] == "assistant"
    for chunk in chunks:
        assert chunk["object"] == "chat.completion.chunk" and chunk["id"] == chunks[0]["id"]
        reply.update(chunk)
        for choice in chunk["choices"]:
            assert not reasons
            reasons += filter(None, [choice["finish_reason"]])
            for key, value in choice["delta"].items():
                message[key] = message.get(key, "") + value if key.endswith("content") else value
    for number, call in enumerate(message.get("tool_calls", ())):
        assert call.pop("index") == number
    (reason,) = reasons
    return {**reply, "choices": [{"message": message, "finish_reason": reason}]}


REDUCERS = {
    "responses": reduce_responses,
    "chat_agent": reduce_chat_agent,
    "chat_completions": reduce_chat_completions,
}


def _spoken(item):
    keys = {"output_text": "text", "refusal": "refusal"}
    return "".join(part[keys[part["type"]]] for part in item["content"] if part["type"] in keys)


@dataclass
class Gist:
    """What a reply says, whatever its format."""

    text: str
    reasoning: str
    calls: list
    results: list
    other_items: list
    custom_outputs: dict | None
    tokens: tuple | None


def gist(wire, reply):
    items, reasoning = reply.get("steps", []), ""
    if wire == "responses":
        check_response(reply)
        items = reply["output"]
        texts = [_spoken(item) for item in items if item["type"] == "message"]
        messages = []
    else:
        messages = reply["messages"] if wire == "chat_agent" else [reply["choices"][0]["message"]]
        texts = [message["content"] for message in messages if message["role"] == "assistant"]
        reasoning = "".join(message.get("reasoning_content", "") for message in messages)

    def of_type(kind):
        return [item for item in items if item["type"] == kind]

    calls = [(item["call_id"], item["name"], item["arguments"]) for item in of_type("function_call")]
    for call in (call for message in messages for call in message.get("tool_calls", ())):
        calls.append((call["id"], call["function"]["name"], call["function"]["arguments"]))
    results = [(item["call_id"], item["output"]) for item in of_type("function_call_output")]
    results += [
        (message["tool_call_id"], message["content"]) for message in messages if message["role"] == "tool"
    ]
    thoughts = (part for item in of_type("reasoning") for part in item["summary"] + item.get("content", []))
    names = ("input", "output") if wire == "responses" else ("prompt", "completion")
    usage = reply.get("usage")
    return Gist(
        text="\n\n".join(filter(None, texts)),
        reasoning=reasoning + "".join(part["text"] for part in thoughts),
        calls=calls,
        results=results,
        other_items=[item for item in items if item["type"] not in ITEM_KEYS],
        custom_outputs=reply.get("custom_outputs"),
        tokens=usage and tuple(usage[f"{name}_tokens"] for name in (*names, "total")),
    )
