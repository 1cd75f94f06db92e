import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.core.masked_turn import MaskedEvents
from roadstead.core.masking import Mask, MaskedText, Rule
from roadstead.core.outputs import CHANNELS, SUMMARY, TEXT, THOUGHT
from roadstead.core.repair import Repair

MASK = Mask.of(Rule(True, False, ["project falcon", "機密", "café", "C++"], ["user"]))
HIDDEN = {
    "ada.l+x@mail.example.co.uk": "[EMAIL]",
    "rené@exemple.fr": "[EMAIL]",
    "4111111111111111": "[CARD]",
    "5500-0000-0000-0004": "[CARD]",
    "3782 822463 10005": "[CARD]",
    "GB82 WEST 1234 5698 7654 32": "[IBAN]",
    "DE89370400440532013000": "[IBAN]",
    "078-05-1120": "[SSN]",
    "+44 20 7946 0958": "[PHONE]",
    "(415) 555-0134": "[PHONE]",
    "415-555-0134": "[PHONE]",
    "415 555 0134": "[PHONE]",
    "03-1234-5678": "[PHONE]",
    "192.0.2.17": "[IP]",
    "Project  FALCON": "[MASKED]",
    "機密": "[MASKED]",
    "café": "[MASKED]",
    "c++": "[MASKED]",
}
KEPT = [
    "4111111111111112",
    "2027-01-04 10:36:06",
    "1767522966000",
    "3.14159265358979312",
    "version 1.2.3.4.5",
    "1,250,000 crowns",
    "019b8c7e-1234-7123-8123-411111111111",
    "users and falconry",
    "@ada",
]


@pytest.mark.parametrize(("secret", "label"), HIDDEN.items())
@pytest.mark.parametrize("around", ["{}", "See {}.", "({})", "a\n{}\n", "これは{}です", "Page 1. {}, or so"])
def test_what_is_hidden(secret, label, around):
    assert MASK.text(around.format(secret), set()) == around.format(label)
    if "  " not in secret:
        assert json.loads(MASK.text(json.dumps(around.format(secret)), set())) == around.format(label)


@pytest.mark.parametrize("text", KEPT)
def test_what_is_kept(text):
    assert MASK.text(text, set()) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("In 2024 4111 1111 1111 1111", "In 2024 [CARD]"),
        ("card-4111111111111111", "card-[CARD]"),
        ("415\u2011555\u20110134", "[PHONE]"),
        ("192.0.2.17-192.0.2.20", "[IP]-[IP]"),
        ("Project\n        Falcon", "[MASKED]"),
    ],
)
def test_neighbours_and_typography_hide_nothing_from_the_search(text, masked):
    assert MASK.text(text, set()) == masked


def test_a_masked_phrase_does_not_cover_up_a_blocked_one():
    found, mask = set(), Mask.of(Rule(False, False, ["secret project"], ["project falcon"]))
    assert (mask.text("the secret project falcon", found), len(found)) == ("the [MASKED]", 1)


def test_labels_and_encoded_bytes_are_not_words():
    found, given = set(), {"text": "[EMAIL]", "embedding": "AAAA" * 60 + "/email+AA=="}
    assert (Mask.of(Rule(True, False, [], ["email", "\x1c"])).json(given, found), found) == (given, set())


def test_a_keyword_does_not_change_what_a_message_is():
    found = set()
    assert MASK.json({"role": "user", "content": "hi"}, found) == {"role": "user", "content": "hi"}
    assert not found


def test_a_citation_still_points_at_its_words():
    part = MASK.json(
        {"text": "ada@example.org said so", "annotations": [{"start_index": 16, "end_index": 20}]}, set()
    )
    [note] = part["annotations"]
    assert part["text"][note["start_index"] : note["end_index"]] == "said"


PIECES = st.sampled_from(
    [*HIDDEN, *KEPT, " ", " ", ". ", "\n", "\\n", "-", "7", "word", "あ" * 60, "x" * 400]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES, max_size=25).map("".join), st.integers(1, 40))
