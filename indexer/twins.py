"""Tells by their paths which of several identical files became which."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

_BACKUP_WORDS = frozenset("backup backups bak orig original originals".split())
_VERSION_WORDS = _BACKUP_WORDS | frozenset("copy edit edited new old temp tmp".split())


class Twin(NamedTuple):
    path: str
    modified: int = 0  # A move keeps this time.


_Clue = Callable[[Twin], Hashable]


def pair_twins(before: Sequence[Twin], after: Sequence[Twin]) -> list[tuple[int, int]]:
    """Pairs of a place in `before` and one in `after`, until one of the two runs out.

    The clues come in order of strength. At first a clue counts only if it singles out one file on
    each side. Files that no clue tells apart are then paired in the order of their paths.
    """
    if len(before) == len(after) == 1:
        return [(0, 0)]
    left = [dict(sorted(enumerate(side), key=lambda each: each[1])) for side in (before, after)]
    clues, pairs = list(_clues(before, after)), []
    for must_single_out in (True, False):
        for clue in clues:
            groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
            for side, twins in enumerate(left):
                for place, twin in twins.items():
                    groups[clue(twin)][side].append(place)
            for olds, news in groups.values():
                if not must_single_out or len(olds) == len(news) == 1:
                    for old, new in zip(olds, news, strict=False):
                        pairs.append((old, new))
                        del left[0][old], left[1][new]
            if not all(left):
                return pairs
    return pairs


def is_version_of(version: str, path: str) -> bool:
    """Whether a file is named as a backup or a draft of another.

    For 1.jpg, such names are 1.jpg_original, 1.bak, "1 copy.jpg" and Originals/1.jpg.
    """
    (its_folder, its_name), (folder, name) = os.path.split(version), os.path.split(path)
    if its_name == name:
        folders = set(its_folder.split(os.sep)) - set(folder.split(os.sep))
        return bool(_BACKUP_WORDS & _words(" ".join(folders)))
    stem = os.path.splitext(name)[0]
    ending = its_name.removeprefix(stem)
    if its_folder != folder or ending == its_name or ending[:1].isalnum():
        return False
    return its_name.startswith(name) or bool(_VERSION_WORDS & _words(ending))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


def _clues(before: Sequence[Twin], after: Sequence[Twin]) -> Iterator[_Clue]:
    names = [{n for twin in side for n in twin.path.split(os.sep)} for side in (before, after)]
    kept = names[0] & names[1]
    depth = max((twin.path.count(os.sep) for twin in (*before, *after)), default=0)

    def names_from(start: int, stop: int | None) -> _Clue:
        return lambda twin: tuple(twin.path.split(os.sep)[start:stop])

    yield lambda twin: twin.path
    # A renamed file or folder, at any depth, has a name that the other side lacks.
    yield lambda twin: tuple(name for name in twin.path.split(os.sep) if name in kept)
    yield from (names_from(-count, None) for count in range(depth, 1, -1))
    yield lambda twin: twin.modified
    yield from (names_from(-count - 1, -1) for count in range(depth, 0, -1))
    yield names_from(-1, None)
    yield lambda twin: None
