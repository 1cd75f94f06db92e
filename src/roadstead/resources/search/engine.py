"""The process that holds LanceDB and any local embedding model, which together outweigh the server.

It reads one JSON call per line and answers from threads, in any order. It ends when its input does.
"""

import os
import sys
import threading
import traceback
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, BinaryIO

from roadstead.core.errors import Code, RoadsteadError, bad_request, needs_extra
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.resources.search import ranking
from roadstead.resources.search.messages import Chunk, Commit, Query
from roadstead.resources.search.storage import IndexStore

_OPEN_INDEXES = 64


class Operations:
    def __init__(self) -> None:
        self._models: dict[str, Any] = {}
        self._models_lock = threading.Lock()

    def contents(self, place: Json) -> Json:
        return self._store(place).contents().model_dump()

    def missing(self, place: Json, keys: list[int]) -> list[int]:
        return self._store(place).missing(keys)

    def stage(self, place: Json, chunks: list[Json], vectors: str | None) -> None:
        self._store(place).stage([Chunk(**chunk) for chunk in chunks], b64decode(vectors or ""))

    def commit(self, place: Json, commit: Json) -> int:
        return self._store(place).commit(Commit(**commit))

    def search(self, place: Json, query: Json, readers: list[str] | None, text_column: str | None) -> Json:
        return vars(ranking.search(self._store(place).chunks, Query(**query), readers, text_column))

    def embed(self, model: str, texts: list[str], is_query: bool) -> Any:
        # The tokenizer cannot be shared by threads. Short turns at it let a query pass a sync.
        vectors = []
        for start in range(0, len(texts), 32):
            with self._models_lock:
                loaded = self._models.get(model) or self._models.setdefault(model, _load_model(model))
                encode = loaded.encode_query if is_query else loaded.encode_document
                vectors += encode(texts[start : start + 32], show_progress_bar=False).tolist()
        return vectors

    def _store(self, place: Json) -> IndexStore:
        store = _open(place["location"], tuple(place["options"].items()))
        # Taking it for empty would give empty answers, and a sync would forget who may read what.
        if place["is_filled"] and store.chunks is None:
            raise RoadsteadError(
                Code.TEMPORARILY_UNAVAILABLE,
                "The index is not in this node's storage. Every node needs the same ROADSTEAD_STORAGE.",
            )
        return store


@lru_cache(maxsize=_OPEN_INDEXES)
def _open(location: str, options: tuple[tuple[str, str], ...]) -> IndexStore:
    return IndexStore(location, dict(options))


def _load_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise needs_extra("For local embeddings, the server", "local") from None
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise bad_request(f"The embedding model {name} cannot be loaded: {error!s:.300}") from None


def _answer(operations: Operations, call: Json, output: BinaryIO, lock: threading.Lock) -> None:
    number = call["number"]
    try:
        reply = dumps({"number": number, "result": getattr(operations, call["name"])(**call["arguments"])})
    except RoadsteadError as error:
        reply = dumps({"number": number, "code": error.code.name, "message": error.message})
    except BaseException:  # A panic in LanceDB is not an Exception.
        traceback.print_exc()
        message = "The search engine failed. The server's log has the cause."
        reply = dumps({"number": number, "code": Code.INTERNAL_ERROR.name, "message": message})
    with lock:
        output.write(reply + b"\n")
        output.flush()


def main() -> None:
    output, lock, operations = os.fdopen(os.dup(1), "wb"), threading.Lock(), Operations()
    os.dup2(2, 1)
    # Apart, so that a long sync leaves threads for searches.
    searches, others = ThreadPoolExecutor(8), ThreadPoolExecutor(8)
    for line in sys.stdin.buffer:
        call = loads(line)
        (searches if call["name"] == "search" else others).submit(_answer, operations, call, output, lock)
    # A commit that is cut short leaves the index as it was, or marks its files to be read again.
    os._exit(0)


if __name__ == "__main__":
    main()
