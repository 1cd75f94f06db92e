"""What the client, the server and the engine say to each other about an index."""

import hashlib
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field

from roadstead.core.jsonio import dumps

MAX_CHUNKS = 1_000_000
MAX_BATCH = 2000
MAX_RESULTS = 1000
MAX_FENCES = 4
MAX_COLUMNS = 100
LOCAL = "local"
TEXT_NAMES = ("text", "content", "page_content", "chunk_text")
BUILT_IN = ("id", "text", "doc_uri", "heading", "content_id", "file_id", "metadata", "chunk_metadata")

# A fence is a list of users and groups. A reader must be in every fence of a chunk; with none, it is open.
Fences = list[list[str]]
# By path pattern.
Rules = dict[str, list[str]]
Key = Annotated[int, Field(ge=0, lt=1 << 63)]


def number_for(value: object, bits: int) -> int:
    return int.from_bytes(hashlib.blake2b(dumps(value), digest_size=8).digest()) >> (64 - bits)


def searchable(text: str) -> str:
    """An accent typed apart from its letter, or a PDF's ligature, must match the usual spelling."""
    return normalize("NFKC", text)


class _Strict(BaseModel):
    # A misspelt field must not quietly drop a restriction or a filter.
    model_config = ConfigDict(extra="forbid")


class IndexOptions(_Strict):
    embeddings: str | None = Field(default=None, description="A model's name, `local` or `local:MODEL`.")
    text_column: str | None = Field(default=None, description="The field of a JSONL row that holds its text.")


class Chunk(_Strict):
    id: str
    source: str = Field(description="The file that it came from.")
    document: str = Field(description="What stays the same when it is edited: the file, or the row's id.")
    doc_uri: str
    text: Annotated[str, Field(min_length=1, max_length=32_000)]
    headings: list[str] = []
    page: int | None = None
    metadata: dict[str, Any] = {}
    fences: Annotated[Fences, Field(max_length=MAX_FENCES)] = []

    @property
    def key(self) -> int:
        """Any change makes a new chunk, so the key alone says whether the index has it."""
        return number_for([getattr(self, name) for name in Chunk.model_fields], 63)

    @property
    def searched(self) -> str:
        title = self.metadata.get("title")
        lines = [*([title[:300]] if isinstance(title, str) else []), *self.headings, self.text]
        return searchable("\n".join(lines))


class Batch(_Strict):
    chunks: Annotated[list[Chunk], Field(min_length=1, max_length=MAX_BATCH)]


class Keys(_Strict):
    keys: Annotated[list[Key], Field(max_length=MAX_CHUNKS)]


class Contents(_Strict):
    revision: int = 0
    rules: Rules = {}
    sources: dict[str, str] = Field(
        default={}, description="Each file's digest; empty while it is being replaced."
    )


class Commit(Keys):
    """`sources` is the whole index afterwards. `keys` are all the chunks of those whose digest has changed."""

    revision: int
    rules: Rules
    sources: dict[str, str]
    widen: bool = False


class Query(_Strict):
    query_text: Annotated[str, Field(max_length=32_000)] | None = None
    query_vector: Annotated[list[float], Field(max_length=16_384)] | None = None
    query_type: Literal["ANN", "HYBRID", "FULL_TEXT"] = "HYBRID"
    filters: dict[str, Any] = {}
    columns: Annotated[list[str], Field(max_length=2 * MAX_COLUMNS)] = []
    num_results: Annotated[int, Field(ge=1, le=MAX_RESULTS)] = 5
    score_threshold: float | None = None


class Results(BaseModel):
    columns: list[str] = Field(description="The score comes last.")
    rows: list[list[Any]]
