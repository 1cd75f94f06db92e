"""An index that says which turns of a block may hold a text or a fact. It errs only towards "may".

Each short run of characters in a turn, and each fact about it, is hashed to a bucket. A block keeps a bitmap
of its turns for every bucket, and a query intersects the bitmaps of its own buckets. Runs of characters need
no word boundaries, so Japanese works like English, and the same code serves both databases.

Any change to the hashing or the layout needs a migration that empties the tables in `block_tables`.
"""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, text

from roadstead.store.block_tables import BLOCK_TURNS
from roadstead.store.turn_filter import folded

TEXT_BUCKETS = 4096
# Apart from the text's, which long answers fill.
FACT_BUCKETS = 1024
BUCKETS = TEXT_BUCKETS + FACT_BUCKETS
BITMAP_BYTES = BLOCK_TURNS // 8
# As many bitmaps to a row as stay inside a page of either database.
BITMAPS_PER_ROW = 7
ROWS = -(-BUCKETS // BITMAPS_PER_ROW)
# A longer text would fill nearly every bucket, so it is put in all of them unread.
LONGEST_TEXT = 16_000
# More would cost more to read than they rule out.
MOST_PROBES = 16
MIXER = np.uint32(0x9E3779B1)

Buckets = NDArray[np.uint32]
_BITMAPS = text(
    "SELECT key, substr(bits, :start, :length) FROM turn_signatures WHERE key BETWEEN :low AND :high"
)


def keys_of(block: int) -> list[int]:
    return [_key(row, block) for row in range(ROWS)]


class Signer:
    """Builds one block's rows. Positions are given in runs that start at a multiple of 8."""

    def __init__(self) -> None:
        self._bitmaps = np.zeros((ROWS * BITMAPS_PER_ROW, BITMAP_BYTES), np.uint8)

    def add(self, first: int, texts: Sequence[str], facts: Sequence[Sequence[str]]) -> None:
        marks = np.zeros((len(texts), len(self._bitmaps)), np.bool_)
        too_long = [len(each) > LONGEST_TEXT for each in texts]
        marks[too_long, :TEXT_BUCKETS] = True
        kept = ["" if skip else folded(each) for each, skip in zip(texts, too_long, strict=True)]
        # One pass over all of them. A run that spans two texts only adds a "may".
        owners = np.repeat(np.arange(len(kept)) * marks.shape[1], [len(each) for each in kept])
        for buckets, starts in _runs("".join(kept)):
            marks.ravel()[owners[: len(starts)][starts] + buckets] = True
        owners = np.repeat(np.arange(len(facts)), [len(each) for each in facts])
        marks[owners, _fact_buckets(fact for each in facts for fact in each)] = True
        packed = np.packbits(marks.T, axis=1, bitorder="little")
        self._bitmaps[:, first // 8 : first // 8 + packed.shape[1]] = packed

    def rows(self, block: int) -> list[dict[str, object]]:
        pages = self._bitmaps.reshape(ROWS, -1)
        return [{"key": key, "bits": page.tobytes()} for key, page in zip(keys_of(block), pages, strict=True)]


def candidates(
    connection: Connection, blocks: Sequence[int], terms: Sequence[str], facts: Sequence[str]
) -> dict[int, int]:
    """By sealed block, a bitmap of the turns that may have all of these. `terms` are folded."""
    left = dict.fromkeys(blocks, (1 << BLOCK_TURNS) - 1)
    for bucket in _probes(terms, facts):
        if not left:
            break
        row, place = divmod(bucket, BITMAPS_PER_ROW)
        span = {"low": _key(row, min(left)), "high": _key(row, max(left))}
        found = connection.execute(
            _BITMAPS, {"start": place * BITMAP_BYTES + 1, "length": BITMAP_BYTES, **span}
        )
        base = _key(row, 0)
        left = {
            key - base: both
            for key, bitmap in found.all()
            if (both := left.get(key - base, 0) & int.from_bytes(bitmap, "little"))
        }
    return left


def members(block: int, bitmap: int) -> list[int]:
    """The `seq` of each turn in the bitmap."""
    bits = np.unpackbits(np.frombuffer(bitmap.to_bytes(BITMAP_BYTES, "little"), np.uint8), bitorder="little")
    found: list[int] = (bits.nonzero()[0] + block * BLOCK_TURNS).tolist()
    return found


def _key(row: int, block: int) -> int:
    """One bucket's bitmaps lie side by side for all blocks."""
    return (row << 40) + block


def _probes(terms: Sequence[str], facts: Sequence[str]) -> list[int]:
    """Long runs are the rarest, so they go first; the terms take turns."""
    ranked: list[tuple[int, int]] = []
    for term in terms:
        own = [buckets.tolist() for buckets, _ in reversed(_runs(term))]
        spread = [bucket for run in own for offset in range(3) for bucket in run[offset::3]]
        ranked += enumerate(spread)
    of_text = list(dict.fromkeys(bucket for _, bucket in sorted(ranked)))[:MOST_PROBES]
    return [*of_text, *_fact_buckets(facts).T.ravel().tolist()]


def _runs(words: str) -> list[tuple[Buckets, NDArray[np.bool_]]]:
    """For runs of 1 to 4 characters: the buckets of those worth keeping, and where those start."""
    codes = np.frombuffer(words.encode("utf-32-le"), np.uint32)
    is_ascii = codes < 128
    hashes, found = np.zeros(len(codes), np.uint32), []
    for length in range(1, min(4, len(codes)) + 1):
        hashes = (hashes[: len(codes) - length + 1] ^ codes[length - 1 :]) * MIXER
        hashes ^= hashes >> 15
        last = is_ascii[length - 1 :]
        # One or two letters are in every text; one or two kanji are a word.
        wanted = ~last if length < 3 else last if length == 4 else np.ones_like(last)
        found.append(((hashes[wanted] * MIXER) >> np.uint32(20), wanted))
    return found


def _fact_buckets(facts: Iterable[str]) -> Buckets:
    """Three rows, with a column for each fact."""
    hashes = np.array([zlib.crc32(fact.encode()) for fact in facts], np.uint32) * MIXER
    return np.stack([(hashes >> shift) % FACT_BUCKETS + TEXT_BUCKETS for shift in (2, 12, 22)])
