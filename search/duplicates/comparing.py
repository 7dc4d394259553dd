"""Compares any two indexed images, by their stored features and then by their files."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from indexer.errors import ImageError
from indexer.media.parts import scaling
from indexer.store.snapshot import Snapshot
from search.duplicates.links import Link, link
from search.duplicates.members import Comparer, Member, Pair
from search.results import Matrix, Relation
from search.verify.second_look.aligning import shared_polygon
from search.verify.second_look.looks import Claim
from search.verify.second_look.regions import differing_regions

_BOTH_VIEWS = np.array([True, True])


@dataclass(frozen=True)
class Comparison:
    """Coordinates are those of the second image. Two that cannot be aligned have none."""

    relation: Relation | None
    confirmed: bool  # Both files were read.
    homography: Matrix | None = None  # from the first
    polygon: Matrix | None = None  # around what both show
    differences: list[Matrix] | None = None  # polygons within that


def compare_indexed(
    snapshot: Snapshot, comparer: Comparer, one: Member, other: Member, found: Link | None = None
) -> Pair:
    """`found` is the link between them or their twins, if one is known."""
    first, second = one.position, other.position
    assert first is not None
    assert second is not None
    if found is None and one.image.digest != other.image.digest and not one.is_video:
        found = link(
            snapshot, lambda at: snapshot.stored(at).picture.glance, first, second, 1.0, _BOTH_VIEWS
        )
    if found is None:
        return comparer.compare(one, other, Claim())

    def member_at(position: int) -> Member:
        return one if snapshot.digests[position] == snapshot.digests[first] else other

    claim = found.claim if member_at(found.inner) is one else found.claim.reversed()
    lesser = None if found.lesser is None else member_at(found.lesser)
    return replace(comparer.compare(one, other, claim), lesser=lesser)


def comparison(snapshot: Snapshot, first: int, second: int) -> Comparison:
    """Of the files at two positions. For files with pages, the places are on the first."""
    one, other = (comparer := Comparer()).members(snapshot, [first, second])
    pair = compare_indexed(snapshot, comparer, one, other)
    plain = Comparison(pair.relation, pair.look is not None)
    is_same = pair.relation in ("identical", "same-picture")
    homography = scaling(one.size, (0, 0, *other.size)) if is_same else pair.claim.homography
    if homography is None or one.is_video or other.is_video:
        return plain
    polygon = shared_polygon(homography, one.size, other.size) + 0.5
    aligned = replace(plain, homography=homography.tolist(), polygon=polygon.round(1).tolist())
    with suppress(ImageError):
        if pair.look:
            regions = [] if is_same else differing_regions(one.picture, other.picture, homography)
            return replace(aligned, differences=[each.round(1).tolist() for each in regions])
    return aligned
