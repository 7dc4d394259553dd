"""All that a search asks for besides its query image: filters, preferences, feedback and words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from indexer.arrays import Bools, Floats, Ints
from indexer.features.embeddings.dinov2 import to_int8
from indexer.labels.representations import unit
from indexer.store.columns import TEXT_VECTORS
from indexer.store.snapshot import Snapshot
from search.candidates import best as retrieve
from search.filters.selection import Selection
from search.query import Query
from search.rerank.labels import Beliefs, believe

_PREFERENCE_WEIGHT = 0.8
_UNLIKE_WEIGHT = 0.6
_TEXT_WEIGHT = 6.0  # Fitting and unfitting pictures differ by about 0.15 in SigLIP's cosine.
_LARGEST_TERM = 2.0
_LIKELY = 0.3
_TEXT_BLOCK = 4096


@dataclass(frozen=True)
class Feedback:
    """The liked images less the unliked, in each of the ways that images are compared."""

    vector: Floats
    local: Floats  # for each position
    beliefs: Beliefs
    unwanted: list[int]  # the positions of the unliked images themselves

    def scores(self, snapshot: Snapshot, positions: Ints) -> Floats:
        scores: Floats = self.local[positions] + unit(snapshot.vectors(positions)) @ self.vector
        for term in self.beliefs.agreement(snapshot, positions).values():
            scores += term
        return scores


@dataclass(frozen=True)
class Steering:
    """Prepared once for a snapshot, and shared by all the queries of a call."""

    allowed: Bools
    certainty: Floats | None = None  # that a position meets the filters
    everywhere: dict[str, Floats] = field(default_factory=dict)  # terms known for each position
    feedback: Feedback | None = None
    rerank: bool = True

    @property
    def pulls(self) -> bool:
        return bool(self.everywhere or self.feedback)

    def terms(self, snapshot: Snapshot, positions: Ints) -> dict[str, Floats]:
        terms = {name: values[positions] for name, values in self.everywhere.items()}
        if self.feedback:
            terms["feedback"] = self.feedback.scores(snapshot, positions)
        return {name: term.clip(-_LARGEST_TERM, _LARGEST_TERM) for name, term in terms.items()}

    def recruits(self, snapshot: Snapshot, query: Query | None, allowed: Bools, count: int) -> Ints:
        """Positions that may rise to the top, though the query alone would not shortlist them."""
        found = [np.zeros(0, np.int64)]
        vectors = [query.vector] if query else []
        pulls = list(self.everywhere.values())
        if self.feedback:
            pulls.append(self.feedback.local)
            if self.feedback.vector.any():
                vectors.append(to_int8(self.feedback.vector + (unit(query.vector) if query else 0)))
                found.append(retrieve.nearest_by_code(snapshot, vectors[-1], allowed, count))
        if pulls:
            pull = np.sum(pulls, axis=0)
            ranked = partial(retrieve.best_allowed, pull, allowed, snapshot.keys)
            best = retrieve.best_files(snapshot, ranked, 5 * count)
            found.append(best)
            if self.everywhere and len(best) and vectors and len(vectors[-1]):
                favoured = allowed & (pull >= pull[best[0]] - (1 - _LIKELY) * _PREFERENCE_WEIGHT)
                found.append(retrieve.nearest_by_code(snapshot, vectors[-1], favoured, count))
        return np.unique(np.concatenate(found))


def steer(
    snapshot: Snapshot,
    where: Sequence[Selection],
    prefer: Sequence[Selection],
    avoid: Sequence[Selection],
    feedback: Feedback | None,
    words: Floats | None,
    rerank: bool,
) -> Steering:
    allowed, certainty, everywhere = snapshot.live, None, {}
    if where:
        met = reduce(Selection.__and__, where)
        allowed, certainty = allowed & met.passes, met.degree
    if feedback and feedback.unwanted:
        allowed = snapshot.without_files(allowed, feedback.unwanted)
    if prefer or avoid:
        degrees = [s.degree for s in prefer] + [-s.degree for s in avoid]
        everywhere["preference"] = _PREFERENCE_WEIGHT * np.sum(degrees, axis=0)
    if words is not None:
        everywhere["text"] = _text_scores(snapshot, words, allowed)
    return Steering(allowed, certainty, everywhere, feedback, rerank)


def gather_feedback(
    snapshot: Snapshot, like: Sequence[Query], unlike: Sequence[Query], rerank: bool
) -> Feedback:
    """Rocchio's rule: towards the mean of the liked, and away from the mean of the unliked."""
    weighted = [(query, 1 / len(like)) for query in like]
    weighted += [(query, -_UNLIKE_WEIGHT / len(unlike)) for query in unlike]
    local = np.zeros(len(snapshot.live), np.float32)
    roots: dict[str, Floats] = {}
    unwanted: list[int] = []
    for query, weight in weighted:
        twins = snapshot.positions_with_digest(query.picture.digest or b"")
        unwanted += twins if weight < 0 else ()
        if snapshot.count:
            scores = retrieve.local_scores(snapshot, query.local)
            mean, deviation = retrieve.background(snapshot, scores)
            local += weight * retrieve.local_term((scores - mean) / deviation)
        for name, values in believe(snapshot, query, twins).roots.items() if rerank else ():
            roots[name] = roots.get(name, np.zeros_like(values)) + weight * values
    vector = np.sum([weight * unit(query.vector) for query, weight in weighted], axis=0)
    return Feedback(vector, local, Beliefs(roots), unwanted)


def _text_scores(snapshot: Snapshot, words: Floats, allowed: Bools) -> Floats:
    """An image that has no vector yet comes last."""
    scores = np.full(len(allowed), -1, np.float32)
    positions = np.flatnonzero(allowed)
    for chunk, held, rows in snapshot.column(TEXT_VECTORS).locate(positions):
        for start in range(0, len(rows), _TEXT_BLOCK):
            block = slice(start, start + _TEXT_BLOCK)
            products = chunk["vectors"][rows[block]].astype(np.float32) @ words
            scores[positions[held[block]]] = _TEXT_WEIGHT * products / chunk["lengths"][rows[block]]
    return scores
