"""The conditions of --where, --prefer and --avoid, as users write them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from indexer.errors import InputError
from indexer.values import date_span, read_number

Conditions = str | Iterable[str] | Mapping[str, object]
Span = tuple[float, float]  # both ends included

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>|~)(.*)", re.DOTALL)
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"k": 10**3, "m": 10**6, "g": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


class Condition(NamedTuple):
    field: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


def parse_conditions(conditions: Conditions) -> tuple[Condition, ...]:
    """Texts such as "colour=Red" and "price<20", or a mapping from fields to their values."""
    if isinstance(conditions, Mapping):
        conditions = [
            f"{field}={value}"
            for field, values in conditions.items()
            for value in (values if isinstance(values, list | tuple | set) else [values])
        ]
    return tuple(map(_parse, [conditions] if isinstance(conditions, str) else conditions))


def number_span(text: str) -> Span | None:
    number = read_number(text)
    return None if number is None else (number, number)


def bytes_span(text: str) -> Span | None:
    digits, unit = re.findall(r"^(.*?)\s*([a-z]*)$", text.lower(), re.DOTALL)[0]
    number = read_number(digits)
    return None if number is None or unit not in _BYTES else (number * _BYTES[unit],) * 2


READERS: dict[str, tuple[Callable[[str], Span | None], str]] = {
    "number": (number_span, "a number such as 12.5, or a range such as 10..20"),
    "date": (
        date_span,
        "a date such as 1921, 1921-03 or 1921-03-04, or a range such as 1920..1929",
    ),
    "bytes": (bytes_span, "a file size such as 500KB, or a range such as 1MB..5MB"),
}


def span_of(condition: Condition, kind: str) -> Span:
    """The values that satisfy a comparison; for `!=`, those that do not."""
    read, example = READERS[kind]
    if "," in condition.value:
        raise InputError(
            f"The comma in {str(condition)!r} can be read in several ways. Write numbers as "
            "1234.5, and repeat the condition for each alternative."
        )
    first, dots, last = condition.value.partition("..")
    ends = [
        read(text.strip()) if text.strip() else (-math.inf, math.inf)
        for text in (first, last if dots else first)
    ]
    ranged_right = not dots or (condition.operator in ("=", "!=") and bool(first or last))
    if not ends[0] or not ends[1] or not ranged_right or condition.operator == "~":
        raise InputError(f"Cannot read {str(condition)!r}. After =, !=, < or >, write {example}.")
    low, high = ends[0][0], ends[1][1]
    if low > high:
        raise InputError(
            f"The range in {str(condition)!r} runs backwards. Put the lower end first."
        )
    return {
        "<": (-math.inf, math.nextafter(low, -math.inf)),
        "<=": (-math.inf, high),
        ">": (math.nextafter(high, math.inf), math.inf),
        ">=": (low, math.inf),
    }.get(condition.operator, (low, high))


def _parse(text: str) -> Condition:
    found = _CONDITION.fullmatch(text) if isinstance(text, str) else None
    if not found or not found[1].strip() or not found[3].strip():
        raise InputError(
            f"{text!r} is not a condition. Write a field, an operator and a value, "
            "as in colour=Red, price<20 or title~bridge."
        )
    field, operator, value = (part.strip() for part in found.groups())
    # A label may itself begin with an equals sign, so the second one is kept for it.
    return Condition(field, *(("=", f"={value}") if operator == "==" else (operator, value)))
