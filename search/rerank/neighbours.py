"""Lifts the candidates that lie among the best ones, by diffusion (Iscen and others, 2017).

A logo on a van is nothing like the bare logo, but it is like the next van, which was proven.
"""

import numpy as np

from indexer.arrays import Arrays, Floats, Ints, unit
from indexer.store.snapshot import Snapshot
from search.weights import WEIGHTS

_MOST = 500  # of the best candidates, since the work grows with the cube
_SEEDS = 10
_LEADERS = 3  # These keep their places: where one image is right, it has no crowd around it.
_NEIGHBOURS = 5
_SHARPNESS = 3
_PASSED_ON = 0.9  # the share of a score that flows on at each step


def neighbours_term(snapshot: Snapshot, positions: Ints, terms: Arrays) -> Floats:
    """From the other `terms`. A tile has no embedding of its own, and takes no part."""
    term, scores = np.zeros(len(positions), np.float32), np.sum(list(terms.values()), axis=0)
    order = np.lexsort((snapshot.digests[positions], -scores))
    best = order[~snapshot.tiles[positions[order]]][:_MOST]
    vectors = unit(snapshot.vectors(positions[best])).astype(np.float64)
    if len(best) <= _SEEDS or not vectors.size:
        return term
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, 0)
    is_near = likeness >= np.sort(likeness, axis=1)[:, -_NEIGHBOURS, None]
    links = np.where(is_near | is_near.T, likeness.clip(0) ** _SHARPNESS, 0)
    scales = (links.sum(axis=1) + 1e-9) ** -0.5
    seeds = np.where(np.arange(len(best)) < _SEEDS, scores[best].clip(0, 1) ** _SHARPNESS, 0)
    flow = np.linalg.solve(np.eye(len(best)) - _PASSED_ON * links * scales * scales[:, None], seeds)
    term[best] = WEIGHTS.neighbours * flow / max(flow.max(), 1e-9)
    term[order[:_LEADERS]] = WEIGHTS.neighbours
    return term
