"""Datasets, stored evaluation runs and monitors. Each belongs to an endpoint."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text, UniqueConstraint

from roadstead.store.tables import metadata

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("creator", Text, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
    UniqueConstraint("endpoint_id", "name"),
)

# A row outlives the turn that it was made from, but not the erasure of that turn's user.
dataset_rows = Table(
    "dataset_rows",
    metadata,
    # A digest of the case's key, which may be any text.
    Column("key", Text, primary_key=True),
    Column("dataset_id", Text, primary_key=True),
    Column("place", Integer, nullable=False),
    Column("endpoint_id", Text, nullable=False),
    Column("source_turn_id", Text),
    Column("requester", Text),
    Column("user_id", Text),
    Column("content", Text, nullable=False),
    UniqueConstraint("dataset_id", "place"),
)

evaluation_runs = Table(
    "evaluation_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False),
    Column("number", Integer, nullable=False),
    # The name of the dataset or the file.
    Column("source", Text, nullable=False),
    Column("version", Text),
    Column("judging", JSON, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("message", Text, nullable=False),
    # Set where a node is to do the work: the dataset, and its last row when the run began.
    Column("dataset_id", Text),
    Column("last_place", Integer),
    Column("total", Integer, nullable=False),
    Column("done", Integer, nullable=False),
    Column("summary", JSON),
    Column("creator", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    UniqueConstraint("endpoint_id", "number"),
)

evaluation_rows = Table(
    "evaluation_rows",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("place", Integer, primary_key=True),
    Column("endpoint_id", Text, nullable=False),
    # The turn that answered it.
    Column("turn_id", Text, index=True),
    # Whose question it was, where a dataset took it from a logged turn.
    Column("requester", Text),
    Column("user_id", Text),
    Column("is_passed", Boolean, nullable=False),
    Column("root_cause", Text),
    # The result without its long texts, which is all that lists, summaries and comparisons read.
    Column("brief", Text, nullable=False),
    Column("content", Text, nullable=False),
)

monitors = Table(
    "monitors",
    metadata,
    Column("endpoint_id", Text, primary_key=True),
    # New after every change.
    Column("id", Text, nullable=False),
    Column("judging", JSON, nullable=False),
    Column("creator", Text, nullable=False),
    # The `seq` of the last turn that was looked at.
    Column("turns_after", BigInteger, nullable=False),
    Column("judged", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    Column("last_error", Text),
)
