"""A cell that holds several tags, as people and programs write one."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress

from indexer.values import fold

_SEPARATORS = "|;,"  # The first that a cell has is the one that parts its tags.
_LONGEST_LIST = 100_000  # characters; Python's parser can run out of stack on more


def tags_in(cell: str) -> list[str]:
    """From red|sale, red; sale, red, sale or ["red", "sale"]. Each comes once."""
    parts = _listed(cell)
    if parts is None:
        parts = cell.split(next((mark for mark in _SEPARATORS if mark in cell), "\n"))
    return _distinct(parts)


def cell_of_tags(tags: Iterable[str]) -> str:
    """What `tags_in` reads as these."""
    plain = "; ".join(distinct := _distinct(tags))
    return plain if tags_in(plain) == distinct else json.dumps(distinct, ensure_ascii=False)


def has_several_tags(cell: str) -> bool:
    """A comma alone is no sign of that, since names and sentences have commas."""
    return _listed(cell) is not None or (bool(re.search("[|;]", cell)) and len(tags_in(cell)) > 1)


def _listed(cell: str) -> list[str] | None:
    """As JSON writes a list, or pandas when it saves one."""
    if not re.fullmatch(r"""\[\s*(["'].*)?\]""", cell, re.DOTALL) or len(cell) > _LONGEST_LIST:
        return None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(map(str, parse(cell)))
    return None


def _distinct(tags: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for tag in filter(None, map(str.strip, tags)):
        first.setdefault(fold(tag), tag)
    return list(first.values())
