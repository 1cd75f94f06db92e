"""Datasets, stored evaluation runs and monitors."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Integer,
    PrimaryKeyConstraint,
    Text,
    UniqueConstraint,
)

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "datasets",
        Column("id", Text, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("creator", Text, nullable=False),
        Column("updated_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_datasets"),
        UniqueConstraint("endpoint_id", "name", name="uq_datasets_endpoint_id"),
    )
    op.create_table(
        "dataset_rows",
        Column("key", Text, nullable=False),
        Column("dataset_id", Text, nullable=False),
        Column("place", Integer, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("source_turn_id", Text),
        Column("requester", Text),
        Column("user_id", Text),
        Column("content", Text, nullable=False),
        PrimaryKeyConstraint("key", "dataset_id", name="pk_dataset_rows"),
        UniqueConstraint("dataset_id", "place", name="uq_dataset_rows_dataset_id"),
    )
    op.create_table(
        "evaluation_runs",
        Column("id", Text, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("number", Integer, nullable=False),
        Column("source", Text, nullable=False),
        Column("version", Text),
        Column("judging", JSON, nullable=False),
        Column("state", Text, nullable=False),
        Column("message", Text, nullable=False),
        Column("dataset_id", Text),
        Column("last_place", Integer),
        Column("total", Integer, nullable=False),
        Column("done", Integer, nullable=False),
        Column("summary", JSON),
        Column("creator", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_evaluation_runs"),
        UniqueConstraint("endpoint_id", "number", name="uq_evaluation_runs_endpoint_id"),
    )
    op.create_index("ix_evaluation_runs_state", "evaluation_runs", ["state"])
    op.create_table(
        "evaluation_rows",
        Column("run_id", Text, nullable=False),
        Column("place", Integer, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("turn_id", Text),
        Column("requester", Text),
        Column("user_id", Text),
        Column("is_passed", Boolean, nullable=False),
        Column("root_cause", Text),
        Column("brief", Text, nullable=False),
        Column("content", Text, nullable=False),
        PrimaryKeyConstraint("run_id", "place", name="pk_evaluation_rows"),
    )
    op.create_index("ix_evaluation_rows_turn_id", "evaluation_rows", ["turn_id"])
    op.create_table(
        "monitors",
        Column("endpoint_id", Text, nullable=False),
        Column("id", Text, nullable=False),
        Column("judging", JSON, nullable=False),
        Column("creator", Text, nullable=False),
        Column("turns_after", BigInteger, nullable=False),
        Column("judged", BigInteger, nullable=False),
        Column("skipped", BigInteger, nullable=False),
        Column("last_error", Text),
        PrimaryKeyConstraint("endpoint_id", name="pk_monitors"),
    )
