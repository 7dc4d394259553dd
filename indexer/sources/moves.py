"""Recognises the files that were moved, and tells a move from an edit that left a backup."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from indexer.store.records import KnownImage, SourceFile
from indexer.twins import Twin, is_version_of, pair_twins

Moves = dict[KnownImage, SourceFile]


def find_moves(
    departures: Sequence[KnownImage],
    arrivals: Iterable[SourceFile],
    digest: Callable[[SourceFile], bytes | None],
    present: Mapping[str, SourceFile],
) -> Moves:
    """`present` holds every file that is there now, by its path.

    An image that was edited as well as moved keeps its old stamp, so that it is still read again.
    """
    twins: dict[bytes | None, tuple[list[KnownImage], list[SourceFile]]]
    twins = defaultdict(lambda: ([], []))
    for image in departures:
        twins[image.digest][0].append(image)
    sizes = {image.file.stamp.size for image in departures}
    arrived = set()
    for file in arrivals:
        arrived.add(file.path)
        if file.stamp.size in sizes:
            twins[digest(file)][1].append(file)
    moves: Moves = {}
    for images, files in (pair for pair in twins.values() if all(pair)):
        pairs = pair_twins([_twin(image.file) for image in images], list(map(_twin, files)))
        moves |= {images[old]: files[new] for old, new in pairs}
    moves = _without_backups(moves, present)
    departed_from = {image.file.path: image for image in departures}
    moves = _without_drafts(moves, departed_from)
    new = arrived - {file.path for file in moves.values()} - departed_from.keys()
    for image, file in moves.items():
        beside = os.path.join(os.path.dirname(file.path), os.path.basename(image.file.path))
        if beside in new and is_version_of(file.path, beside):
            moves[image] = present[beside]._replace(stamp=image.file.stamp)
            new.remove(beside)
    return moves


def _twin(file: SourceFile) -> Twin:
    return Twin(file.path, file.stamp.modified)


def _without_backups(moves: Moves, present: Container[str]) -> Moves:
    """An image stays at its path if that was edited, and its old bytes were only put aside."""
    came_from = {file.path: image.file.path for image, file in moves.items()}

    def is_backup(old: SourceFile, new: SourceFile) -> bool:
        if old.path not in present:
            return False
        if successor := came_from.get(old.path):
            return is_version_of(successor, old.path) and is_version_of(new.path, old.path)
        was_copied = new.stamp.modified > old.stamp.modified
        return was_copied or is_version_of(new.path, old.path)

    return {image: file for image, file in moves.items() if not is_backup(image.file, file)}


def _without_drafts(moves: Moves, departed_from: Mapping[str, KnownImage]) -> Moves:
    """An image also stays at its path if a draft or a backup of it is moved over it."""

    def is_draft(old: SourceFile, new: SourceFile) -> bool:
        replaced = departed_from.get(new.path)
        return replaced is not None and replaced not in moves and is_version_of(old.path, new.path)

    return {image: file for image, file in moves.items() if not is_draft(image.file, file)}
