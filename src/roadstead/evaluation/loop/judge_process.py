"""The server's handle on a process that runs the engine (`roadstead.evaluation.child`)."""

import asyncio
import contextlib
import os
import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.core.levels import Level
from roadstead.evaluation.cases import Case
from roadstead.evaluation.loop.judging import Judging
from roadstead.evaluation.results import Row
from roadstead.serving.services import Services
from roadstead.store.catalog import Endpoint

_PREFIX = "rse_"
_LONGEST_LINE = 2**28


@dataclass(frozen=True, slots=True)
class Report:
    """A line of the process's output. With neither a row nor an error, it ends a batch."""

    position: int = 0
    row: Row | None = None
    error: str | None = None


class JudgeProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    async def send(self, value: object) -> None:
        assert self._process.stdin is not None
        # If it has ended, its output says why.
        with contextlib.suppress(ConnectionError, RuntimeError):
            self._process.stdin.write(dumps(value) + b"\n")
            await self._process.stdin.drain()

    async def add(self, cases: Sequence[Case]) -> None:
        for case in cases:
            await self.send(case)

    async def results(self) -> AsyncIterator[tuple[int, Row]]:
        """Judges the cases that were added since the last call. Each row comes with its case's position."""
        assert self._process.stdout is not None
        await self.send(None)
        while (line := await self._process.stdout.readline()).endswith(b"\n"):
            report = msgspec.json.decode(line, type=Report)
            if report.error is not None:
                raise RoadsteadError(Code.BAD_REQUEST, report.error)
            if report.row is None:
                return
            yield report.position, report.row
        status = await self._process.wait()
        message = f"The judging process ended with the status {status}. The server's log may say why."
        raise RoadsteadError(Code.INTERNAL_ERROR, message)


class JudgeProcesses:
    """Each process gets a token that works on this node alone, while it runs, with what its user holds then."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._users: dict[str, str] = {}
        services.directory.issuers[_PREFIX] = self._holder

    async def entitled(self, user_name: str, endpoint_id: str, judging: Judging) -> Endpoint:
        """Raises unless the user could still ask for this work."""
        await self.services.fleet.catch_up()
        endpoints = self.services.fleet.endpoints.values()
        if (endpoint := next((one for one in endpoints if one.id == endpoint_id), None)) is None:
            raise RoadsteadError(Code.RESOURCE_DOES_NOT_EXIST, "The endpoint has been deleted.")
        if (user := await self.services.directory.user_named(user_name)) is None:
            raise RoadsteadError(Code.PERMISSION_DENIED, f"{user_name}, who started this, is disabled.")
        user.require(Level.CAN_MANAGE, endpoint)
        judging.check(self.services, user)
        return endpoint

    @contextlib.asynccontextmanager
    async def started(
        self, user_name: str, judging: Judging, target: Json | None
    ) -> AsyncIterator[JudgeProcess]:
        """With no `target`, the cases' own responses are judged, a few at a time."""
        token = _PREFIX + secrets.token_urlsafe(32)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "roadstead.evaluation.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=_environment(is_background=target is None),
            limit=_LONGEST_LINE,
        )
        self._users[token] = user_name
        try:
            options = {
                "judge": judging.judge,
                "metrics": judging.metrics,
                "global_guidelines": judging.guidelines,
                "url": self.services.credentials.url_for_agents,
                "token": token,
                **({"concurrency": 4} if target is None else {}),
            }
            handle = JudgeProcess(process)
            await handle.send({"options": options, "target": target})
            yield handle
        finally:
            del self._users[token]
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _holder(self, token: str) -> Principal:
        name = self._users.get(token)
        if name is None or (user := await self.services.directory.user_named(name)) is None:
            raise RoadsteadError(Code.UNAUTHENTICATED, "The evaluation that had this token has ended.")
        return replace(user, token=token)


def _environment(*, is_background: bool) -> dict[str, str]:
    """Without the server's own settings, which hold its secrets."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTEAD_")}
    return {
        **kept,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        **({"OMP_NUM_THREADS": "1"} if is_background else {}),
    }
