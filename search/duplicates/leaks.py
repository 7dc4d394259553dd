"""Finds which images of a folder are already in an index."""

import os
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from indexer.errors import InputError, LookalikeError
from indexer.media.parts import PartKind
from indexer.media.reading import kind_of, read_parts
from indexer.progress import OnProgress, counting
from indexer.sources.discover import PathSet, list_images
from indexer.store.records import KnownImage, Problem, SourceFile, Stamp
from search.duplicates.glances import Glances, glance_of
from search.duplicates.members import Comparer, Member, Pair
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import Duplicates, DuplicatesReport
from search.duplicates.settling import file_of
from search.duplicates.sparing import spare
from search.options import SearchOptions
from search.results import COPIES, Hit, Relation
from search.searcher import Searcher
from search.verify.second_look.relating import Claim
from search.verify.second_look.stills import Still

_FIRST_DEPTH = 20
_GLANCE_SIDE = 64
_GLANCED_FRAMES = 24
_NEAR_MISSES = ("other-shot", "same-template")

_Related = tuple[Member, Relation, bool]  # how it is related to the checked file, and if confirmed


def find_leaks(
    searcher: Searcher, folder: str, options: DuplicateOptions, progress: OnProgress
) -> DuplicatesReport:
    """Each group is one file of the folder, and then its copies elsewhere in the index."""
    paths, failed = list_images(folder, progress)
    inside, report = PathSet([os.path.realpath(folder)]), DuplicatesReport([], failed)
    with searcher.snapshots[0].catalog() as catalog:
        if all(source in inside for source in catalog.sources()):
            raise InputError(
                f"All that is indexed lies within {folder}, so nothing is left to check it "
                "against. Name the other folder, or leave out --against."
            )
    if not paths:
        raise InputError(f"There are no images in {folder}. Name a folder that holds some.")
    checker = _Checker(searcher, inside, options)
    outcomes = searcher.search_each(paths, SearchOptions(_FIRST_DEPTH, rerank=False))
    checked = counting(outcomes, progress, "Checking images", len(paths))
    for path, hits in zip(paths, checked, strict=True):
        try:
            if isinstance(hits, LookalikeError):
                raise hits
            found = checker.group(path, hits)
        except (LookalikeError, OSError) as error:
            reason = str(error).removeprefix(f"Cannot read {path}: ").removesuffix(".")
            failed.append(Problem(path, reason, failed=True))
            continue
        if found:
            is_leak = found.files[0].relation in options.relations
            (report.groups if is_leak else report.near_misses).append(found)
    return report


class _Checker:
    def __init__(self, searcher: Searcher, inside: PathSet, options: DuplicateOptions) -> None:
        self._searcher, self._inside, self._options = searcher, inside, options
        self._snapshot, self._comparer = searcher.snapshots[0], Comparer()

    def group(self, path: str, hits: list[Hit]) -> Duplicates | None:
        """Of the file and its indexed copies, or else its near misses."""
        depth = _FIRST_DEPTH
        # If the folder is itself indexed, its own copies may hide those elsewhere.
        while (
            len(hits) == depth
            and hits[-1].copy
            and not any(h.copy for h in self._elsewhere(path, hits))
        ):
            hits = self._searcher.search(path, SearchOptions(depth := 4 * depth, rerank=False))
        related = [hit for hit in self._elsewhere(path, hits) if hit.relation]
        is_video = kind_of(path) is PartKind.FRAME
        if not related and not is_video:
            return None
        contents = read_parts(path, _GLANCE_SIDE, lambda p: glance_of(p.pixels), _GLANCED_FRAMES)
        facts, file = contents.facts, SourceFile(path, Stamp.of(os.stat(path)))
        image = KnownImage(0, file, facts.digest, facts.taken)
        checked = Member(image, None, Still(self._comparer.stills, path, facts.size, known=image))
        indexed = zip(self._members([hit.id for hit in related]), related, strict=True)
        found = [(member, hit.relation, hit.confirmed) for member, hit in indexed if hit.relation]
        if is_video and not found:
            others = self._members(self._frames.videos_showing(contents.parts))
            pairs = (
                self._comparer.compare(checked, m, Claim())
                for m in others
                if m.path not in self._inside
            )
            found = [(pair.other, pair.relation, True) for pair in pairs if pair.relation]
        return self._described(checked, found) if found else None

    def _described(self, checked: Member, found: list[_Related]) -> Duplicates:
        """The closest relation comes first. Only the checked file can be spare."""
        options = self._options
        found = [each for each in found if each[1] in options.relations] or found
        order = (*COPIES, *_NEAR_MISSES)
        found.sort(
            key=lambda e: (not e[0].present, not options.protects(e[0].path), order.index(e[1]))
        )
        keep, relation, confirmed = found[0]
        pair = Pair(checked, keep, Claim(relation=relation))
        if relation in COPIES[:2]:
            pair = self._comparer.compare(checked, keep, pair.claim)
            relation, confirmed = pair.relation or "edited", bool(pair.look)
            is_spare, reason = spare(pair, options)
            if os.path.realpath(keep.path) in self._inside:
                is_spare, reason = False, "the indexed file is a link into the checked folder"
        else:
            is_spare, reason = (
                False,
                f"it is {'an edit' if relation == 'edited' else 'no copy'} of the indexed file",
            )
        files = [
            file_of(
                checked, relation, is_spare and relation in options.relations, reason, confirmed
            )
        ]
        files.append(file_of(keep, "identical", False, "it is the closest indexed file", confirmed))
        files += [
            file_of(m, max(relation, how, key=order.index), False, "it is indexed", False)
            for m, how, _ in found[1:]
        ]
        ids = [None, *(member.image.id for member, _, _ in found)]
        return Duplicates([file.path for file in files], keep.path, ids, files)

    def _elsewhere(self, path: str, hits: Sequence[Hit]) -> list[Hit]:
        """A link to an indexed file counts: splits are often made of links."""
        return [h for h in hits if kind_of(h.path) is kind_of(path) and h.path not in self._inside]

    def _members(self, ids: list[int]) -> list[Member]:
        return self._comparer.members(self._snapshot, self._snapshot.positions_of(ids).tolist())

    @cached_property
    def _frames(self) -> Glances:
        frames = self._snapshot.live & (self._snapshot.kinds == PartKind.FRAME)
        return Glances(self._snapshot, np.flatnonzero(frames), map)
