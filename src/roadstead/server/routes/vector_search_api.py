"""The part of Databricks' vector search API that agents use."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, ValidationError

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import Json, without_nulls
from roadstead.core.jsonio import parse_body
from roadstead.core.levels import Level
from roadstead.core.specs import invalid_field
from roadstead.resources.search.indexes import IndexInfo
from roadstead.resources.search.messages import Query
from roadstead.server.dependencies import Caller
from roadstead.server.routes.indexes import READ_ONLY, AllIndexes, QueriedIndex

router = APIRouter(prefix="/api/2.0/vector-search/indexes", tags=["databricks"])

# Databricks groups indexes under endpoints; here there is one.
_ENDPOINT = "roadstead"
# Ignoring one of these would give other results than were asked for.
_NOT_OFFERED = ("filter_string", "filters", "sort_columns", "facets", "reranker", "query_columns")


class DatabricksQuery(BaseModel):
    model_config = ConfigDict(extra="allow")

    columns: list[str] | None = None
    query_text: str | None = None
    query_vector: list[float] | None = None
    query_type: str | None = None
    filters_json: str | None = None
    num_results: int | None = None
    score_threshold: float | None = None


@router.get("")
async def list_vector_indexes(caller: Caller, indexes: AllIndexes) -> Json:
    return {"vector_indexes": [_summary(IndexInfo.of(index)) for index in await indexes.visible(caller)]}


@router.get("/{name}")
async def get_vector_index(name: str, request: Request, caller: Caller, indexes: AllIndexes) -> Json:
    index = IndexInfo.of(await indexes.find(caller, name, Level.CAN_VIEW))
    source = {"name": index.text_column or "text", "embedding_model_endpoint_name": index.embeddings}
    url = f"{request.url.netloc}{router.prefix}/{name}"
    return {
        **_summary(index),
        "delta_sync_index_spec": {
            "pipeline_type": "TRIGGERED",
            "embedding_source_columns": [without_nulls(source)],
        },
        "status": {
            "ready": True,
            "detailed_state": "ONLINE",
            "indexed_row_count": index.chunks,
            "index_url": url,
        },
    }


@router.get("/{name}/query", include_in_schema=False)
@router.post("/{name}/query", openapi_extra=READ_ONLY)
async def query_vector_index(
    body: DatabricksQuery, index: QueriedIndex, caller: Caller, indexes: AllIndexes
) -> Json:
    found = await indexes.search(caller, index, _query(body))
    return {
        "manifest": {
            "column_count": len(found.columns),
            "columns": [{"name": name} for name in found.columns],
        },
        "result": {"row_count": len(found.rows), "data_array": found.rows},
    }


def _summary(index: IndexInfo) -> Json:
    fixed = {"endpoint_name": _ENDPOINT, "primary_key": "id", "index_type": "DELTA_SYNC"}
    return {"name": index.name, "creator": index.creator, **fixed}


def _query(body: DatabricksQuery) -> Query:
    if name := next((name for name in _NOT_OFFERED if (body.model_extra or {}).get(name)), None):
        raise bad_request(
            f"`{name}` is not offered. Results come by relevance, and filters go in `filters_json`.", name
        )
    given: dict[str, Any] = body.model_dump(include=set(Query.model_fields) - {"filters"}, exclude_none=True)
    try:
        filters = parse_body(body.filters_json.encode()) if body.filters_json else None
    except RoadsteadError:
        raise bad_request("`filters_json` is not valid JSON.", "filters_json") from None
    given.update(query_type=(body.query_type or "ANN").upper(), filters={} if filters is None else filters)
    try:
        return Query(**{"num_results": 10, **given})
    except ValidationError as error:
        raise invalid_field(error) from None
