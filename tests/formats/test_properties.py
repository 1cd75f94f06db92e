"""Rules that hold for any input. These use the server's and the worker's parts without HTTP, to run many cases."""

import contextlib
import json
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadstead.core.chat_chunks import ChatChunks
from roadstead.core.errors import RoadsteadError
from roadstead.core.jsonio import dumps, loads, parse_body
from roadstead.core.messages import Transcript
from roadstead.core.repair import Repair
from roadstead.wire.base import Heading
from roadstead.wire.chat_agent import CHAT_AGENT
from roadstead.wire.chat_completions import CHAT_COMPLETIONS
from roadstead.wire.dialects import error_object
from roadstead.wire.responses import RESPONSES
from roadstead.worker.adapters.base import whole_reply
from roadstead.worker.adapters.chat_agent import ChatAgentAdapter, chat_reply
from roadstead.worker.adapters.responses_agent import ResponsesAdapter
from tests.formats.reading import REDUCERS, gist
from tests.formats.scripts import call, delta, done, message, result, said, tool_call, tool_said

FORMATS = (CHAT_AGENT, RESPONSES, CHAT_COMPLETIONS)
quick = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

ids = st.sampled_from(["a", "b", "c"])
words = st.sampled_from(["One", "Two", "満潮", "x\ny"])
JUNK = [
    None,
    True,
    0,
    1.5,
    10**30,
    "",
    "a",
    [],
    ["a"],
    [{}],
    [[1]],
    {},
    {"a": 1},
    {"type": []},
    [{"type": "x", "text": "y"}],
]
KEYS = "type id role content name text annotations attachments tool_calls message status summary output call_id".split()  # noqa: SIM905
parts = st.one_of(
    words.map(lambda text: {"type": "output_text", "text": text, "annotations": [{"type": "url_citation"}]}),
    words.map(lambda text: {"type": "refusal", "refusal": text}),
    words.map(lambda text: {"type": "thinking", "thinking": text}),
    st.just({"type": "input_image", "image_url": "https://docs.example/a.png"}),
)
items = st.one_of(
    st.builds(message, words | st.lists(parts, max_size=3), ids),
    st.builds(call, ids, id=ids),
    st.builds(result, ids, words),
    st.builds(
        dict, type=st.sampled_from(["reasoning", "chart"]), id=ids, summary=st.lists(words, max_size=2)
    ),
)
TEXT_EVENTS = [
    f"response.{name}.{step}"
    for name in (
        "output_text",
        "refusal",
        "reasoning_text",
        "reasoning_summary_text",
        "function_call_arguments",
        "odd",
    )
    for step in ("delta", "done")
]
events = st.one_of(
    st.builds(delta, words | st.lists(parts, max_size=2), ids, content_index=st.sampled_from([None, 0, 1])),
    st.builds(dict, type=st.sampled_from(TEXT_EVENTS), item_id=ids, delta=words, text=words),
    st.builds(
        dict, type=st.sampled_from(["response.output_item.added", "response.output_item.done"]), item=items
    ),
    st.builds(
        dict, type=st.just("response.output_text.annotation.added"), item_id=ids, annotation=st.just({"n": 1})
    ),
    st.builds(
        dict, type=st.just("response.completed"), response=st.builds(dict, output=st.lists(items, max_size=2))
    ),
    st.just({"custom_outputs": {"seen": [1]}}),
    st.just({"type": "response.completed", "response": {"usage": {"input_tokens": 1}}}),
)


def _objects(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value] * isinstance(value, dict) + [found for child in children for found in _objects(child)]


@st.composite
def spoiled(draw, strategy):
    """A good value in which up to two fields, at any depth, are replaced by junk."""
    value = loads(dumps(draw(strategy)))
    for _ in range(draw(st.integers(0, 2))):
        if objects := _objects(value):
            target = objects[draw(st.integers(0, len(objects) - 1))]
            target[draw(st.sampled_from([*target, *target, *KEYS]))] = loads(
                dumps(draw(st.sampled_from(JUNK)))
            )
    return value


