"""Time and memory of backing up and restoring: `python -m benchmarks.backup [TURNS]`.

Each turn has about 5 KB of text, drawn at random from 5,000 words. The backup goes from SQLite to
PostgreSQL and back, through the commands.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from roadstead.store.database import Database
from tests.store.rows import add_endpoint, store, turn
from tests.support.postgres import PostgresServer, find_binaries
from tests.support.server import ROADSTEAD


def fill(url, count):
    chance = random.Random(0)
    words = [chance.randbytes(3).hex() for _ in range(5000)]
    texts = [" ".join(chance.choices(words, k=240)) for _ in range(997)]
    with closing(Database(url)) as database:
        database.migrate()
        add_endpoint(database, "helper")
        for first in range(0, count, 1000):
            picks = (chance.sample(texts, 3) for _ in range(1000))
            store(
                database,
                *(turn(str(n), request=a, response=b, trace=c) for n, (a, b, c) in enumerate(picks, first)),
            )


def measure(label, folder, *arguments):
    env = {key: value for key, value in os.environ.items() if not key.startswith("ROADSTEAD_")}
    env |= {"ROADSTEAD_SECRET_KEY": "benchmark", "ROADSTEAD_DATA": str(folder)}
    start = time.perf_counter()
    with subprocess.Popen(
        [*ROADSTEAD, *arguments], cwd=folder, env=env, stdout=subprocess.DEVNULL
    ) as command:
        _, status, used = os.wait4(command.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - start, used.ru_utime + used.ru_stime
    print(f"{label}: {seconds:.1f} s, CPU {cpu:.1f} s, at most {used.ru_maxrss >> 10} MiB", flush=True)


def main(count=100_000):
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as for_postgres:
        folder, postgres = Path(name), PostgresServer(find_binaries(), Path(for_postgres))
        fill(f"sqlite:///{folder / 'roadstead.db'}", count)
        postgres.start()
        try:
            url = postgres.fresh_url()
            measure("Backup of SQLite", folder, "backup", "a.zip")
            measure("Restore into PostgreSQL", folder, "restore", "a.zip", "--database", url)
            measure("Backup of PostgreSQL", folder, "backup", "b.zip", "--database", url)
            measure("Restore into SQLite", folder, "restore", "b.zip", "--data", "new")
        finally:
            postgres.stop()
        database, backup = ((folder / file).stat().st_size >> 20 for file in ("roadstead.db", "a.zip"))
        print(f"{count:,} turns: {database} MiB in SQLite, {backup} MiB in the backup")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
