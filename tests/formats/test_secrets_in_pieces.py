"""A secret stays hidden however a stream cuts it up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.core.secrecy import Scrubber
from roadstead.core.secret_pieces import SecretPieces
from tests.formats.calling import Way
from tests.formats.reading import gist
from tests.formats.scripts import delta, done, message, said

TOKEN = "rsw_" + "0123456789abcdef" * 4
KEY = "sk-live-4Zq81mXw02"
SCRUBBER = Scrubber([KEY])


def passed(batches):
    secrets = SecretPieces(SCRUBBER)
    sent = [secrets.passed([delta(piece) for piece in batch]) for batch in batches]
    return [[event["delta"] for event in batch] for batch in [*sent, secrets.rest()]]


@pytest.mark.parametrize("ending", [[], [done(message(f"It is {TOKEN}, I think."))]], ids=["open", "done"])
def test_a_token_streamed_in_pieces_reaches_no_caller(server, agent, wire, ending):
    pieces = ["It is ", *(TOKEN[start : start + 4] for start in range(0, len(TOKEN), 4)), ", I think."]
    chunks = [*map(delta, pieces), *ending] if agent == "responder" else [{"delta": said(p)} for p in pieces]
    way = Way(server, agent, wire, True)
    response = way.post({"stream": chunks})
    assert gist(wire, way.read(response)).text == "It is [redacted], I think."
    assert '"0123"' not in response.text
    assert TOKEN[4:20] not in response.text


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([TOKEN, KEY, KEY[:9], "rsw_", "a", "s", " ", "\n", "潮"]), max_size=8), st.data()
)
def test_any_cuts_give_the_scrubbed_text_and_at_most_a_secrets_first_three_characters(words, data):
    text = "".join(words)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=40)))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    size = data.draw(st.integers(1, 5))
    sent = "".join(map("".join, passed(pieces[n : n + size] for n in range(0, len(pieces), size))))
    wanted = SCRUBBER.scrub(text.encode()).decode().split("[redacted]")
    got = sent.split("[redacted]")
    assert got[-1] == wanted[-1]
    for ours, theirs in zip(got, wanted, strict=True):
        assert ours.startswith(theirs)
        assert len(ours) - len(theirs) <= 3


def test_ordinary_words_do_not_wait_and_a_near_guess_waits_as_long_as_a_far_one():
    assert passed([["Her"], [" risk"], ["s"]]) == [["Her"], [" risk"], ["s"], []]
    for guess in ("ive-4Zq", "ost-000"):
        assert passed([["sk-l"], [guess], [" no"]]) == [[], [], ["sk-l", guess, " no"], []]
