"""Finds amounts and dates in text, so that "two weeks" equals "14 days" and differs from "two days"."""

import calendar
import math
import re
from dataclasses import dataclass

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_SMALL = {word: value for value, word in enumerate(f"{_ONES} sixteen seventeen eighteen nineteen".split())}
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SUFFIXES = {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}

# For each dimension: the names of a unit, and its size.
_DIMENSIONS: dict[str, dict[str, float]] = {
    "time": {"ms millisecond": 0.001, "sec second": 1, "min minute": 60, "h hr hour": 3600}
    | {"day": 86400, "week": 604800, "month": 2629800, "yr year": 31557600, "decade": 315576000},
    "length": {"mm millimeter millimetre": 0.001, "cm centimeter centimetre": 0.01, "m meter metre": 1}
    | {"km kilometer kilometre": 1000, "inch inches": 0.0254, "ft foot feet": 0.3048, "mi mile": 1609.344},
    "mass": {"mcg microgram": 1e-6, "mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000}
    | {"lb": 453.592, "oz ounce": 28.3495, "ton tonne": 1e6},
    "volume": {"ml milliliter millilitre": 0.001, "l liter litre": 1, "gallon": 3.78541},
    "data": {"byte": 1, "kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12}
    | {"kib": 2**10, "mib": 2**20, "gib": 2**30},
    "percent": {"% percent": 1},
    "dollars": {"$ usd dollar": 1, "cent": 0.01},
    "euros": {"€ eur euro": 1},
    "sterling": {"£ gbp": 1},
    "celsius": {"°c celsius": 1},
    "fahrenheit": {"°f fahrenheit": 1},
    "morning": {"am a.m": 1},
    "afternoon": {"pm p.m": 1},
}
_UNITS = {
    name: (dimension, size)
    for dimension, units in _DIMENSIONS.items()
    for names, size in units.items()
    for name in names.split()
}
_WORD = "(?:{})\\b".format("|".join([*_SMALL, *_SCALES]))
_SCALE = "(?:{})\\b".format("|".join(_SCALES))
_UNIT = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
_AMOUNT = re.compile(
    r"(?P<currency>[$€£] ?|\b(?:usd|eur|gbp) )?"
    r"(?:(?P<minus>(?<![^\s(])-)?(?<![\d.])(?P<digits>\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?)"
    rf"(?::00)?(?:st|nd|rd|th)?(?: (?P<scale>{_SCALE})|(?P<suffix>bn|[kmb])\b)?"
    rf"|\b(?P<words>{_WORD}(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and ){_WORD}){{0,12}}))"
    rf"(?:[ -]?(?:business |working |calendar |degrees )?(?P<unit>{_UNIT})s?(?![a-z]))?",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"(?:\b(?:about|around|approximately|roughly|nearly|almost|over|under|than|least|above|below)|~) ?$", re.I
)
_MONTHS = {name[:3]: number for number, name in enumerate(calendar.month_name) if name}
_CALENDAR = re.compile(
    r"\b(?:January|February|April|June|July|August|September|October|November|December"
    r"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day(?=s?\b))"
    r"|\b(?:Jan|Feb|Mar|March|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?=\.? \d)"
    r"|(?:(?<=\d )|(?<=\bin )|(?<=\bof ))(?:Jan|Feb|Mar|March|Apr|May|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Quantity:
    """`is_exact` is false for a bound, a rounded figure or a small count, which a text can imply."""

    text: str
    start: int
    number: float
    dimension: str = ""
    size: float = 1
    is_exact: bool = True

    @property
    def is_year(self) -> bool:
        return len(self.text) == 4 and self.text.isdigit()

    @property
    def key(self) -> str:
        """Equal for equal amounts, whatever their spelling and unit."""
        return f"#{self.number * self.size:.12g}{self.dimension}"

    @property
    def offered(self) -> tuple[str, ...]:
        """The terms under which a text with this quantity is found."""
        return self.key, self._bare("some unit" if self.dimension else "no unit")

    @property
    def sought(self) -> tuple[str, ...]:
        """The terms that match this quantity. A number with no unit matches that number with any unit."""
        return self.key, self._bare("no unit" if self.dimension else "some unit")

    def _bare(self, kind: str) -> str:
        return self.key if self.dimension == "calendar" else f"#{self.number:.12g} {kind}"


def quantities(text: str) -> list[Quantity]:
    found = [quantity for match in _AMOUNT.finditer(text) if (quantity := _amount(match))]
    for match in _CALENDAR.finditer(text):
        name = match[0][:3].title()
        number = _MONTHS.get(name) or 100 + list(calendar.day_abbr).index(name)
        # Days are often given as a range, which implies those between its ends.
        found.append(Quantity(match[0], match.start(), number, "calendar", is_exact=name in _MONTHS))
    return sorted(found, key=lambda quantity: quantity.start)


def _amount(match: re.Match[str]) -> Quantity | None:
    unit = (match["currency"] or match["unit"] or "").strip().lower()
    suffix = (match["suffix"] or "").lower()
    if suffix == "m" and not unit:
        unit, suffix = "m", ""
    if match["digits"]:
        number = float(match["digits"].replace(",", "")) * (-1 if match["minus"] else 1)
        number *= _SCALES.get((match["scale"] or "").lower(), 1) * _SUFFIXES.get(suffix, 1)
    else:
        number = _spelled(match["words"].lower())
    is_pronoun = match[0].lower() == "one" and match.string.strip(" .").lower() != "one"
    if is_pronoun or not math.isfinite(number):
        return None
    dimension, size = _UNITS.get(unit, ("", 1))
    is_count = bool(match["words"]) and not unit and number <= 10
    is_bound = _BOUND.search(match.string[max(0, match.start() - 15) : match.start()])
    return Quantity(match[0], match.start(), number, dimension, size, not (is_count or is_bound))


def _spelled(words: str) -> float:
    total = current = 0.0
    for word in re.split("[ -]", words):
        if word in _SMALL:
            current += _SMALL[word]
        elif word in ("dozen", "hundred"):
            current = (current or 1) * _SCALES[word]
        elif word in _SCALES:
            total, current = total + (current or 1) * _SCALES[word], 0
    return total + current
