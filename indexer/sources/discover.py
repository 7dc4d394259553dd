"""Lists the files of sources: folders, single files, archives and object storage."""

import os
from collections.abc import Iterable

from indexer.access import remote
from indexer.access.files import FileSource
from indexer.access.names import PathSet, is_archive, is_url, source_name
from indexer.errors import InputError, SourceOfflineError
from indexer.media import formats
from indexer.progress import OnProgress, Progress, silent
from indexer.sources.folders import walk_folders
from indexer.sources.members import open_archives
from indexer.sources.presence import for_each
from indexer.sources.scan import Scan, unreadable
from indexer.sources.system import reason_to_hide_name
from indexer.store.catalog import Catalog
from indexer.store.files import CATALOG
from indexer.store.records import Problem, SourceFile, Stamp

_SOLID_SUFFIXES = (".7z", ".rar", ".tar.bz2", ".tar.xz", ".tar.zst")


def discover(
    roots: Iterable[str],
    index_path: str,
    progress: OnProgress,
    catalog: Catalog | None = None,
    all_archives: bool = False,
) -> Scan:
    """List the files under `roots`, as `source_name` spells them. A missing one yields nothing."""
    scan = Scan(sorted(set(roots)))
    walk_folders(scan, index_path, progress)
    for url in filter(is_url, scan.roots):
        progress(Progress("Listing objects", len(scan.files)))
        _list_store(scan, url)
    open_archives(scan, catalog, progress, all_archives)
    return scan


def list_files(
    source: str, progress: OnProgress = silent
) -> tuple[list[SourceFile], list[Problem]]:
    """The images of a source, in order; and what could not be listed.

    Those in every archive count, since a check for leaks must leave none out.
    """
    scan = discover([source_name(source)], os.devnull, progress, all_archives=True)
    if scan.missing:
        raise InputError(f"{source} does not exist. Name a folder or an archive of images.")
    reasons = for_each(reason_to_leave, (scan.files[path] for path in sorted(scan.files)))
    problems = [*scan.problems, *filter(None, reasons.values())]
    files = [file for file, reason in reasons.items() if not reason]
    return files, [problem for problem in problems if problem.failed]


def list_images(folder: str) -> list[str]:
    """The paths of the plain files under a folder that an index would read, in order."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder. Name one that holds images.")
    walk_folders(scan := Scan([os.path.realpath(folder)]), os.devnull, silent)
    return [path for path in sorted(scan.files) if not reason_to_leave(scan.files[path])]


def reason_to_leave(file: SourceFile) -> Problem | None:
    """Why a file is not worth decoding, or None."""
    if reason := formats.unsupported_reason(file.path):
        return Problem(file.path, reason)
    if (suffix := formats.suffix_of(file.path)) in formats.MEDIA_SUFFIXES:
        return None
    if is_archive(file.path):
        return Problem(file.path, "an archive among pictures; name it to index the images in it")
    if file.path.lower().endswith(_SOLID_SUFFIXES):
        return Problem(file.path, "it cannot be read in place; repack it as .zip or .tar")
    # To close a catalog's file would drop every lock that this process has on it.
    is_catalog = os.path.basename(file.real_path).startswith(CATALOG)
    # A data set has a caption or a label beside each image, and each look would be a download.
    is_sidecar = suffix and isinstance(file.source, FileSource)
    try:
        if not (is_catalog or is_sidecar) and formats.starts_like_an_image(file.source):
            return None
    except OSError as error:
        return unreadable(file.path, error)
    return Problem(file.path, "not an image", stamp=file.stamp)


def _list_store(scan: Scan, root: str) -> None:
    try:
        objects = remote.list_objects(root)
    except FileNotFoundError:
        objects = {}
    except OSError as error:
        raise SourceOfflineError(
            f"Cannot list {root}: {error.strerror}. Nothing was changed. Check the address, the "
            "connection and the credentials."
        ) from None
    if not objects:
        scan.missing.add(root)
    named, hidden = PathSet(other for other in scan.roots if other.startswith(f"{root}/")), {}
    for url, facts in objects.items():
        names = url.removeprefix(root).split("/")
        for depth, reason in enumerate(map(reason_to_hide_name, names)):
            if reason and url not in named:
                hidden[root + "/".join(names[: depth + 1])] = reason
                break
        else:
            scan.files[url] = SourceFile(url, Stamp(*facts))
    scan.problems += map(Problem, hidden, hidden.values())
