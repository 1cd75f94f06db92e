import json
import random
import subprocess
import sys

import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import BadRequest, NotFound

from roadstead import caller
from tests.search.library import Library, jsonl

ROWS = [
    {"id": 1, "content": "buoy", "team": "sales", "year": 2023, "labels": ["a", "b"], "day": "2023-05-01"},
    {"id": 2, "content": "buoy", "team": "after sales", "year": 2024.0, "open": True, "big": 2**60},
    {"id": 3, "content": "buoy buoy", "team": "o'clock", "year": "unknown", "big": 2**60 + 1},
    {"id": 4, "content": "buoy", 'odd `name"': 1},
]


@pytest.fixture(scope="module")
def rows(server, tmp_path_factory):
    library = Library(server, "main.docs.rows", tmp_path_factory.mktemp("rows") / "docs")
    library.write({"rows.jsonl": jsonl(*ROWS)}).sync()
    return library


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"team": "sales"}, "1"),
        ({"team": ["sales", "o'clock"]}, "13"),
        ({"team NOT": "sales"}, "234"),
        ({"team LIKE": "sales"}, "12"),
        ({"team LIKE": "sale."}, ""),
        ({"team NOT LIKE": "sales"}, "34"),
        ({"year": 2024}, "2"),
        ({"year >=": 2023, "year <": 2024}, "1"),
        ({"year > OR team": [2023, "sales"]}, "12"),
        ({"day >": "2023-01-01"}, "1"),
        ({"labels": "b"}, "1"),
        ({"open": True}, "2"),
        ({"big": 2**60 + 1}, "3"),
        ({"id": [1, "4"]}, "14"),
        ({"id": []}, ""),
        ({'odd `name"': 1}, "4"),
        ({"doc_uri": "x' OR '1'='1"}, ""),
    ],
)
def test_filters(rows, filters, ids):
    assert {row["id"] for row in rows.search("buoy", filters=filters)} == set(ids)


def test_any_text_in_a_filter_or_a_query_stays_text(library):
    chance = random.Random(1)
    pieces = ["'", "''", "\\", '"', "`", "%", "--", ")", " OR true", "\0", "\n", "é", "/*", "$1", "["]
    texts = sorted({"x" + "".join(chance.choices(pieces, k=4)) + "x" for _ in range(40)})
    library.write({"r.jsonl": jsonl(*({"text": "buoy", "doc_uri": text} for text in texts))}).sync()
    for text in texts:
        assert library.found(f"buoy {text}", filters={"doc_uri": text}) == {text}
        assert library.found("buoy", filters={"doc_uri LIKE": text}) == {text}
        assert library.found("buoy", filters={"doc_uri <": text}) == {t for t in texts if t < text}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"filters": {"colour": "red"}}, "no column 'colour'"),
        ({"filters": {"team": {"a": 1}}}, "takes a text"),
        ({"filters": {"team OR year": ["a"]}}, "list of 2"),
        ({"columns": ["fences"]}, "no column 'fences'"),
        ({"num_results": 0}, "num_results"),
        ({"query_vector": [1.0]}, "no embeddings"),
        ({"query_text": " "}, "query_text"),
    ],
)
def test_a_bad_query_is_told_why(rows, fields, cause):
    reply = rows.query("buoy", **fields)
    assert (reply.status_code, cause in reply.json()["message"]) == (400, True), reply.text


def test_a_retriever_finds_its_authors_server_but_never_from_a_worker(server, library, monkeypatch):
    library.write({"tides.md": "High water is at noon."}).sync()
    monkeypatch.setenv("ROADSTEAD_HOME", server.env["ROADSTEAD_HOME"])
    for name in ("ROADSTEAD_URL", "ROADSTEAD_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ROADSTEAD_WORKER", "1")
    with pytest.raises(caller.NoCallerError, match="not being served"):
        caller.service_token()
    script = f"from roadstead.retrieval import Retriever; print(Retriever({library.name!r}).search('noon'))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=server.env, cwd=server.folder, capture_output=True, text=True
    )
    assert "High water is at noon." in done.stdout, done.stderr


def test_databricks_sdk_gets_lists_and_queries(server, rows):
    api = WorkspaceClient(host=server.url, token=server.token).vector_search_indexes
    index = api.get_index(rows.name)
    assert (index.primary_key, index.status.ready, index.status.indexed_row_count) == ("id", True, 4)
    assert index.delta_sync_index_spec.embedding_source_columns[0].name == "text"
    assert rows.name in [each.name for each in api.list_indexes(index.endpoint_name)]
    filters = json.dumps({"id": [1, 3]})
    reply = api.query_index(rows.name, ["id", "content", "year"], query_text="buoys", filters_json=filters)
    assert [column.name for column in reply.manifest.columns] == ["id", "content", "year", "score"]
    assert [row[:3] for row in reply.result.data_array] == [
        ["3", "buoy buoy", "unknown"],
        ["1", "buoy", 2023],
    ]
    with pytest.raises(NotFound):
        api.get_index("main.docs.none")
    with pytest.raises(BadRequest, match="sort_columns"):
        api.query_index(rows.name, ["id"], query_text="buoy", sort_columns=["year ASC"])


def test_a_query_may_be_a_get_with_a_body(server, rows):
    body = {
        "query_text": "buoy",
        "columns": ["id"],
        "num_results": 1,
        "query_type": "ann",
        "filters_json": None,
    }
    reply = server.http.request("GET", f"/api/2.0/vector-search/indexes/{rows.name}/query", json=body)
    assert [row[0] for row in reply.json()["result"]["data_array"]] == ["3"]


def test_other_spellings_of_a_word_or_a_number_match(library):
    exported = {"id": 1, "text": "cafe\u0301 o\ufb03ce", "year": "2024", "version": "1.10", "code": "007"}
    library.write({"r.jsonl": jsonl(exported, {"id": 2, "text": "café office", "year": 2023})}).sync()

    def ids(text, **filters):
        return "".join(sorted(row["id"] for row in library.search(text, filters=filters)))

    assert ids("café") == ids("cafe\u0301") == ids("office") == "12"
    assert (
        ids("office", year=2024) == ids("office", **{"year >": 2023}) == ids("office", version="1.10") == "1"
    )
    assert ids("office", year="2023") == "2"
    assert ids("office", version="1.1") == ids("office", code=7) == ""
