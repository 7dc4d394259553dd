"""Reads numbers, dates and names as people write them."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Literal

from indexer.errors import InputError

Kind = Literal["category", "number", "date", "text"]
Reader = Callable[[str], float | None]

MOSTLY = 0.8  # A column of prices may have a few cells that say "on request".

_CURRENCY = r"(?:[$€£¥₹%]|USD|EUR|GBP|CHF)?"
_AMOUNT = re.compile(rf"([-+]?){_CURRENCY}([-+]?[\d.,]+(?:[eE][-+]?\d+)?){_CURRENCY}")
_TIME = r"(?:[T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?))?)?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}")
_SHORT_YEAR = re.compile(rf"\d\d?[-/.]\d\d?[-/.]\d\d{_TIME}")
_NAMED_MONTHS = [
    layout.replace("M", month)
    for layout in ("%d M %Y", "M %d %Y", "M %Y")
    for month in ("%B", "%b")
]


# Words in a column's name that say what a thing is, the most telling first.
KIND_WORDS = ("category", "class", "type", "species", "person", "action", "label", "kind")


def words_of(name: str) -> list[str]:
    """Of a heading such as articleType or date_taken."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def suggestion(name: str, known: Iterable[str], main: Sequence[str] = ()) -> str:
    """A sentence that offers the nearest of the known names, or else lists the `main` ones."""
    spelling = {candidate.casefold(): candidate for candidate in known}
    folded = name.strip().casefold()
    close = difflib.get_close_matches(folded, spelling, 1) or [c for c in spelling if folded in c]
    if close:
        return f" Did you mean {spelling[close[0]]!r}?"
    names = main or sorted(spelling.values())
    listed = ", ".join(names[:15]) + (", ..." if len(names) > 15 else "")
    return f" There are: {listed}." if listed else ""


def find_name(name: str, known: Sequence[str], what: str, way_out: str = "") -> str:
    """The known spelling of a name that a user typed."""
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise InputError(f"There is no {what} {name!r}.{suggestion(name, known) or way_out}")


def require_choice(name: str, choices: Collection[str], what: str) -> None:
    if name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from: {', '.join(choices)}.")


def read_number(text: str, decimal: str = ".") -> float | None:
    """None unless the text is an amount whose separators fit the given decimal mark."""
    plain = re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    found = _AMOUNT.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", plain))
    if not found:
        return None
    grouping = "," if decimal == "." else "."
    whole, _, fraction = found[2].partition(decimal)
    grouped = re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{grouping}\d{{2,3}})*\{grouping}\d{{3}}", whole)
    if grouping in fraction or (grouping in whole and not grouped):
        return None
    with suppress(ValueError):
        return float(found[1] + found[2].replace(grouping, "").replace(decimal, "."))
    return None


def date_span(text: str) -> tuple[int, int] | None:
    """The first and last day, as YYYYMMDD, of a year, month or day written year first."""
    found = _YEAR_FIRST.fullmatch(text)
    if not found:
        return None
    year, month, day = (int(part or 0) for part in found.groups())
    first = _day(year, month or 1, day or 1)
    return (first, year * 10000 + (month or 12) * 100 + (day or 31)) if first else None


def read_date(text: str, day_first: bool) -> float | None:
    if span := date_span(text):
        return span[0]
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, found.groups())
        return _day(year, second, first) if day_first else _day(year, first, second)
    words = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-,.]", " ", text).split())
    for layout in _NAMED_MONTHS if re.search(r"\d{4}$", words) else ():
        with suppress(ValueError):
            return _day(*datetime.strptime(words, layout).timetuple()[:3])
    return None


def _day(year: int, month: int, day: int) -> int | None:
    with suppress(ValueError):
        return int(f"{date(year, month, day):%m%d}") + 10000 * year
    return None


def read_column(
    name: str, texts: Sequence[str], comma_separated: bool, known: Kind | None = None
) -> tuple[Kind | None, Mapping[str, float | None]]:
    """Whether a column holds numbers or dates, and if so what each distinct text means.

    Bare years are numbers, unless its name says date. A `known` kind is not put in question.
    """
    if not (distinct := list(dict.fromkeys(texts))):
        return None, {}
    if sum(bool(_SHORT_YEAR.fullmatch(text)) for text in texts) >= MOSTLY * len(texts):
        raise InputError(
            f"In the column {name!r}, {distinct[0]!r} has no century. Write dates as 1921-03-04."
        )
    by_comma = partial(read_number, decimal=",")
    day_first, month_first = (partial(read_date, day_first=first) for first in (True, False))
    readings: list[tuple[Kind, Reader, Reader, str]] = [
        ("number", read_number, by_comma, "numbers as 1234.50"),
        ("date", day_first, month_first, "dates as 1921-03-04"),
    ]
    found = []
    if "date" in words_of(name):
        readings.reverse()
        if all(re.fullmatch(r"\d{5}(\.\d+)?", text) for text in distinct):
            raise InputError(
                f"In the column {name!r}, {distinct[0]!r} looks like a spreadsheet's count of "
                "days. Format the column as dates, and save it again."
            )
    for kind, *readers, example in readings:
        one, other = ({text: read(text) for text in distinct} for read in readers)
        counts = [sum(reading[text] is not None for text in texts) for reading in (one, other)]
        enough = max(counts) >= max(1, MOSTLY * (len(texts) - texts.count("NA")))
        if kind == known if known else enough:
            found.append((max(counts), kind, one, other, counts, example))
    if not found:
        return None, {}
    _, kind, one, other, counts, example = max(found, key=lambda reading: reading[0])
    unclear = [t for t in distinct if None not in (one[t], other[t]) and one[t] != other[t]]
    only_one, only_other = (
        any(a[t] is not None and b[t] is None for t in distinct)
        for a, b in ((one, other), (other, one))
    )
    # Where commas part the cells, the point is the decimal mark.
    settled = kind == "number" and comma_separated and not any("," in text for text in distinct)
    if unclear and only_one == only_other and not settled:
        raise InputError(
            f"In the column {name!r}, {unclear[0]!r} can be read in two ways. Write {example}."
        )
    first, second = (one, other) if counts[0] >= counts[1] else (other, one)
    return kind, {text: second[text] if first[text] is None else first[text] for text in distinct}
