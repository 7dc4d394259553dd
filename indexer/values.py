"""Reads numbers, dates and names as people write them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Literal

from indexer.errors import InputError

Kind = Literal["category", "number", "date", "text", "tags"]
Reader = Callable[[str], float | None]

MOSTLY = 0.8  # A column of prices may have a few cells that say "on request".

_CURRENCY = r"(?:[$€£¥₹%]|USD|EUR|GBP|CHF)?"
_AMOUNT = re.compile(rf"([-+]?){_CURRENCY}([-+]?[\d.,]+(?:[eE][-+]?\d+)?){_CURRENCY}")
_TIME = r"(?:[T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?))?)?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}")
_SHORT_YEAR = re.compile(rf"\d\d?[-/.]\d\d?[-/.]\d\d{_TIME}")
# As archives write a year that is not certain: c. 1922, [1922] or 1922?
_UNCERTAIN_YEAR = re.compile(r"\[?(?:(?i:circa|about|ca?)(?:\. ?| )|ca?)?([12]\d{3})\??\]?")
_DAY_COUNT = re.compile(r"(\d{5}|[3-9]\d{3})(\.\d+)?")  # too large for a year
_LONGEST_VALUE = 60  # characters; this spares descriptions the search for a number
_EXACT_DIGITS = 15  # A longer number is a code: as a float, it would equal its neighbours.
_LEAST_FILLED = 0.25  # of a column that otherwise says "n.d." or the like
_NAMED_MONTHS = [
    layout.replace("M", month)
    for layout in ("%d M %Y", "M %d %Y", "M %Y")
    for month in ("%B", "%b")
]


# Words in a column's name that say what a thing is, the most telling first.
KIND_WORDS = ("category", "class", "type", "species", "person", "action", "label", "kind")
_CODE_WORDS = frozenset(
    "accession barcode code ean id isbn no number postcode ref reference shelf sku upc zip".split()
)


def words_of(name: str) -> list[str]:
    """Of a heading such as articleType or date_taken."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_named_as_code(name: str) -> bool:
    """As "sku" is, in which 007 is not 7."""
    return not _CODE_WORDS.isdisjoint(words_of(name))


def fold(text: str) -> str:
    """The form in which names and values are compared."""
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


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
    if len(text) > _LONGEST_VALUE:
        return None
    if year := _UNCERTAIN_YEAR.fullmatch(text):
        return float(year[1])
    plain = re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    found = _AMOUNT.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", plain))
    if not found or (found[2].isdigit() and len(found[2]) > _EXACT_DIGITS):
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
    if len(text) > _LONGEST_VALUE:
        return None
    uncertain = _UNCERTAIN_YEAR.fullmatch(text)
    if span := date_span(uncertain[1] if uncertain else text):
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


def plain_form(kind: Kind, text: str, number: float | None) -> str:
    """A cell, rewritten if it could be read in another way away from its own table."""
    if number is None:
        return text
    if kind == "number":
        unclear = "," in text or read_number(text) != number
        return repr(number).removesuffix(".0") if unclear else text
    if (found := _YEAR_LAST.fullmatch(text)) is None:
        return text
    day = f"{number:08.0f}"
    return f"{day[:4]}-{day[4:6]}-{day[6:]}{text[found.end(3) :]}"


class UnclearColumnError(InputError):
    """A column's numbers or dates cannot be read without a guess."""


Meanings = Mapping[str, float | None]  # of each distinct text

# The two conventions by which each kind is written, and the form that is clear in both.
_CONVENTIONS: dict[Kind, tuple[Reader, Reader, str]] = {
    "number": (read_number, partial(read_number, decimal=","), "numbers as 1234.50"),
    "date": (
        partial(read_date, day_first=True),
        partial(read_date, day_first=False),
        "dates as 1921-03-04",
    ),
}


def read_numbers(name: str, texts: Sequence[str], comma_separated: bool) -> Meanings:
    return read_column(name, texts, comma_separated, "number")[1]


def read_column(
    name: str, texts: Sequence[str], comma_separated: bool, known: Kind | None = None
) -> tuple[Kind | None, Meanings]:
    """Whether a column holds numbers or dates, and if so what they mean.

    Bare years are numbers, unless its name says date. A `known` kind is not put in question.
    """
    counts = Counter(texts)
    dated = known == "date" if known else "date" in words_of(name)
    if dated:
        _require_whole_dates(name, counts)
    kinds: list[Kind] = [known] if known else ["date", "number"] if dated else ["number", "date"]
    found = []
    for kind in kinds:
        both = [{text: read(text) for text in counts} for read in _CONVENTIONS[kind][:2]]
        both.sort(key=lambda meanings: -_count_read(meanings, counts))
        if known or _mostly_read(both[0], counts):
            found.append((kind, both[0], both[1]))
    if not found:
        return None, {}
    kind, one, other = max(found, key=lambda reading: _count_read(reading[1], counts))
    unclear = [t for t in counts if None not in (one[t], other[t]) and one[t] != other[t]]
    only_one, only_other = (
        any(a[t] is not None and b[t] is None for t in counts)
        for a, b in ((one, other), (other, one))
    )
    # Where commas part the cells, the point is the decimal mark.
    settled = kind == "number" and comma_separated and not any("," in text for text in counts)
    if unclear and only_one == only_other and not settled:
        raise UnclearColumnError(
            f"In the column {name!r}, {unclear[0]!r} can be read in two ways. "
            f"Write {_CONVENTIONS[kind][2]}."
        )
    return kind, {text: other[text] if one[text] is None else one[text] for text in counts}


def _count_read(meanings: Meanings, counts: Counter[str]) -> int:
    return sum(count for text, count in counts.items() if meanings[text] is not None)


def _mostly_read(meanings: Meanings, counts: Counter[str]) -> bool:
    """One word that stands for a missing value, such as "n.d.", does not count against it."""
    read, cells = _count_read(meanings, counts), counts.total()
    words: Counter[str] = Counter()
    for text in (text for text in counts if meanings[text] is None):
        words[text[:_LONGEST_VALUE].casefold().replace(".", "").replace(" ", "")] += counts[text]
    if read >= max(2, _LEAST_FILLED * cells):
        cells -= max(words.values(), default=0)
    return read >= max(1, MOSTLY * cells)


def _require_whole_dates(name: str, counts: Counter[str]) -> None:
    short = [text for text in counts if _SHORT_YEAR.fullmatch(text)]
    if short and sum(counts[text] for text in short) >= MOSTLY * counts.total():
        raise UnclearColumnError(
            f"In the column {name!r}, {short[0]!r} has no century. Write dates as 1921-03-04."
        )
    if counts and all(_DAY_COUNT.fullmatch(text) for text in counts):
        raise UnclearColumnError(
            f"In the column {name!r}, {next(iter(counts))!r} looks like a spreadsheet's count of "
            "days. Format the column as dates, and save it again."
        )
