"""Turns Markdown into plain sentences, and tells statements from small talk."""

import calendar
import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_SENTENCE = 600

# Indented text is far more often a pasted document than code.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "reference"])
_MARKUP = re.compile(r"[\n*_`#>|\[<&\\]|^\s*(?:[-+]|\d+[.)])\s+\S")
_MARKER = re.compile(r" ?(?<!\w\w\w_)\[\^?(\d{1,3}(?: ?[,–-] ?\d{1,3}){0,20})\^?\]")
_LINKED_MARKER = re.compile(r"\[(\[?\d{1,3}\]?)\]\([^()\s]{0,2000}\)")
_TAG = re.compile(r"</?(?:br|p|b|i|em|strong|div|span|li|ul|ol|sup|a|td|tr|h\d)\b[^<>]{0,500}>")
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)\b")
_END = re.compile(r"[.!?][\"')]?(?: ?\[\^?[\d, –-]{1,40}\^?\]){0,20}\.? ")
_ABBREVIATION = re.compile(
    r"(?:\b(?:[Mm]rs?|Ms|[Dd]r|Prof|[Ss]t|Jr|Sr|Mt|vs?|approx|Inc|Ltd|Co|Corp|Fig|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)"
    r"|(?<![\w'°])[A-Za-z])$"
)
_REFUSAL = re.compile(
    r"\b(?:i|we) (?:really |just )?(?:do not|don't|did not|didn't|cannot|can't|could not|couldn't) "
    r"(?:know|find|answer|say|tell|determine|locate|help|assist|provide (?:an answer|that|this)"
    r"|(?:have|see) (?:\w+ ){0,3}(?:information|access|details|data|answer|context))"
    r"|\bi(?: am|'m| was) (?:not able|unable|not sure)\b"
    r"|\b(?:context|documents?|documentation|sources?|passages?)(?: provided)? (?:do|does)(?: not|n't) "
    r"(?:say|mention|contain|cover|specify|include|provide|state)"
    r"|\bno (?:relevant )?information (?:about|on|in)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?|sure(?: thing)?|certainly|of course|absolutely|ok(?:ay)?|well|oh|wow"
    r"|(?:i'm |i am )?sorry|i apologi[sz]e|unfortunately|(?:that's a |what a )?(?:great|good) question"
    r"|thanks?(?: you)?(?: for (?:asking|reaching out|your \w+))?|you're welcome|good luck|in (?:short|summary)"
    r"|(?:i'm |i'd be |i am )?(?:happy|glad) to help(?: with that)?|have a \w+ day"
    r"|(?:i )?hope (?:this|that) helps|(?:according to|based on) (?:the|our|your) (?:\w+ )?"
    r"(?:context|documents?|documentation|sources?|information|passages?|policy|handbook)(?: provided)?"
    r")(?: ?[,.!:]+ ?|$)",
    re.IGNORECASE,
)
_OFFER = re.compile(
    r"(?:please )?(?:let me know|feel free to (?:ask|reach)|if you (?:have|need) (?:any )?(?:more|other|further)"
    r"|if you have any questions)\D*$|(?:sources?|references?) ?:|here(?:'s| is| are) \D{0,80}:$",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"[,;] (?:but|however,?|though|although) |; ", re.IGNORECASE)


@dataclass(frozen=True)
class Sentence:
    """`heading` is the title or lead-in above it. `block` numbers its paragraph, list item or table row."""

    text: str
    markers: tuple[int, ...] = ()
    heading: str = ""
    block: int = 0
    is_heading: bool = False


def sentences(markdown: str) -> list[Sentence]:
    """Every sentence of the text, with none longer than MAX_SENTENCE characters."""
    found: list[Sentence] = []
    title = lead_in = ""
    for block, (kind, content) in enumerate(_blocks(tidy(markdown))):
        if kind != "item":
            lead_in = ""
        for piece in _split(" ".join(content.split())):
            markers = tuple(number for match in _MARKER.finditer(piece) for number in _numbers(match[1]))
            if text := _MARKER.sub("", piece).strip():
                found.append(Sentence(text, markers, lead_in or title, block, kind == "heading"))
            elif found and found[-1].block == block:
                # Markers after a paragraph's last full stop are split off as a piece of their own.
                found[-1] = replace(found[-1], markers=found[-1].markers + markers)
        if found and found[-1].block == block and len(found[-1].text) <= 120:
            if kind == "heading":
                title = found[-1].text
            elif found[-1].text.endswith(":"):
                lead_in = found[-1].text
    return found


