"""Which positions meet a condition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Floats
from indexer.store.snapshot import Snapshot
from search.filters.conditions import Condition, span_of


@dataclass(frozen=True)
class Selection:
    """For each position."""

    passes: Bools
    degree: Floats  # the probability that the condition is true
    unknown: str | None = None  # the complaint, if the condition names what this index lacks
    hint: str | None = None  # if it names a value that no image has, which may be a slip

    @classmethod
    def certain(cls, mask: Bools, unknown: str | None = None) -> "Selection":
        return cls(mask, mask.astype(np.float32), unknown)

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(self.passes | other.passes, np.minimum(self.degree + other.degree, 1))

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(self.passes & other.passes, self.degree * other.degree)


def select_span(
    snapshot: Snapshot,
    condition: Condition,
    kind: str,
    between: Callable[..., Sequence[int]],
    valued: Callable[[], Sequence[int]],
) -> Selection:
    """Each gives ids: `between` for a value from a low to a high end, and `valued` for any."""
    mask = snapshot.mask_of(between(*span_of(condition, kind)))
    if condition.operator == "!=":
        mask = snapshot.mask_of(valued()) & ~mask
    return Selection.certain(mask)
