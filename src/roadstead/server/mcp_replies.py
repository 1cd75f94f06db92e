"""What the two families of MCP routes share: a reply that writes itself, and errors that MCP clients show."""

from collections.abc import Awaitable, Callable
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from roadstead.core.errors import RoadsteadError
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.wire.dialects import DATABRICKS

_INVALID_REQUEST, _INTERNAL_ERROR = -32600, -32603


class Streamed(Response):
    def __init__(self, write: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._write = write

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._write(send)


def rpc_error(error: RoadsteadError, request_id: str, message: Any = None) -> Json:
    """The answer to `message`, in JSON-RPC's shape."""
    code = _INVALID_REQUEST if error.status < 500 and error.status != 424 else _INTERNAL_ERROR
    call = message.get("id") if isinstance(message, dict) else None
    cause = {"code": code, "message": error.message, "data": {"request_id": request_id}}
    return {"jsonrpc": "2.0", "id": call if isinstance(call, str | int) else None, "error": cause}


def refusal(error: RoadsteadError, request_id: str, message: Any = None) -> Response:
    """An MCP client shows only a JSON-RPC error; the usual fields stand beside it for other clients."""
    body = DATABRICKS.error_body(error, request_id) | rpc_error(error, request_id, message)
    return Response(dumps(body), error.status, media_type="application/json")
