"""A server with a traced agent, and short ways to put rows into its database."""

import asyncio
import threading
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import insert, select

from roadstead.core.ids import new_id
from roadstead.store import assessments, catalog, tables
from roadstead.store.database import Database
from tests.store.rows import store, turn
from tests.support.server import Server

AGENT = Path(__file__).parent / "agents" / "pilot.py"
QUICK_LEASES = {
    "ROADSTEAD_LEASE_SECONDS": "8",
    "ROADSTEAD_SECRET_KEY": "one-key-for-all-nodes-of-these-tests",
}


class Harbour(Server):
    def __init__(self, folder, url, *sources):
        super().__init__(folder, *sources, "--database", url, env=QUICK_LEASES)
        self.database_url = url
        self.database = Database(url)

    def __enter__(self):
        self.database.migrate()
        names = [f"e{new_id()[-10:]}" for _ in range(30)]
        self._unused = self.write(lambda db: [catalog.add_endpoint(db, name, "admin") for name in names])
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.database.close()

    def write(self, fn):
        return asyncio.run(self.database.write(fn))

    def ask(self, question, **fields):
        return self.invoke("pilot", {"input": question, **fields}).headers["x-request-id"]

    def new_endpoint(self):
        return self._unused.pop()

    def fill(self, endpoint, count, **fields):
        rows = [turn(new_id(), endpoint_id=endpoint.id, **fields) for _ in range(count)]
        assert not any(store(self.database, *rows))
        return [row.id for row in rows]

    def assess(self, turn_id, **said):
        verdict = assessments.Verdict(**{"source_id": "analyst", "name": "answer_correct", **said})
        self.write(lambda connection: assessments.record(connection, turn_id, [verdict]))

    def forward(self, name, **body):
        self.http.put(f"/api/v1/forwards/{name}", json=body).raise_for_status()

    def status(self, name):
        return next(
            one for one in self.http.get("/api/v1/forwards").json()["forwards"] if one["name"] == name
        )

    @contextmanager
    def slow_commit(self, like):
        """As another node would: a copy of a turn draws its number now, and commits when the block ends."""
        node, drawn, go, turn_id = Database(self.database_url), threading.Event(), threading.Event(), new_id()

        def hold(connection):
            for table, key in ((tables.turns, "id"), (tables.turn_bodies, "turn_id")):
                row = dict(connection.execute(select(table).filter_by(**{key: like})).mappings().one())
                row.pop("seq", None)
                connection.execute(insert(table).values({**row, key: turn_id}))
            drawn.set()
            go.wait()

        thread = threading.Thread(target=lambda: asyncio.run(node.write(hold)))
        thread.start()
        try:
            assert drawn.wait(30)
            yield turn_id
        finally:
            go.set()
            thread.join()
            node.close()