def test_a_stream_is_masked_as_the_whole_text_is(text, size):
    growing = MaskedText(MASK)
    pieces = [growing.add(text[start : start + size], set()) for start in range(0, len(text), size)]
    assert "".join(pieces) + growing.rest(set()) == MASK.text(text, set())


def streamed(events, *, closes=True):
    repair, masking = Repair("turn"), MaskedEvents(MASK)
    repair.feed(events)
    if not closes:
        return masking.masked(repair.take()), []
    items = MASK.json(repair.close().items, set())
    return masking.masked(repair.take()) + masking.rest(), items


def delta(text, item_id, channel=TEXT):
    return {"type": f"{channel.event}.delta", "item_id": item_id, "delta": text}


def done(item_id, channel=TEXT):
    return {"type": "response.output_item.done", "item": {"type": channel.item_type, "id": str(item_id)}}


def said(sent, channel):
    deltas = [event for event in sent if event["type"] == f"{channel.event}.delta"]
    return "".join(event["delta"] for event in sorted(deltas, key=lambda event: event["output_index"]))


def closed(sent):
    ends = [event for event in sent if event["type"] == "response.output_item.done"]
    return [event["item"] for event in sorted(ends, key=lambda event: event["output_index"])]


FILLER = "and so on " * 6
TELLING = f"{FILLER}write to ada@example.org {FILLER}or call 415-555-0134 {FILLER}on Project Falcon"


@pytest.mark.parametrize("channel", CHANNELS, ids=lambda channel: channel.part_type)
@pytest.mark.parametrize("split", ["open items", "done items", "parts"])
@pytest.mark.parametrize("size", [1, 3, 7, 68, 75, 110])
def test_a_text_in_many_items_or_parts_is_masked_as_one(size, split, channel):
    events = []
    for start in range(0, len(TELLING), size):
        piece = TELLING[start : start + size]
        if split == "parts":
            events.append(delta(piece, "one", channel) | {channel.index_key: start})
        else:
            events += [delta(piece, start, channel), *[done(start, channel)] * (split == "done items")]
    sent, items = streamed(events)
    assert said(sent, channel) == MASK.text(TELLING, set())
    assert closed(sent) == items


@pytest.mark.parametrize("each_is_done", [False, True])
@pytest.mark.parametrize("size", [1, 5, 30])
def test_reasoning_and_an_answer_that_take_turns_are_each_masked(size, each_is_done):
    events = []
    for start in range(0, len(TELLING), size):
        for channel in (SUMMARY, TEXT):
            item_id = f"{channel.part_type}-{start}"
            events += [
                delta(TELLING[start : start + size], item_id, channel),
                *[done(item_id, channel)] * each_is_done,
            ]
    sent, items = streamed(events)
    assert said(sent, SUMMARY) == said(sent, TEXT) == MASK.text(TELLING, set())
    assert closed(sent) == items


def test_reasoning_blocks_in_a_message_of_each_token_are_masked():
    def message(piece):
        return {"role": "assistant", "content": [{"type": "reasoning", "summary": [{"text": piece}]}]}

    masked = MASK.json([message("ada@"), message("example.org")], set())
    assert masked == [message("[EMAIL]"), message("")]


@pytest.mark.parametrize("channel", [THOUGHT, SUMMARY], ids=lambda channel: channel.part_type)
@pytest.mark.parametrize("is_done", [False, True])
def test_reasoning_still_streams_and_so_does_the_answer_after_it(channel, is_done):
    thinking = [*[delta("hmm ", "r", channel)] * 40, *[done("r", channel)] * is_done]
    assert said(streamed(thinking, closes=False)[0], channel).count("hmm") > 25
    sent, _ = streamed([*thinking, *[delta("word ", "m")] * 40], closes=False)
    assert said(sent, TEXT).count("word") > 25


CALL = {"type": "response.output_item.done", "item": {"type": "function_call", "name": "f", "call_id": "c"}}


@pytest.mark.parametrize("between", [[done("a")], [done("a"), CALL], [CALL]])
def test_a_second_message_still_streams(between):
    sent, _ = streamed([delta("Let me look.", "a"), *between, *[delta("word ", "b")] * 40], closes=False)
    assert "".join(event.get("delta", "") for event in sent).count("word") > 25
