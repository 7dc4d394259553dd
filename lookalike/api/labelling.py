"""Learns and lists labels."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from indexer.aliases import StrPath
from indexer.ingest import learning
from indexer.ingest.learning import LearnReport
from indexer.ingest.run import open_run
from indexer.labels.listing import ImageLabels, list_labels
from indexer.labels.options import LearnOptions
from indexer.progress import OnProgress, silent
from indexer.store.snapshot import Snapshot
from lookalike.api.paths import Paths, index_folder, listed_paths, optional_path
from lookalike.output.tables import write_labels


def learn(
    labels: StrPath | None = None,
    index: StrPath | None = None,
    *,
    attributes: StrPath | None = None,
    among: StrPath | None = None,
    method: str | None = None,
    categorical: Iterable[str] = (),
    stored: Iterable[str] = (),
    workers: int | None = None,
    progress: OnProgress = silent,
) -> LearnReport:
    """Store the labels of a table or of a folder's subfolders, and predict them for the rest."""
    table, described, listed = map(optional_path, (labels, attributes, among))
    taught, kept = ((n,) if isinstance(n, str) else tuple(n) for n in (categorical, stored))
    with open_run(index_folder(index), workers, progress) as run:
        return learning.learn(run, table, LearnOptions(described, listed, method, taught, kept))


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


def export_labels(
    file: StrPath, index: StrPath | None = None, *, paths: Paths = (), predicted: bool = False
) -> int:
    """Write the given labels as a table that `learn` reads, and return its number of rows."""
    with closing(Snapshot.open(index_folder(index))) as snapshot:
        return write_labels(listed_paths(file)[0], snapshot, listed_paths(paths), predicted)
