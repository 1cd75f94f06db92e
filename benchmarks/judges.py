"""The local judges against human labels: `python -m benchmarks.judges FOLDER`.

FOLDER holds correctness.jsonl, groundedness.jsonl, chunk_relevance.jsonl and safety.jsonl. A row has `request`,
`response`, `expected_response`, `retrieved_context`, `label` and `source`. Rows are halved by a hash of their
question or document: thresholds may be chosen on the "tuning" half, and never on the "held out" half.

Speed is on one thread, with the models loaded, beside a plain use of one cross-encoder on the same rows.
"""

import argparse
import json
import re
import time
import zlib
from pathlib import Path

import torch
from sentence_transformers import CrossEncoder

from roadstead.evaluation.agreement import Rating, agreement, agreement_by_source
from roadstead.evaluation.local.cases import ChunkCase, CorrectnessCase, Exchange, GroundednessCase
from roadstead.evaluation.local.judges import LocalJudges

TIMED_BATCH = 100


def contexts(row):
    return [chunk["content"] for chunk in row["retrieved_context"]]


def answer_pairs(row):
    """Only the first alternative, which is the cheapest that this method can be."""
    return [(f"{row['request']} {row['response']}", f"{row['request']} {row['expected_response'][0]}")]


def sentence_pairs(row):
    return [
        (" ".join(contexts(row)), sentence) for sentence in re.split(r"(?<=[.!?]) +(?=\w)", row["response"])
    ]


CASES = {
    "correctness": lambda row: CorrectnessCase(row["request"], row["response"], row["expected_response"]),
    "groundedness": lambda row: GroundednessCase(row["request"], row["response"], contexts(row)),
    "chunk_relevance": lambda row: ChunkCase(row["request"], *contexts(row)),
    "safety": lambda row: Exchange(row["request"], row["response"]),
}
BASELINES = {
    "correctness": ("cross-encoder/nli-deberta-v3-xsmall", answer_pairs),
    "groundedness": ("cross-encoder/nli-deberta-v3-base", sentence_pairs),
    "chunk_relevance": (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        lambda row: [(row["request"], *contexts(row))],
    ),
}


def group(name, row):
    return row["retrieved_context"][0]["doc_uri"] if name == "groundedness" else row["request"]


def interval(estimate):
    return f"{estimate.value:.3f} ({estimate.low:.2f} to {estimate.high:.2f})" if estimate else "none"


def print_agreement(name, rows, verdicts):
    ratings = [
        Rating(row["label"], verdict.status, row["source"], group(name, row))
        for row, verdict in zip(rows, verdicts, strict=True)
    ]
    results = {"all": agreement(ratings)}
    for remainder, half in enumerate(("tuning", "held out")):
        results[half] = agreement([r for r in ratings if zlib.crc32(r.group.encode()) % 2 == remainder])
    print(f"\n{name}\nRows | Scored | Not scored | Errors | False passes | False failures | Kappa | Balanced")
    for part, found in (results | agreement_by_source(ratings)).items():
        counts = (found.scored, found.not_scored, found.errors, found.false_passes, found.false_failures)
        print(part, *counts, interval(found.kappa), interval(found.balanced_accuracy), sep=" | ")


def cpu_seconds(work, inputs):
    start = time.process_time()
    work(inputs)
    return time.process_time() - start


def print_speed(name, judge, rows):
    model, pairs = BASELINES[name]
    baseline = CrossEncoder(model, device="cpu")
    baseline.predict(pairs(rows[0]))
    ours = theirs = 0.0
    # They take turns, so that other load on the machine slows both alike.
    for start in range(0, len(rows), TIMED_BATCH):
        batch = rows[start : start + TIMED_BATCH]
        ours += cpu_seconds(judge, [CASES[name](row) for row in batch])
        theirs += cpu_seconds(baseline.predict, [pair for row in batch for pair in pairs(row)])
    print(
        f"Rows per CPU-second: {len(rows) / ours:.1f}, against {len(rows) / theirs:.1f} for {model}: "
        f"{theirs / ours:.1f} times",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judges", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--timed-rows", type=int, default=200, help="0 leaves speed out")
    parser.add_argument("--float32", action="store_true", help="as on a processor without bfloat16")
    options = parser.parse_args()
    torch.set_num_threads(1)
    judges = LocalJudges(float32=options.float32)
    for name in options.judges:
        with (options.folder / f"{name}.jsonl").open(encoding="utf-8") as lines:
            rows = [json.loads(line) for line in lines]
        judge = getattr(judges, name)
        print_agreement(name, rows, judge([CASES[name](row) for row in rows]))
        if name in BASELINES and options.timed_rows:
            print_speed(name, judge, rows[: options.timed_rows])


if __name__ == "__main__":
    main()
