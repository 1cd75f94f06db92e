import random

from roadstead.runtime import logs
from roadstead.runtime.logs import Log


def test_a_follower_misses_nothing_across_rotations(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_FILE_BYTES", 100)
    chance, path = random.Random(3), tmp_path / "run.log"
    text = "".join(chance.choices("ab\né港⚓", k=3000))
    rest, (seen, offset) = text.encode(), Log(path).read(None)
    while rest:
        cut = chance.randrange(1, 60)
        Log(path).write(rest[:cut])
        more, offset = Log(path).read(offset)
        rest, seen = rest[cut:], seen + more
    assert (seen, offset) == (text, len(text.encode()))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 300
    # One who fell behind gets what is left, and one who is ahead is brought back.
    assert Log(path).read(0)[0].endswith(text[-20:])
    assert Log(path).read(offset + 5) == ("", offset)


def test_the_tail_starts_at_a_line(tmp_path):
    log = Log(tmp_path / "run.log")
    log.write(b"".join(b"line %d\n" % number for number in range(20_000)))
    text, offset = log.read(None)
    assert text.startswith("line ")
    assert text.endswith("line 19999\n")
    assert len(text) <= logs.TAIL_BYTES < offset == log.path.stat().st_size
