"""Chooses each group's file to keep, and compares every other file with that one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from indexer.cores import Map
from search.duplicates.keeping import first_guess, preferred
from search.duplicates.members import Member, Pair
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import DuplicateFile, Duplicates, Side
from search.duplicates.sparing import spare
from search.results import Relation

_MOST_CHALLENGERS = 12


@dataclass(frozen=True)
class Judged:
    """One file beside the kept one."""

    pair: Pair
    better: Member
    merit: str
    spare: bool
    reason: str


def judge(pair: Pair, options: DuplicateOptions) -> Judged:
    return Judged(pair, *preferred(pair, options), *spare(pair, options))


def choose(
    members: Sequence[Member],
    compare: Callable[[Member, Member], Pair],
    options: DuplicateOptions,
    each: Map,
) -> tuple[Member, list[Judged]]:
    """The file to keep, and the others. Each file is compared with at most two likely originals."""

    def beside(keep: Member, other: Member) -> Judged:
        return judge(compare(other, keep), options)

    def round_for(keep: Member) -> list[Judged]:
        return list(each(partial(beside, keep), [m for m in ranked if m is not keep]))

    def wins(judged: Judged) -> bool:
        return judged.better is judged.pair.one and judged.pair.relation in options.relations

    ranked = sorted(members, key=lambda member: (len(member.path), member.path))
    ranked.sort(key=lambda member: first_guess(member, options), reverse=True)
    first = round_for(ranked[0])
    if not (challengers := [j.pair.one for j in first if wins(j)][:_MOST_CHALLENGERS]):
        return ranked[0], first
    keep = challengers[0]
    for challenger in challengers[1:]:
        keep = challenger if wins(beside(keep, challenger)) else keep
    return keep, round_for(keep)


def described(keep: Member, judged: Sequence[Judged]) -> Duplicates:
    merits = dict.fromkeys(j.merit for j in judged if j.better is keep)
    reason = "; ".join(list(merits)[:3]) or "no other copy is clearly better"
    if not keep.present:
        reason = f"no file could be read, but by the index {reason}"
    confirmed = any(j.pair.look for j in judged)
    files = [file_of(keep, "identical", False, reason, confirmed)]
    files += [
        file_of(
            j.pair.one,
            j.pair.relation or "edited",
            j.spare,
            j.reason,
            bool(j.pair.look and j.pair.relation),
        )
        for j in judged
    ]
    return Duplicates.of(files)


def file_of(
    member: Member, relation: Relation, is_spare: bool, reason: str, confirmed: bool
) -> DuplicateFile:
    image = member.image
    facts = member.size, image.file.stamp.size, image.taken, confirmed
    side: Side = "checked" if member.position is None else "indexed"
    return DuplicateFile(member.path, relation, is_spare, reason, *facts, side, image)
