"""Compares the query with the files of its best unproven candidates, within a budget."""

from contextlib import suppress
from functools import reduce

import numpy as np

from indexer.arrays import Bools, Doubles, Ints, ranks_within
from indexer.cores import Map
from indexer.errors import ImageError
from indexer.features.extractors.affine import FramedFeatures
from indexer.features.local import LocalFeatures
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files
from search.candidates.local import LocalScores, feature_scores
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.evidence import Evidence, Finding
from search.verify.rounds import Verified, proven
from search.verify.second_look.cut_outs import subject_on_ground
from search.verify.second_look.stills import Stills
from search.verify.thorough.judging import judge
from search.verify.thorough.sights import Sight

_PROPOSED = 2  # by the query's tilts, beside those that the query itself ranks highest
_TILTED = 3  # of those. Tilts take most of the time, so the others go without.
# In features of the query, since each is paired with all of a candidate's.
_BUDGET = 90_000
_READING_COST = 2500
_MOST_COMPARED = 100  # more than the budget affords
_DECODED_PIXELS = 4000  # that cost as much as a feature


def proposed_by_tilts(snapshot: Snapshot, sight: Sight, allowed: Bools, each: Map) -> list[int]:
    """The files that the query is most like from some other angle."""

    def deviations(features: FramedFeatures) -> "np.ndarray":
        local = LocalFeatures(features.poses, features.descriptors)[: snapshot.settings.queried]
        scores = LocalScores.of(snapshot, [feature_scores(snapshot, local)])
        return scores.standardised(scores.best).astype(np.float32)

    best = reduce(np.maximum, each(deviations, sight.others))
    positions = best_files(snapshot, best, allowed, _PROPOSED)
    chosen: list[int] = positions[ranks_within(snapshot.ids[positions]) == 0].tolist()
    return chosen


def verify_thoroughly(
    snapshot: Snapshot,
    query: Query,
    sight: Sight,
    candidates: Candidates,
    scores: Doubles,
    proposed: list[int],
    known: Verified,
    stills: Stills,
    each: Map,
) -> Verified:
    """The new matches. What a second look has refuted is not tried again."""
    order = np.lexsort((snapshot.digests[candidates.positions], -scores))
    positions = candidates.positions[order]
    refuted = [at for at, e in known.items() if e and e.finding is Finding.DOUBTED]
    closed = [*proven(known), *refuted, *_lesser_rivals(snapshot, positions)]
    positions = positions[~np.isin(snapshot.ids[positions], snapshot.ids[closed])]
    ranked = positions[ranks_within(snapshot.ids[positions]) == 0].tolist()
    tilted = {*ranked[:_TILTED], *(at for at in proposed if at in positions)}
    others = np.array([at for at in ranked if at not in tilted], np.int64)
    decoding = snapshot.sizes(others).prod(axis=1) / _DECODED_PIXELS
    others = others[np.cumsum(len(sight.features) + _READING_COST + decoding) <= _BUDGET]
    cosines = dict(zip(candidates.positions.tolist(), candidates.cosines.tolist(), strict=True))

    def compare(position: int) -> Evidence | None:
        [image], part = snapshot.images([position]), snapshot.part(position)
        with suppress(ImageError):
            other = Sight.of(stills.indexed(image, part, not part.is_whole), position in tilted)
            return judge(sight, other, cosines[position], query.is_region)
        return None

    chosen = [*sorted(tilted), *others.tolist()]
    return proven(dict(zip(chosen, each(compare, chosen), strict=True)))


def _lesser_rivals(snapshot: Snapshot, ranked: Ints) -> list[int]:
    """All catalogue pictures but the best. With enough features, every flavour would fit a snap."""
    stills = ranked[snapshot.leads[ranked]][:_MOST_COMPARED].tolist()
    return [
        at for at in stills if subject_on_ground(snapshot.stored(at).picture.pixels) is not None
    ][1:]
