"""Inside an agent: search an index, trace the search and cite what it found.

This runs in the agent's own environment, so it needs only the standard library, MLflow and requests.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import mlflow
import requests
from mlflow.entities import Document, SpanType
from urllib3.util import Retry

from roadstead import caller

_CITED = ("doc_uri", "content_id", "file_id", "chunk_metadata")


class SearchError(RuntimeError):
    """The search did not happen. Finding nothing is not an error."""


class Retriever:
    """Searches as the agent's service principal or, with `on_behalf_of`, only ever as the turn's caller.

    One can be made at import and shared by all turns. Making it calls nothing.
    """

    def __init__(self, index: str, *, on_behalf_of: bool = False, timeout: float = 90) -> None:
        self.index = index
        self._token = caller.token if on_behalf_of else caller.service_token
        self._timeout = timeout
        self._session = requests.Session()
        # A proxy or a .netrc from the environment must not see or replace the token.
        self._session.trust_env = False
        # A kept connection may have been closed at the other end, and a search is safe to repeat.
        retry = Retry(total=1, allowed_methods=None, respect_retry_after_header=False)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=64, max_retries=retry))

    def search(
        self,
        query: str,
        *,
        num_results: int = 5,
        filters: Mapping[str, Any] | None = None,
        query_type: str = "HYBRID",
        score_threshold: float | None = None,
    ) -> list[Document]:
        """The best chunks first. Each one's metadata has its document's fields, `doc_uri` and `score`."""
        options = {
            "num_results": num_results,
            "filters": dict(filters or {}),
            "query_type": query_type.upper(),
            "score_threshold": score_threshold,
        }
        with mlflow.start_span(self.index, span_type=SpanType.RETRIEVER) as span:
            span.set_inputs({"query": query, **options})
            documents = [_document(row) for row in self._rows({"query_text": query, **options})]
            span.set_outputs([document.to_dict() for document in documents])
        return documents

    def _rows(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        failed = f"The search of {self.index} failed"
        try:
            response = self._session.post(
                f"{caller.host()}/api/v1/indexes/{quote(self.index, safe='')}/query",
                json=body,
                headers={"Authorization": f"Bearer {self._token()}"},
                timeout=self._timeout,
            )
            reply = response.json()
        except (caller.NoCallerError, requests.RequestException) as error:
            raise SearchError(f"{failed}: {error}") from error
        if not response.ok:
            raise SearchError(f"{failed}: {reply.get('message', response.status_code)}")
        return [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]


def citations(documents: Iterable[Document]) -> list[dict[str, Any]]:
    """For `custom_outputs["citations"]`, in the shape that Databricks' front ends read."""
    return [_citation(document.page_content, document.metadata) for document in documents]


def _document(row: dict[str, Any]) -> Document:
    own = {name: row[name] for name in (*_CITED, "score")}
    metadata = {**json.loads(row["metadata"]), **own, "chunk_id": row["id"]}
    return Document(id=row["id"], page_content=row["text"], metadata=metadata)


def _citation(text: str, metadata: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in metadata.items() if name not in (*_CITED, "score", "chunk_id")}
    return {
        "document_uri": metadata["doc_uri"],
        "chunk_text": text,
        "metadata": {
            "content_id": metadata["content_id"],
            "file_id": metadata["file_id"],
            "metadata": json.dumps(others),
            "chunk_metadata": metadata["chunk_metadata"],
        },
    }