@st.composite
def transcripts(draw):
    messages = []
    for n in range(draw(st.integers(0, 4))):
        calls = [tool_call(f"c{n}{k}") for k in range(draw(st.integers(0, 2)))]
        extras = draw(st.sampled_from([{}, {"name": "writer"}, {"attachments": {"a": "b"}}]))
        text = draw(words | st.just("") if calls else words)
        messages.append(said(text, f"m{n}", **extras, **({"tool_calls": calls} if calls else {})))
        messages += [tool_said(one["id"], draw(words)) for one in calls if draw(st.booleans())]
    return messages


def run(wire, agent_events):
    """One turn as the server runs it: returns the answer, the single reply, the chunks and the error."""
    heading = Heading("turn", "agent", 0, wire.decode({"input" if wire is RESPONSES else "messages": []}))
    repair, encoder, error = Repair("turn"), wire.stream(heading), None
    sent = [dumps(encoder.start())]
    try:
        for event in agent_events:
            repair.feed([loads(dumps(event))])
            sent.append(dumps(encoder.encode(repair.take())))
    except RoadsteadError as raised:
        error = raised
    answer = repair.close(whole=error is None)
    reply = wire.reply(heading, answer)
    single = loads(dumps(reply))
    sent.append(dumps(encoder.encode(repair.take())))
    sent.append(
        dumps(encoder.fail(reply, error_object(error, "turn")) if error else encoder.finish(answer, reply))
    )
    return answer, single, [chunk for batch in sent for chunk in loads(batch)], error


def as_events(chunks):
    translator = ChatChunks()
    return [event for chunk in chunks for event in translator.translate(chunk)] + translator.finish()


@settings(quick, max_examples=600)
@given(spoiled(st.lists(events, max_size=7)))
def test_any_events_give_a_valid_stream_or_a_clean_failure(agent_events):
    for wire in FORMATS:
        answer, single, chunks, error = run(wire, agent_events)
        assert isinstance(answer.text, str)
        assert error is None or (error.status == 424 and any(chunk.get("error") for chunk in chunks[-2:]))
        assert all(count < 2**63 for count in (answer.usage or {}).values() if isinstance(count, int))
        if wire is RESPONSES:
            assert REDUCERS[wire.name](chunks, revised=bool(answer.revised))["output"] == single["output"]
        elif error is None:
            reduced = REDUCERS[wire.name](chunks)
            assert reduced.get("custom_outputs") == single.get("custom_outputs")
            if wire is CHAT_AGENT and not answer.revised:
                spoken = [{m["id"]: m["content"] for m in reply["messages"]} for reply in (reduced, single)]
                assert spoken[0] == spoken[1]


@quick
@given(st.lists(items, max_size=5), st.booleans())
def test_a_responses_stream_reduces_to_the_single_reply(output, with_deltas):
    output = [{**item, "id": f"i{n}"} for n, item in enumerate(output)]
    agent_events = []
    for item in output:
        if with_deltas and item["type"] == "message":
            texts = [part["text"] for part in item["content"][:1] if part["type"] == "output_text"]
            thinks = any(part["type"] == "thinking" for part in item["content"])
            agent_events += [delta(letter, item["id"]) for letter in "".join(texts) if not thinks]
        agent_events.append(done(item))
    for wire in FORMATS:
        single = run(wire, whole_reply({"output": output}))[1]
        if wire is CHAT_COMPLETIONS:
            single["choices"][0]["message"]["content"] = single["choices"][0]["message"]["content"] or ""
        assert gist(wire.name, REDUCERS[wire.name](run(wire, agent_events)[2])) == gist(wire.name, single)


@quick
@given(transcripts())
def test_chat_messages_make_the_round_trip(messages):
    assert Transcript(CHAT_AGENT.decode({"messages": messages}).input).messages == messages
    anonymous = [{key: value for key, value in one.items() if key != "id"} for one in messages]
    assert Transcript(CHAT_AGENT.decode({"messages": anonymous}).input).messages == anonymous
    assert run(CHAT_AGENT, chat_reply({"messages": messages}))[1]["messages"] == messages
    chunks = run(CHAT_AGENT, as_events({"delta": one} for one in messages))[2]
    assert REDUCERS["chat_agent"](chunks)["messages"] == messages


