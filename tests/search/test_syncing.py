import json

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.core.errors import RoadsteadError
from roadstead.resources.search.chunking import split
from tests.search.library import jsonl, pdf
from tests.support.server import wait_for

PAGE = """<html><head><title>Quay</title><script>var hidden</script></head><body><nav>menu</nav>
<h1>Crane<br>hire</h1><p>The cr<b>ane</b> lifts
 caf&eacute; boats.</p><table><tr><td>ten</td><td>tonnes</td></tr></table></body></html>"""


def test_the_commands_index_list_search_and_delete_every_kind_of_file(server, library):
    library.write(
        {
            "a.md": "\ufeff---\r\nyear: 2024\r\n---\r\nFees\r\n====\r\n\r\n```\r\n# crane\r\n```\r\n",
            "b.TXT": "Cranes are slow. 東京の港は大きい",
            "deep/c.html": PAGE,
            "d.pdf": pdf("First page", "The crane is red"),
            "e.jsonl": jsonl(
                {"id": 7, "page_content": "crane", "metadata": {"url": "https://example.com/7"}}
            ),
            "photo.png": b"\x89PNG",
            ".hidden/f.md": "crane",
        }
    )
    printed = server.cli("index", "add", "main.docs.index", library.folder).stdout
    assert "5 added" in printed and "docs/photo.png" in printed
    rows = json.loads(server.cli("index", "query", "main.docs.index", "crane", "--json").stdout)
    assert {row["doc_uri"]: (row["text"], json.loads(row["chunk_metadata"])) for row in rows} == {
        "docs/a.md": ("```\n# crane\n```", {"heading": "Fees"}),
        "docs/b.TXT": ("Cranes are slow. 東京の港は大きい", {}),
        "docs/deep/c.html": ("The crane lifts café boats.\nten tonnes", {"heading": "Crane hire"}),
        "docs/d.pdf": ("The crane is red", {"page": 2}),
        "https://example.com/7": ("crane", {}),
    }
    library.name = "main.docs.index"
    assert library.found("港") == {"b.TXT"}
    assert ["main.docs.index", "5", "6"] in map(str.split, server.cli("index", "list").stdout.splitlines())
    server.cli("index", "delete", library.name)
    assert library.query("crane").status_code == 404
    assert not [
        f for f in (server.data / "storage").rglob("*") if f.is_file() and b"is red" in f.read_bytes()
    ]


def test_only_what_changed_is_sent_and_removed_files_leave(library):
    rows = [{"id": n, "text": f"buoy {n}"} for n in range(50)]
    library.write(
        {"a.md": "# A\nbuoy\n# B\nold", "b.md": "buoy", "c.md": "buoy", "r.jsonl": jsonl(*rows)}
    ).sync()
    assert (library.sync().unchanged, library.sync().uploaded_chunks) == (4, 0)
    library.write(
        {"a.md": "# A\nbuoy\n# B\nnew", "r.jsonl": jsonl(*rows[2:], {"id": 0, "text": "new", "k": 1})}
    )
    (library.folder / "b.md").unlink()
    report = library.sync()
    assert (report.changed, report.removed) == (["docs/a.md", "docs/r.jsonl"], ["docs/b.md"])
    assert (report.uploaded_chunks, report.chunks) == (2, 52)
    assert (library.found("new"), library.found("old")) == ({"a.md", "r.jsonl#0"}, set())
    assert "b.md" not in library.found("buoy")


def test_other_paths_stay_unless_pruned(library, tmp_path):
    library.write({"a.md": "buoy", "../more/b.md": "buoy", "../other/docs/c.md": "buoy"}).sync()
    library.sync(paths=[tmp_path / "more"])
    assert library.found("buoy") == {"a.md", "more/b.md"}
    with pytest.raises(RoadsteadError, match="--prune"):
        library.sync(paths=[tmp_path / "other/docs"])
    library.sync(paths=[tmp_path / "more"], prune=True)
    assert library.found("buoy") == {"more/b.md"}


def test_unreadable_files_are_named_and_the_rest_is_indexed(server, library):
    library.write({"old.md": "buoy"}).sync()
    causes = {
        "old.md": ("é".encode("cp1252"), "not UTF-8"),
        "broken.pdf": (b"%PDF-1.4 and no more", "damaged"),
        "scan.pdf": (pdf(""), "OCR"),
        "rows.jsonl": ('{"text": "buoy"}\n{"text": ', "line 2"),
        "twice.jsonl": (jsonl({"id": 1, "text": "a"}, {"id": 1, "text": "b"}), "already on line 1"),
        "unclosed.md": ("---\nreaders: staff\nbuoy", "`readers`"),
        "null.jsonl": (jsonl({"text": "buoy", "readers": None}), "`readers`"),
    }
    library.write({"good.md": "buoy"} | {name: content for name, (content, _) in causes.items()})
    done = server.cli("index", "add", library.name, library.folder, check=False)
    assert done.returncode == 1
    for name, (_, cause) in causes.items():
        assert any(f"docs/{name}:" in line and cause in line for line in done.stderr.splitlines()), name
    assert library.found("buoy") == {"good.md", "old.md"}


def test_the_engine_is_a_child_that_comes_back_after_a_crash(server, library):
    library.write({"a.md": "buoy"}).sync()
    process = psutil.Process(server.process.pid)
    assert not [each for each in process.memory_maps() if "lancedb" in each.path or "torch" in each.path]
    (engine,) = (child for child in process.children() if child.cmdline()[-1].endswith("search.engine"))
    engine.kill()
    wait_for(lambda: not engine.is_running())
    wait_for(lambda: library.query("buoy").status_code != 503)
    assert library.found("buoy") == {"a.md"}


@settings(derandomize=True, deadline=None)
@given(st.text("ab .\n。", max_size=300), st.integers(3, 40))
def test_chunks_are_short_quotations_that_lose_nothing(text, longest):
    pieces = list(split(text, longest))
    assert all(0 < len(piece) <= longest and piece in text for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def at_commit(action):
    return lambda step, done, total: (step, done) == ("Indexing", 0) and action()


def test_an_interrupted_sync_shows_nothing_and_resumes(library):
    def interrupt():
        raise InterruptedError

    library.write({"a.md": "buoy"}).sync()
    with pytest.raises(InterruptedError):
        library.write({"a.md": "crane", "b.md": "crane"}).sync(progress=at_commit(interrupt))
    assert (library.found("buoy"), library.found("crane")) == ({"a.md"}, set())
    assert library.sync().uploaded_chunks == 0
    assert (library.found("buoy"), library.found("crane")) == (set(), {"a.md", "b.md"})


def test_an_overtaken_sync_cannot_undo_new_readers(server, library):
    library.write({"a.md": "buoy"})
    with pytest.raises(RoadsteadError, match="meanwhile"):
        library.sync(progress=at_commit(lambda: library.sync("a.md=people")))
    assert library.found("buoy", library.user("outsider")) == set()
    assert "WARN" not in server.output
