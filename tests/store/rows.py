"""Rows to put in a test's database, and short ways to read them back."""

import asyncio

from sqlalchemy import text

from roadstead.store import tables
from roadstead.store.turns import TurnLog, TurnRow
from roadstead.store.views import choose_prefix, create_views


def turn(id, **changes):
    usual = {
        "endpoint_id": "endpoint-1",
        "requester": "analyst",
        "streamed": False,
        "started_at": 1_700_000_000_123,
        "duration_ms": 25,
        "status_code": 200,
        "request": "{}",
        "response": "{}",
    }
    return TurnRow(id=id, **usual | changes)


def store(database, *rows):
    """Store the rows as one batch, and return each one's exception or None."""

    async def main():
        log = TurnLog(database)
        outcomes = await asyncio.gather(*map(log.store, rows), return_exceptions=True)
        await log.close()
        return outcomes

    return asyncio.run(main())


def fetch(database, query):
    return asyncio.run(database.read(lambda connection: [tuple(r) for r in connection.execute(text(query))]))


def execute(database, statement):
    asyncio.run(database.write(lambda connection: connection.execute(text(statement)).close()))


def add_endpoint(database, name, id="endpoint-1"):
    """Add an endpoint with its views, and return their prefix."""

    def add(connection):
        prefix = choose_prefix(connection, name)
        row = {"id": id, "name": name, "table_prefix": prefix, "settings": {}, "creator": "admin"}
        connection.execute(tables.endpoints.insert().values(**row, created_at=0, updated_at=0))
        create_views(connection, id, prefix)
        return prefix

    return asyncio.run(database.write(add))