def assertion(sentence: Sentence) -> str:
    """What the sentence asserts: nothing, if it is a heading, a courtesy, a question or a refusal."""
    text = sentence.text
    while match := _COURTESY.match(text):
        text = text[match.end() :]
    if _REFUSAL.search(text):
        text = "; ".join(part for part in _CONTRAST.split(text) if not _REFUSAL.search(part))
        text = "" if _COURTESY.fullmatch(text) else text
    has_figure = any(character.isdigit() for character in text)
    is_title = sentence.is_heading or (text.endswith(":") and len(text.split()) <= 12)
    is_question = text.endswith("?") and "you know" not in text.lower()
    if _OFFER.match(text) or is_question or (is_title and not has_figure):
        return ""
    return text if any(character.isalnum() for character in text) else ""


def is_refusal(response: list[Sentence]) -> bool:
    """Whether the response declines to answer and asserts nothing."""
    return any(_REFUSAL.search(s.text) for s in response) and not any(map(assertion, response))


def stretches(text: list[Sentence], size: int) -> list[str]:
    """The whole text in runs of sentences, each of at most `size` characters or else one sentence."""
    runs: list[str] = []
    for sentence in text:
        if runs and len(runs[-1]) + len(sentence.text) < size:
            runs[-1] += f" {sentence.text}"
        else:
            runs.append(f"{sentence.heading} {sentence.text}".strip())
    return runs


def quote(text: str) -> str:
    return f'"{text}"' if len(text) <= MAX_SENTENCE else f'"{text[:MAX_SENTENCE]}…"'


def tidy(text: str) -> str:
    """The text with one spelling for quotes, dates and markers, and without HTML tags."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    text = text.translate(str.maketrans("’‘“”−【】", "''\"\"-[]"))
    text = re.sub(r" (?=n't\b|'(?:s|m|re|ve|ll|d)\b)", "", text)
    text = _LINKED_MARKER.sub(lambda match: f"[{match[1].strip('[]')}]", _TAG.sub(" ", text))
    return _ISO_DATE.sub(lambda m: f"{calendar.month_name[int(m[2])]} {int(m[3])}, {m[1]}", text)


def _blocks(markdown: str) -> Iterator[tuple[str, str]]:
    """Each block's kind and text. A table row becomes a sentence that names its columns."""
    if not _MARKUP.search(markdown):
        yield "paragraph", markdown
        return
    tokens = _MARKDOWN.parse(markdown)
    columns: list[str] = []
    cells: list[str] = []
    for index, token in enumerate(tokens):
        parent = tokens[index - 1].type
        if token.type == "table_open":
            columns = []
        elif token.type == "fence":
            yield from (("item", line) for line in token.content.splitlines())
        elif token.type == "tr_close" and cells:
            yield "item", ", ".join(f"{name}: {cell}" for name, cell in zip(columns, cells, strict=False))
            cells = []
        elif token.type == "inline" and parent in ("th_open", "td_open"):
            (columns if parent == "th_open" else cells).append(_inline(token))
        elif token.type == "inline":
            is_bold_line = re.fullmatch(r"\*\*[^*.\d]{1,60}\*\*", token.content) and index + 2 < len(tokens)
            is_heading = parent == "heading_open" or (is_bold_line and token.level == 1)
            yield "heading" if is_heading else "item" if token.level > 1 else "paragraph", _inline(token)
    if not any(token.content for token in tokens):
        # "1969." alone is an answer, though Markdown reads it as an empty list.
        yield "paragraph", markdown


def _inline(token: Token) -> str:
    return "".join(" " if child.type.endswith("break") else child.content for child in token.children or [])


def _split(text: str) -> Iterator[str]:
    start = 0
    for match in _END.finditer(text):
        before = text[max(start, match.start() - 8) : match.start()]
        is_numbered = before.endswith("No") and text[match.end()].isdigit() and match.start() - start > 2
        if match[0] == ". " and (is_numbered or _ABBREVIATION.search(before)):
            continue
        yield from _wrap(text[start : match.end()].strip())
        start = match.end()
    yield from _wrap(text[start:])


def _wrap(text: str) -> list[str]:
    if len(text) <= MAX_SENTENCE:
        return [text]
    # textwrap copies the rest of an overlong word for every line that it fills.
    return textwrap.wrap(re.sub(rf"(\S{{{MAX_SENTENCE}}})", r"\1 ", text), MAX_SENTENCE)


def _numbers(marker: str) -> Iterator[int]:
    for part in marker.split(","):
        first, *rest = map(int, re.split("[–-]", part))
        yield from range(first, max([first, *rest]) + 1)
