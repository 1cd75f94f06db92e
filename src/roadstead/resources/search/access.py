"""Who may read a document, and whether a change would let more people read it."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple
from unicodedata import normalize

from roadstead.core.errors import bad_request
from roadstead.resources.search.messages import Fences, Rules

NO_RULE = "*"


def reader_list(value: object) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`readers` must be a list of users and groups")
    return sorted({name.strip() for name in names} - {""})


def parse_rules(options: Iterable[str]) -> Rules:
    rules: Rules = {}
    for option in options:
        pattern, _, names = option.rpartition("=")
        if not pattern.strip() or not reader_list(names):
            raise bad_request(f"--readers takes PATTERN=NAME,NAME, such as 'hr/*=people'; not {option!r}.")
        rules[pattern.strip()] = sorted({*rules.get(pattern.strip(), ()), *reader_list(names)})
    return rules


def matches(pattern: str, source: str) -> bool:
    """At any depth, in any case, and a folder covers what is in it: matching too much only closes more."""
    pattern = pattern.removeprefix("./").replace("**/", "*").strip("/")
    path, pattern = (normalize("NFC", text).casefold() for text in (f"/{source}/", pattern))
    return f"/{pattern}/" in path or fnmatchcase(path, f"*/{pattern}/*")


def fences_for(source: str, rules: Rules) -> Fences:
    return sorted(names for pattern, names in rules.items() if matches(pattern, source))


class Exposure(NamedTuple):
    document: str
    text_key: int
    fences: Fences


def widened(old: Iterable[tuple[Exposure, bool]], new: Iterable[Exposure]) -> list[str]:
    """The documents that more people could read than before. Each old chunk comes with whether it is leaving.

    A chunk is compared with what it replaces in its document, and with the same text anywhere, which
    finds a file that was moved or copied out from under its pattern.
    """
    before: dict[str | int, set[tuple[frozenset[str], ...]]] = defaultdict(set)
    for chunk, is_leaving in old:
        fences = tuple(map(frozenset, chunk.fences))
        before[chunk.text_key].add(fences)
        if is_leaving:
            before[chunk.document].add(fences)

    def is_wider(chunk: Exposure, key: str | int) -> bool:
        return key in before and not any(
            all(any(fence.issuperset(now) for now in chunk.fences) for fence in fences)
            for fences in before[key]
        )

    return sorted({c.document for c in new if is_wider(c, c.document) or is_wider(c, c.text_key)})
