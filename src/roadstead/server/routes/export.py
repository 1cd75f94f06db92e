"""An endpoint's tables in pages, for `roadstead export`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from roadstead.core.errors import not_found
from roadstead.core.jsonio import dumps
from roadstead.server.auditing import describe
from roadstead.server.dependencies import Managed, Parts
from roadstead.store import export_pages, feeds
from roadstead.store.export_pages import EXPORTABLE

router = APIRouter(prefix="/api/v1/endpoints/{name}/export", tags=["export"])

Count = Annotated[int, Field(ge=0, le=2**62)]


class ExportedTable(BaseModel):
    table: str
    view: str
    columns: dict[str, str]
    until: int = Field(description="No row up to this `sequence_number` can still appear.")


class ExportPlan(BaseModel):
    endpoint_id: str
    tables: list[ExportedTable]


class PageQuery(BaseModel, extra="forbid"):
    endpoint_id: str
    after: Count = 0
    until: Count = Field(description="From the plan. Past it, rows may be missed.")
    checksum: Count | None = Field(None, description="Of the row `after`, as the page that held it said.")
    limit: int = Field(export_pages.MOST_ROWS, ge=1)


class ExportedRow(BaseModel):
    seq: int
    checksum: int


class ExportPage(BaseModel):
    end: int = Field(description="The next page's `after`.")
    last: ExportedRow | None
    columns: dict[str, list[Any]]


@router.get("")
async def plan_export(endpoint: Managed, services: Parts, request: Request) -> ExportPlan:
    describe(request, "export", endpoint.name)
    limits = await feeds.all_settled(services.database)

    def tables(connection: Connection) -> list[ExportedTable]:
        return [
            ExportedTable(
                table=name,
                view=endpoint.table_prefix + table.suffix,
                columns=export_pages.column_kinds(connection, table),
                until=limits[table.feed],
            )
            for name, table in EXPORTABLE.items()
        ]

    return ExportPlan(endpoint_id=endpoint.id, tables=await services.database.read(tables))


@router.get("/{table}", response_model=ExportPage)
async def export_page(
    table: Literal["payload", "request_logs", "assessment_logs"],
    query: Annotated[PageQuery, Query()],
    endpoint: Managed,
    services: Parts,
) -> Response:
    if query.endpoint_id != endpoint.id:
        raise not_found(f"The endpoint {endpoint.name} is not the one with which this export began.")
    exported, most = EXPORTABLE[table], min(query.limit, export_pages.MOST_ROWS)

    def page(connection: Connection) -> bytes:
        if query.checksum is not None:
            export_pages.check_position(connection, exported.feed, query.after, query.checksum)
        return dumps(
            export_pages.read_page(connection, exported, endpoint.id, query.after, query.until, most)
        )

    return Response(await services.database.read(page), media_type="application/json")
