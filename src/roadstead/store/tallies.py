"""Counts that can be added up across blocks: totals, and histograms of times.

A tally is a list of entries, each saying that in one period one slot grew by some amount.
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadstead.store.periods import HOUR_MS, MINUTE_MS, Periods
from roadstead.store.tables import turns
from roadstead.store.turn_filter import CANCELLED

GRAINS = (MINUTE_MS, HOUR_MS)
ENTRY = np.dtype([("period", "<i4"), ("slot", "<i2"), ("amount", "<i8")])
# Each bin is 8% wider than the last, so its middle is within 4% of any time in it. Short times are exact.
EDGES = np.unique(np.concatenate([[0], np.floor(1.08 ** np.arange(281))])).astype(np.int64)
BINS = len(EDGES) - 1
MIDDLES = (EDGES[:-1] + EDGES[1:] - 1) / 2
COLUMNS = turns.c[
    "endpoint_id",
    "version_id",
    "origin",
    "started_at",
    "status_code",
    "duration_ms",
    "first_token_ms",
    "input_tokens",
    "output_tokens",
]

Entries = NDArray[np.void]


class Slot(IntEnum):
    TURNS = 0
    ERRORS = 1
    CANCELLED = 2
    INPUT_TOKENS = 3
    OUTPUT_TOKENS = 4
    # Where the two histograms start.
    DURATION = 5
    FIRST_TOKEN = 5 + BINS


SLOTS = Slot.FIRST_TOKEN + BINS


def series_of(rows: Sequence[Sequence[Any]]) -> dict[tuple[str, str, str], NDArray[np.int64]]:
    """Rows of COLUMNS by endpoint, version and origin, as a matrix with a line for each further column."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[0], row[1] or "", row[2]].append(row[3 : len(COLUMNS)])
    return {
        key: np.nan_to_num(np.array(group, float).T, nan=-1).astype(np.int64) for key, group in groups.items()
    }


def tally(series: NDArray[np.int64], grain: int) -> Entries:
    started_at, status, duration, first_token, input_tokens, output_tokens = series
    # Failures are often instant, and would make a broken version look fast.
    answered = status < 400
    parts = [
        (Slot.TURNS, 1),
        (Slot.ERRORS, ~answered & (status != CANCELLED)),
        (Slot.CANCELLED, status == CANCELLED),
        (Slot.INPUT_TOKENS, input_tokens.clip(0)),
        (Slot.OUTPUT_TOKENS, output_tokens.clip(0)),
        (Slot.DURATION + _bins(duration), answered),
        (Slot.FIRST_TOKEN + _bins(first_token), answered & (first_token >= 0)),
    ]
    cells = np.concatenate([started_at // grain * SLOTS + slot for slot, _ in parts])
    amounts = np.concatenate([np.broadcast_to(amount, status.shape) for _, amount in parts])
    distinct, places = np.unique(cells[amounts > 0], return_inverse=True)
    entries = np.empty(len(distinct), ENTRY)
    entries["period"], entries["slot"] = np.divmod(distinct, SLOTS)
    entries["amount"] = np.bincount(places, amounts[amounts > 0])
    return entries


def add_up(entries: Entries, periods: Periods) -> NDArray[np.float64]:
    """A line of slots for each step."""
    places = (entries["period"] - periods.start // periods.grain) // (periods.step // periods.grain)
    inside = (places >= 0) & (places < periods.count)
    cells = (places * SLOTS + entries["slot"])[inside]
    sums = np.bincount(cells, entries["amount"][inside], minlength=periods.count * SLOTS)
    return sums.reshape(periods.count, SLOTS).astype(np.float64)


def percentile(lines: NDArray[np.float64], histogram: Slot, percent: int) -> list[float | None]:
    running = lines[:, histogram : histogram + BINS].cumsum(axis=1)
    times = MIDDLES[(running * 100 >= running[:, -1:] * percent).argmax(axis=1)]
    return [time if count else None for time, count in zip(times.tolist(), running[:, -1], strict=True)]


def _bins(times: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.searchsorted(EDGES, times.clip(0), side="right") - 1
