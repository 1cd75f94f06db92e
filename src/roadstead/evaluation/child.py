"""The engine, in a process of low priority that a server starts.

Its input is JSON lines: its settings, then cases, with `null` after each batch. It answers with a line for each
row, and `{}` after a batch. It ends when its input does, so it never outlives its server.
"""

import asyncio
import os
import signal
import sys
import threading
from typing import BinaryIO

import msgspec

from roadstead.core.errors import RoadsteadError
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.evaluation.cases import Case

# Someone is waiting for a run. At the lowest priority, neither would get anywhere on a busy machine.
_RUN_NICENESS, _MONITOR_NICENESS = 5, 10


def main() -> None:
    # Ctrl-C and service managers signal both. The server must stop first, or it would take this for a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # What a library prints must not land among the results.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    settings = loads(sys.stdin.buffer.readline())
    # It stays in the server's session, since Linux may weigh niceness only within one.
    os.nice(_RUN_NICENESS if settings["target"] else _MONITOR_NICENESS)
    try:
        asyncio.run(_serve(settings, output))
    except RoadsteadError as error:
        _say(output, {"error": error.message})
        os._exit(1)


async def _serve(settings: Json, output: BinaryIO) -> None:
    batches: asyncio.Queue[list[Case]] = asyncio.Queue()
    threading.Thread(target=_read, args=(asyncio.get_running_loop(), batches), daemon=True).start()

    from roadstead.evaluation.engine import open_engine
    from roadstead.evaluation.options import Options
    from roadstead.evaluation.targets import Endpoint

    target = settings["target"] and Endpoint(**settings["target"])
    async with open_engine(Options(**settings["options"], cache=False)) as engine:
        while True:
            cases = await batches.get()
            await engine.run(cases, target, lambda at, row: _say(output, {"position": at, "row": row}))
            _say(output, {})


def _read(loop: asyncio.AbstractEventLoop, batches: asyncio.Queue[list[Case]]) -> None:
    try:
        cases: list[Case] = []
        for line in sys.stdin.buffer:
            if line == b"null\n":
                loop.call_soon_threadsafe(batches.put_nowait, cases)
                cases = []
            else:
                cases.append(msgspec.json.decode(line, type=Case))
    finally:
        os._exit(0)


def _say(output: BinaryIO, report: Json) -> None:
    output.write(dumps(report) + b"\n")
    output.flush()


if __name__ == "__main__":
    main()
