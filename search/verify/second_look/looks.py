"""What a second look starts from, and what it finds."""

from dataclasses import dataclass, replace

import numpy as np

from indexer.arrays import Doubles
from search.results import Relation
from search.verify.second_look.sameness import (
    Residue,
)


@dataclass(frozen=True)
class Claim:
    """What stored evidence says of a pair."""

    homography: Doubles | None = None  # None where only their thumbnails are alike
    relation: Relation | None = None
    exact: bool = False  # The viewpoint is the same.
    is_region: bool = False  # The user boxed it.
    whole: bool = False  # Each fills the other's frame.
    alike: bool = True  # They may be the same picture, as far as a glance can tell.
    dated_apart: bool = False  # by dates that may be of an edit, and not of the shot

    @property
    def unconfirmed(self) -> Relation | None:
        """All that can be said if the files cannot be read."""
        return "other-shot" if self.dated_apart else self.relation

    def reversed(self) -> "Claim":
        if self.homography is None:
            return self
        return replace(self, homography=np.asarray(np.linalg.inv(self.homography), np.float64))


@dataclass(frozen=True)
class Look:
    relation: Relation | None  # None where they are not related after all
    residue: Residue | None = None  # for the same picture
    surplus: float = 0.0  # from 1, where only the first has something added, to -1
    complete: bool = True  # No page was left out.
    shares_a_page: bool = False  # Two files begin alike, and then part ways.
