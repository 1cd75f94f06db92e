"""The routes that call an agent. They are plain ASGI, because a framework would cost more than the turn."""

import re
import time
from dataclasses import dataclass
from typing import Any

from roadstead.auth.principal import Kind, Principal
from roadstead.conversations import history
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.ids import is_id
from roadstead.core.items import Json
from roadstead.core.jsonio import parse_body
from roadstead.core.levels import Level
from roadstead.server import detached
from roadstead.server.delivery import deliver
from roadstead.server.http import OPENAI_ROUTES, Exchange
from roadstead.serving import traffic
from roadstead.serving.record import record_refusal
from roadstead.serving.services import Services
from roadstead.serving.turn import EVALUATION, Turn
from roadstead.store.catalog import Endpoint, Version
from roadstead.wire.base import Format, Heading
from roadstead.wire.chat_agent import CHAT_AGENT
from roadstead.wire.chat_completions import CHAT_COMPLETIONS
from roadstead.wire.fields import kind_of, required
from roadstead.wire.free_form import FREE_FORM, UNCHANGED
from roadstead.wire.model_formats import EMBEDDINGS, format_for_model
from roadstead.wire.responses import RESPONSES

_INVOCATIONS = re.compile(r"/serving-endpoints/([^/]+)(?:/served-models/([^/]+))?/invocations/?")
_OPENAI_FORMATS = {"/responses": RESPONSES, "/chat/completions": CHAT_COMPLETIONS, "/embeddings": EMBEDDINGS}
_FREE_FORM_STYLE = "PythonModel"
_HEADERS_STYLE = "AgentServer"
_WITHHELD_HEADERS = (
    "authorization",
    "proxy-authorization",
    "cookie",
    "forwarded",
    "x-forwarded-",
    "x-real-ip",
)


@dataclass(frozen=True, slots=True)
class Target:
    """What the path says. On the OpenAI routes it gives the format, and the body names the endpoint."""

    format: Format | None = None
    endpoint: str | None = None
    version: str | None = None


def target_of(path: str) -> Target | None:
    if wire_format := _OPENAI_FORMATS.get(OPENAI_ROUTES.get(path, "")):
        return Target(format=wire_format)
    match = _INVOCATIONS.fullmatch(path)
    # The served model `feedback` is Databricks' name for the route that takes ratings.
    return Target(endpoint=match[1], version=match[2]) if match and match[2] != "feedback" else None


