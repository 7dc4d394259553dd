"""Turns a chain of links into groups. A copy of a copy need not be a copy."""

from collections.abc import Iterable, Mapping, Sequence

from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.duplicates.comparing import compare_indexed
from search.duplicates.grouping import group
from search.duplicates.links import Link
from search.duplicates.members import Comparer, Member, Pair
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import Duplicates
from search.duplicates.settling import Judged, choose, described
from search.results import COPIES


class Chains:
    """One position stands for all the `twins` with its bytes. Safe to share between threads."""

    def __init__(
        self,
        snapshot: Snapshot,
        comparer: Comparer,
        options: DuplicateOptions,
        twins: Mapping[int, list[int]],
        links: Sequence[Link],
        refuted: Mapping[int, set[int]],
    ) -> None:
        self._snapshot, self._comparer, self._options = snapshot, comparer, options
        self._twins, self._refuted = twins, refuted
        self._stands_for = {twin: at for at, same in twins.items() for twin in same}
        self._links: dict[int, dict[int, Link]] = {}
        for found in links:
            self._links.setdefault(found.inner, {})[found.outer] = found
            self._links.setdefault(found.outer, {})[found.inner] = found
        self.all = group(links)
        self.all += [{at} for at, same in twins.items() if len(same) > 1 and at not in self._links]

    def groups(self, chain: set[int], each: Map) -> list[Duplicates]:
        """Every file is compared with the one to keep. Those that are no copies start anew."""
        groups, waiting = [], [chain]
        while waiting:
            chain = waiting.pop()
            keep, judged = choose(self._files(chain), self._compare, self._options, each)
            copies = [j for j in judged if self._belongs(j.pair)]
            groups += [described(keep, some) for some in self._without_conflicts(copies) if some]

            strangers = {self._at(j.pair.one) for j in judged if not self._belongs(j.pair)}
            regrouped = group(self._links_from(strangers, chain - {self._at(keep)}))
            alone = strangers - set().union(*regrouped)
            waiting += [*regrouped, *({at} for at in sorted(alone) if len(self._twins[at]) > 1)]
        return groups

    def _files(self, chain: set[int]) -> list[Member]:
        """Hard and symbolic links to one file count once."""

        def rank(member: Member) -> tuple[bool, bool, str]:
            is_link = member.image.file.target is not None
            return not self._options.protects(member.path), is_link, member.path

        positions = [twin for at in sorted(chain) for twin in self._twins[at]]
        files: dict[object, Member] = {}
        for member in sorted(self._comparer.members(self._snapshot, positions), key=rank):
            files.setdefault(member.identity, member)
        return list(files.values())

    def _compare(self, one: Member, other: Member) -> Pair:
        found = self._links.get(self._at(one), {}).get(self._at(other))
        return compare_indexed(self._snapshot, self._comparer, one, other, found)

    def _belongs(self, pair: Pair) -> bool:
        """Two crops from opposite corners share no pixels, yet are copies of one picture."""
        apart = pair.relation is None and pair.claim.relation is None and not pair.one.is_video
        return pair.relation in self._options.relations or (apart and not self._options.only)

    def _without_conflicts(self, copies: list[Judged]) -> Iterable[list[Judged]]:
        """Forms that were filled in are all edits of the blank one, but not of each other."""
        edits = {self._at(j.pair.one) for j in copies if j.pair.relation not in COPIES[:2]}
        if not any(self._refuted.get(at, set()) & edits for at in edits):
            return [copies]
        parts = group(self._links_from(edits, edits))
        parts += [{at} for at in sorted(edits - set().union(*parts))]
        by_position: dict[int | None, list[Judged]] = {None: []}
        for judged in copies:
            at = self._at(judged.pair.one)
            by_position.setdefault(at if at in edits else None, []).append(judged)
        return ([j for at in (None, *sorted(part)) for j in by_position[at]] for part in parts)

    def _links_from(self, starts: set[int], ends: set[int]) -> list[Link]:
        found = (
            each for at in sorted(starts) for end, each in self._links[at].items() if end in ends
        )
        return list({(each.inner, each.outer): each for each in found}.values())

    def _at(self, member: Member) -> int:
        assert member.position is not None
        return self._stands_for[member.position]