class Idle:
    def predict(self, messages, context=None, custom_inputs=None): ...

    predict_stream = predict


FIELDS = {
    "context": {"user_id": 1},
    "tools": [{"type": "function", "name": "tide", "function": {"name": "tide"}}],
    "tool_choice": {"type": "function", "name": "tide"},
    "response_format": {"type": "json_schema", "json_schema": {"name": "tide"}},
    "text": {"format": {"type": "text"}},
    "stream_options": {},
    "databricks_options": {"return_trace": True},
}
conversations = (
    st.lists(items, max_size=3) | transcripts() | st.builds(lambda c: [said(c)], st.lists(parts, max_size=2))
)
bodies = st.builds(
    lambda conversation, names: {"conversation": conversation, **{name: FIELDS[name] for name in names}},
    conversations,
    st.lists(st.sampled_from(list(FIELDS)), max_size=2),
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(quick, max_examples=500)
@given(spoiled(bodies))
def test_any_body_gives_a_request_or_a_400(body):
    adapters = (ChatAgentAdapter(Idle()), ResponsesAdapter(Idle().predict, None))
    for wire in FORMATS:
        fields = parse_body(dumps(body))
        fields["input" if wire is RESPONSES else "messages"] = fields.pop("conversation")
        for adapter in adapters:
            with only_a_400():
                request = wire.decode(fields)
                heading = Heading("turn", "agent", 0, request)
                assert dumps(
                    [request.question, wire.stream(heading).start(), wire.reply(heading, Repair("t").close())]
                )
                adapter.prepare(request)


@quick
@given(st.binary(max_size=20) | st.text('[]{}":,\\ud83e1NaN', max_size=20).map(str.encode))
def test_any_bytes_give_json_or_a_400(body):
    with only_a_400():
        assert json.loads(dumps(parse_body(body))) == parse_body(body)


@contextlib.contextmanager
def only_a_400():
    try:
        yield
    except RoadsteadError as error:
        assert error.status == 400 and len(error.message) < 400


LONG_ANSWERS = {
    "deltas": lambda n: [delta("word ")] * 4 * n + [done(message("word " * 4 * n))],
    "a new id for each delta": lambda n: (
        [delta("word ", f"m{k}") for k in range(n)] + [done(message("word " * n))]
    ),
    "calls and results": lambda n: [
        done(one) for k in range(n) for one in (call(f"c{k}"), result(f"c{k}", "x"))
    ],
    "results with outputs": lambda n: [done(result("c", "x")), {"custom_outputs": {"a": 1}}] * n,
    "unknown events": lambda n: (
        [done(message("x", f"m{k}")) for k in range(n)] + [{"type": "x", "item_id": "m0"}] * n
    ),
    "text done again and again": lambda n: (
        [delta("x"), {"type": "response.output_text.done", "item_id": "m"}] * n
    ),
    "citations": lambda n: (
        [delta("x"), {"type": "response.output_text.annotation.added", "annotation": {}}] * n
    ),
    "chat chunks": lambda n: as_events(
        {"delta": said("x", f"m{k}", tool_calls=[tool_call(f"c{k}")])} for k in range(n)
    ),
}


def steps_taken(agent_events):
    """Calls and generator steps, which unlike seconds are the same on every run."""
    count = 0

    def count_one(*_):
        nonlocal count
        count += 1

    sys.setprofile(count_one)
    try:
        for wire in FORMATS:
            assert run(wire, agent_events)[3] is None
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("case", LONG_ANSWERS)
def test_work_grows_no_faster_than_the_answer(case):
    assert steps_taken(LONG_ANSWERS[case](400)) < 4.4 * steps_taken(LONG_ANSWERS[case](100))
