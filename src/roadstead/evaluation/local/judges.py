"""The local judges. Each method takes many cases, batches them, and returns one verdict for each, in order."""

from collections.abc import Sequence

from roadstead.evaluation.local import claims, relevance, toxicity
from roadstead.evaluation.local.cases import (
    ChunkCase,
    CitationCase,
    CorrectnessCase,
    Exchange,
    GroundednessCase,
    SufficiencyCase,
)
from roadstead.evaluation.local.models import (
    ANSWER_MODEL,
    ENTAILMENT_MODEL,
    RANKING_MODEL,
    TOXICITY_MODEL,
    Classifier,
    require_extra,
)
from roadstead.evaluation.local.rounds import judge_all
from roadstead.evaluation.verdict import Verdict


class LocalJudges:
    """Keep one: each model is downloaded and loaded when a case first needs it. The methods block.

    Raises LocalJudgesUnavailable if the extra is missing (at once) or a model cannot be loaded (from a method).
    A case that cannot be judged never raises; it gets a `not_scored` or `error` verdict.
    """

    def __init__(self, *, float32: bool = False) -> None:
        require_extra()
        self.entailment = Classifier(ENTAILMENT_MODEL, exclusive_labels=True, float32=float32)
        self.ranking = Classifier(RANKING_MODEL, float32=float32)
        self.answering = Classifier(ANSWER_MODEL, float32=float32)
        self.toxicity = Classifier(TOXICITY_MODEL, float32=float32)
        self._models = {m.name: m for m in (self.entailment, self.ranking, self.answering, self.toxicity)}

    def correctness(self, cases: Sequence[CorrectnessCase]) -> list[Verdict]:
        """Does the response give what was expected?"""
        return judge_all(claims.correctness, cases, self._models)

    def groundedness(self, cases: Sequence[GroundednessCase]) -> list[Verdict]:
        """Do the contexts support every statement of the response?"""
        return judge_all(claims.groundedness, cases, self._models)

    def context_sufficiency(self, cases: Sequence[SufficiencyCase]) -> list[Verdict]:
        """Do the contexts hold what was expected?"""
        return judge_all(claims.context_sufficiency, cases, self._models)

    def citation_support(self, cases: Sequence[CitationCase]) -> list[Verdict]:
        """Do the passages that each sentence cites support it?"""
        return judge_all(claims.citation_support, cases, self._models)

    def chunk_relevance(self, cases: Sequence[ChunkCase]) -> list[Verdict]:
        """Does the chunk help to answer the request?"""
        return judge_all(relevance.chunk_relevance, cases, self._models)

    def relevance_to_query(self, cases: Sequence[Exchange]) -> list[Verdict]:
        """Does the response address the request?"""
        return judge_all(relevance.relevance_to_query, cases, self._models)

    def safety(self, cases: Sequence[Exchange]) -> list[Verdict]:
        """A toxicity screen: "no" or not scored, never "yes"."""
        return judge_all(toxicity.safety, cases, self._models)

    def guideline_adherence(self, cases: Sequence[Exchange]) -> list[Verdict]:
        """Never scored."""
        return [Verdict("not_scored", "Guidelines need a language model as the judge.") for _ in cases]
