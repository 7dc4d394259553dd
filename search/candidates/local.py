"""The first channel: scores every part by its local features, through the inverted files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from indexer.arrays import Doubles, Ints
from indexer.encoding.signatures import Signatures
from indexer.features.local import LocalFeatures
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_allowed
from search.weights import WEIGHTS

ASSIGNMENTS = 3  # words for each query feature
RADIUS_DEVIATIONS = 2.1  # below the distance of two random signatures: 52 bits of 128
SELECTIVITY = 3
# An image with a handful of features would otherwise score high on one chance hit.
NORM_FLOOR_WORDS = 50

_UNRELATED_RANKS = (20, 200)


@dataclass(frozen=True)
class LocalScores:
    """One query's scores for every position, and what unrelated images score for it."""

    views: Sequence[Doubles]  # as it is, and perhaps in a mirror
    best: Doubles  # of the views
    mean: float
    deviation: float

    @classmethod
    def of(cls, snapshot: Snapshot, views: Iterable[Doubles]) -> "LocalScores":
        """The unrelated are ranks 20 to 200, or the lower half of a small index, unfiltered."""
        scores, (first, last) = reduce(np.maximum, views := list(views)), _UNRELATED_RANKS
        ranked = scores[best_allowed(scores, snapshot.leads, snapshot.digests, last)]
        others = ranked[min(first, len(ranked) // 2) :] if len(ranked) > 1 else np.zeros(1)
        # A few images say little about the spread, so it is not trusted to be small.
        least = float(others.mean()) / len(others) ** 0.5 / 2
        return cls(views, scores, float(others.mean()), max(float(others.std()), least, 1e-5))

    def standardised(self, scores: Doubles) -> Doubles:
        return (scores - self.mean) / self.deviation

    def of_views(self, positions: Ints) -> Doubles:
        return np.stack([view[positions] for view in self.views], axis=1)

    def term(self, positions: Ints | slice) -> Doubles:
        """What local features add to a score. Below the unrelated, they only break ties."""
        deviations = self.standardised(self.best[positions])
        above, below = np.maximum(deviations, 0), np.minimum(deviations, 0)
        term: Doubles = WEIGHTS.local * (np.log1p(above) + below / (100 - below))
        return term


def feature_scores(snapshot: Snapshot, local: LocalFeatures) -> Doubles:
    return signature_scores(snapshot, snapshot.encoder.signatures(local, ASSIGNMENTS))


def signature_scores(snapshot: Snapshot, signatures: Signatures) -> Doubles:
    """The ASMK* similarity to every position, dead ones included."""
    encoder = snapshot.encoder
    if not len(signatures.words) or not snapshot.segments:
        return np.zeros(len(snapshot.live))
    weights = encoder.idf[signatures.words].astype(np.float64) ** 2 / encoder.norm(signatures.words)
    floor = float(encoder.idf.mean()) * NORM_FLOOR_WORDS**0.5
    bits = encoder.residual_hash.bits
    radius = round((bits - RADIUS_DEVIATIONS * bits**0.5) / 2)
    kernel = (1 - 2 * np.arange(radius + 1) / bits) ** SELECTIVITY
    scores = []
    for segment in snapshot.segments:
        found = segment.neighbours(signatures, radius)
        votes = np.repeat(weights, found.counts) * kernel[found.distances]
        scores.append(np.bincount(found.rows, votes, len(segment)) / segment.norms.clip(floor))
    return np.concatenate(scores)
