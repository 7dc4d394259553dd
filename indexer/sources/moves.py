"""Recognises the files that were moved, and tells a move from an edit that left a backup."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from indexer.store.records import KnownImage, SourceFile
from indexer.twins import Twin, is_version_of, pair_twins

Moves = dict[KnownImage, SourceFile]


def find_moves(
    departures: Sequence[KnownImage],
    arrivals: Iterable[SourceFile],
    digest: Callable[[str], bytes | None],
    present: Container[str],
) -> Moves:
    """`present` holds the path of every file that is there now."""
    twins: dict[bytes | None, tuple[list[KnownImage], list[SourceFile]]]
    twins = defaultdict(lambda: ([], []))
    for image in departures:
        twins[image.digest][0].append(image)
    sizes = {image.file.stamp.size for image in departures}
    for file in arrivals:
        if file.stamp.size in sizes:
            twins[digest(file.path)][1].append(file)
    moves: Moves = {}
    for images, files in (pair for pair in twins.values() if all(pair)):
        pairs = pair_twins([_twin(image.file) for image in images], list(map(_twin, files)))
        moves |= {images[old]: files[new] for old, new in pairs}
    moves = _without_backups(moves, present)
    return _without_drafts(moves, {image.file.path: image for image in departures})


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
