"""Forwards: what each has still to send, and what became of what it sent."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from roadstead.core.ids import now_ms
from roadstead.core.items import Json
from roadstead.store import assessments as verdicts
from roadstead.store import feeds
from roadstead.store.feeds import Feed
from roadstead.store.forward_tables import forward_retries, forwards
from roadstead.store.review_tables import assessments
from roadstead.store.tables import endpoints, turn_bodies, turns

FIRST_RETRY_MS = 2000
LONGEST_RETRY_MS = 3_600_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Forward:
    id: str
    name: str
    kind: str
    address: Json
    endpoint_id: str | None
    experiment: str | None
    created_at: int
    begins_after: int
    turns_after: int
    assessments_after: int
    turns_sent: int = 0
    assessments_sent: int = 0
    last_error: str | None = None
    last_error_at: int | None = None

    @property
    def feeds(self) -> tuple[Feed, ...]:
        return feeds.ALL if self.kind == "mlflow" else (feeds.TURNS,)

    def position(self, feed: Feed) -> int:
        return self.turns_after if feed is feeds.TURNS else self.assessments_after


@dataclass(frozen=True, slots=True)
class StoredTrace:
    seq: int
    endpoint: str
    text: str


@dataclass(frozen=True, slots=True)
class Change:
    """An assessment was made, edited or withdrawn. It is sent as it is now, so order does not matter."""

    seq: int
    turn_id: str
    assessment_id: str
    current: list[verdicts.Assessment]


@dataclass(frozen=True, slots=True)
class Lag:
    waiting: int
    rejected: int
    oldest_at: int | None


def list_forwards(connection: Connection, **equal: Any) -> list[Forward]:
    rows = connection.execute(select(forwards).filter_by(**equal).order_by(forwards.c.name))
    return [Forward(**row) for row in rows.mappings()]


def add_forward(connection: Connection, forward: Forward) -> None:
    connection.execute(insert(forwards).values(asdict(forward)))


def readdress(connection: Connection, forward: Forward, address: Json, experiment: str | None) -> None:
    _change(connection, forward, address=address, experiment=experiment, last_error=None, last_error_at=None)
    connection.execute(update(forward_retries).filter_by(forward_id=forward.id).values(attempts=0, due_at=0))


def remove_forward(connection: Connection, forward: Forward) -> None:
    connection.execute(delete(forwards).filter_by(id=forward.id))
    connection.execute(delete(forward_retries).filter_by(forward_id=forward.id))


def note_error(connection: Connection, forward: Forward, message: str) -> None:
    _change(connection, forward, last_error=verdicts.storable(message), last_error_at=now_ms())


def load_traces(connection: Connection, seqs: Sequence[int]) -> list[StoredTrace]:
    query = (
        select(turns.c.seq, endpoints.c.name, turn_bodies.c.trace)
        .select_from(feeds.TURNS.source.join(endpoints, endpoints.c.id == turns.c.endpoint_id))
        .where(turns.c.seq.in_(seqs), turn_bodies.c.trace.is_not(None))
    )
    return [StoredTrace(*row) for row in connection.execute(query.order_by(turns.c.seq))]


def load_changes(connection: Connection, forward: Forward, seqs: Sequence[int]) -> list[Change]:
    """Only on turns whose trace this forward sends."""
    query = (
        select(*assessments.c["seq", "turn_id", "id"])
        .select_from(feeds.TURNS.source.join(assessments, assessments.c.turn_id == turns.c.id))
        .where(
            assessments.c.seq.in_(seqs), turns.c.seq > forward.begins_after, turn_bodies.c.trace.is_not(None)
        )
    )
    rows = connection.execute(query.order_by(assessments.c.seq)).all()
    return [
        Change(seq, turn, id, verdicts.current(connection, turn_id=turn, id=id)) for seq, turn, id in rows
    ]


def due_retries(connection: Connection, forward: Forward, feed: Feed, most: int) -> list[int]:
    due = select(forward_retries.c.seq).where(_retries(forward, feed), forward_retries.c.due_at <= now_ms())
    seqs = connection.scalars(due.order_by(forward_retries.c.due_at).limit(most)).all()
    if not seqs:
        return []
    taken, is_full = feeds.fitting(connection, feed, feed.seq.in_(seqs), most)
    # With those that were erased meanwhile, so that they are settled too.
    return [seq for seq in seqs if not is_full or seq <= taken[-1]]


def settle(
    connection: Connection,
    forward: Forward,
    feed: Feed,
    *,
    tried: Sequence[int],
    rejected: Collection[int],
    sent: int,
    position: int,
) -> None:
    counter = forwards.c[f"{feed.name}_sent"]
    if not _change(connection, forward, **{f"{feed.name}_after": position, counter.name: counter + sent}):
        return
    cleared = delete(forward_retries).where(_retries(forward, feed), forward_retries.c.seq.in_(tried))
    attempts = {row.seq: row.attempts for row in connection.execute(cleared.returning(forward_retries))}
    for seq in rejected:
        before = attempts.get(seq, 0)
        due_at = now_ms() + min(FIRST_RETRY_MS * 2 ** min(before, 20), LONGEST_RETRY_MS)
        retry = {
            "forward_id": forward.id,
            "feed": feed.name,
            "seq": seq,
            "attempts": before + 1,
            "due_at": due_at,
        }
        connection.execute(insert(forward_retries).values(retry))


def lag(connection: Connection, forward: Forward) -> Lag:
    waiting, oldest = 0, []
    for feed in forward.feeds:
        unsent = (feed.seq > forward.position(feed)) & feed.of_endpoint(forward.endpoint_id)
        count, since = connection.execute(select(func.count(), func.min(feed.time + 0)).where(unsent)).one()
        waiting += count
        oldest += [since] if count else []
    rejected = select(func.count()).select_from(forward_retries).filter_by(forward_id=forward.id)
    return Lag(waiting, connection.execute(rejected).scalar_one(), min(oldest, default=None))


def endpoint_name(connection: Connection, forward: Forward) -> str | None:
    name: str | None = connection.scalar(
        select(endpoints.c.name).where(endpoints.c.id == forward.endpoint_id)
    )
    return name


def _retries(forward: Forward, feed: Feed) -> ColumnElement[bool]:
    return (forward_retries.c.forward_id == forward.id) & (forward_retries.c.feed == feed.name)


def _change(connection: Connection, forward: Forward, **values: Any) -> bool:
    return bool(connection.execute(update(forwards).filter_by(id=forward.id).values(values)).rowcount)
