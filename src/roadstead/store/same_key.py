"""Nodes that share a database must share the secret key, or each would seal what the others cannot read."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.store.database import Database
from roadstead.store.leases import Lease, LeaseLostError, LeaseSettings


@contextlib.asynccontextmanager
async def checked(database: Database, secret_key: str) -> AsyncIterator[None]:
    """All the nodes hold one lease together, under a name that only their key gives."""
    if database.is_sqlite:
        yield
        return
    holder = hashlib.pbkdf2_hmac("sha256", secret_key.encode(), b"roadstead nodes", 50_000).hex()
    lease = Lease("secret key", LeaseSettings().lease_seconds, holder)

    def join(connection: Connection) -> None:
        if not lease.take(connection):
            lease.confirm(connection)

    async def renew() -> None:
        while True:
            await asyncio.sleep(lease.seconds / 3)
            with contextlib.suppress(RoadsteadError, DBAPIError, LeaseLostError):
                await database.write(join)

    try:
        await database.write(join)
    except LeaseLostError:
        raise bad_request(
            f"A node with another secret key has used this database in the last {lease.seconds:g} s. "
            "Give every node the same ROADSTEAD_SECRET_KEY. A node that had none keeps its key in "
            "the file `secret-key` of its data folder."
        ) from None
    renewing = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewing.cancel()
