"""Builds an index, and looks after it."""

from indexer.access.names import source_name
from indexer.aliases import StrPath
from indexer.choices import TIMEOUT_SECONDS, WAIT_SECONDS
from indexer.ingest.keyed import KeyedWriter
from indexer.ingest.maintenance import CompactReport, compact_index, relocate_images, remove_images
from indexer.ingest.update import BuildOptions, BuildReport, build_index
from indexer.progress import OnProgress, silent
from lookalike.api.paths import Paths, index_folder, listed_paths


def build(
    folders: Paths = (),
    index: StrPath | None = None,
    *,
    model: str | None = None,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    timeout: float = TIMEOUT_SECONDS,
    retry_failed: bool = False,
    repair: bool = False,
    text: bool | None = None,
    preset: str | None = None,
    scheduler: str | None = None,
    detail: str | None = None,
    wait: float = 0,
    progress: OnProgress = silent,
) -> BuildReport:
    """Create an index of the images in `folders`, or bring it up to date with them.

    Each may also be a file, an archive or a URL. With none, all that were indexed earlier are
    brought up to date. `model` is "dinov2-small", the default for a new index, "dinov2-base", or
    "none", which needs no download. `text` turns search by words on or off for this index.
    `detail` says which images get tiles: "auto", "low" or "high".
    """
    options = BuildOptions(
        model,
        model_dir,
        workers,
        timeout,
        retry_failed,
        repair,
        text,
        preset,
        scheduler,
        detail,
        wait,
    )
    roots = [source_name(path) for path in listed_paths(folders)]
    return build_index(roots, index_folder(index), options, progress)


def writer(
    index: StrPath | None = None,
    *,
    wait: float = WAIT_SECONDS,
    model: str | None = None,
    preset: str | None = None,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> KeyedWriter:
    """Put and delete images by key, in an index that is created if need be.

    As a context manager, it commits on leaving, and not on an exception. It waits for up to `wait`
    seconds for another writer, or with True for as long as that takes.
    """
    options = BuildOptions(model, model_dir, workers, preset=preset, wait=wait)
    return KeyedWriter(index_folder(index), options, progress)


def compact(index: StrPath | None = None, *, progress: OnProgress = silent) -> CompactReport:
    """Merge the segments, and give back the space of removed images."""
    return compact_index(index_folder(index), progress)


def remove(paths: Paths, index: StrPath | None = None, *, wait: float = 0) -> int:
    """Forget images, or folders of them, and return how many. The files are not touched."""
    return remove_images(index_folder(index), listed_paths(paths), wait)


def relocate(old: StrPath, new: StrPath, index: StrPath | None = None) -> int:
    """Point the index at a folder that has moved, and return how many images it holds."""
    return relocate_images(index_folder(index), *listed_paths([old, new]))
