"""Short ways to erase, and to see what is left."""

import subprocess

from sqlalchemy import select

from roadstead.core.ids import new_id
from roadstead.store.tables import turns
from roadstead.store.whereabouts import all_tables
from tests.store.rows import turn


def erase(server, **body):
    reply = server.http.post("/api/v1/erasures", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def stored(server, ids):
    return server.write(lambda db: set(db.scalars(select(turns.c.id).where(turns.c.id.in_(ids)))))


def tables_holding(server, text):
    return server.write(
        lambda db: {
            table.name for table in all_tables() if text in str(list(map(tuple, db.execute(select(table)))))
        }
    )


def wordy_turn(chance, person, **fields):
    """Rows of mixed sizes move between pages as their neighbours go, and `secure_delete` misses those copies."""
    return turn(
        new_id(), user_id=f"p{person}", request=f"<WORDS-OF-{person}>" * chance.randrange(4, 100), **fields
    )


def is_on_disk(file, text):
    # In another process: closing a file here would let go of this one's locks on the database.
    files = list(map(str, file.parent.glob(f"{file.name}*")))
    return subprocess.run(["grep", "-qF", text, *files], check=False).returncode == 0


def put(server, table_name, **row):
    table = next(table for table in all_tables() if table.name == table_name)
    server.write(lambda db: db.execute(table.insert().values(row)).close())


def live_endpoint(server):
    """One that the server knows by name."""
    endpoint = server.new_endpoint()
    assert server.http.get(f"/api/v1/endpoints/{endpoint.name}/retention").is_success
    return endpoint
