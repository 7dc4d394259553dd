"""All that lifts or sinks a candidate, apart from its likeness to the query's pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from indexer.arrays import Bools, Floats, Ints, to_int8, unit
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files
from search.candidates.embedding import nearest_by_code
from search.filters.selection import Selection
from search.query import Query
from search.rerank.feedback import Feedback
from search.rerank.labels import LabelProfile, label_terms
from search.weights import WEIGHTS

_LIKELY = 0.3  # A preference that is met with this probability counts as favoured.


@dataclass(frozen=True)
class Boosts:
    snapshot: Snapshot
    everywhere: Mapping[str, Floats]  # the terms that are known for every position
    feedback: Feedback | None = None
    labels: LabelProfile = field(default_factory=dict)  # of the query

    def terms(self, positions: Ints) -> dict[str, Floats]:
        asked = {name: values[positions] for name, values in self.everywhere.items()}
        if self.feedback:
            asked["feedback"] = self.feedback.term(self.snapshot, positions)
        most, terms = WEIGHTS.largest_boost, label_terms(self.snapshot, self.labels, positions)
        return terms | {name: term.clip(-most, most) for name, term in asked.items()}

    def total(self, positions: Ints) -> Floats | None:
        terms = list(self.terms(positions).values())
        return np.sum(terms, axis=0) if terms else None

    def favoured(self, query: Query | None, allowed: Bools, count: int) -> Ints:
        """Positions that may rise to the top, though the query alone would not shortlist them."""
        snapshot, feedback, vector = self.snapshot, self.feedback, query.vector if query else None
        if query is None and not (feedback and len(feedback.vector)):  # All are cheap to score.
            return np.flatnonzero(allowed if feedback else allowed & snapshot.leads)
        found, pulls = [np.zeros(0, np.int64)], list(self.everywhere.values())
        if feedback:
            pulls.append(feedback.local)
            if feedback.vector.any():
                vector = to_int8(feedback.vector + (unit(query.vector) if query else 0))
                found.append(nearest_by_code(snapshot, vector, allowed, count))
        if pulls:
            pull = np.sum(pulls, axis=0)
            found.append(best := best_files(snapshot, pull, allowed, 5 * count))
            if self.everywhere and len(best) and vector is not None and len(vector):
                likely = allowed & (pull >= pull[best[0]] - (1 - _LIKELY) * WEIGHTS.preference)
                found.append(nearest_by_code(snapshot, vector, likely, count))
        return np.unique(np.concatenate(found))


def preference_term(prefer: Sequence[Selection], avoid: Sequence[Selection]) -> Floats:
    degrees = [each.degree for each in prefer] + [-each.degree for each in avoid]
    term: Floats = WEIGHTS.preference * np.sum(degrees, axis=0)
    return term
