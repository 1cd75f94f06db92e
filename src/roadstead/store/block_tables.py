"""What is derived from turns, a block at a time, so that storing a turn pays for none of it.

Block N is the turns whose `seq` divided by BLOCK_TURNS is N. A block is sealed once no turn can join it.
Readers take a sealed block from these tables and any other from `turns`, so results never depend on how far
the sealing has come.
"""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text

from roadstead.store.tables import metadata

BLOCK_TURNS = 2048

turn_blocks = Table(
    "turn_blocks",
    metadata,
    Column("block", BigInteger, primary_key=True, autoincrement=False),
    # When its first and last turns started. NULL if it has none.
    Column("earliest", BigInteger),
    Column("latest", BigInteger),
)

# See `signatures`.
turn_signatures = Table(
    "turn_signatures",
    metadata,
    Column("key", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("bits", LargeBinary, nullable=False),
)

# See `tallies`.
turn_tallies = Table(
    "turn_tallies",
    metadata,
    Column("block", BigInteger, primary_key=True, autoincrement=False),
    Column("endpoint_id", Text, primary_key=True),
    # The empty string for turns that reached no version.
    Column("version_id", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("grain", Integer, primary_key=True),
    Column("earliest", BigInteger, nullable=False),
    Column("latest", BigInteger, nullable=False),
    Column("entries", LargeBinary, nullable=False),
    Index(None, "endpoint_id", "grain", "latest"),
)
