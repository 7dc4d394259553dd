"""Learns and lists labels."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from indexer.aliases import StrPath
from indexer.cores import worker_count
from indexer.ingest import learning
from indexer.ingest.learning import LearnReport
from indexer.ingest.run import open_run
from indexer.labels.listing import ImageLabels, list_labels
from indexer.labels.options import LearnOptions
from indexer.labels.records import Records
from indexer.progress import OnProgress, silent
from indexer.store.snapshot import Snapshot
from lookalike.api.paths import Paths, index_folder, listed_paths, optional_path
from lookalike.output.tables import write_labels

if TYPE_CHECKING:
    from indexer.labels.train.suspects import Suspect


def learn(
    labels: StrPath | Records | None = None,
    index: StrPath | None = None,
    *,
    attributes: StrPath | None = None,
    among: StrPath | None = None,
    method: str | None = None,
    categorical: Iterable[str] = (),
    stored: Iterable[str] = (),
    tags: Iterable[str] = (),
    wait: float = 0,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> LearnReport:
    """Store labels, and predict them for the other images.

    They are a table's path, a folder of categories, a mapping from images to labels, rows, or a
    DataFrame.
    """
    given = optional_path(labels) if isinstance(labels, str | os.PathLike) else labels
    described, listed = map(optional_path, (attributes, among))
    fields = ((n,) if isinstance(n, str) else tuple(n) for n in (categorical, stored, tags))
    with open_run(index_folder(index), workers, progress, wait) as run:
        return learning.learn(run, given, LearnOptions(described, listed, method, *fields))


def unlearn(
    field: str,
    index: StrPath | None = None,
    *,
    paths: Paths = (),
    workers: int | None = None,
    progress: OnProgress = silent,
) -> LearnReport:
    """Forget a field, or only its labels for the images at or under `paths`."""
    with open_run(index_folder(index), workers, progress) as run:
        return learning.unlearn(run, field, listed_paths(paths))


def labels(paths: Paths = (), index: StrPath | None = None) -> Iterator[ImageLabels]:
    """The given and predicted labels of the images at or under `paths`, or of all."""
    return list_labels(Snapshot.open(index_folder(index)), listed_paths(paths))


def suspects(
    paths: Paths = (),
    index: StrPath | None = None,
    *,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> list["Suspect"]:
    """The given labels that cross-validation disputes, and the outliers, the worst first."""
    from indexer.labels.train.suspects import find_suspects  # scikit-learn is slow to import.

    with closing(Snapshot.open(index_folder(index))) as snapshot:
        return find_suspects(snapshot, listed_paths(paths), worker_count(workers), progress)


def export_labels(
    file: StrPath, index: StrPath | None = None, *, paths: Paths = (), predicted: bool = False
) -> int:
    """Write the given labels as a table that `learn` reads, and return its number of rows."""
    with closing(Snapshot.open(index_folder(index))) as snapshot:
        return write_labels(listed_paths(file)[0], snapshot, listed_paths(paths), predicted)
