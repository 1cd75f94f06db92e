"""Which blocks of turns are sealed, and deleting turns so that what was derived from them goes too."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, delete, func, select

from roadstead.store.block_tables import BLOCK_TURNS, turn_blocks, turn_signatures, turn_tallies
from roadstead.store.tables import turn_bodies, turns

SEALING_LOCK = int.from_bytes(b"sealing")


def delete_turns(connection: Connection, ids: Collection[str]) -> None:
    """The one way to delete turns. Their blocks are read from `turns` until they are sealed again."""
    lock(connection)
    connection.execute(delete(turn_bodies).where(turn_bodies.c.turn_id.in_(ids)))
    gone = connection.scalars(delete(turns).where(turns.c.id.in_(ids)).returning(turns.c.seq))
    touched = {seq // BLOCK_TURNS for seq in gone}
    # The last block is always read from `turns`, and the deletion may have made a sealed one the last.
    reopened = turn_blocks.c.block >= last_block(connection)
    stale = select(turn_blocks.c.block).where(turn_blocks.c.block.in_(touched) | reopened)
    for block in connection.scalars(stale).all():
        _unseal(connection, block)


def lock(connection: Connection) -> None:
    """Sealing and deleting take turns, across nodes. A write on SQLite is alone already."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(SEALING_LOCK)))


def last_block(connection: Connection) -> int:
    return (connection.scalar(select(func.max(turns.c.seq))) or 0) // BLOCK_TURNS


def unsealed(connection: Connection, sealed: Iterable[int] | None = None) -> list[int]:
    """In order. The last is the one being filled."""
    first = (connection.scalar(select(func.min(turns.c.seq))) or 0) // BLOCK_TURNS
    done = set(connection.scalars(select(turn_blocks.c.block)).all() if sealed is None else sealed)
    return [block for block in range(first, last_block(connection) + 1) if block not in done]


def within(block: int) -> ColumnElement[bool]:
    return turns.c.seq.between(block * BLOCK_TURNS, (block + 1) * BLOCK_TURNS - 1)


def of_endpoint(endpoint_id: str) -> ColumnElement[bool]:
    """For queries that name their rows another way: no planner can take this to the endpoint's index."""
    return turns.c.endpoint_id.concat("") == endpoint_id


def _unseal(connection: Connection, block: int) -> None:
    from roadstead.store.signatures import keys_of

    connection.execute(delete(turn_signatures).where(turn_signatures.c.key.in_(keys_of(block))))
    connection.execute(delete(turn_tallies).where(turn_tallies.c.block == block))
    connection.execute(delete(turn_blocks).where(turn_blocks.c.block == block))
