"""Loads the agent in a real worker and calls it both ways, as a server would."""

import asyncio
import math
import secrets
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from roadstead.client import Client, path
from roadstead.core.answer import Answer
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.core.repair import Repair
from roadstead.core.request import Request
from roadstead.core.specs import VersionSpec
from roadstead.runtime.launch import Launch, Launcher, with_server
from roadstead.runtime.logs import Log
from roadstead.runtime.worker import LoadError, Ready, Worker
from roadstead.serving.invoke import failure_of, parsed_events
from roadstead.store.blobs import Blobs
from roadstead.store.catalog import State, Version
from roadstead.store.secrets import Vault
from roadstead.wire.chat_agent import CHAT_AGENT
from roadstead.wire.free_form import FREE_FORM
from roadstead.wire.responses import RESPONSES

FREE_FORM_STYLE = "PythonModel"
_CALLER = "check"
_MESSAGE = "Hello! What can you help me with?"


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    # Where environments are cached.
    data: Path
    env: dict[str, str]
    body: Json | None
    message: str | None
    custom_inputs: Json | None
    # The limit for loading, and for each call.
    seconds: float
    # As for a deploy. Each resource is TYPE:NAME.
    resources: list[str]
    on_behalf_of: bool
    # The user's server, if the agent may call it.
    lender: Client | None


@dataclass(slots=True)
class Attempt:
    stream: bool
    # What the worker sent, before repair.
    events: list[Any] = field(default_factory=list)
    answer: Answer = field(default_factory=Answer)
    faults: set[str] = field(default_factory=set)
    error: RoadsteadError | None = None
    # The spans below the root. None where there is no trace.
    steps: int | None = None
    seconds: float = 0.0

    @property
    def method(self) -> str:
        return "predict_stream" if self.stream else "predict"


@dataclass(slots=True)
class Trial:
    load_error: str | None = None
    ready: Ready | None = None
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def answered(self) -> bool:
        return bool(self.attempts) and not any(attempt.error for attempt in self.attempts)


class _QuietLauncher(Launcher):
    """A server's launcher, whose logs leave nothing in the data folder."""

    def __init__(self, data: Path, vault: Vault, scratch: Path) -> None:
        super().__init__(data, vault, Blobs(scratch))
        self.log = Log(scratch / "check.log")

    def run_log(self, version: Version) -> Log:
        return self.log

    def build_log(self, version: Version) -> Log:
        return self.log


async def try_out(source: Path, plan: Plan) -> Trial:
    with tempfile.TemporaryDirectory(prefix="roadstead-check-") as scratch:
        try:
            launch, log = await _prepared(source, plan, Path(scratch))
        except (LoadError, RoadsteadError) as error:
            return Trial(load_error=str(error))
        # A server that is out of reach is no fault of the agent's.
        launch, callers_token = await asyncio.to_thread(_with_tokens, launch, plan)
        worker = Worker(log, on_change=lambda: None)
        try:
            await worker.start(launch, plan.seconds)
        except (LoadError, RoadsteadError) as error:
            return Trial(load_error=str(error))
        trial = Trial(ready=worker.ready)
        try:
            for stream in (False, True):
                if (request := _request(worker.ready, plan, stream)) is None:
                    break
                trial.attempts.append(await _call(worker, request, plan.seconds, callers_token))
                # A worker that died, or is still busy, would fail the next call for the same cause.
                if worker.runs or not worker.takes_turns:
                    break
        finally:
            await worker.stop()
        return trial


async def _prepared(source: Path, plan: Plan, scratch: Path) -> tuple[Launch, Log]:
    vault = Vault(secrets.token_urlsafe())
    env = {name: vault.seal(value) for name, value in plan.env.items()}
    spec = VersionSpec(path=str(source), env=env, resources=plan.resources, on_behalf_of=plan.on_behalf_of)
    version = Version(new_id(), "", 1, source.stem, spec, State.PENDING, "", None, _CALLER, now_ms())
    launcher = _QuietLauncher(plan.data, vault, scratch)
    return await launcher.prepare(version), launcher.log


def _with_tokens(launch: Launch, plan: Plan) -> tuple[Launch, str | None]:
    """With the token for the agent's caller. Asked for only now, since building an environment has no time limit."""
    if plan.lender is None:
        return launch, None
    # Enough to load, and for both calls.
    terms = {"access": launch.access.model_dump(mode="json"), "lifetime_seconds": 3 * math.ceil(plan.seconds)}
    lent = plan.lender.call("POST", path("check-tokens"), terms)
    env = with_server(
        launch.env, {"ROADSTEAD_URL": plan.lender.url, "ROADSTEAD_TOKEN": lent["service_token"]}
    )
    token = lent["callers_token"]
    # Databricks' clients would send the caller's token to a host that the user gave.
    if token is None or "DATABRICKS_HOST" in plan.env:
        return replace(launch, env=env), None
    # A worker hides the values of such variables in all that it reports.
    return replace(launch, env={**env, "ROADSTEAD_CALLERS_TOKEN": token}), token


def _request(ready: Ready, plan: Plan, stream: bool) -> Request | None:
    """The given body or the logged input example, changed by the other options. None if it cannot be guessed."""
    is_free_form = ready.style == FREE_FORM_STYLE
    given = ready.example if plan.body is None else plan.body
    if is_free_form and given is None and plan.message is None:
        return None
    body = dict(given or {})
    if plan.message is not None or not (is_free_form or plan.body or body.keys() & {"input", "messages"}):
        reads_messages = ready.style in ("ChatAgent", "ChatModel", FREE_FORM_STYLE) and "input" not in body
        key = "messages" if reads_messages or "messages" in body else "input"
        body[key] = [{"role": "user", "content": _MESSAGE if plan.message is None else plan.message}]
    if plan.custom_inputs is not None:
        body["custom_inputs"] = plan.custom_inputs
    if is_free_form:
        return FREE_FORM.decode({**body, "stream": stream})
    body.setdefault("context", {"conversation_id": new_id(), "user_id": _CALLER})
    return (CHAT_AGENT if "messages" in body else RESPONSES).decode({**body, "stream": stream})


async def _call(worker: Worker, request: Request, seconds: float, callers_token: str | None) -> Attempt:
    attempt, turn_id, started = Attempt(request.stream), new_id(), time.monotonic()
    repair = Repair(turn_id)
    turn = {"id": turn_id, "caller": _CALLER, "request": request, "headers": {}, "token": callers_token}
    run = worker.run(dumps(turn))
    try:
        async with asyncio.timeout(seconds):
            while (batch := await run.next_events()) is not None:
                try:
                    if attempt.error is None:
                        # Repair changes the events that it is fed.
                        attempt.events += parsed_events(batch)
                        repair.feed(parsed_events(batch))
                        repair.take()
                except RoadsteadError as error:
                    attempt.error = error
    except TimeoutError:
        attempt.error = attempt.error or RoadsteadError(Code.DEADLINE_EXCEEDED, f"{seconds:g} s")
    if run.end is not None:
        attempt.error = attempt.error or failure_of(run.end)
        attempt.steps = len(run.end.spans.children) if run.end.spans else None
    attempt.answer = repair.close(whole=attempt.error is None)
    attempt.faults, attempt.seconds = repair.faults, time.monotonic() - started
    return attempt
