"""The manual's links lead somewhere, and its commands and options exist."""

import re
from pathlib import Path

import pytest

from roadstead.cli.main import build_app

ROOT = Path(__file__).parents[2]
PATTERNS = ("README.md", "docs/*.md", "deploy/README.md", "web/README.md", "examples/**/README.md")
PAGES = sorted(str(page.relative_to(ROOT)) for pattern in PATTERNS for page in ROOT.glob(pattern))
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
APP = build_app()


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def commands(page):
    """The words after each `roadstead` in a shell block or a code span."""
    blocks = FENCE.findall(page.read_text(encoding="utf-8").replace("\\\n", ""))
    lines = [line for language, code in blocks if language in ("", "sh") for line in code.splitlines()]
    for line in (*lines, *re.findall(r"`([^`]+)`", prose(page))):
        if found := re.match(
            r"\s*(?:\w+=\S+ |\w+=\$\()*roadstead ([^#|)]+)", re.sub(r"\".*?\"|'.*?'", "X", line)
        ):
            yield found[1].split()


def exists(words):
    app = APP
    while words and words[0] in app and not words[0].startswith("-"):
        app, words = app[words[0]], words[1:]
    if app.default_command is None:
        return words in ([], ["--help"])
    known = {name for argument in app.assemble_argument_collection() for name in argument.names}
    return set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= {*known, "--help"}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(ROOT / name))
    assert [link for link in links if not leads_somewhere(link, ROOT / name)] == []


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_options_exist(name):
    assert [" ".join(words) for words in commands(ROOT / name) if not exists(words)] == []


def test_a_wrong_command_or_option_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("`roadstead index drop x`\n```sh\nroadstead chat --loud\nroadstead chat x --json\n```\n")
    assert [exists(words) for words in commands(page)] == [False, True, False]
