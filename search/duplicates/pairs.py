"""The pairs of images that are worth matching for a 3D reconstruction, or to localise a photo."""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile
from typing import Self

import numpy as np

from indexer.access.files import FileSource
from indexer.access.names import key_of, separator_in, source_name, store_of
from indexer.arrays import Bools, Doubles, Ints
from indexer.cores import Map
from indexer.errors import LookalikeError
from indexer.features.embeddings.scales import on_own_scale
from indexer.media.parts import PartKind
from indexer.media.video import is_video
from indexer.progress import OnProgress, Progress, counting
from indexer.store.snapshot import Snapshot
from search.candidates.best import best
from search.candidates.stored import StoredQueries, StoredQuery
from search.options import SearchOptions
from search.references import queries_in
from search.searcher import Searcher
from search.verify.evidence import Finding, verify
from search.verify.thresholds import THRESHOLDS
from search.verify.view import view_of_stored
from search.weights import WEIGHTS

RELATED_COSINE = 0.4  # Unrelated photos stay under it. Past it, no geometry is asked for.
_RELATED_INLIERS = 8
_RELATED_GEOMETRY = round(WEIGHTS.inliers * math.log(_RELATED_INLIERS / THRESHOLDS.fit_inliers), 6)
_FITS_THAT_FAIL = 4  # After so many, an image's other doubtful partners are not tried.


class Pair(tuple[str, str]):
    """Two names. It unpacks as a plain pair does."""

    score: float  # the cosine of their embeddings, plus the local term of a search's score

    def __new__(cls, names: Sequence[str], score: float = 0.0) -> Self:
        pair = super().__new__(cls, names)
        pair.score = round(score, 6)
        return pair


def find_pairs(
    snapshot: Snapshot, top: int, verified: bool, each: Map, progress: OnProgress
) -> Iterator[Pair]:
    """Each still with up to `top` related ones, every pair once, named from the indexed folder."""
    stills = snapshot.leads & (snapshot.kinds != PartKind.FRAME)
    total = int(np.count_nonzero(stills))
    if total < 2:
        return iter(())
    queries = StoredQueries(snapshot, stills, 2 * top)

    def partners(query: StoredQuery) -> "np.ndarray":
        positions, cosines, local, _ = queries.around(query, mirrored=False)
        chosen = best(scores := cosines + local, positions, snapshot.digests, top)
        by_local = chosen[np.argsort(-local[chosen], kind="stable")]
        kept = by_local[
            _related(snapshot, query.position, positions[by_local], cosines[by_local], verified)
        ]
        return np.stack([np.full_like(kept, query.position), positions[kept], scores[kept]], axis=1)

    found: list[np.ndarray] = []
    for block in queries.blocks():
        found += each(partners, block)
        progress(Progress("Pairing images", len(found), total))
    positions = np.flatnonzero(stills).tolist()
    names = dict(zip(positions, _names(snapshot, snapshot.paths(positions)), strict=True))
    in_order = sorted(names, key=names.__getitem__)
    rank = np.zeros(len(stills), np.int64)
    rank[in_order] = np.arange(total)
    rows = np.concatenate(found)
    rows = rows[np.argsort(-rows[:, 2], kind="stable")]  # A pair has the better of its two scores.
    first, second = np.sort(rank[rows[:, :2].astype(np.int64)], axis=1).T
    pairs, firsts = np.unique(first * total + second, return_index=True)
    listed = [names[position] for position in in_order]
    return (
        Pair((listed[pair // total], listed[pair % total]), score)
        for pair, score in zip(pairs.tolist(), rows[firsts, 2].tolist(), strict=True)
    )


def pair_queries(
    searcher: Searcher, folder: str, top: int, verified: bool, progress: OnProgress
) -> Iterator[Pair]:
    """Each still of a folder, named from there, with up to `top` indexed ones, the best first."""
    [snapshot] = searcher.shards.snapshots
    files = [file for file in queries_in(folder) if not is_video(file)]
    paths = [file.path if isinstance(file, FileSource) else file for file in files]
    root, least = source_name(folder), on_own_scale(RELATED_COSINE, snapshot.settings.model)
    options = SearchOptions(top + 1, rerank=False)  # A query may be indexed itself.
    outcomes = searcher.search_each(files, options)
    found: list[tuple[str, str, float]] = []
    for path, hits in zip(
        paths, counting(outcomes, progress, "Pairing images", len(files)), strict=True
    ):
        if isinstance(hits, LookalikeError):
            raise hits
        found += [
            (path, hit.path, hit.explanation.embedding + hit.explanation.local or 1.0)
            for hit in hits
            if hit.path != path and hit.time is None and not hit.mirrored
            if hit.verdict == "match"
            or not (
                verified
                or (
                    hit.explanation.embedding < least
                    and hit.explanation.geometry < _RELATED_GEOMETRY
                )
            )
        ][:top]
    asked = _relative([path for path, *_ in found], [root], paths)
    indexed = _names(snapshot, [path for _, path, _ in found])
    if not set(asked).isdisjoint(indexed):  # Or one name would stand for two images.
        asked = [f"{root.rpartition(separator_in(root))[2]}/{name}" for name in asked]
    return map(Pair, zip(asked, indexed, strict=True), (score for *_, score in found))


def _related(
    snapshot: Snapshot, position: int, others: Ints, cosines: Doubles, verified: bool
) -> Bools:
    """By their embeddings, or else by a fit. The likeliest to have one come first."""
    related, failures = (cosines >= RELATED_COSINE) & (not verified), 0
    views = [] if related.all() else [view_of_stored(snapshot.stored(position))]
    for number in np.flatnonzero(~related).tolist():
        is_doubtful = cosines[number] < RELATED_COSINE
        if is_doubtful and failures >= _FITS_THAT_FAIL:
            continue
        found = verify(views, snapshot.stored(int(others[number])), float(cosines[number]))
        fits = (
            found
            and found.finding is not Finding.OVERLAY
            and len(found.fit.inliers) >= _RELATED_INLIERS
        )
        related[number] = bool(found and (found.proven or (fits and not verified)))
        failures += is_doubtful and not related[number]
    return related


def _names(snapshot: Snapshot, paths: Sequence[str]) -> list[str]:
    with snapshot.catalog() as catalog:
        sources = catalog.sources()
        files = {image.file.path for image in catalog.images_with("path", sources)}
    return _relative(paths, sources, files)


def _relative(paths: Sequence[str], sources: Sequence[str], files: Container[str]) -> list[str]:
    """From the folder that holds all the sources, or in full if there is none. A key is itself."""
    parted = [source.rstrip(separator_in(source)).split(separator_in(source)) for source in sources]
    folders = [
        names[:-1] if source in files else names
        for source, names in zip(sources, parted, strict=True)
    ]
    is_one_store = len({store_of(source) for source in sources}) == 1
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    depth = len(list(shared)) if is_one_store else 0
    return [key_of(path) or "/".join(path.split(separator_in(path))[depth:]) for path in paths]
