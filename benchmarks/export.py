"""Fill a database with turns, then time `roadstead export` and read its files back.

python -m benchmarks.export [--turns 100000] [--trace-bytes 0] [--database URL_OF_AN_EMPTY_DATABASE] [--folder DIR]
"""

import argparse
import asyncio
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
from sqlalchemy import func, select, update

from benchmarks.queries import Writer, fill
from roadstead.store.block_tables import BLOCK_TURNS
from roadstead.store.database import Database
from roadstead.store.tables import turn_bodies, turns
from tests.support.server import Server


def add_bodies(url, trace_bytes):
    """The texts again as the request, the response and a trace of about this size. Returns the turns' count."""

    def add(connection):
        text = turn_bodies.c.question + turn_bodies.c.answer
        trace = sum([text] * (trace_bytes // 350), text)
        bodies = {"request": turn_bodies.c.question, "response": turn_bodies.c.answer, "trace": trace}
        count = connection.scalar(select(func.count()).select_from(turns))
        for first in range(0, count + 1 if trace_bytes else 0, BLOCK_TURNS):
            ids = select(turns.c.id).where(turns.c.seq.between(first, first + BLOCK_TURNS - 1))
            lacking = turn_bodies.c.turn_id.in_(ids) & turn_bodies.c.trace.is_(None)
            connection.execute(update(turn_bodies).where(lacking).values(bodies))
        return count

    database = Database(url)
    try:
        return asyncio.run(database.write(add))
    finally:
        database.close()


def measure(server, folder, format):
    process = psutil.Process(server.process.pid)
    command = [*server.program, "export", "bench", str(folder), "--format", format, "--json"]
    started, cpu_before, server_bytes = time.perf_counter(), sum(process.cpu_times()[:2]), 0
    with subprocess.Popen(command, env=server.client_env, stdout=subprocess.PIPE) as export:
        own, client_bytes = psutil.Process(export.pid), 0
        while not (ended := os.wait4(export.pid, os.WNOHANG))[0]:
            server_bytes = max(server_bytes, process.memory_info().rss)
            client_bytes = max(client_bytes, own.memory_info().rss)
            time.sleep(0.02)
        rows = sum(table["rows"] for table in json.load(export.stdout))
    seconds, usage = time.perf_counter() - started, ended[2]
    cpus = f"{usage.ru_utime + usage.ru_stime:.1f} | {sum(process.cpu_times()[:2]) - cpu_before:.1f}"
    return f"{rows:,} | {seconds:.1f} | {cpus} | {client_bytes >> 20} | {server_bytes >> 20}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--trace-bytes", type=int, default=0)
    parser.add_argument("--database")
    parser.add_argument("--folder", type=Path, help="keep the data here, and use it again in the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="roadstead-export-") as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        url = options.database or f"sqlite:///{folder / 'turns.db'}"
        asyncio.run(fill(url, options.turns, Writer()))
        count = add_bodies(url, options.trace_bytes)
        with Server(folder, "--database", url) as server:
            print("| Run | Rows | Seconds | Client CPU s | Server CPU s | Client MiB | Server MiB |")
            print("|---|---|---|---|---|---|---|")
            for format in ("parquet", "delta"):
                out = Path(scratch) / format
                for label in (format, f"{format}, nothing new"):
                    print(f"| {label} | {measure(server, out, format)} |", flush=True)
                files = out / "bench_payload_request_logs" / "*.parquet"
                counts = f"SELECT count(*), count(DISTINCT databricks_request_id) FROM '{files}'"
                assert duckdb.sql(counts).fetchall() == [(count, count)]


if __name__ == "__main__":
    main()
