"""Says what the user's decisions mean for some files, which may have moved or changed since."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from indexer.arrays import Bools
from indexer.errors import InputError
from indexer.store.decisions import DecidedFile, Decision
from indexer.store.records import KnownImage

CHOSEN = "you chose to keep it"

_UNNAMED = -1  # the side of a file that a decision does not speak of

# By what a file is recognised, the surest first. Its path alone finds one that was edited in place.
_TRAITS: Sequence[Callable[[DecidedFile], Hashable]] = (
    attrgetter("path", "digest"),
    attrgetter("digest", "modified", "changed"),
    attrgetter("digest", "modified"),
    lambda file: (file.digest, os.path.basename(file.path)),
    attrgetter("path"),
    attrgetter("digest"),
)


def to_keep(images: Sequence[KnownImage], keep: int) -> list[DecidedFile]:
    """The files of a decision that the image with that id is the one to keep."""
    _require_among(images, [keep])
    return [_decided(image, int(image.id == keep)) for image in images]


def set_apart(images: Sequence[KnownImage], ids: Collection[int]) -> list[DecidedFile]:
    """The files of a decision that each image with one of these ids is a copy of no other."""
    _require_among(images, ids)
    apart = set(ids)
    return [_decided(image, side * (image.id in apart)) for side, image in enumerate(images, 1)]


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

    def torn(self, files: Sequence[int]) -> set[int]:
        """Those of them that were set apart from another of them."""
        found = set[int]()
        for decision, sides in self.all:
            own = sides[list(files)]
            if decision.kind == "apart" and len(set(own.tolist()) - {_UNNAMED}) > 1:
                found.update(compress(files, own > 0))
        return found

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
    """Of twins that cannot be told apart, each may be the one that was chosen or set apart."""
    sides: dict[int, int] = {}
    unused = dict(enumerate(decision.files))
    for trait in _TRAITS:
        earlier = _singled_out(unused, trait)
        now = _singled_out({at: f for at, f in enumerate(files) if at not in sides}, trait)
        sides |= {now[key]: unused.pop(earlier[key]).side for key in now.keys() & earlier.keys()}
    left = {file.digest: file.side for file in sorted(unused.values(), key=attrgetter("side"))}
    twins = {file.digest: file.side for file in decision.files}

    def guess(at: int, digest: str) -> int:
        if decision.kind == "keep":
            return left.get(digest, _UNNAMED)
        is_doubtful = left.get(digest, 0) > 0
        return len(decision.files) + 1 + at if is_doubtful else twins.get(digest, _UNNAMED)

    return [sides[at] if at in sides else guess(at, f.digest) for at, f in enumerate(files)]


def _singled_out(
    files: Mapping[int, DecidedFile], trait: Callable[[DecidedFile], Hashable]
) -> dict[Hashable, int]:
    """The traits that only one of them has."""
    counts = Counter(map(trait, files.values()))
    return {trait(file): at for at, file in files.items() if counts[trait(file)] == 1}


def _decided(image: KnownImage, side: int) -> DecidedFile:
    return DecidedFile(image.file.path, image.digest.hex(), *image.file.stamp[1:], side)


def _require_among(images: Sequence[KnownImage], ids: Collection[int]) -> None:
    if len(images) < 2 or {image.id for image in images}.isdisjoint(ids):
        raise InputError(
            "A decision needs two or more files that are still in the index, and must name one of "
            "those. Look for duplicates again if files have gone."
        )
