"""A search's options, with its images and words described, as every shard takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from indexer.arrays import Floats
from indexer.choices import MIN_CONFIDENCE
from search.filters.conditions import Condition
from search.query import Query
from search.verify.thorough.sights import Sight


@dataclass(frozen=True)
class Request:
    top: int
    has_query: bool = True
    where: Sequence[Condition] = ()
    prefer: Sequence[Condition] = ()
    avoid: Sequence[Condition] = ()
    min_confidence: float = MIN_CONFIDENCE
    like: Sequence[Query] = ()
    unlike: Sequence[Query] = ()
    words: Floats | None = None
    fields: Sequence[str] = ()  # whose labels re-rank
    group_by: str | None = None

    @property
    def conditions(self) -> list[Condition]:
        return [*self.where, *self.prefer, *self.avoid]


class HardQuery(NamedTuple):
    """What a thorough search takes from the query besides."""

    negative: Query
    sight: Sight
