"""Finds which images of a folder are already in an index."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from indexer.errors import InputError, LookalikeError
from indexer.media.reading import kind_of
from indexer.progress import OnProgress, counting
from indexer.sources.discover import PathSet, list_images
from indexer.store.records import Problem
from search.duplicates.finding import Duplicates
from search.options import SearchOptions
from search.results import Hit
from search.searcher import Searcher

_FIRST_DEPTH = 20


@dataclass(frozen=True)
class DuplicatesReport:
    groups: list[Duplicates]
    failed: list[Problem]  # files of the other folder that could not be checked


def find_leaks(searcher: Searcher, folder: str, progress: OnProgress) -> DuplicatesReport:
    """Each group is one file of the folder, and then its copies elsewhere in the index."""
    paths, failed = list_images(folder, progress)
    inside, groups = PathSet([os.path.realpath(folder)]), []
    with searcher.snapshots[0].catalog() as catalog:
        if all(source in inside for source in catalog.sources()):
            raise InputError(
                f"All that is indexed lies within {folder}, so nothing is left to check it "
                "against. Name the other folder, or leave out --against."
            )
    if not paths:
        raise InputError(f"There are no images in {folder}. Name a folder that holds some.")
    outcomes = searcher.search_each(paths, SearchOptions(_FIRST_DEPTH, rerank=False))
    checked = counting(outcomes, progress, "Checking images", len(paths))
    for path, hits in zip(paths, checked, strict=True):
        if isinstance(hits, LookalikeError):
            reason = str(hits).removeprefix(f"Cannot read {path}: ").removesuffix(".")
            failed.append(Problem(path, reason, failed=True))
            continue
        depth = _FIRST_DEPTH
        # If the folder is itself indexed, its own copies may hide those elsewhere.
        while not (copies := _copies(path, hits, inside)) and len(hits) == depth and hits[-1].copy:
            hits = searcher.search(path, SearchOptions(depth := 4 * depth, rerank=False))
        if copies:
            found = [hit.path for hit in copies]
            groups.append(Duplicates([path, *found], found[0], [None, *(h.id for h in copies)]))
    return DuplicatesReport(groups, failed)


def _copies(path: str, hits: Sequence[Hit], inside: PathSet) -> list[Hit]:
    """A link to an indexed file counts: splits are often made of links."""
    alike = (hit for hit in hits if kind_of(hit.path) is kind_of(path))
    return [hit for hit in alike if hit.copy and hit.path not in inside]
