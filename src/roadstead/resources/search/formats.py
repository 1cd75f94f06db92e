"""Reads Markdown, text, HTML, PDF and JSONL. A file that cannot be read raises ValueError with the cause."""

import io
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString
from markdown_it import MarkdownIt

from roadstead.resources.search.messages import TEXT_NAMES

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_READERS_LINE = re.compile(r"""^[ \t]*["']?readers["']?[ \t]*[:=]""", re.IGNORECASE | re.MULTILINE)
_BLOCKS = re.compile(
    "^(p|div|br|li|tr|dt|dd|pre|table|section|article|blockquote|header|footer|aside|caption|figcaption|hr)$"
)
_UNSEEN = ("title", "script", "style", "template", "noscript", "nav")
_MARKDOWN = MarkdownIt().disable("inline")


@dataclass(frozen=True, slots=True)
class Section:
    text: str
    headings: list[str] = field(default_factory=list)
    page: int | None = None


@dataclass(frozen=True, slots=True)
class Document:
    sections: list[Section]
    fields: dict[str, Any] = field(default_factory=dict)
    # Set for a row of a JSONL file.
    line: int | None = None


def _decoded(data: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise ValueError("it holds NUL bytes; save it as UTF-8 text")
    return text


def _front_matter(text: str) -> tuple[dict[str, Any], str]:
    fields: Any = None
    if match := _FRONT_MATTER.match(text):
        try:
            # An alias can make a few lines stand for gigabytes.
            if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(match[1])):
                raise ValueError("its front matter uses a YAML alias; write the value out")
            fields = yaml.safe_load(match[1])
            tree = yaml.compose(match[1], yaml.SafeLoader)
            names = [key.value for key, _ in tree.value] if isinstance(tree, yaml.MappingNode) else []
        except yaml.YAMLError as error:
            raise ValueError(f"its front matter is not YAML: {' '.join(str(error).split()):.200}") from None
        if isinstance(fields, dict):
            if len(names) != len(set(names)):
                raise ValueError("its front matter gives a field twice")
            return json.loads(json.dumps({str(k): v for k, v in fields.items()}, default=str)), text[
                match.end() :
            ]
    opening = text.lstrip()
    if opening.startswith(("---", "+++")) and _READERS_LINE.search(opening[:4000]):
        raise ValueError("it names `readers`, but not as YAML between two lines of ---")
    return {}, text


def _sections(parts: list[tuple[int, str, str]]) -> list[Section]:
    """From each heading's level, its words and the text below it. Level 0 is what precedes the first."""
    sections, trail = [], dict[int, str]()
    for (level, heading, text), following in zip(parts, [*parts[1:], (0, "", "")], strict=True):
        trail = {depth: words for depth, words in {**trail, level: heading}.items() if 0 < depth <= level}
        # A heading with nothing below it would otherwise be lost.
        if text := text.strip() or (heading if following[0] <= level else ""):
            sections.append(Section(text, [words[:300] for words in trail.values()]))
    return sections


def _markdown(data: bytes, _: str | None) -> Iterator[Document]:
    fields, text = _front_matter(_decoded(data))
    lines, tokens = text.split("\n"), _MARKDOWN.parse(text)
    parts, level, heading, start = [], 0, "", 0
    for number, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            parts.append((level, heading, "\n".join(lines[start : token.map[0]])))
            level, heading, start = int(token.tag[1]), tokens[number + 1].content, token.map[1]
    yield Document(_sections([*parts, (level, heading, "\n".join(lines[start:]))]), fields)


def _plain(data: bytes, _: str | None) -> Iterator[Document]:
    fields, text = _front_matter(_decoded(data))
    yield Document([Section(text)], fields)


def _html(data: bytes, _: str | None) -> Iterator[Document]:
    page = BeautifulSoup(data, "html.parser")
    fields: dict[str, Any] = {"title": " ".join(page.title.get_text().split())} if page.title else {}
    for tag in page.select('meta[name="readers" i]'):
        if "readers" in fields:
            raise ValueError("it gives `readers` twice")
        fields["readers"] = tag.get("content")
    marked = " ".join("".join(_marked_text(page)).split())
    parts = []
    for part in f"0\0n{marked}".split("\0h"):
        heading, *lines = (line.strip() for line in part[1:].split("\0n"))
        parts.append((int(part[0]), heading, "\n".join(filter(None, lines))))
    yield Document(_sections(parts), fields)


def _marked_text(page: Tag) -> Iterator[str]:
    """NUL marks headings and lines, so that the source's own line breaks can be the spaces that they are.

    There is no recursion, because unclosed tags nest as deep as the page is long.
    """
    pending: list[tuple[object, bool]] = [(page, False)]
    while pending:
        node, in_heading = pending.pop()
        if type(node) is str:
            yield node
        elif type(node) is NavigableString:
            if "\0" in node:
                raise ValueError("it holds NUL bytes; save it as UTF-8 text")
            yield node
        elif isinstance(node, Tag) and node.name not in _UNSEEN:
            is_heading, is_block = bool(re.fullmatch("h[1-6]", node.name)), bool(_BLOCKS.match(node.name))
            if is_heading or (is_block and not in_heading):
                edge = "\0n"
            else:
                edge = " " if is_block or node.name in ("td", "th") else ""
            yield f"\0{node.name}" if is_heading else edge
            pending += [(child, in_heading or is_heading) for child in (edge, *reversed(node.contents))]


def _pdf(data: bytes, _: str | None) -> Iterator[Document]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        pages = [
            page.extract_text().encode(errors="replace").decode()
            for page in PdfReader(io.BytesIO(data)).pages
        ]
    except Exception as error:  # A damaged PDF can raise nearly anything.
        raise ValueError(f"it is damaged, locked or not a PDF ({error})") from None
    if not any(text.strip() for text in pages):
        raise ValueError("it has no text; a scan needs OCR first")
    yield Document([Section(text, page=number) for number, text in enumerate(pages, 1)])


def _jsonl(data: bytes, text_column: str | None) -> Iterator[Document]:
    names = (text_column,) if text_column else TEXT_NAMES
    for number, line in enumerate(_decoded(data).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, parse_constant=lambda _: None)
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number} is not JSON: {error.msg}. JSONL has one whole object on each line"
            ) from None
        name = next((name for name in names if name in row), "") if isinstance(row, dict) else ""
        if not name or not isinstance(row[name], str | None):
            raise ValueError(f"line {number} has no text in `{names[0]}`; --text-column names another field")
        yield Document([Section(row.pop(name) or "")], row, number)


READERS: dict[str, Callable[[bytes, str | None], Iterator[Document]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), _markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), _plain),
    **dict.fromkeys((".html", ".htm"), _html),
    **dict.fromkeys((".jsonl", ".ndjson"), _jsonl),
    ".pdf": _pdf,
}
