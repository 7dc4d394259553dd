"""The functions behind the commands. Each takes the index's folder, as `--index` does."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from indexer.arrays import Bytes, StrPath
from indexer.cores import worker_count
from indexer.errors import InputError
from indexer.ingest import detecting, learning
from indexer.ingest.detecting import Detections, DetectorReport
from indexer.ingest.learning import LearnReport
from indexer.ingest.maintenance import CompactReport, compact_index, relocate_images, remove_images
from indexer.ingest.run import open_run
from indexer.ingest.update import BuildOptions, BuildReport, build_index
from indexer.labels.listing import ImageLabels, list_labels
from indexer.labels.options import LearnOptions
from indexer.media.parts import ImageSource
from indexer.progress import OnProgress, silent
from indexer.saliency.learned import write_weights
from indexer.saliency.methods import method_named, saliency_map
from indexer.sources.discover import list_images
from indexer.store.damage import CheckReport, check_index
from indexer.store.files import IndexFolder
from indexer.store.records import Problem
from indexer.store.snapshot import Snapshot
from indexer.store.status import Status, read_status
from lookalike.index import Index
from lookalike.output.destinations import check_destination, drafting
from lookalike.output.tables import write_labels
from search.duplicates.leaks import find_leaks
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import DuplicatesReport
from search.searcher import Searcher

Paths = StrPath | Iterable[StrPath]

DEFAULT_INDEX = ".lookalike"


def build(
    folders: Paths = (),
    index: StrPath | None = None,
    *,
    model: str | None = None,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    timeout: float = BuildOptions.timeout,
    retry_failed: bool = False,
    repair: bool = False,
    text: bool | None = None,
    preset: str | None = None,
    scheduler: str | None = None,
    progress: OnProgress = silent,
) -> BuildReport:
    """Create an index of the images in `folders`, or bring it up to date with them.

    With no folders, all that were indexed earlier are brought up to date. `model` is
    "dinov2-small", the default for a new index, or "none", which needs no download. `text`
    turns search by words on or off for this index.
    """
    options = BuildOptions(
        model, model_dir, workers, timeout, retry_failed, repair, text, preset, scheduler
    )
    roots = [os.path.realpath(path) for path in _paths(folders)]
    return build_index(roots, _folder(index), options, progress)


def open(
    index: Paths | None = None, *, workers: int | None = None, model_dir: StrPath | None = None
) -> Index:
    """Open an index for searching, or several to be searched as one."""
    return Index(_paths(index or ()) or [_location(None)], workers, model_dir)


def status(index: StrPath | None = None) -> Status:
    """What the index holds, and which files it could not take."""
    return read_status(_folder(index))


def check(index: StrPath | None = None, *, progress: OnProgress = silent) -> CheckReport:
    """Verify every file of the index against its checksum."""
    return check_index(_folder(index), progress)


def compact(index: StrPath | None = None, *, progress: OnProgress = silent) -> CompactReport:
    """Merge the segments, and give back the space of removed images."""
    return compact_index(_folder(index), progress)


def remove(paths: Paths, index: StrPath | None = None) -> int:
    """Forget images, or folders of them, and return how many. The files are not touched."""
    return remove_images(_folder(index), _paths(paths))


def relocate(old: StrPath, new: StrPath, index: StrPath | None = None) -> int:
    """Point the index at a folder that has moved, and return how many images it holds."""
    return relocate_images(_folder(index), *_paths([old, new]))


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
    table, described, listed = map(_optional, (labels, attributes, among))
    taught, kept = ((n,) if isinstance(n, str) else tuple(n) for n in (categorical, stored))
    with open_run(_folder(index), workers, progress) as run:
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
    with open_run(_folder(index), workers, progress) as run:
        return learning.unlearn(run, field, _paths(paths))


def labels(paths: Paths = (), index: StrPath | None = None) -> Iterator[ImageLabels]:
    """The given and predicted labels of the images at or under `paths`, or of all."""
    return list_labels(Snapshot.open(_folder(index)), _paths(paths))


def export_labels(
    file: StrPath, index: StrPath | None = None, *, paths: Paths = (), predicted: bool = False
) -> int:
    """Write the given labels as a table that `learn` reads, and return its number of rows."""
    with closing(Snapshot.open(_folder(index))) as snapshot:
        return write_labels(_paths(file)[0], snapshot, _paths(paths), predicted)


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
            return DuplicatesReport(opened.duplicates(progress, only=only, keep_in=keep_in), [])
    with (
        closing(Snapshot.open(_folder(index))) as snapshot,
        closing(Searcher([snapshot], workers, model_dir)) as searcher,
        searcher.suspecting_damage(),
    ):
        return find_leaks(searcher, _paths(against)[0], DuplicateOptions(only, keep_in), progress)


def train_detector(
    name: str,
    index: StrPath | None = None,
    *,
    positive: StrPath | None = None,
    negative: StrPath | None = None,
    boxes: StrPath | None = None,
    method: str = "hog",
    workers: int | None = None,
    progress: OnProgress = silent,
) -> DetectorReport:
    """Learn a window detector from folders of examples or a table of boxes, into the index."""
    examples = detecting.ExampleSources(*map(_optional, (positive, negative, boxes)))
    return detecting.train(_folder(index), name, examples, method, workers, progress)


def run_detector(
    name: str,
    index: StrPath | None = None,
    *,
    min_score: float = detecting.MIN_SCORE,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan the index. Returns every still's boxes, and the files that could not be read."""
    with open_run(_folder(index), workers, progress) as run:
        return detecting.start(run, name, min_score)


def remove_detector(name: str, index: StrPath | None = None) -> None:
    detecting.forget(_folder(index), name)


def saliency(
    image: ImageSource,
    method: str | None = None,
    *,
    weights: StrPath | None = None,
    model_dir: StrPath | None = None,
) -> Bytes:
    """A grey map of the image's size, lighter where its subject is.

    The default method is "patches", or "learned" if there are `weights`.
    """
    return saliency_map(image, method_named(method, weights, model_dir))


def train_saliency(
    folder: StrPath,
    weights: StrPath,
    *,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> int:
    """Learn from each image in `folder` that has a NAME.mask.png, and return how many do."""
    from indexer.saliency.train.masks import train_weights  # scikit-learn is slow to import.

    check_destination(weights, ".npz", "saliency_weights")
    paths, threads = list_images(folder := os.fspath(folder))[0], worker_count(workers)
    learned, count = train_weights(folder, paths, model_dir, threads, progress)
    with drafting(weights) as draft, draft.open("wb") as file:
        write_weights(file, learned)
    return count


def serve(
    index: StrPath | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    workers: int | None = None,
    model_dir: StrPath | None = None,
    ready: Callable[[str], object] = str,
) -> None:
    """Serve the web page and the HTTP API until interrupted. `ready` is told the address."""
    try:
        from lookalike.web.server import run_server
    except ImportError as error:
        raise InputError(
            f"Cannot serve ({error}). Install Lookalike again with the extra [serve]."
        ) from None
    with open(index, workers=workers, model_dir=model_dir) as opened:
        run_server(opened, _location(index), host, port, token, ready)


def _optional(path: StrPath | None) -> str | None:
    return None if path is None else _paths(path)[0]


def _folder(index: StrPath | None) -> IndexFolder:
    return IndexFolder(_location(index))


def _location(index: StrPath | None) -> StrPath:
    return index or os.environ.get("LOOKALIKE_INDEX") or DEFAULT_INDEX


def _paths(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in listed:  # An unset shell variable must not stand for the current folder.
        raise InputError("A path is empty. Write . for the current folder.")
    return [os.path.expanduser(path) for path in listed]
