"""Applies the user's decisions to the groups that were found."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from indexer.cores import Map
from indexer.sources.presence import identity_of, is_as_indexed
from indexer.store.decisions import Decision
from indexer.store.snapshot import Snapshot
from search.duplicates.comparing import compare_indexed
from search.duplicates.decisions import CHOSEN, Decisions, Rulings
from search.duplicates.members import Comparer
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import DuplicateFile, Duplicates
from search.duplicates.settling import choose, described, judge

_SET_APART = "you said that it is not a copy"
_KEPT_ELSEWHERE = "it is the file to keep in another group"
_TORN = "you set it apart from another of these files"
_PERHAPS_CHOSEN = "it may be the one that you chose, since they have moved"

_Settle = Callable[[Sequence[DuplicateFile], DuplicateFile | None], Duplicates | None]


@dataclass(frozen=True)
class Reviewed:
    """What the decisions leave of one group that was found."""

    number: int  # its place among those
    groups: list[Duplicates]
    apart: list[DuplicateFile]  # its files that are in none of them
    is_decided: bool = False  # It has no file that the user has yet to see.
    decision: int | None = None  # the number of the latest that was made on it

    @property
    def files(self) -> list[DuplicateFile]:
        return [*(file for group in self.groups for file in group.files), *self.apart]


class Review:
    """A group is compared anew only when its own decisions change."""

    def __init__(self, found: Sequence[Duplicates], options: DuplicateOptions) -> None:
        self._found, self._options = found, options
        self._images = [[file.image for file in group.files] for group in found]
        self._as_found = [Reviewed(number, [group], []) for number, group in enumerate(found)]
        self._known: dict[int, tuple[tuple[Decision, ...], Reviewed]] = {}

    def with_decisions(
        self, snapshot: Snapshot, stored: Sequence[Decision], each: Map
    ) -> list[Reviewed]:
        decisions, comparer, images = Decisions(stored), Comparer(), self._images
        naming = list(map(decisions.naming, images))

        def decide(number: int) -> Reviewed:
            settle = partial(_settled, snapshot, comparer, self._options)
            return _decided(number, self._found[number], decisions.about(images[number]), settle)

        stale = [n for n, own in enumerate(naming) if own and self._known.get(n, [()])[0] != own]
        for number, reviewed in zip(stale, each(decide, stale), strict=True):
            self._known[number] = naming[number], reviewed
        rows = [self._known[n][1] if own else self._as_found[n] for n, own in enumerate(naming)]
        kept = {group.keep for row in rows for group in row.groups}
        return [_without_spare_keeps(row, kept) for row in rows]


def groups_in(rows: Iterable[Reviewed]) -> list[Duplicates]:
    return largest_first(group for row in rows for group in row.groups)


def largest_first(groups: Iterable[Duplicates]) -> list[Duplicates]:
    """Each once."""
    distinct = {(group.keep, frozenset(group.paths)): group for group in groups}
    return sorted(distinct.values(), key=lambda group: (-len(group.paths), group.paths))


def still_spare(groups: Sequence[Duplicates]) -> set[str]:
    """The paths of the spare files, less any that has changed since, or whose kept file has."""
    kept, paths = {identity_of(group.keep) for group in groups}, set[str]()
    for keep, *others in (group.files for group in groups):
        if (spare := [file for file in others if file.spare]) and is_as_indexed(keep.image):
            unchanged = (file.path for file in spare if is_as_indexed(file.image))
            paths.update(path for path in unchanged if identity_of(path) not in kept)
    return paths


def _decided(number: int, found: Duplicates, rulings: Rulings, settle: _Settle) -> Reviewed:
    everyone, groups, seen = range(len(found.files)), [], []
    for places in _parts(rulings):
        files, choice = [found.files[at] for at in places], rulings.choice(places)
        keep = found.files[choice[0]] if choice else None
        if files[0].path == found.keep and keep in (None, files[0]):
            group: Duplicates | None = Duplicates.of(files)
        else:
            group = settle(files, keep)
        if group is None:
            continue
        chosen = [at for at in places if choice and choice[1].sides[at] == 1]
        seen.append(len(chosen) == 1 and bool(choice and choice[1].covers(places) == len(places)))
        # A new and better file can bring together two that were set apart.
        reasons = dict.fromkeys(() if seen[-1] else rulings.torn(places), _TORN)
        reasons |= dict.fromkeys(chosen, CHOSEN if len(chosen) == 1 else _PERHAPS_CHOSEN)
        groups.append(_protecting(group, {found.paths[at]: why for at, why in reasons.items()}))
    grouped = {path for group in groups for path in group.paths}
    apart = [
        replace(file, spare=False, reason=_SET_APART)
        for at, file in enumerate(found.files)
        if file.path not in grouped and rulings.apart_from(at).any()
    ]
    own = (r.decision.number for r in rulings.all if r.covers(everyone) > 1 and r.sides.max() > 0)
    return Reviewed(number, groups, apart, all(seen), max(own, default=None))


def _without_spare_keeps(row: Reviewed, kept: set[str]) -> Reviewed:
    """Groups overlap, and what one of them keeps must outlast the deletions of all the others."""
    reasons = {f.path: _KEPT_ELSEWHERE for f in row.files if f.spare and f.path in kept}
    return replace(row, groups=[_protecting(g, reasons) for g in row.groups]) if reasons else row


def _protecting(group: Duplicates, reasons: Mapping[str, str]) -> Duplicates:
    """The files with those paths are not spare."""
    return Duplicates.of(
        [
            replace(file, spare=False, reason=reasons[file.path]) if file.path in reasons else file
            for file in group.files
        ]
    )


def _parts(rulings: Rulings) -> Iterator[list[int]]:
    """Each has a file, and all those that the user has not set apart from that."""
    waiting = np.arange(rulings.files)
    while len(waiting) > 1:
        choice = rulings.choice(waiting.tolist())
        apart = rulings.apart_from(choice[0] if choice else int(waiting[0]))[waiting]
        if np.count_nonzero(~apart) > 1:
            yield waiting[~apart].tolist()
        waiting = waiting[apart]


def _settled(
    snapshot: Snapshot,
    comparer: Comparer,
    options: DuplicateOptions,
    files: Sequence[DuplicateFile],
    keep: DuplicateFile | None,
) -> Duplicates | None:
    """Around another file to keep. Those that have left the index are left out."""
    positions = snapshot.positions_of([file.image.id for file in files])
    members = comparer.members(snapshot, positions[positions >= 0].tolist())
    if len(members) < 2:
        return None
    compare = partial(compare_indexed, snapshot, comparer)
    kept = next((m for m in members if keep and m.image.id == keep.image.id), None)
    if kept is None:
        return described(*choose(members, compare, options, map))
    return described(kept, [judge(compare(m, kept), options) for m in members if m is not kept])
