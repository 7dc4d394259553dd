"""The first channel: scores every part by its local features, through the inverted files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from indexer.arrays import Bools, Doubles, Floats, Ints
from indexer.cores import Map
from indexer.encoding.signatures import Signatures
from indexer.features.local import LocalFeatures
from indexer.media.parts import PartKind
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_allowed
from search.query import Query
from search.weights import WEIGHTS

ASSIGNMENTS = 3  # words for each query feature
RADIUS_DEVIATIONS = 2.1  # below the distance of two random signatures: 52 bits of 128
SELECTIVITY = 3
# An image with a handful of features would otherwise score high on one chance hit.
NORM_FLOOR_WORDS = 50

_UNRELATED_RANKS = (20, 200)
_TRUSTED_IMAGES = 5  # The spread of only so many unrelated scores is taken to be their mean.
_MIRRORED_SHARE = 0.4  # of a query's features
_LARGEST_FEATURES = 150  # about those that are left at a quarter of the size
_POSTINGS_A_FEATURE = 2500  # At a million images, 900 saved a little time and lost first hits.


@dataclass(frozen=True)
class LocalScores:
    """One query's scores for every position, and what unrelated images score for it."""

    views: Sequence[Floats]  # as it is, and perhaps in a mirror
    best: Floats  # of the views
    mean: float
    deviation: float

    @classmethod
    def of(cls, snapshot: Snapshot, views: Iterable[Floats]) -> "LocalScores":
        """The unrelated are ranks 20 to 200, or the lower half of a small index, unfiltered."""
        scores, (first, last) = reduce(np.maximum, views := list(views)), _UNRELATED_RANKS
        stills = snapshot.remember("unrelated", partial(_may_be_unrelated, snapshot))
        ranked = scores[best_allowed(scores, stills, snapshot.digests, last)].astype(float)
        others = ranked[min(first, len(ranked) // 2) :] if len(ranked) > 1 else np.zeros(1)
        # A few images say little about the spread, so it is not trusted to be small.
        least = float(others.mean()) * _TRUSTED_IMAGES / len(others)
        return cls(views, scores, float(others.mean()), max(float(others.std()), least, 1e-5))

    def standardised(self, scores: Floats) -> Doubles:
        return np.asarray((scores.astype(float) - self.mean) / self.deviation)

    def deviations(self, positions: Ints) -> Doubles:
        return self.standardised(np.stack([view[positions] for view in self.views], axis=1))

    def term(self, positions: Ints | slice) -> Doubles:
        """What local features add to a score. Below the unrelated, they only break ties."""
        deviations = self.standardised(self.best[positions])
        above, below = np.maximum(deviations, 0), np.minimum(deviations, 0)
        term: Doubles = WEIGHTS.local * (np.log1p(above) + below / (100 - below))
        return term


def _may_be_unrelated(snapshot: Snapshot) -> Bools:
    """A video's frames are so alike that one stands for all. Pages and tiles are not."""
    return np.asarray(snapshot.leads | (snapshot.live & (snapshot.kinds != PartKind.FRAME)))


def query_scores(snapshot: Snapshot, query: Query, each: Map = map) -> LocalScores:
    """A mirror image is rare, and its best features are enough to find it.

    A picture that is small on its tile has only the query's largest features. The others would
    drown their votes, so tiles are also scored by those alone.
    """
    plain, mirrored = query.both_ways
    sides = [plain, mirrored[: round(_MIRRORED_SHARE * snapshot.settings.queried)]]
    if snapshot.has_tiles and not query.is_tile:
        sides.append(plain[np.argsort(-plain.poses[:, 2], kind="stable")[:_LARGEST_FEATURES]])
    found = each(partial(feature_scores, snapshot), sides)
    scores = [as_part(own, len(side), len(plain)) for own, side in zip(found, sides, strict=True)]
    if len(scores) > 2:
        np.maximum(scores[0], scores.pop(), out=scores[0], where=snapshot.tiles)
    return LocalScores.of(snapshot, scores)


def as_part(scores: Floats, features: int, out_of: int) -> Floats:
    """The scores of some features, on the scale of all, so that chance votes count no more."""
    scores *= (features / max(out_of, 1)) ** 0.5
    return scores


def feature_scores(snapshot: Snapshot, local: LocalFeatures) -> Floats:
    signatures = snapshot.encoder.signatures(local, ASSIGNMENTS)
    return signature_scores(snapshot, signatures, _POSTINGS_A_FEATURE * len(local))


def signature_scores(snapshot: Snapshot, signatures: Signatures, most_postings: int) -> Floats:
    """The ASMK* similarity to every position, dead ones included.

    Past `most_postings`, the words with the longest lists are left out. They cost the most, and
    say the least.
    """
    encoder, scores = snapshot.encoder, np.zeros(len(snapshot.live), np.float32)
    if not len(signatures.words) or not snapshot.segments:
        return scores
    norm, lengths = encoder.norm(signatures.words), snapshot.list_lengths[signatures.words]
    if lengths.sum() > most_postings:
        order = np.argsort(lengths, kind="stable")
        signatures = signatures[np.sort(order[np.cumsum(lengths[order]) <= most_postings])]
    weights = encoder.idf[signatures.words] ** 2 / np.float32(norm)
    for segment, span in snapshot.spans:
        segment.add_votes(
            signatures, weights, _by_distance(encoder.residual_hash.bits), scores[span]
        )
    scores /= snapshot.remember("norms", partial(_norms, snapshot))
    return scores


@cache
def _by_distance(bits: int) -> Floats:
    radius = round((bits - RADIUS_DEVIATIONS * bits**0.5) / 2)
    return np.asarray((1 - 2 * np.arange(radius + 1) / bits) ** SELECTIVITY, np.float32)


def _norms(snapshot: Snapshot) -> Floats:
    floor = float(snapshot.encoder.idf.mean()) * NORM_FLOOR_WORDS**0.5
    return np.concatenate([segment.norms for segment in snapshot.segments]).clip(floor)
