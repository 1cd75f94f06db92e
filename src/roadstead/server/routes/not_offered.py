"""Databricks' services that Roadstead does not have. A call to one says so, rather than that a route is missing."""

from fastapi import APIRouter, Request

from roadstead.core.errors import not_found

router = APIRouter(include_in_schema=False)

_SERVICES = {
    "/api/2.0/genie/": "Genie spaces",
    "/api/2.0/mcp/genie/": "Genie spaces",
    "/api/2.0/sql/": "SQL warehouses",
    "/api/2.1/unity-catalog/functions": "Unity Catalog functions",
    "/api/2.0/mcp/functions/": "Unity Catalog functions",
    "/api/2.1/unity-catalog/tables": "Unity Catalog tables",
    "/api/2.0/database/": "Lakebase databases",
    "/api/2.0/apps": "Databricks apps",
}


async def _refuse(request: Request) -> None:
    service = next(name for prefix, name in _SERVICES.items() if request.scope["path"].startswith(prefix))
    raise not_found(
        f"Roadstead does not offer {service}. It has models, endpoints, indexes and MCP connections."
    )


for _prefix in _SERVICES:
    router.add_api_route(
        _prefix + "{rest:path}", _refuse, methods=["GET", "POST"], openapi_extra={"x-read-only": True}
    )
