"""The judges that ask a ranking model whether a text answers a request."""

import math

from roadstead.evaluation.local.cases import ChunkCase, Exchange
from roadstead.evaluation.local.models import ANSWER_MODEL, RANKING_MODEL, Scores
from roadstead.evaluation.local.prose import Sentence, is_refusal, quote, sentences, stretches
from roadstead.evaluation.local.rounds import Judging, NotScored, require_english, require_size
from roadstead.evaluation.local.wording import wording
from roadstead.evaluation.verdict import Verdict

# Thresholds on the ranking model's logit.
_DOUBTFUL = 2.0
_ON_TOPIC = -4.0
_OFF_TOPIC = -9.0
# The threshold on the sum of both models' logits.
_HOLDS_ANSWER = -2.0

_STRETCH = 600
_MAX_QUERIES = 8
_FEW_WORDS = 5


def chunk_relevance(case: ChunkCase) -> Judging[Verdict]:
    chunk = _read(case.request, "chunk", case.chunk)
    if not chunk:
        return Verdict("no", "The chunk is empty.", 0.0)
    logit, query, text = yield from _best_match(case.request, chunk)
    if abs(logit) < _DOUBTFUL:
        # The ranking model mostly sees the topic. The other, six times as costly, sees whether there is an answer.
        (parts,) = yield ANSWER_MODEL, [(query, text)]
        logit += _logit(parts) - _HOLDS_ANSWER
    score = _sigmoid(logit)
    if logit >= 0:
        return Verdict("yes", f"This part of the chunk bears on the request: {quote(text)}", score)
    return Verdict("no", f"No part of the chunk answers the request. The closest is {quote(text)}", score)


def relevance_to_query(case: Exchange) -> Judging[Verdict]:
    response = _read(case.request, "response", case.response)
    if not response:
        return Verdict("no", "The response is empty.", 0.0)
    if is_refusal(response):
        return Verdict("no", f"The response declines to answer: {quote(response[0].text)}", 0.0)
    logit, _, text = yield from _best_match(case.request, response)
    score = _sigmoid(logit - _ON_TOPIC)
    if logit >= _ON_TOPIC:
        return Verdict("yes", f"This part of the response addresses the request: {quote(text)}", score)
    asked, said = wording(case.request), wording(case.response)
    # A bare answer such as "Paris", or the reply to "Why?", is relevant without resembling the request.
    can_tell = len(said.sought) > _FEW_WORDS and len(asked.sought) > 1
    if can_tell and logit < _OFF_TOPIC and asked.offered.isdisjoint(said.offered):
        return Verdict(
            "no", f"The response is about something else. The closest part is {quote(text)}", score
        )
    raise NotScored(
        "The response is too short, or too loosely tied to the request, for the local judge to tell."
    )


def _read(request: str, part: str, text: str) -> list[Sentence]:
    require_size(request, text)
    require_english("request", request)
    require_english(part, text)
    return sentences(text)


def _best_match(request: str, text: list[Sentence]) -> Judging[tuple[float, str, str]]:
    """The highest logit, and the parts of the request and of the text that it is for."""
    queries = stretches(sentences(request), _STRETCH)
    if not queries:
        raise NotScored("The request has no text.")
    if len(queries) > _MAX_QUERIES:
        raise NotScored("The request is too long for the local judge to tell what it asks.")
    pairs = [(query, stretch) for query in queries for stretch in stretches(text, _STRETCH)]
    scores = yield RANKING_MODEL, [*pairs]
    return max((_logit(parts), *pair) for pair, parts in zip(pairs, scores, strict=True))


def _logit(parts: list[Scores]) -> float:
    probability = max(score for part in parts for score in part.values())
    probability = min(max(probability, 1e-7), 1 - 1e-7)
    return math.log(probability / (1 - probability))


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
