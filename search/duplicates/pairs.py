"""The pairs of images that are worth matching for a 3D reconstruction."""

import os
from collections.abc import Iterator

import numpy as np

from indexer.arrays import Ints
from indexer.cores import Map
from indexer.media.parts import PartKind
from indexer.progress import OnProgress, Progress
from indexer.store.snapshot import Snapshot
from search.candidates.best import best
from search.candidates.stored import StoredQueries, StoredQuery


def find_pairs(
    snapshot: Snapshot, top: int, each: Map, progress: OnProgress
) -> Iterator[tuple[str, str]]:
    """Each still with its `top` best, every pair once, named from the indexed folder."""
    stills = snapshot.leads & (snapshot.kinds != PartKind.FRAME)
    total = int(np.count_nonzero(stills))
    if total < 2:
        return iter(())
    queries = StoredQueries(snapshot, stills, 2 * top)

    def partners(query: StoredQuery) -> Ints:
        positions, cosines, local, _ = queries.around(query, mirrored=False)
        chosen = positions[best(cosines + local, positions, snapshot.digests, top)]
        return np.stack([np.full_like(chosen, query.position), chosen], axis=1)

    found: list[Ints] = []
    for block in queries.blocks():
        found += each(partners, block)
        progress(Progress("Pairing images", len(found), total))
    names = _names(snapshot, np.flatnonzero(stills))
    in_order = sorted(names, key=names.__getitem__)
    rank = np.zeros(len(stills), np.int64)
    rank[in_order] = np.arange(total)
    first, second = np.sort(rank[np.concatenate(found)], axis=1).T
    listed = [names[position] for position in in_order]
    return (
        (listed[pair // total], listed[pair % total])
        for pair in np.unique(first * total + second).tolist()
    )


def _names(snapshot: Snapshot, positions: Ints) -> dict[int, str]:
    """From the folder that holds all indexed folders, or in full if they are on several drives."""
    with snapshot.catalog() as catalog:
        sources = catalog.sources()
    paths = snapshot.paths(positions.tolist())
    if len({os.path.splitdrive(os.path.normcase(source))[0] for source in sources}) == 1:
        root = os.path.commonpath(sources)
        paths = [os.path.relpath(path, root) for path in paths]
    names = (path.replace(os.sep, "/") for path in paths)
    return dict(zip(positions.tolist(), names, strict=True))
