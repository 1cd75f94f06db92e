"""Recognises text that the English-only models cannot judge."""

from functools import cache
from typing import Any

from roadstead.evaluation.local.wording import words

# Common in English, and not words of its neighbours, as "in", "was", "is" and "a" are.
_ENGLISH = """the and that with this which what who when where why how does did are were you your from have
    has not it they there their would can about his she been"""
_ENGLISH_WORDS = frozenset(_ENGLISH.split())
_SPAN = 2000
_MARGIN = 12


def foreign_language(text: str) -> str | None:
    """The code of the text's language if it is clearly not English. Names and short phrases are not clear."""
    found = words(text)
    if not found or sum(word.lower() in _ENGLISH_WORDS for word in found) >= len(found) / 12:
        return None
    letters = "".join(found)
    is_latin = sum(letter < "\u0250" for letter in letters) >= len(letters) / 2
    # A name, such as "Rio de Janeiro", is mostly capitalised words.
    if is_latin and (len(found) < 3 or len(set(filter(str.islower, found)) - _ENGLISH_WORDS) < 2):
        return None
    ranking = _identifier().rank(text[:_SPAN].encode(errors="replace"))
    language, best = ranking[0]
    return str(language) if not is_latin or best - dict(ranking)["en"] > _MARGIN else None


@cache
def _identifier() -> Any:
    from py3langid import langid  # type: ignore[import-untyped,import-not-found,unused-ignore]

    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)
