"""Runs one query. Readers and filters apply before ranking, so hidden chunks never take a place."""

from collections import defaultdict
from typing import Any

from lancedb.query import MatchQuery

from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.resources.search import filters, rows
from roadstead.resources.search.messages import BUILT_IN, Query, Results, searchable
from roadstead.resources.search.storage import require_dimensions

# Reciprocal rank fusion: its usual constant, and the fewest candidates that each ranking offers.
_FUSION = 60
_CANDIDATES = 30
_PROBES = 24
_READ = ["key", *BUILT_IN]


def search(table: Any, query: Query, readers: list[str] | None, text_column: str | None) -> Results:
    """With `readers` None, every chunk may be seen."""
    names = query.columns or list(BUILT_IN)
    if table is None or table.count_rows() == 0:
        return Results(columns=[*names, "score"], rows=[])
    columns = rows.columns_of(table.schema, text_column)
    if unknown := [name for name in names if name not in columns]:
        raise bad_request(f"There is no column {unknown[0]!r:.100}. The columns are {', '.join(columns)}.")
    tests = filters.predicates(query.filters, columns)
    where = " AND ".join(tests if readers is None else [filters.readable_by(readers), *tests])

    by_vector = bool(query.query_vector) and query.query_type != "FULL_TEXT"
    by_words = bool(query.query_text) and not (by_vector and query.query_type == "ANN")
    limit = max(query.num_results, _CANDIDATES) if by_vector and by_words else query.num_results
    rankings = []
    if by_words:
        # Unlike a bare string, this has no syntax: quotation marks are only characters.
        match = MatchQuery(searchable(query.query_text or ""), "searched")  # type: ignore[call-arg]
        words = table.search(match, query_type="fts")
        rankings.append([(row, row["_score"]) for row in _best(words, "_score", where, limit)])
    if by_vector:
        require_dimensions(table, len(query.query_vector or ()))
        near = table.search(query.query_vector, vector_column_name="vector").distance_type("cosine")
        # With no upper bound, it probes on until a narrow filter has enough rows.
        near = near.minimum_nprobes(_PROBES).maximum_nprobes(0).refine_factor(2)
        rankings.append([(row, 1 - row["_distance"] / 2) for row in _best(near, "_distance", where, limit)])
    best = (rankings[0] if len(rankings) == 1 else _fused(rankings))[: query.num_results]
    least = query.score_threshold or 0
    return Results(
        columns=[*names, "score"],
        rows=[[*rows.values_of(row, names, columns), score] for row, score in best if score >= least],
    )


def _best(builder: Any, score: str, where: str, limit: int) -> list[Json]:
    if where:
        builder = builder.where(where, prefilter=True)
    found: list[Json] = builder.select([*_READ, score]).limit(limit).to_list()
    return found


def _fused(rankings: list[list[tuple[Json, float]]]) -> list[tuple[Json, float]]:
    """A chunk that comes first in every ranking scores 1."""
    found, scores = {}, defaultdict[int, float](float)
    for ranking in rankings:
        for rank, (row, _) in enumerate(ranking):
            found[row["key"]] = row
            scores[row["key"]] += _FUSION / (_FUSION + rank) / len(rankings)
    return [(found[key], scores[key]) for key in sorted(scores, key=lambda key: -scores[key])]
