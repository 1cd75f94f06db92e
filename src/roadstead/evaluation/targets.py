"""What is judged: stored responses, a function, a logged model, or a served endpoint or version."""

import asyncio
import contextlib
import copy
import inspect
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from roadstead.core.errors import bad_request
from roadstead.core.parameters import signature_of
from roadstead.discovery import find_server
from roadstead.evaluation.cases import Case
from roadstead.evaluation.conversation import as_conversation, in_format, is_conversation
from roadstead.evaluation.evidence import Evidence, gather
from roadstead.evaluation.options import Options
from roadstead.evaluation.remote import Remote, UnreachableError
from roadstead.evaluation.user_code import call_on_thread
from roadstead.evaluation.values import describe, digest, plain

# A little longer than the server lets a turn run.
_TURN_SECONDS = 660


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    # Its name or number. With none, turns are split as the endpoint's traffic is.
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Target:
    answer: Callable[[Case], Awaitable[Evidence]]
    # Changes whenever the agent does. None where that cannot be known, so that no answer is kept for resuming.
    identity: str | None = None


def named_endpoint(model: Any) -> Endpoint | None:
    """What a URI such as `endpoints:/NAME/VERSION` names."""
    if not isinstance(model, str) or not model.startswith("endpoints:/"):
        return None
    name, _, version = model.removeprefix("endpoints:/").partition("/")
    return Endpoint(name, version or None)


def open_target(model: Any, options: Options) -> AbstractAsyncContextManager[Target]:
    if model is None:
        return contextlib.nullcontext(Target(stored_answer))
    model = named_endpoint(model) or model
    if isinstance(model, Endpoint):
        return _served(model, options)
    if isinstance(model, str | os.PathLike):
        model = _load(os.fspath(model))
    if hasattr(model, "predict") and hasattr(model, "metadata"):
        return _in_process(lambda case: model.predict(_model_input(model, case)), options)
    if callable(model):
        return _in_process(lambda case: _call(model, case), options)
    raise bad_request(f"`model` is a function, a logged model or its URI, not {type(model).__name__}.")


async def stored_answer(case: Case) -> Evidence:
    return gather(case.stored.get("response"), case.stored.get("trace"), case.stored)


@asynccontextmanager
async def _served(endpoint: Endpoint, options: Options) -> AsyncIterator[Target]:
    url, token = find_server(options.url, options.token)
    remote = Remote(url, token, concurrency=options.agent_concurrency, timeout=_TURN_SECONDS)
    name = quote(endpoint.name, safe="")

    async def answer(case: Case) -> Evidence:
        request = case.request if is_free_form else as_conversation(case.request)
        body = {**request, "databricks_options": {"return_trace": True}}
        try:
            reply = await remote.call("POST", f"{path}/invocations", body, repeatable=False)
        except UnreachableError as error:
            return Evidence(error=str(error))
        if reply.status != 200:
            turn_id, version = map(reply.headers.get, ("x-request-id", "served-model-name"))
            return Evidence(error=reply.problem, turn_id=turn_id, version=version)
        evidence = gather(plain(reply.json()))
        evidence.turn_id = evidence.turn_id or reply.headers.get("x-request-id")
        evidence.version = reply.headers.get("served-model-name")
        if evidence.latency_seconds is None:
            evidence.latency_seconds = reply.seconds
        return evidence

    async with contextlib.aclosing(remote):
        path, view = f"/serving-endpoints/{name}", f"/api/v1/endpoints/{name}"
        if endpoint.version is None:
            called = [version for version in (await remote.fetch(view))["versions"] if version["traffic"]]
        else:
            chosen = quote(endpoint.version, safe="")
            path += f"/served-models/{chosen}"
            called = [await remote.fetch(f"{view}/versions/{chosen}")]
        is_free_form = any(version["style"] == "PythonModel" for version in called)
        yield Target(answer, digest(url, token, path, [(v["created_at"], v["traffic"]) for v in called]))


@asynccontextmanager
async def _in_process(call: Callable[[Case], Any], options: Options) -> AsyncIterator[Target]:
    from roadstead.evaluation import tracing

    threads = ThreadPoolExecutor(options.agent_concurrency, "agent")
    slots = asyncio.Semaphore(options.agent_concurrency)

    async def answer(case: Case) -> Evidence:
        async with slots:
            started = time.monotonic()
            with tracing.spans_ended() as spans:
                try:
                    reply = await call_on_thread(threads, lambda: call(copy.deepcopy(case)))
                except Exception as error:
                    return Evidence(error=describe(error), trace=tracing.trace_of(spans))
            seconds = time.monotonic() - started
        if reply is None or inspect.isgenerator(reply) or inspect.isasyncgen(reply):
            return Evidence(error=f"it returned {'a stream' if reply else 'None'}, not a whole response")
        evidence = gather(plain(reply), tracing.trace_of(spans))
        evidence.latency_seconds = seconds
        return evidence

    try:
        with tracing.watching_spans():
            yield Target(answer)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _call(function: Callable[..., Any], case: Case) -> Any:
    """With the request's fields where the function names them, as MLflow 3 calls it; else with the request."""
    signature = signature_of(function)
    try:
        signature.bind(**case.request)
    except TypeError:
        return function(case.request)
    return function(**case.request)


def _load(uri: str) -> Any:
    import mlflow.pyfunc

    try:
        return mlflow.pyfunc.load_model(uri)
    except Exception as error:
        raise bad_request(f"The model {uri} cannot be loaded. {describe(error)}") from error


def _model_input(model: Any, case: Case) -> Any:
    """The request in the format that the model's signature asks for."""
    schema, request = model.metadata.get_input_schema(), case.request
    if schema is None or not is_conversation(as_conversation(request)):
        return request
    if not schema.has_input_names():
        return [case.question]
    types = {column.name: str(column.type) for column in schema.inputs}
    required = schema.required_input_names()
    if len(required) == 1 and types[required[0]] == "DataType.string":
        return {**request, required[0]: case.question}
    key = next((key for key in ("messages", "input") if key in types), None)
    return in_format(request, key) if key else request
