"""Picks the highest scores out of many, without sorting them all."""

import numpy as np

from indexer.arrays import Bools, Ints
from indexer.store.snapshot import Snapshot

_SAMPLE_STRIDE = 32
_PARTS_A_FILE = 24


def best(scores: "np.ndarray", positions: Ints, digests: Ints, count: int) -> Ints:
    """Indices of the highest scores, in order. Ties go by the `digests` of their positions."""
    chosen = np.arange(len(scores))
    if count < len(scores):
        last = np.partition(scores, len(scores) - count)[len(scores) - count]
        above, tied = np.flatnonzero(scores > last), np.flatnonzero(scores == last)
        room = count - len(above)
        tied = tied[np.argpartition(digests[positions[tied]], room - 1)[:room]]
        chosen = np.concatenate([above, tied])
    return chosen[np.lexsort((digests[positions[chosen]], -scores[chosen]))]


def best_allowed(scores: "np.ndarray", allowed: Bools, digests: Ints, count: int) -> Ints:
    """The allowed positions with the highest scores, in order. Every position has a score."""
    # The last of a sample's best is a floor for the last of the true best, and rules out most.
    sample = scores[::_SAMPLE_STRIDE][allowed[::_SAMPLE_STRIDE]]
    if len(sample) > count:
        allowed = allowed & (scores >= np.partition(sample, -count)[-count])
    positions = np.flatnonzero(allowed)
    return positions[best(scores[positions], positions, digests, count)]


def best_files(snapshot: Snapshot, scores: "np.ndarray", among: Bools | Ints, count: int) -> Ints:
    """The positions of the best parts of the best `count` files, so that none crowds out others.

    `among` is a mask, with a score for every position; or positions, with a score for each.
    """

    def ranked(wanted: int) -> Ints:
        if among.dtype == bool:
            return best_allowed(scores, among.view(bool), snapshot.digests, wanted)
        positions = among.view(np.int64)
        return positions[best(scores, positions, snapshot.digests, wanted)]

    if not snapshot.has_parts:
        return ranked(count)
    wanted, ids_at = count, snapshot.ids
    while len(positions := ranked(wanted)) == wanted and len(np.unique(ids_at[positions])) < count:
        wanted *= 4
    ids = ids_at[positions]
    order = np.argsort(ids, kind="stable")
    firsts = np.searchsorted(ids[order], ids[order])
    last_file = np.sort(order[np.unique(firsts)])[:count].max(initial=0)
    kept = (np.arange(len(ids)) - firsts < _PARTS_A_FILE) & (order[firsts] <= last_file)
    return np.asarray(positions[np.sort(order[kept])])
