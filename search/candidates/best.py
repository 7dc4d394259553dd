"""Picks the highest scores out of many, without sorting them all."""

import numpy as np

from indexer.arrays import Bools, Ints, ranks_within
from indexer.kernels import Bools1, Floats1, kernel
from indexer.store.snapshot import Snapshot

_PAGES_A_FILE = 24  # or frames
_PARTS_A_PAGE = 6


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
    positions = _contenders(np.asarray(scores, np.float32), allowed, min(count, len(scores)))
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
    page_of, part_of_page = _turns(snapshot.wholes[positions])
    file_of_page, page_of_file = _turns(ids_at[positions[part_of_page == 0]])
    is_wanted = (file_of_page < count) & (page_of_file < _PAGES_A_FILE)
    return np.asarray(positions[is_wanted[page_of] & (part_of_page < _PARTS_A_PAGE)])


def _turns(owners: Ints) -> tuple[Ints, Ints]:
    """For each item of a ranking: its owner's rank among the owners, and its own within that."""
    _, firsts, owner_of = np.unique(owners, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[owner_of], ranks_within(owners)


@kernel
def _contenders(scores: Floats1, allowed: Bools1, count: int) -> Ints:
    """The allowed positions that fewer than `count` allowed ones outscore."""
    heap = np.full(count + 1, -np.inf, np.float32)  # from 1, the least first
    passed, total, floor = np.empty(len(scores), np.int64), 0, heap[0]
    for position in range(len(scores) if count else 0):
        score = scores[position]
        if score >= floor and allowed[position]:
            passed[total], total, at = position, total + 1, 1
            while score > floor and 2 * at < len(heap):
                child = 2 * at + (2 * at + 1 < len(heap) and heap[2 * at + 1] < heap[2 * at])
                if heap[child] >= score:
                    break
                heap[at], at = heap[child], child
            heap[at] = score
            floor = heap[1]
    kept = 0
    for position in passed[:total]:
        passed[kept] = position
        kept += scores[position] >= floor
    return passed[:kept].copy()
