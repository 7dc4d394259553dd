"""Changes to an index that need no image to be read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from indexer.access.names import PathSet, separator_in, source_name
from indexer.errors import InputError
from indexer.ingest.merging import merge_packs, merge_segments
from indexer.progress import OnProgress, Progress, silent
from indexer.sources.presence import is_there
from indexer.store.edits import EditableCatalog
from indexer.store.files import IndexFolder, StoredFile
from indexer.store.previews import forget_stale_previews
from indexer.store.schema import RELEARNING, REPAIRING
from indexer.store.writer import Writer, open_writer


@dataclass(frozen=True)
class CompactReport:
    segments_before: int
    segments: int
    bytes_freed: int


def compact_index(folder: IndexFolder, progress: OnProgress) -> CompactReport:
    with open_writer(folder) as writer:
        generation = writer.catalog.generation()
        if generation is None:
            return CompactReport(0, 0, 0)
        writer.require_intact()
        before, size = writer.catalog.segments(generation), _data_bytes(writer)
        merge_segments(writer, generation, progress, everything=True)
        merge_packs(writer, progress, everything=True)
        forget_stale_previews(folder, writer.catalog)
        after = writer.catalog.segments(generation)
        return CompactReport(len(before), len(after), max(size - _data_bytes(writer), 0))


def _data_bytes(writer: Writer) -> int:
    return sum(file.size for file in writer.catalog.files().values())


def remove_images(folder: IndexFolder, paths: Sequence[str], wait: float) -> int:
    """Forget the images at or under each path, and return their number."""
    with open_writer(folder, wait=wait) as writer:
        catalog = writer.catalog
        ids: set[int] = set()
        folders = []
        for given in paths:
            path, images = catalog.look_up(given)
            ids.update(image.id for image in images)
            if [image.file.path for image in images] != [path] or catalog.sources(path):
                folders.append(path)
        for path in folders:
            catalog.forget_sources(path)
            catalog.forget_problems(path)
        catalog.clear_problems(image.file.path for image in catalog.images_with("id", ids))
        catalog.delete_images(list(ids))
        catalog.hand_over_labels()
        writer.commit()
        forget_stale_previews(folder, catalog)
        if generation := catalog.generation():
            merge_segments(writer, generation, silent)
        merge_packs(writer, silent)
        return len(ids)


def relocate_images(folder: IndexFolder, old: str, new: str) -> int:
    """Point the index at a folder's new place, and return the number of images in it."""
    with open_writer(folder) as writer:
        count = _relocate(writer.catalog, old, new)
        writer.commit()
        return count


def follow_relinked_sources(catalog: EditableCatalog) -> None:
    """A folder that moved and left a link behind is known by its real path from now on."""
    for source in catalog.sources():
        is_moved = os.path.isdir(source) and os.path.realpath(source) != source
        if is_moved and source in catalog.sources():
            with suppress(InputError):  # The link leads somewhere else altogether.
                _relocate(catalog, source, source)


def _relocate(catalog: EditableCatalog, old: str, new: str) -> int:
    old, images = catalog.look_up(old)
    new = source_name(new)

    def renamed(path: str) -> str:
        names = filter(None, path[len(old) :].split(separator_in(old)))
        return separator_in(new).join([new.rstrip(separator_in(new)), *names]) or new

    files = {i.id: i.file._replace(path=renamed(i.file.path), target=None) for i in images}
    if any(i.file.key is not None or i.file.holder not in PathSet([old]) for i in images[:1]):
        raise InputError(f"{old} cannot move by itself. Name a folder, a file or a whole archive.")
    if not any(map(is_there, dict.fromkeys(file.holder for file in files.values()))):
        raise InputError(
            f"{new} holds none of the files that were indexed from {old}. "
            "Name the folder that took its place."
        )
    for image in catalog.images_with("path", (file.path for file in files.values())):
        if image.id not in files:
            raise InputError(
                f"{image.file.path} is indexed already. To keep only the new folder, "
                "forget the old one with 'lookalike remove'."
            )
    problems, sources = catalog.problems(old), catalog.sources(old)
    opened = [a for a in catalog.archives().values() if a.path in PathSet([old])]
    catalog.repoint_images(files)
    catalog.retired.relocate(old, renamed)
    catalog.forget_sources(old)
    catalog.forget_problems(old)
    catalog.remember_archives([new], [a._replace(path=renamed(a.path)) for a in opened])
    catalog.add_sources(list(map(renamed, sources)) or [new])
    catalog.add_problems(replace(problem, path=renamed(problem.path)) for problem in problems)
    return len(files)


def discard_damage(writer: Writer, progress: OnProgress) -> list[str]:
    """Unlist damaged files. Their images keep their ids, and wait to be read again.

    Returns notes on what cannot be made again from the images.
    """
    catalog = writer.catalog
    catalog.set_setting(REPAIRING, True)

    def damaged(file: StoredFile) -> bool:
        progress(Progress("Checking files"))
        return writer.folder.damage(file, thorough=True) is not None

    for generation in filter(None, (catalog.generation(), catalog.generation(active=False))):
        if damaged(generation.encoder):
            catalog.drop_generation(generation)
        for segment in catalog.segments(generation):
            if any(map(damaged, segment.files)):
                catalog.abandon_segment(segment)
    catalog.drop_chunks(chunk for chunk in catalog.chunks() if damaged(chunk.file))
    if (predictors := catalog.predictors_file()) and damaged(predictors):
        catalog.set_predictors(None)
        catalog.set_setting(RELEARNING, True)
    notes = []
    if lost := [
        key for pack in catalog.pack_files() if damaged(pack) for key in writer.salvage(pack)
    ]:
        notes.append(
            f"The index's copies of {len(lost):,} images, such as {lost[0]!r}, were damaged. "
            "Put them again; 'lookalike status --problems' lists them."
        )
    for record in catalog.detectors.records():
        if damaged(catalog.files()[record.file]):
            catalog.drop_detector(record)
            notes.append(f"The detector {record.name!r} was damaged. Train it again.")
    return notes
