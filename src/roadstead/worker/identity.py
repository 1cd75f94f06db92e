"""Makes the clients that agents already use carry the right identity, with no change to the agent."""

import functools
import http.client
import os
import sys
from collections.abc import MutableMapping
from types import ModuleType
from typing import Any

from roadstead import caller
from roadstead.core.current import current_turn
from roadstead.core.secrecy import DELEGATE_PREFIX, SERVICE_PREFIX
from roadstead.worker.mlflow_private import active_span_id, when_imported

PARENT_HEADER = "x-roadstead-parent"
_TOKEN_VARIABLES = ("ROADSTEAD_TOKEN", "DATABRICKS_TOKEN")
_OUR_BEARERS = (f"Bearer {SERVICE_PREFIX}", f"Bearer {DELEGATE_PREFIX}")


def renew(token: str) -> None:
    for name in _TOKEN_VARIABLES:
        if os.environ.get(name, "").startswith(SERVICE_PREFIX):
            os.environ[name] = token


def install() -> None:
    _offer_the_hook_for_callers_tokens()
    when_imported("databricks.sdk.credentials_provider", _make_user_credentials_fail_closed)
    _amend_http_client()
    for name in ("httpx", "httpx2"):
        when_imported(name, _amend_httpx)
    when_imported("aiohttp", _amend_aiohttp)


def _offer_the_hook_for_callers_tokens() -> None:
    for name in ("mlflowserving", "mlflowserving.scoring_server", "mlflowserving.scoring_server.agent_utils"):
        package, _, last = name.rpartition(".")
        sys.modules[name] = module = ModuleType(name)
        if package:
            setattr(sys.modules[package], last, module)
    vars(module)["fetch_obo_token"] = caller.token


def _make_user_credentials_fail_closed(module: Any) -> None:
    """Left alone, the SDK's class would quietly send the service principal's token."""
    if theirs := getattr(module, "ModelServingUserCredentials", None):
        theirs.auth_type = lambda self: caller.credentials().auth_type()
        theirs.__call__ = lambda self, config: caller.credentials()(config)


def _amendments(authorization: object) -> dict[str, str]:
    """For a request that carries one of our tokens: the newest one, and the turn that is calling.

    Agents build their clients at import, so those hold the worker's first token for good.
    """
    if not isinstance(authorization, str) or not authorization.startswith(_OUR_BEARERS):
        return {}
    is_services = authorization.startswith(_OUR_BEARERS[0])
    headers = {"Authorization": f"Bearer {caller.service_token()}" if is_services else authorization}
    if turn := current_turn.get():
        headers[PARENT_HEADER] = f"{turn.id}/{active_span_id()}"
    return headers


def _amend(headers: MutableMapping[str, str]) -> None:
    headers.update(_amendments(headers.get("Authorization")))


def _amend_http_client() -> None:
    """This is under `urllib`, `requests`, and so under MLflow's and Databricks' clients."""
    put = http.client.HTTPConnection.putheader

    @functools.wraps(put)
    def put_amended(connection: Any, name: Any, *values: Any) -> None:
        is_authorization = isinstance(name, str) and name.lower() == "authorization" and len(values) == 1
        if is_authorization and (headers := _amendments(values[0])):
            for amended in headers.items():
                put(connection, *amended)
        else:
            put(connection, name, *values)

    http.client.HTTPConnection.putheader = put_amended  # type: ignore[method-assign, assignment]


def _amend_httpx(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    def send_amended(transport: Any, request: Any) -> Any:
        _amend(request.headers)
        return send(transport, request)

    async def send_amended_async(transport: Any, request: Any) -> Any:
        _amend(request.headers)
        return await send_async(transport, request)

    httpx.HTTPTransport.handle_request = send_amended
    httpx.AsyncHTTPTransport.handle_async_request = send_amended_async


def _amend_aiohttp(aiohttp: Any) -> None:
    if send := getattr(aiohttp.ClientRequest, "send", None):

        async def send_amended(request: Any, connection: Any) -> Any:
            _amend(request.headers)
            return await send(request, connection)

        aiohttp.ClientRequest.send = send_amended
