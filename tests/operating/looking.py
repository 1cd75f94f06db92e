"""Short ways to erase, and to see what is left."""

from sqlalchemy import select

from roadstead.store.tables import turns
from roadstead.store.whereabouts import all_tables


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


def put(server, table_name, **row):
    table = next(table for table in all_tables() if table.name == table_name)
    server.write(lambda db: db.execute(table.insert().values(row)).close())


def live_endpoint(server):
    """One that the server knows by name."""
    endpoint = server.new_endpoint()
    assert server.http.get(f"/api/v1/endpoints/{endpoint.name}/retention").is_success
    return endpoint
