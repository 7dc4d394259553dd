"""Puts the members of archives in a scan, in place of the archives."""

from collections.abc import Iterable

from indexer.access.archives import BadArchiveError, list_archive
from indexer.access.names import PathSet, is_archive, is_url, separator_in
from indexer.media import formats
from indexer.progress import OnProgress, Progress
from indexer.sources.presence import for_each
from indexer.sources.scan import Scan, unreadable
from indexer.sources.system import reason_to_hide_name
from indexer.store.catalog import Catalog
from indexer.store.records import ArchiveRecord, InArchive, Problem, SourceFile, Stamp

_AT_ONCE = 64


def open_archives(
    scan: Scan, catalog: Catalog | None, progress: OnProgress, everywhere: bool
) -> None:
    """One that the `catalog` has in full, and that has not changed, is not opened."""
    known = catalog.archives() if catalog else {}
    chosen = [scan.files.pop(file.path) for file in _wanted(scan, known, everywhere)]
    waiting = []
    for file in chosen:
        record = known.get(file.path)
        if catalog and record and (part := _remembered(catalog, file, record)):
            _join(scan, part)
        else:
            waiting.append(file)
    for start in range(0, len(waiting), _AT_ONCE):
        progress(Progress("Listing archives", start, len(waiting)))
        for part in for_each(_listed, waiting[start : start + _AT_ONCE]).values():
            _join(scan, part)


def _wanted(scan: Scan, known: Iterable[str], everywhere: bool) -> list[SourceFile]:
    """Those that were named, those in object storage, and those in a folder of shards.

    An archive among a folder's pictures is most likely a backup of them.
    """
    found = [file for file in scan.files.values() if is_archive(file.path)]
    if not found or everywhere:
        return found
    roots, named = PathSet(scan.roots), set(scan.roots)
    pictures = (path for path in scan.files if formats.suffix_of(path) in formats.MEDIA_SUFFIXES)
    of_shards = named - roots.around_any(pictures)
    known = set(known)
    of_shards |= {next(roots.around(path), "") for path in known}
    return [
        file
        for file in found
        if is_url(file.path) or file.path in known or of_shards & set(roots.around(file.path))
    ]


def _remembered(catalog: Catalog, archive: SourceFile, record: ArchiveRecord) -> Scan | None:
    if record.version != archive.stamp.version:
        return None
    files = {image.file.path: image.file for image in catalog.images_under(archive.path)}
    problems = catalog.problems(archive.path)
    is_settled = all(problem.stamp or not problem.failed for problem in problems)
    is_current = all(file.stamp.changed == record.version for file in files.values())
    if is_settled and is_current and len(files) + len(problems) == record.entries:
        return Scan([], files, problems, archives=[record])
    return None


def _listed(archive: SourceFile) -> Scan:
    part, version, separator = Scan([]), archive.stamp.version, separator_in(archive.path)
    problems: dict[str, Problem] = {}
    try:
        for names, steps, modified, refusal in list_archive(archive.path, archive.stamp.size):
            path = separator.join([archive.path, *names])
            hidden = next((n for n, name in enumerate(names) if reason_to_hide_name(name)), None)
            if hidden is not None:
                path = separator.join([archive.path, *names[: hidden + 1]])
                problems[path] = Problem(path, str(reason_to_hide_name(names[hidden])))
            elif not steps:  # an archive inside, of which the rest cannot be listed
                part.cannot_reach(Problem(path, str(refusal), failed=True))
            elif refusal:
                is_loss = is_archive(path) or formats.suffix_of(path) in formats.MEDIA_SUFFIXES
                problems[path] = Problem(
                    path, refusal, is_loss, Stamp(steps[-1].size, modified, version)
                )
            else:  # Of two with one name, the later counts, as it does when they are unpacked.
                stamp = Stamp(steps[-1].size, modified, version)
                part.files[path] = SourceFile(path, stamp, place=InArchive(len(names), steps))
    except BadArchiveError as error:
        part.cannot_reach(Problem(archive.path, str(error.strerror), failed=True))
    except OSError as error:
        part.cannot_reach(unreadable(archive.path, error))
    part.problems += (problem for path, problem in problems.items() if path not in part.files)
    entries = -1 if part.unreachable else len(part.files) + len(part.problems)
    part.archives.append(ArchiveRecord(archive.path, version, entries))
    return part


def _join(scan: Scan, part: Scan) -> None:
    scan.files |= part.files
    scan.problems += part.problems
    scan.unreachable += part.unreachable
    scan.archives += part.archives
