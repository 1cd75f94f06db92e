from types import SimpleNamespace

import pytest

from roadstead.store.database import Database
from tests.insight.history import assess, make_history, rating
from tests.store.rows import fetch
from tests.support.server import Server, wait_for


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def desk(request, tmp_path_factory):
    """A server with three sealed blocks of turns and an open one."""
    folder = tmp_path_factory.mktemp("insight")
    is_sqlite = request.param == "sqlite"
    url = (
        f"sqlite:///{folder / 'turns.db'}"
        if is_sqlite
        else request.getfixturevalue("postgres_server").fresh_url()
    )
    database = Database(url)
    database.migrate()
    rows, versions = make_history(database)
    ratings = {row.id: "negative" if place % 3 else "positive" for place, row in enumerate(rows[::8])}
    # Changed ratings and withdrawn ones must not count.
    assess(database, ((row.id, rating("negative")) for row in rows[:40]))
    assess(database, ((row.id, rating(None)) for row in rows[:40] if row.id not in ratings))
    assess(database, ((turn_id, rating(value)) for turn_id, value in ratings.items()))
    with Server(folder, "--database", url) as server:
        wait_for(lambda: fetch(database, "SELECT count(*) FROM turn_blocks") == [(3,)], what="sealing")
        yield SimpleNamespace(server=server, database=database, rows=rows, versions=versions, ratings=ratings)
    database.close()
