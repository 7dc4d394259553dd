"""Finds copies."""

from contextlib import closing

from indexer.aliases import StrPath
from indexer.progress import OnProgress, silent
from indexer.store.decisions import read_decisions
from indexer.store.snapshot import Snapshot
from lookalike.api.paths import index_folder, listed_paths
from lookalike.api.searching import open
from search.duplicates.leaks import find_leaks
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import DuplicatesReport
from search.searcher import Searcher
from search.shards import Shards


def duplicates(
    index: StrPath | None = None,
    *,
    against: StrPath | None = None,
    only: str | None = None,
    keep_in: StrPath | None = None,
    workers: int | None = None,
    model_dir: StrPath | None = None,
    progress: OnProgress = silent,
) -> DuplicatesReport:
    """Group the copies in the index, or find which images of another folder it already has."""
    if against is None:
        with open(index, workers=workers) as opened:
            groups = opened.duplicates(progress, only=only, keep_in=keep_in)
        return DuplicatesReport(groups, [], decisions=len(read_decisions(index_folder(index))))
    with (
        closing(Snapshot.open(index_folder(index))) as snapshot,
        closing(Searcher(Shards.of([snapshot]), workers, model_dir)) as searcher,
        searcher.shards.suspecting_damage(),
    ):
        return find_leaks(
            searcher, listed_paths(against)[0], DuplicateOptions(only, keep_in), progress
        )