class Invocation:
    def __init__(self, exchange: Exchange, target: Target, caller: Principal, services: Services) -> None:
        self._exchange = exchange
        self._target = target
        self._caller = caller
        self._services = services
        self._endpoint: Endpoint | None = None
        self._body: bytes | None = None

    async def answer(self) -> None:
        try:
            turn = await self._turn()
            if turn.heading.request.state.get("background") or detached.KEY_HEADER in self._exchange.headers:
                await detached.answer(self._exchange, turn, self._services)
            else:
                await deliver(self._exchange, turn, self._services)
        except RoadsteadError as error:
            await self._log_refusal(error)
            await self._exchange.refuse(error)

    async def _turn(self) -> Turn:
        target = self._target
        await self._services.fleet.catch_up()
        # Where the path names the endpoint, a caller without access is turned away before the body is read.
        endpoint = self._admit(target.endpoint) if target.endpoint else None
        version = endpoint.version(target.version) if endpoint and target.version else None
        self._body = await self._exchange.body()
        body = parse_body(self._body)
        endpoint = endpoint or self._admit(required(_as_object(body), "model", str))
        version = version or self._version_that_decides(endpoint, body)
        if endpoint.is_model:
            wire_format = format_for_model(target.format, _as_object(body), endpoint.settings.gateway)
        elif target.format is EMBEDDINGS:
            raise bad_request(f"{endpoint.name} is an agent, and only a model gives embeddings.", "model")
        else:
            wire_format = target.format or _format_of(body, version or endpoint.main_version)
        heading = Heading(self._exchange.id, endpoint.name, int(time.time()), wire_format.decode(body))
        if wire_format is FREE_FORM and not heading.request.stream:
            self._exchange.dialect = UNCHANGED
        reads_headers = version is not None and version.style == _HEADERS_STYLE
        turn = Turn(
            heading=heading,
            format=wire_format,
            caller=self._caller,
            endpoint=endpoint,
            version=version,
            body=self._body,
            headers=_headers_for_agent(self._exchange) if reads_headers else {},
        )
        match self._exchange.headers.get(b"x-roadstead-origin"):
            case b"evaluation":
                self._mark_as_evaluation(turn)
            case b"playground":
                turn.origin = "playground"
        if heading.request.state:
            await history.resume(self._services, turn)
        if self._caller.kind in (Kind.SERVICE, Kind.DELEGATE):
            claim = self._exchange.headers.get(b"x-roadstead-parent", b"").decode("latin-1")
            self._services.credentials.link(turn, claim)
        return turn

    def _mark_as_evaluation(self, turn: Turn) -> None:
        """Monitors skip such turns, so not every caller of an agent may ask for that."""
        if turn.endpoint.is_model:
            judged = self._exchange.headers.get(b"x-roadstead-judged", b"").decode("latin-1")
            turn.origin, turn.judged_id = EVALUATION, judged if is_id(judged) else None
        elif self._caller.can(Level.CAN_MANAGE, turn.endpoint):
            turn.origin = EVALUATION

    def _version_that_decides(self, endpoint: Endpoint, body: Any) -> Version | None:
        """Where the style of a version changes what its turn carries, the turn is routed before it is decoded."""
        # The catalog may have changed while the body was being read.
        latest = self._services.fleet.endpoints.get(endpoint.name, endpoint)
        endpoint = latest if latest.id == endpoint.id else endpoint
        if not any(
            v.style in (_FREE_FORM_STYLE, _HEADERS_STYLE) and endpoint.share(v) for v in endpoint.versions
        ):
            return None
        return traffic.route(endpoint, FREE_FORM.decode(body).conversation_id or self._exchange.id)

    def _admit(self, name: str) -> Endpoint:
        self._endpoint = self._services.fleet.endpoint(name)
        self._caller.require(Level.CAN_QUERY, self._endpoint)
        return self._endpoint

    async def _log_refusal(self, error: RoadsteadError) -> None:
        log, endpoint = self._services.turn_log, self._endpoint
        if error.code is not Code.BAD_REQUEST or endpoint is None or self._body is None:
            log.count_refusal(endpoint.id if endpoint else "", self._caller.name, error.status)
            return
        await record_refusal(log, error, self._exchange.id, self._caller, endpoint, self._body)


def _as_object(body: Any) -> Json:
    if not isinstance(body, dict):
        raise bad_request(f"The body must be a JSON object, not {kind_of(body)}.")
    return body


def _format_of(body: Any, version: Version | None) -> Format:
    style = version.style if version else None
    if style == _FREE_FORM_STYLE:
        return FREE_FORM
    has_messages, has_input = (_as_object(body).get(key) is not None for key in ("messages", "input"))
    if style == _HEADERS_STYLE and not has_messages and not has_input:
        return FREE_FORM
    if has_messages == has_input:
        raise bad_request(f"The body needs `messages` or `input`{', not both' if has_input else ''}.")
    return RESPONSES if has_input else CHAT_COMPLETIONS if style == "ChatModel" else CHAT_AGENT


def _headers_for_agent(exchange: Exchange) -> dict[str, str]:
    """Without the caller's credentials, and without what a caller could claim about who they are."""
    token = exchange.token
    given = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in exchange.headers.items())
    return {
        name: value
        for name, value in given
        if not name.replace("_", "-").startswith(_WITHHELD_HEADERS) and not (token and token in value)
    }
