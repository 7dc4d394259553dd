"""Builds an index, and looks after it."""

import os

from indexer.aliases import StrPath
from indexer.choices import TIMEOUT_SECONDS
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
    progress: OnProgress = silent,
) -> BuildReport:
    """Create an index of the images in `folders`, or bring it up to date with them.

    With no folders, all that were indexed earlier are brought up to date. `model` is
    "dinov2-small", the default for a new index, or "none", which needs no download. `text`
    turns search by words on or off for this index. `detail` says which images get tiles: "auto",
    "low" or "high".
    """
    options = BuildOptions(
        model, model_dir, workers, timeout, retry_failed, repair, text, preset, scheduler, detail
    )
    roots = [os.path.realpath(path) for path in listed_paths(folders)]
    return build_index(roots, index_folder(index), options, progress)


def compact(index: StrPath | None = None, *, progress: OnProgress = silent) -> CompactReport:
    """Merge the segments, and give back the space of removed images."""
    return compact_index(index_folder(index), progress)


def remove(paths: Paths, index: StrPath | None = None) -> int:
    """Forget images, or folders of them, and return how many. The files are not touched."""
    return remove_images(index_folder(index), listed_paths(paths))


def relocate(old: StrPath, new: StrPath, index: StrPath | None = None) -> int:
    """Point the index at a folder that has moved, and return how many images it holds."""
    return relocate_images(index_folder(index), *listed_paths([old, new]))
