"""Says what the user's decisions mean for some files, which may have moved or changed since."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from indexer.arrays import Bools
from indexer.errors import InputError
from indexer.store.decisions import DecidedFile, Decision, Kind
from indexer.store.records import KnownImage

CHOSEN = "you chose to keep it"

_UNNAMED = -1  # the side of a file that a decision does not speak of

# By what a file is recognised, the surest first. A file that is edited in place is still the one to
# keep, but may now be a copy.
_SAME_FILE = [attrgetter("path", "digest"), attrgetter("id", "digest")]
_TRAITS: dict[Kind, Sequence[Callable[[DecidedFile], Hashable]]] = {
    "keep": [*_SAME_FILE, attrgetter("path"), attrgetter("digest")],
    "apart": [*_SAME_FILE, attrgetter("digest")],
}


def to_keep(images: Sequence[KnownImage], keep: int) -> list[DecidedFile]:
    """The files of a decision that the image with that id is the one to keep."""
    _require_among(images, [keep])
    return [_decided(image, int(image.id == keep)) for image in images]


def set_apart(images: Sequence[KnownImage], ids: Collection[int]) -> list[DecidedFile]:
    """The files of a decision that each image with one of these ids is a copy of no other."""
    _require_among(images, ids)
    sides = {id_: side for side, id_ in enumerate(ids, 1)}
    return [_decided(image, sides.get(image.id, 0)) for image in images]


class Ruling(NamedTuple):
    """One decision, with the side that it gives to each of some files."""

    decision: Decision
    sides: "np.ndarray"

    def covers(self, files: Sequence[int]) -> int:
        return int(np.count_nonzero(self.sides[list(files)] != _UNNAMED))


class Rulings(NamedTuple):
    """All that was decided about some files, which go by their places in that list."""

    files: int
    all: list[Ruling]  # the earliest first

    def apart_from(self, file: int) -> Bools:
        apart = np.zeros(self.files, bool)
        for decision, sides in self.all:
            if decision.kind == "apart" and sides[file] != _UNNAMED:
                apart |= (sides != sides[file]) & (sides != _UNNAMED)
        return apart

    def choice(self, files: Sequence[int]) -> tuple[int, Ruling] | None:
        """The latest choice among these. One that was made in another group counts for less."""
        choices = [
            (files[n], ruling)
            for ruling in self.all
            if ruling.decision.kind == "keep"
            for n in np.flatnonzero(ruling.sides[list(files)] == 1).tolist()
        ]
        return max(reversed(choices), key=lambda each: each[1].covers(files) > 1, default=None)


class Decisions:
    def __init__(self, stored: Sequence[Decision]) -> None:
        self._naming: dict[str, dict[int, Decision]] = defaultdict(dict)  # by digest or path
        for decision in stored:
            for file in decision.files:
                for name in (file.digest, file.path):
                    self._naming[name][decision.number] = decision

    def naming(self, images: Sequence[KnownImage]) -> tuple[Decision, ...]:
        """Those that may speak of any of them, the earliest first."""
        found: dict[int, Decision] = {}
        for image in images if self._naming else ():
            for name in (image.digest.hex(), image.file.path):
                found |= self._naming.get(name, {})
        return tuple(found[number] for number in sorted(found))

    def about(self, images: Sequence[KnownImage]) -> Rulings:
        files = [_decided(image, _UNNAMED) for image in images]
        rulings = [Ruling(each, np.array(_sides(each, files))) for each in self.naming(images)]
        return Rulings(len(images), rulings)


def _sides(decision: Decision, files: Sequence[DecidedFile]) -> list[int]:
    sides, unused = [_UNNAMED] * len(files), dict(enumerate(decision.files))
    for trait in _TRAITS[decision.kind]:
        numbers = {trait(file): number for number, file in unused.items()}
        for at, file in enumerate(files):
            if sides[at] == _UNNAMED and trait(file) in numbers:
                sides[at] = unused.pop(numbers.pop(trait(file))).side
    if decision.kind == "keep":
        return sides
    of_twin = {file.digest: file.side for file in decision.files}
    return [
        of_twin.get(file.digest, side) if side == _UNNAMED else side
        for file, side in zip(files, sides, strict=True)
    ]


def _decided(image: KnownImage, side: int) -> DecidedFile:
    return DecidedFile(image.id, image.file.path, image.digest.hex(), side)


def _require_among(images: Sequence[KnownImage], ids: Collection[int]) -> None:
    if len(images) < 2 or not ids or not {image.id for image in images}.issuperset(ids):
        raise InputError("Give the ids of two or more files, and decide about some of those.")
