import random

import pytest

from roadstead.core.errors import RoadsteadError
from tests.search.library import jsonl


def test_patterns_front_matter_tags_and_rows_all_restrict(server, library):
    library.write(
        {
            "open.md": "pay day",
            "HR/deep/a.md": "pay rises",
            "HR/both.md": "\n---\nReaders: clerk, auditor\n---\npay cuts",
            "page.html": '<meta name="readers" content="clerk"><p>pay slips',
            "r.jsonl": jsonl(
                {"id": 1, "text": "pay one", "metadata": {"readers": ["auditor"]}},
                {"id": 2, "text": "pay two", "readers": []},
                {"id": 3, "text": "pay three", "metadata": '{"readers": ["board"]}'},
            ),
        }
    ).sync("hr=people")
    clerk, auditor = library.user("clerk"), library.user("auditor")
    assert library.found("pay", auditor) == {"open.md", "r.jsonl#1"}
    assert library.found("pay", clerk) == {"open.md", "page.html"}
    server.cli("group", "add", "people", "clerk")
    assert library.found("pay", clerk) == {"open.md", "page.html", "HR/deep/a.md", "HR/both.md"}
    assert len(library.found("pay", library.user("keeper", "CAN_MANAGE"))) == 7
    assert "auditor" not in library.query("pay", clerk).text
    assert library.query("pay", clerk, filters={"readers": "auditor"}).status_code == 400


def test_everyone_gets_the_best_of_exactly_what_they_may_read(library):
    chance, names = random.Random(3), ["first", "second", "third"]
    readers = [chance.sample(names, chance.randint(0, 2)) for _ in range(60)]
    rows = [{"id": n, "text": "pay " * chance.randint(1, 9), "readers": r} for n, r in enumerate(readers)]
    library.write({"r.jsonl": jsonl(*rows)}).sync()
    for name in names:
        token = library.user(name)
        allowed = [row for row in library.search("pay") if name in readers[int(row["id"])]]
        assert {row["id"] for row in library.search("pay", token)} == {row["id"] for row in allowed}
        best = library.search("pay", token, num_results=3, filters={"format OR id": ["jsonl", "0"]})
        assert [row["score"] for row in best] == [row["score"] for row in allowed[:3]]


def test_each_level_allows_only_its_part(server, library):
    library.write({"a.md": "pay"})
    with pytest.raises(RoadsteadError, match="Only an admin"):
        library.sync(token=server.user("stranger"))
    library.sync()
    assert server.client(server.user("stranger")).get("/api/v1/indexes").json() == {"indexes": []}
    assert library.query("pay", library.user("viewer", "CAN_VIEW")).status_code == 403
    with pytest.raises(RoadsteadError, match="CAN_MANAGE"):
        library.sync(token=library.user("reader"))
    assert library.write({"b.md": "pay"}).sync(token=library.user("keeper", "CAN_MANAGE")).chunks == 2


@pytest.fixture
def restricted(library):
    rows = jsonl({"id": 1, "text": "pay row", "readers": ["people"]}, {"id": 2, "text": "other"})
    files = {"hr/a.md": "pay rises", "own.md": "---\nreaders: people\n---\npay cuts", "r.jsonl": rows}
    library.write(files).sync("hr/*=people")
    return library


def test_rules_are_remembered_and_can_be_narrowed(restricted):
    outsider = restricted.user("outsider")
    restricted.write({"hr/a.md": "pay edited", "hr/new.md": "pay new", "open.md": "pay day"}).sync()
    assert restricted.found("pay", outsider) == {"open.md"}
    restricted.sync("open.md=people")
    assert restricted.found("pay", outsider) == set()


@pytest.mark.parametrize(
    ("files", "readers"),
    [
        ({"own.md": "pay, rewritten"}, ()),
        ({"r.jsonl": jsonl({"id": 1, "text": "pay, rewritten"})}, ()),
        ({"copy.md": "pay rises"}, ()),
        ({}, ("hr/*=people,outsider",)),
        ({}, ("hr/*=*",)),
    ],
)
def test_widening_is_refused_until_it_is_asked_for(restricted, files, readers):
    outsider = restricted.write(files).user("outsider")
    with pytest.raises(RoadsteadError, match="--widen"):
        restricted.sync(*readers)
    assert restricted.found("pay", outsider) == set()
    restricted.sync(*readers, widen=True)
    assert len(restricted.found("pay", outsider)) == 1


def test_a_rule_that_would_not_take_effect_is_refused(restricted):
    with pytest.raises(RoadsteadError, match="matches no file"):
        restricted.sync("hrr/*=people")
    with pytest.raises(RoadsteadError, match=r"cannot be put on docs/r\.jsonl"):
        restricted.write({"r.jsonl": "{"}).sync("*.jsonl=people")
    (restricted.folder / "hr").rename(restricted.folder / "staff")
    with pytest.raises(RoadsteadError, match="no longer matches"):
        restricted.write({"staff/a.md": "pay, rewritten"}).sync()


def test_a_link_does_not_open_a_restricted_file(restricted):
    (restricted.folder / "link.md").symlink_to(restricted.folder / "hr/a.md")
    assert restricted.sync().skipped == ["docs/link.md"]
