"""Finds which images of a folder are already in an index."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, get_args

import numpy as np

from indexer.access.names import PathSet, source_name
from indexer.errors import InputError, LookalikeError
from indexer.media.parts import NamedFile, PartKind
from indexer.media.reading import read_parts
from indexer.media.video import is_video
from indexer.progress import OnProgress, counting
from indexer.sources.discover import list_files
from indexer.sources.presence import is_as_indexed
from indexer.store.decisions import read_decisions
from indexer.store.records import KnownImage, Problem, SourceFile
from search.duplicates.decisions import CHOSEN, Decisions
from search.duplicates.glances import Glances, point_of
from search.duplicates.members import Comparer, Member
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import DuplicateFile, Duplicates, DuplicatesReport
from search.duplicates.settling import file_of
from search.duplicates.sparing import spare
from search.options import SearchOptions
from search.results import COPIES, Hit, Relation
from search.searcher import Searcher
from search.verify.second_look.looks import Claim
from search.verify.second_look.relating import look
from search.verify.second_look.stills import Still

_FIRST_DEPTH = 20
_GLANCE_SIDE = 64
_GLANCED_FRAMES = 24
_CLOSEST_FIRST = get_args(Relation)


class _Related(NamedTuple):
    member: Member
    relation: Relation  # to the checked file
    confirmed: bool


def find_leaks(
    searcher: Searcher, folder: str, options: DuplicateOptions, progress: OnProgress
) -> DuplicatesReport:
    """Each group is one file of the folder, and then its copies elsewhere in the index."""
    (files, failed), snapshot = list_files(folder, progress), searcher.shards.snapshots[0]
    inside, stored = PathSet([source_name(folder)]), read_decisions(snapshot.folder)
    report = DuplicatesReport([], failed, decisions=len(stored))
    with snapshot.catalog() as catalog:
        sources = catalog.sources()
        if sources and all(source in inside for source in sources) and not catalog.keyed_count():
            raise InputError(
                f"All that is indexed lies within {folder}, so nothing is left to check it "
                "against. Name the other folder, or leave out --against."
            )
    if failed and not files:
        raise InputError(f"Cannot read {failed[0].path}: {failed[0].reason}.")
    if not files:
        raise InputError(f"There are no images in {folder}. Name a folder that holds some.")
    checker = _Checker(searcher, inside, options, Decisions(stored))
    outcomes = searcher.search_each(
        [file.source for file in files], SearchOptions(_FIRST_DEPTH, rerank=False)
    )
    checked = counting(outcomes, progress, "Checking images", len(files))
    for file, hits in zip(files, checked, strict=True):
        try:
            if isinstance(hits, LookalikeError):
                raise hits
            found = checker.group(file, hits)
        except (LookalikeError, OSError) as error:
            reason = str(error).removeprefix(f"Cannot read {file.path}: ").removesuffix(".")
            failed.append(Problem(file.path, reason, failed=True))
            continue
        if found:
            is_leak = found.files[0].relation in options.relations
            (report.groups if is_leak else report.near_misses).append(found)
    return report


class _Checker:
    def __init__(
        self, searcher: Searcher, inside: PathSet, options: DuplicateOptions, decisions: Decisions
    ) -> None:
        self._decisions = decisions
        self._searcher, self._inside, self._options = searcher, inside, options
        self._snapshot, self._comparer = searcher.shards.snapshots[0], Comparer()

    def group(self, file: SourceFile, hits: list[Hit]) -> Duplicates | None:
        """Of the file and its indexed copies, or else its near misses."""
        depth, path = _FIRST_DEPTH, file.source
        # If the folder is itself indexed, its own copies may hide those elsewhere.
        while (
            len(hits) == depth
            and hits[-1].copy
            and not any(h.copy for h in self._elsewhere(path, hits))
        ):
            hits = self._searcher.search(path, SearchOptions(depth := 4 * depth, rerank=False))
        related = [hit for hit in self._elsewhere(path, hits) if hit.relation]
        if not related and not is_video(path):
            return None
        contents = read_parts(
            path, _GLANCE_SIDE, point_of, _GLANCED_FRAMES if is_video(path) else 1
        )
        facts = contents.facts
        image = KnownImage(0, file, facts.digest, facts.taken)
        checked = Member(image, None, Still(self._comparer.stills, path, facts.size, known=image))
        indexed = zip(self._members([hit.id for hit in related]), related, strict=True)
        found = [
            self._as_files(checked, m, hit, hit.relation) for m, hit in indexed if hit.relation
        ]
        if is_video(path) and not found:
            others = self._members(self._frames.videos_showing(contents.parts))
            pairs = (
                self._comparer.compare(checked, m, Claim())
                for m in others
                if m.path not in self._inside
            )
            found = [_Related(pair.other, pair.relation, True) for pair in pairs if pair.relation]
        rulings = self._decisions.about([image, *(related.member.image for related in found)])
        found = list(compress(found, ~rulings.apart_from(0)[1:]))
        if not found:
            return None
        choice = rulings.choice(range(rulings.files))
        return self._described(checked, found, bool(choice and choice[1].sides[0] == 1))

    def _as_files(self, checked: Member, other: Member, hit: Hit, relation: Relation) -> _Related:
        """A search relates pages. Two documents that share only their cover are no copies."""
        if relation == "edited" and hit.page == 1 and checked.traits.pages > 1:
            claim = Claim(np.array(hit.homography), relation, exact=True)
            found = look(checked.still, other.still, claim)
            relation = "same-template" if found and found.shares_a_page else relation
        return _Related(other, relation, hit.confirmed)

    def _described(self, checked: Member, found: list[_Related], is_chosen: bool) -> Duplicates:
        """The closest relation comes first. Only the checked file can be spare."""

        def rank(related: _Related) -> tuple[bool, bool, int]:
            path, closeness = related.member.path, _CLOSEST_FIRST.index(related.relation)
            return (
                not is_as_indexed(related.member.image),
                not self._options.protects(path),
                closeness,
            )

        copies = [related for related in found if related.relation in self._options.relations]
        best, *others = found = sorted(copies or found, key=rank)
        own = self._beside(checked, best)
        own = replace(own, spare=False, reason=CHOSEN) if is_chosen else own
        files = [own, file_of(best.member, "identical", False, "it is the closest", own.confirmed)]
        for member, relation, confirmed in others:  # They were compared with the checked file.
            looser = max(own.relation, relation, key=_CLOSEST_FIRST.index)
            files.append(
                file_of(member, looser, False, "it is indexed", confirmed and own.confirmed)
            )
        ids = [None, *(related.member.image.id for related in found)]
        return Duplicates([file.path for file in files], best.member.path, ids, files)

    def _beside(self, checked: Member, best: _Related) -> DuplicateFile:
        keep, relation, confirmed = best
        if relation not in COPIES[:2]:
            reason = "it is an edit" if relation == "edited" else "it is no copy"
            return file_of(checked, relation, False, reason, confirmed)
        pair = self._comparer.compare(checked, keep, Claim(relation=relation))
        is_spare, reason = spare(pair, self._options)
        if is_spare and os.path.realpath(keep.path) in self._inside:
            is_spare, reason = False, "the indexed file is a link into the checked folder"
        relation = pair.relation or "edited"
        is_spare &= relation in self._options.relations
        return file_of(checked, relation, is_spare, reason, bool(pair.look))

    def _elsewhere(self, path: NamedFile, hits: Sequence[Hit]) -> list[Hit]:
        """A link to an indexed file counts: splits are often made of links."""
        return [
            h for h in hits if is_video(h.file) == is_video(path) and h.path not in self._inside
        ]

    def _members(self, ids: list[int]) -> list[Member]:
        return self._comparer.members(self._snapshot, self._snapshot.positions_of(ids).tolist())

    @cached_property
    def _frames(self) -> Glances:
        frames = self._snapshot.live & (self._snapshot.kinds == PartKind.FRAME)
        return Glances(self._snapshot, np.flatnonzero(frames), map)
