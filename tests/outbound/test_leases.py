import asyncio

import pytest
from sqlalchemy import update

from roadstead.store.database import Database
from roadstead.store.lease_tables import leases
from roadstead.store.leases import Lease, LeaseLostError, run_if_free, run_when_held
from tests.store.rows import fetch


@pytest.fixture
def nodes(database_url):
    both = Database(database_url), Database(database_url)
    both[0].migrate()
    yield both
    for node in both:
        node.close()


async def nothing(lease):
    pass


def test_contenders_take_turns_and_leave_no_row(nodes):
    steps = []

    async def work(lease):
        steps.append("in")
        await asyncio.sleep(0.05)
        steps.append("out")

    async def main():
        await asyncio.gather(*(run_when_held(node, "job", work, 3) for node in nodes * 2))

    asyncio.run(main())
    assert steps == ["in", "out"] * 4
    assert fetch(nodes[0], "SELECT * FROM leases") == []


def test_a_held_lease_is_renewed_and_refused_to_others(nodes):
    async def work(lease):
        def expiry(connection):
            return connection.execute(leases.select()).one().expires_at

        first = await nodes[1].read(expiry)
        while await nodes[1].read(expiry) == first:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        assert not await run_if_free(nodes[1], "job", nothing)
        assert await run_if_free(nodes[1], "another job", nothing)

    assert asyncio.run(run_if_free(nodes[0], "job", work, 4))


def test_a_dead_holder_is_replaced_and_can_write_no_more(nodes):
    dead = Lease("job", 0.3)

    async def work(lease):
        with pytest.raises(LeaseLostError):
            await nodes[0].write(dead.confirm)
        await nodes[0].write(dead.release)
        await nodes[1].write(lease.confirm)

    assert asyncio.run(nodes[0].write(dead.take))
    asyncio.run(run_when_held(nodes[1], "job", work, 3))


def test_work_stops_when_its_lease_is_taken(nodes):
    async def work(lease):
        await nodes[1].write(lambda connection: connection.execute(update(leases).values(holder="other")))
        await asyncio.Event().wait()

    assert not asyncio.run(run_if_free(nodes[0], "job", work, 1))
    assert fetch(nodes[0], "SELECT holder FROM leases") == [("other",)]


def test_a_failure_of_the_work_is_raised_and_frees_the_lease(nodes):
    async def work(lease):
        raise KeyError("mine")

    with pytest.raises(KeyError):
        asyncio.run(run_if_free(nodes[0], "job", work))
    assert asyncio.run(run_if_free(nodes[1], "job", nothing))


def test_work_stops_while_the_database_is_away(postgres_server):
    database = Database(postgres_server.fresh_url())
    database.migrate()

    async def work(lease):
        postgres_server.stop()
        await asyncio.Event().wait()

    try:
        assert not asyncio.run(run_if_free(database, "job", work, 1))
    finally:
        postgres_server.start()
        database.close()
