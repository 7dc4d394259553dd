"""More like these, and less like those, by Rocchio's rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Floats, Ints, unit
from indexer.store.snapshot import Snapshot
from search.candidates.local import LocalScores, feature_scores
from search.query import Query
from search.rerank.labels import LabelProfile, label_profile, label_terms
from search.weights import WEIGHTS


@dataclass(frozen=True)
class Feedback:
    """The mean of the liked images less that of the unliked, in each way that images compare."""

    vector: Floats
    local: Floats  # for each position
    labels: LabelProfile
    unwanted: list[int]  # the positions of the unliked images themselves

    def term(self, snapshot: Snapshot, positions: Ints) -> Floats:
        alike: Floats = self.local[positions] + unit(snapshot.vectors(positions)) @ self.vector
        return sum(label_terms(snapshot, self.labels, positions).values(), alike)


def gather_feedback(
    snapshot: Snapshot, like: Sequence[Query], unlike: Sequence[Query], fields: Sequence[str]
) -> Feedback:
    weighted = [(query, 1 / len(like)) for query in like]
    weighted += [(query, -WEIGHTS.unlike / len(unlike)) for query in unlike]
    local = np.zeros(len(snapshot.live), np.float32)
    labels: dict[str, Floats] = {}
    unwanted: list[int] = []
    for query, weight in weighted:
        twins = snapshot.positions_with_digest(query.picture.digest)
        unwanted += twins if weight < 0 else ()
        scores = LocalScores.of(snapshot, [feature_scores(snapshot, query.local)])
        local += weight * scores.term(slice(None))
        for name, values in label_profile(snapshot, fields, query, twins).items():
            labels[name] = labels.get(name, np.zeros_like(values)) + weight * values
    vector = np.sum([weight * unit(query.vector) for query, weight in weighted], axis=0)
    return Feedback(vector, local, labels, unwanted)
