"""Tells by their paths which of several identical files became which."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

_BACKUP_WORDS = frozenset("backup backups bak orig original originals".split())
_VERSION_WORDS = _BACKUP_WORDS | frozenset(
    "copia copie copy kopie crop cropped edit edited final fixed new old retouched temp tmp".split()
)


class Twin(NamedTuple):
    path: str
    modified: int = 0  # A move keeps this time.


_Clue = Callable[[Twin], Hashable]


def pair_twins(
    before: Sequence[Twin], after: Sequence[Twin], guess: bool = True
) -> list[tuple[int, int]]:
    """Pairs of a place in `before` and one in `after`.

    The clues come in order of strength. At first a clue counts only if it singles out one file on
    each side. To `guess` is to go on, in the order of the paths, until one side runs out.
    """
    if len(before) == len(after) == 1:
        return [(0, 0)]
    left = [dict(sorted(enumerate(side), key=lambda each: each[1])) for side in (before, after)]
    earlier = {name for twin in before for name in twin.path.split(os.sep)}
    for place, twin in list(left[1].items()):  # Where there is a choice, a backup is not it.
        new_names = set(twin.path.split(os.sep)) - earlier
        if len(left[1]) > len(before) and _BACKUP_WORDS & _words(" ".join(new_names)):
            del left[1][place]
    pairs = []

    def pair_by(clue: _Clue, must_single_out: bool) -> None:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, twins in enumerate(left if all(left) else ()):
            for place, twin in twins.items():
                groups[clue(twin)][side].append(place)
        for olds, news in groups.values():
            if not must_single_out or len(olds) == len(news) == 1:
                for old, new in zip(olds, news, strict=False):
                    pairs.append((old, new))
                    del left[0][old], left[1][new]

    by_path = list(_path_clues(before, after))
    for clue in (lambda twin: twin.path, lambda twin: twin.modified, *by_path):
        pair_by(clue, must_single_out=True)
    for clue in (*by_path, lambda twin: None) if guess else ():
        pair_by(clue, must_single_out=False)
    return pairs


def is_version_of(version: str, path: str) -> bool:
    """Whether a file is named as a backup or a draft of another.

    For 1.jpg, such names are 1.jpg_original, 1.bak, "Copy of 1.jpg" and Originals/1.jpg.
    """
    (its_folder, its_name), (folder, name) = os.path.split(version), os.path.split(path)
    stem = re.escape(os.path.splitext(name)[0])
    rest, holds_stem = re.subn(rf"(?<![^\W_]){stem}(?![^\W_])", "", its_name, count=1)
    if not holds_stem:
        return False
    if its_folder != folder:
        folders = set(its_folder.split(os.sep)) - set(folder.split(os.sep))
        return bool(_BACKUP_WORDS & _words(" ".join(folders)))
    extended = its_name.startswith(name) or bool(re.match(r" ?\(\d+\)\.", rest))
    return extended or bool(_VERSION_WORDS & _words(rest))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


def _path_clues(before: Sequence[Twin], after: Sequence[Twin]) -> Iterator[_Clue]:
    names = [{n for twin in side for n in twin.path.split(os.sep)} for side in (before, after)]
    kept = names[0] & names[1]
    depth = max((twin.path.count(os.sep) for twin in (*before, *after)), default=0)

    def names_from(start: int, stop: int | None) -> _Clue:
        return lambda twin: tuple(twin.path.split(os.sep)[start:stop])

    # A renamed file or folder, at any depth, has a name that the other side lacks.
    yield lambda twin: tuple(name for name in twin.path.split(os.sep) if name in kept)
    yield from (names_from(-count, None) for count in range(depth, 1, -1))
    yield from (names_from(-count - 1, -1) for count in range(depth, 0, -1))
    yield names_from(-1, None)
