"""Text to and from users, for the command line and the web alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

from indexer.aliases import Box
from indexer.errors import InputError
from indexer.store.records import Problem

if TYPE_CHECKING:
    from indexer.labels.listing import Label
    from indexer.store.detectors import BoxedPart
    from search.duplicates.results import DuplicateFile, Duplicates
    from search.results import Appearance, Hit


def printable(text: str) -> str:
    """Spell out control characters, and bytes of a file name that are not UTF-8."""
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return text.translate(_CONTROLS)


def plain(value: object) -> Any:
    """What JSON holds for a result."""
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, Problem):
        return {"path": value.path, "reason": value.reason}
    return vars(value) if is_dataclass(value) else str(value)


def parse_box(text: str) -> Box:
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"{text!r} is not a box. Give four numbers, as in 40,60,200,150."
        ) from None
    return x, y, width, height


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def label_summary(labels: Mapping[str, Label]) -> str:
    """A prediction shows its confidence; a given label does not."""
    return ", ".join(
        f"{name}={label.value}" + (f" ({label.confidence:.0%})" * (label.source == "predicted"))
        for name, label in labels.items()
    )


def standing(file: DuplicateFile, group: Duplicates) -> str:
    return "keep" if file.path == group.keep else "spare" if file.spare else ""


def when(hit: Hit) -> str:
    """Where in a video or a document a hit is; nothing for a still."""
    return where_in(hit.page, hit.time, hit.appearances, hit.pages)


def where_in(
    page: int | None,
    time: float | None,
    others: Sequence[Appearance | BoxedPart],
    pages: Sequence[int] = (),
) -> str:
    if page:
        numbers = dict.fromkeys([page, *pages, *(each.page for each in others)])
        lead, (first, *rest) = "on page", map(str, numbers)
    elif time is not None:
        times = dict.fromkeys([time, *(each.time or 0 for each in others)])
        lead, (first, *rest) = "at", (f"{time // 60:.0f}:{time % 60:04.1f}" for time in times)
    else:
        return ""
    more = f" (also {', '.join(rest[:3])}{', ...' * (len(rest) > 3)})" if rest else ""
    return f" {lead} {first}{more}"


_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
