import asyncio
import gzip
import json
import random
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from roadstead.bundles import layout
from roadstead.bundles.pack import pack
from roadstead.bundles.unpack import unpack
from roadstead.core.errors import RoadsteadError
from roadstead.store.blobs import Blobs
from tests.bundles.files import write


def entry(name, content=b"", **fields):
    member = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **fields}.items():
        setattr(member, key, value)
    return member.tobuf() + content + bytes(-len(content) % 512)


def archive(folder, *entries, source="agent.py"):
    start = entry(layout.MANIFEST, json.dumps({"source": source}).encode()) + entry("agent.py", b"x = 1")
    (folder / "in.tar.gz").write_bytes(gzip.compress(start + b"".join(entries) + bytes(1024)))
    return folder / "in.tar.gz"


def assert_refused(file, cause):
    with pytest.raises(RoadsteadError, match=cause) as caught:
        unpack(file, file.parent / "out")
    assert caught.value.status in (400, 413)
    assert list(file.parent.iterdir()) == [file]


BAD_ENTRIES = {
    "parent": (entry("../../escaped"), "outside"),
    "symlink": (entry("a", type=tarfile.SYMTYPE, linkname=".."), "not a plain file"),
    "hard link": (entry("a", type=tarfile.LNKTYPE, linkname="agent.py"), "not a plain file"),
    "device": (entry("a", type=tarfile.CHRTYPE), "not a plain file"),
    "pipe": (entry("a", type=tarfile.FIFOTYPE), "not a plain file"),
    "twice": (entry("agent.py"), "used twice"),
    "file as folder": (entry("agent.py/a/b"), "used twice"),
    "long name": (entry("a" * 300), "too long"),
    "deep name": (entry("a/" * 600 + "b"), "longer than"),
    "huge": (entry("a", size=layout.MAX_UNPACKED_BYTES), "4 GiB"),
    "huge header": (entry("a", type=tarfile.XHDTYPE, size=2**32), "header is too long"),
    "cut short": (entry("a", size=100_000), "not a whole"),
}


@pytest.mark.parametrize("case", BAD_ENTRIES)
def test_a_bad_entry_leaves_nothing(tmp_path, case):
    assert_refused(archive(tmp_path, BAD_ENTRIES[case][0]), BAD_ENTRIES[case][1])


def test_an_absolute_name(tmp_path):
    assert_refused(archive(tmp_path, entry(str(tmp_path / "escaped"))), "outside")


@pytest.mark.parametrize("source", ["../agent.py", "gone.py", ".", 3, None])
def test_a_bad_manifest(tmp_path, source):
    assert_refused(archive(tmp_path, source=source), "cannot be used")


@pytest.mark.parametrize("entries", [[entry(f"{n}") for n in range(20)], [entry("a/" * 21 + "b")]], ids=len)
def test_files_and_folders_are_counted(tmp_path, monkeypatch, entries):
    monkeypatch.setattr(layout, "MAX_FILES", 20)
    assert_refused(archive(tmp_path, *entries), "20 files")


def test_damage_is_refused_or_harmless(tmp_path):
    chance = random.Random(1)
    content = chance.randbytes(600)
    whole = archive(tmp_path, entry("data", content)).read_bytes()
    refused = 0
    for number in range(200):
        at = chance.randrange(len(whole))
        damaged = whole[:at] + (chance.randbytes(1) + whole[at + 1 :] if number % 2 else b"")
        (tmp_path / "in.tar.gz").write_bytes(damaged)
        try:
            source = unpack(tmp_path / "in.tar.gz", tmp_path / str(number))
        except RoadsteadError:
            refused += 1
        else:
            assert (source.parent / "data").read_bytes() == content
    assert refused > 180


def test_any_files_arrive_as_they_were_with_several_unpacking_at_once(tmp_path):
    chance = random.Random(2)
    names = ["/".join("".join(chance.choices("aé港 [*-", k=40)) for _ in range(1 + n % 4)) for n in range(40)]
    files = {name: chance.randbytes(chance.choice([0, 256, 99_999])).hex() for name in names}
    project = write(tmp_path / "project", {"agent.py": "", "run.sh": "", **files})
    (project / "run.sh").chmod(0o4755)
    with pack(str(project / "agent.py"), [str(project)]) as bundle, ThreadPoolExecutor(4) as threads:
        (source,) = set(threads.map(lambda _: unpack(bundle.archive, tmp_path / "out"), range(4)))
    assert {name: (source.parent / name).read_text() for name in files} == files
    assert (source.parent / "run.sh").stat().st_mode & 0o7777 == 0o755
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "project"]


def test_blobs(tmp_path):
    blobs, file = Blobs(tmp_path / "blobs"), archive(tmp_path)
    digest = layout.digest_of(file)
    assert not asyncio.run(blobs.has(digest))
    with pytest.raises(RoadsteadError, match="no bundle"):
        asyncio.run(blobs.fetch(digest, tmp_path / "fetched"))
    asyncio.run(blobs.put(digest, file))
    asyncio.run(blobs.fetch(digest, tmp_path / "fetched"))
    assert layout.digest_of(tmp_path / "fetched") == digest
    with pytest.raises(RoadsteadError, match="hex digits"):
        asyncio.run(blobs.has("../in.tar.gz"))
