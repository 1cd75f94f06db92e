"""A seeded history of turns, long enough to fill blocks, stored as the server stores them."""

import asyncio
import random
from functools import partial

from roadstead.core.specs import VersionSpec
from roadstead.store import assessments, catalog, tables
from roadstead.store.block_tables import BLOCK_TURNS
from tests.store.rows import store, turn

START = 1_700_006_400_000  # A midnight in UTC.
WORDS = [
    *[
        "refund",
        "Harbour",
        "berth",
        "tide",
        "100%",
        "a_b",
        "back\\slash",
        "it's",
        "ÉCOLE",
        "Straße",
        "ПРИВЕТ",
        "x",
    ],
    *["返品", "東京都", "京都", "ｶﾀｶﾅ", "ＡＢＣ", "港", "🙂"],
]


def write(database, change):
    return asyncio.run(database.write(change))


def add_endpoint(database, name):
    """Its id and its two versions' ids. The versions are removed, so that no worker starts."""

    def add(connection):
        endpoint = catalog.add_endpoint(connection, name, "admin")
        ids = [
            catalog.add_version(connection, endpoint, VersionSpec.model_construct(), "admin").id for _ in "12"
        ]
        connection.execute(tables.versions.update().where(tables.versions.c.id.in_(ids)).values(removed_at=1))
        return endpoint.id, ids

    return write(database, add)


def make_history(database, count=3 * BLOCK_TURNS + 300):
    """The rows of the endpoint `desk`, newest first. Some other endpoint's lie between them."""
    chance = random.Random(5)
    (desk, versions), (other, _) = add_endpoint(database, "desk"), add_endpoint(database, "other")
    rows = []
    for number in range(count):
        status = chance.choices([200, 424, 499, 400], [90, 6, 3, 1])[0]
        # Slow turns are stored long after they start, and many share a millisecond.
        started_at = START + (number // 3 - chance.choice([0, 0, 0, min(number // 3, 900)])) * 30_000
        rows.append(
            turn(
                f"turn-{number:06}",
                endpoint_id=desk if chance.random() < 0.9 else other,
                version_id=None if status == 400 else chance.choice(versions),
                requester=chance.choice(["analyst", "app"]),
                user_id=f"user-{chance.randrange(300)}",
                conversation_id=f"talk-{chance.randrange(500)}",
                origin=chance.choices(["api", "review", "evaluation", "rehearsal"], [80, 10, 9, 1])[0],
                started_at=started_at,
                duration_ms=int(chance.lognormvariate(6, 1.5)),
                first_token_ms=chance.choice([None, chance.randrange(900)]),
                status_code=status,
                input_tokens=chance.choice([None, chance.randrange(5000)]),
                output_tokens=chance.randrange(300),
                question=chance.choice([" ", ""]).join(chance.sample(WORDS, 2)) + f" n{number}",
                answer="padding " * 2500 + "needle" if number % 2000 == 7 else chance.choice([None, *WORDS]),
                error="KeyError: 'depth'" if status == 424 else None,
            )
        )
    assert not any(store(database, *rows))
    return sorted((row for row in rows if row.endpoint_id == desk), key=newest_first), versions


def newest_first(row):
    return -row.started_at, -int(row.id[5:])


def assess(database, verdicts):
    """Pairs of a turn's id and a Verdict's fields."""

    def record(pairs, connection):
        for turn_id, said in pairs:
            assessments.record(connection, turn_id, [assessments.Verdict(**said)])

    write(database, partial(record, list(verdicts)))


def rating(value, by="analyst"):
    return {"source_id": by, "name": assessments.RATING, "value": value}
