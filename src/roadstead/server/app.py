"""The ASGI application. Every request passes the gate here, before any route sees it."""

import importlib
import logging
import pkgutil
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope, Send

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.jsonio import dumps, parse_body
from roadstead.server import access_log, gate, routes
from roadstead.server.auditing import record_change
from roadstead.server.http import CallerLeftError, Exchange
from roadstead.server.invocations import Invocation, target_of
from roadstead.serving.services import Services
from roadstead.store import failures
from roadstead.store.audit import current_request_id
from roadstead.store.database import Database

logger = logging.getLogger(__name__)


class App:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.api = FastAPI(
            title="Roadstead",
            version=version("roadstead"),
            openapi_url="/api/v1/openapi.json",
            docs_url=None,
            redoc_url=None,
            exception_handlers={RequestValidationError: _invalid_request, HTTPException: _no_such_route},
        )
        self.api.state.services = services
        for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
            self.api.include_router(importlib.import_module(module.name).router)
        # Starlette's outermost layer would answer an exception itself, in a shape that no client expects.
        self._routes = self.api.build_middleware_stack().app  # type: ignore[attr-defined]

    def lifespan(self) -> AbstractAsyncContextManager[object]:
        """A feature makes its long-lived parts in its router's `lifespan`, and keeps them on `app.state`."""
        return self.api.router.lifespan_context(self.api)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = gate.GuardedExchange(scope, receive, send)
        current_request_id.set(exchange.id)
        if access_log.logger.isEnabledFor(logging.INFO):
            with access_log.logged(exchange):
                await self._answer(exchange)
        else:
            await self._answer(exchange)

    async def _answer(self, exchange: Exchange) -> None:
        try:
            await self._dispatch(exchange)
        except CallerLeftError:
            pass
        except RoadsteadError as error:
            await exchange.refuse(error)
        except Exception as error:
            if (refusal := failures.explained(error)) is None:
                logger.exception("The request %s failed", exchange.id)
                refusal = RoadsteadError(Code.INTERNAL_ERROR, "Roadstead failed. Its log has the cause.")
            elif refusal.detail:
                logger.warning("The request %s was refused: %s", exchange.id, refusal.detail)
            await exchange.refuse(refusal)

    async def _dispatch(self, exchange: Exchange) -> None:
        scope, services = exchange.scope, self._services
        target = target_of(exchange.path) if scope["method"] == "POST" else None
        if target is not None or not gate.is_open(scope["method"], exchange.path):
            try:
                scope["user"] = await gate.admit(exchange, services.directory)
            except RoadsteadError as error:
                endpoint = services.fleet.endpoints.get(target.endpoint or "") if target else None
                services.turn_log.count_refusal(endpoint.id if endpoint else "", "", error.status)
                raise
        if target is not None:
            await Invocation(exchange, target, scope["user"], services).answer()
        else:
            scope.update(app=self.api, exchange=exchange)
            await self._routes(scope, _checked_body(exchange), _audited(exchange, services.database))


def _checked_body(exchange: Exchange) -> Receive:
    """The limits of size and nesting hold on every route, and JSON needs no content type."""
    was_read = False
    others = [(name, value) for name, value in exchange.scope["headers"] if name != b"content-type"]
    exchange.scope["headers"] = [*others, (b"content-type", b"application/json")]

    async def receive() -> Message:
        nonlocal was_read
        if was_read:
            return await exchange.receive()
        was_read = True
        body = await exchange.body()
        return {"type": "http.request", "body": dumps(parse_body(body)) if body else b""}

    return receive


def _audited(exchange: Exchange, database: Database) -> Send:
    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            if message["status"] < 400:
                await record_change(exchange, database)
            await exchange.start(message["status"], message["headers"])
        else:
            await exchange.send(message)

    return send


async def _invalid_request(request: Request, error: RequestValidationError) -> NoReturn:
    first = error.errors()[0]
    path = ".".join(map(str, first["loc"][1:]))[:200] or "body"
    raise bad_request(f"`{path}`: {first['msg'].removeprefix('Value error, '):.300}.", path)


async def _no_such_route(request: Request, error: HTTPException) -> NoReturn:
    # FastAPI wraps whatever reading the body raised.
    if isinstance(error.__cause__, RoadsteadError | CallerLeftError):
        raise error.__cause__
    if error.status_code == 400:
        raise bad_request(str(error.detail))
    raise RoadsteadError(
        Code.RESOURCE_DOES_NOT_EXIST, f"There is no route {request.method} {request.url.path:.200}."
    )
