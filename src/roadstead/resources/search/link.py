"""The server's end of the engine: started by the first call, and again after a crash.

One task reads the engine's answers, and fails the calls that are waiting if the engine ends.
"""

import asyncio
import contextlib
import itertools
import os
import sys
from asyncio.subprocess import PIPE, Process
from typing import Any

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads

MAX_WAITING = 2000
_LONGEST_ANSWER = 1 << 30
_QUIET = {"LANCEDB_LOG": "error", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


class EngineLink:
    def __init__(self, withheld: tuple[str, ...]) -> None:
        """The engine inherits no variable that starts with one of `withheld`."""
        self._withheld = withheld
        self._running: tuple[Process, asyncio.Task[None]] | None = None
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._numbers = itertools.count()
        self._starting = asyncio.Lock()

    async def call(self, name: str, seconds: float | None = 600, /, **arguments: Any) -> Any:
        process, number = await self._process(), next(self._numbers)
        if len(self._waiting) >= MAX_WAITING:
            raise RoadsteadError(Code.REQUEST_LIMIT_EXCEEDED, "Too many searches are waiting.")
        assert process.stdin
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(seconds):
                process.stdin.write(dumps({"number": number, "name": name, "arguments": arguments}) + b"\n")
                reply = await answer
        except TimeoutError:
            raise RoadsteadError(Code.DEADLINE_EXCEEDED, f"The index took more than {seconds:g} s.") from None
        except (ConnectionError, RuntimeError):
            reply = _ENDED
        finally:
            del self._waiting[number]
        if "code" in reply:
            raise RoadsteadError(Code[reply["code"]], reply["message"])
        return reply["result"]

    async def close(self) -> None:
        if self._running:
            process, reader = self._running
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await reader
            await process.wait()

    async def _process(self) -> Process:
        async with self._starting:
            if self._running is None:
                inherited = {
                    key: value for key, value in os.environ.items() if not key.startswith(self._withheld)
                }
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "roadstead.resources.search.engine"),
                    stdin=PIPE,
                    stdout=PIPE,
                    env=_QUIET | inherited,
                    limit=_LONGEST_ANSWER,
                    # Ctrl-C is for the server, whose last turns may still need to search.
                    start_new_session=True,
                )
                self._running = process, asyncio.create_task(self._read(process))
            return self._running[0]

    async def _read(self, process: Process) -> None:
        assert process.stdin and process.stdout
        try:
            while (line := await process.stdout.readline()).endswith(b"\n"):
                reply = loads(line)
                if (answer := self._waiting.get(reply["number"])) and not answer.done():
                    answer.set_result(reply)
        finally:
            self._running = None
            process.stdin.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_result(_ENDED)


_ENDED = {"code": Code.TEMPORARILY_UNAVAILABLE.name, "message": "The search engine stopped. Try again."}
