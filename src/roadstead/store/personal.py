"""Finding, counting and deleting one person's rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from sqlalchemy import ColumnElement, Connection, select

from roadstead.store import assessments as verdicts
from roadstead.store import erasure, recalls, whereabouts
from roadstead.store.conversation_tables import conversation_items, conversations
from roadstead.store.review_tables import assessments
from roadstead.store.tables import endpoints, turns
from roadstead.store.upkeep_tables import turn_causes
from roadstead.store.whereabouts import Person, Rows

# Its rows only say where to look.
_UNCOUNTED = turn_causes.name


@dataclass(frozen=True, slots=True)
class Findings:
    # Each before the turn that led to it, so that an erasure which was cut short can be run again.
    turn_ids: list[str]
    # Those that hold no turn of anyone else.
    conversation_ids: list[str]
    turns_by_endpoint: dict[str, int]
    rows_by_table: dict[str, int]
    # By the forward's id: traces and assessments that it may have sent.
    copies: dict[str, int]


def find(person: Person, connection: Connection) -> Findings:
    ids = _with_following(_own_turns(person, connection), connection)
    conversation_ids = _conversations_of(ids, connection)
    by_endpoint: Counter[str] = Counter()
    copies: Counter[str] = Counter()
    for some in batches(ids):
        named = select(endpoints.c.name).join_from(turns, endpoints, endpoints.c.id == turns.c.endpoint_id)
        by_endpoint.update(connection.scalars(named.where(turns.c.id.in_(some))))
        copies.update(one.forward_id for one in recalls.traces(connection, some))
    theirs = set(ids)
    written = recalls.assessments(connection, _written_by(person))
    copies.update(one.forward_id for one in written if one.about_turn not in theirs)
    keys: defaultdict[str, set[int]] = defaultdict(set)
    for table, which in chain(
        *map(_of_turns, batches(ids)),
        *map(_of_conversations, batches(conversation_ids)),
        whereabouts.of_person(person),
    ):
        # A row can be reached in several ways. Hashes take less memory than keys.
        keys[table.name].update(map(hash, connection.execute(select(*table.primary_key).where(which))))
    rows = {turns.name: len(ids)} | {name: len(found) for name, found in sorted(keys.items())}
    counted = {name: count for name, count in rows.items() if count and name != _UNCOUNTED}
    return Findings(ids, conversation_ids, dict(by_endpoint), counted, dict(copies))


def batches(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + erasure.BATCH] for start in range(0, len(ids), erasure.BATCH))


def steps(turn_ids: Sequence[str], conversation_ids: Sequence[str]) -> Iterator[Callable[[Connection], None]]:
    """Each is small enough for a transaction among live turns."""
    yield from (partial(_erase_conversations, ids) for ids in batches(conversation_ids))
    yield from (partial(_erase_turns, ids) for ids in batches(turn_ids))


def steps_from(first_ids: list[str], connection: Connection) -> list[Callable[[Connection], None]]:
    """For these turns and all that followed from them."""
    ids = _with_following(first_ids, connection)
    return list(steps(ids, _conversations_of(ids, connection)))


def erase_at_once(person: Person, connection: Connection) -> None:
    for step in steps_from(_own_turns(person, connection), connection):
        step(connection)
    for ids in batches(assessed_turns(person, connection)):
        erase_assessments(person, ids, connection)
    erase_the_rest(person, connection)


def _erase_conversations(ids: Sequence[str], connection: Connection) -> None:
    erasure.erase_rows(connection, _of_conversations(ids))


def _erase_turns(ids: Sequence[str], connection: Connection) -> None:
    recalls.add(connection, recalls.traces(connection, ids))
    erasure.erase_turns(connection, ids)
    erasure.erase_rows(connection, whereabouts.of_turns(ids, "source_turn_id"))


def assessed_turns(person: Person, connection: Connection) -> Sequence[str]:
    return connection.scalars(select(assessments.c.turn_id).where(_written_by(person)).distinct()).all()


def erase_assessments(person: Person, ids: Sequence[str], connection: Connection) -> None:
    stored = erasure.lock_turns(connection, ids)
    which = _written_by(person) & assessments.c.turn_id.in_(ids)
    recalls.add(connection, recalls.assessments(connection, which))
    erasure.erase_rows(connection, whereabouts.with_parts(assessments, which))
    for turn_id in stored:
        # A trace holds a copy of its assessments, and this writes it again.
        verdicts.record(connection, turn_id, [])


def erase_the_rest(person: Person, connection: Connection) -> None:
    erase_assessments(person, assessed_turns(person, connection), connection)
    erasure.erase_rows(connection, whereabouts.of_person(person))


def _written_by(person: Person) -> ColumnElement[bool]:
    which = person.rows_in(assessments)
    assert which is not None
    return which


def _of_turns(ids: Sequence[str]) -> Iterator[Rows]:
    yield from whereabouts.of_turns(ids)
    yield from whereabouts.of_turns(ids, "source_turn_id")


def _of_conversations(ids: Sequence[str]) -> Iterator[Rows]:
    yield from whereabouts.with_parts(conversations, conversations.c.id.in_(ids))


def _own_turns(person: Person, connection: Connection) -> list[str]:
    latest: list[str] = []
    for key in (turns.c.id, *(table.c.turn_id for table in whereabouts.attributing_tables())):
        if (which := person.rows_in(key.table)) is not None:
            query = select(key).where(which)
            latest += connection.scalars(query if key is turns.c.id else query.join(turns, turns.c.id == key))
    return latest


def _with_following(latest: list[str], connection: Connection) -> list[str]:
    found: dict[str, None] = {}
    while latest := [turn_id for turn_id in dict.fromkeys(latest) if turn_id not in found]:
        found.update(dict.fromkeys(latest))
        latest = [turn_id for some in batches(latest) for turn_id in _following(some, connection)]
    return list(reversed(found))


def _following(ids: Sequence[str], connection: Connection) -> list[str]:
    caused = select(turns.c.id).where(turns.c.parent_id.in_(ids))
    # Its trace holds the history. With a label of its own, it is someone else's turn.
    continued = select(turns.c.id).where(turns.c.previous_id.in_(ids), turns.c.user_id.is_(None))
    return [*connection.scalars(caused), *connection.scalars(continued)]


def _conversations_of(ids: Sequence[str], connection: Connection) -> list[str]:
    conversation_id, turn_id = conversation_items.c.conversation_id, conversation_items.c.turn_id
    touched: set[str] = set()
    for some in batches(ids):
        touched.update(connection.scalars(select(conversation_id).where(turn_id.in_(some))))
    theirs = set(ids)
    for some in batches(sorted(touched)):
        pairs = select(conversation_id, turn_id).where(conversation_id.in_(some), turn_id.is_not(None))
        touched -= {row.conversation_id for row in connection.execute(pairs) if row.turn_id not in theirs}
    return sorted(touched)
