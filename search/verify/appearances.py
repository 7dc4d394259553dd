"""Follows a match through the rest of its video, and tells its appearances apart."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

import numpy as np

from indexer.arrays import Bools, Floats
from indexer.cores import Map
from indexer.media.frames import FRAME_SECONDS
from indexer.media.parts import PartKind
from indexer.store.snapshot import Snapshot
from search.candidates.local import LocalScores
from search.query import Query
from search.verify.evidence import Evidence, Finding
from search.verify.rounds import Verified, follower, proven

_STRETCHES = 40  # of a video, at least. One also ends at each frame that is not hopeful.
_HOPEFUL_SHARE = 0.25  # of the weakest proven frame's local score
_MOST_FRAMES = 300  # for one query in one index. The video that passes it is the last.
_TRACE_INLIERS = 8  # A frame with so many still shows the thing, if too poorly for a proof.
_SHORTEST_ABSENCE = 2.5 * FRAME_SECONDS  # between proven frames. One blurred frame is none.


def in_other_frames(
    snapshot: Snapshot, query: Query, local: LocalScores, allowed: Bools, known: Verified, each: Map
) -> Verified:
    """The best frame of each appearance that is new, and the frames that lack the query.

    One long appearance fills a video's share of the shortlist, which hides all its others.
    """
    matches = [at for at in proven(known) if snapshot.kinds[at] == PartKind.FRAME]
    if not matches:
        return {}
    found: dict[int, Evidence | None] = {}
    verify_all, tried = follower(snapshot, query, known, each), 0
    for id_ in dict.fromkeys(snapshot.ids[matches].tolist()):
        times = _times(snapshot, np.flatnonzero(allowed & (snapshot.ids == id_)).tolist())
        earlier = {at: known[at] for at in times if at in known}
        seen = _followed(list(times), local.best, earlier, verify_all)
        seen = {**seen, **(around := verify_all(_around_lapses(list(times), seen)))}
        found |= proven(around)
        found |= {at: None for at in seen if at not in known and _lacks_it(seen[at])}
        for run in _runs(times, seen):
            if known.keys().isdisjoint(run):
                found.update([max(run.items(), key=lambda item: item[1].strength)])
        if (tried := tried + len(seen) - len(earlier)) >= _MOST_FRAMES:
            break
    return found


def appearances(snapshot: Snapshot, verified: Verified) -> list[dict[int, Evidence]]:
    """The proven parts of one file in order, by page or by unbroken run of frames."""
    times = _times(snapshot, verified)
    if snapshot.kinds[next(iter(times))] == PartKind.FRAME:
        return _runs(times, verified)
    pages: dict[float, dict[int, Evidence]] = {}
    for position, evidence in proven({at: verified[at] for at in times}).items():
        pages.setdefault(times[position], {})[position] = evidence
    return list(pages.values())


def _followed(
    frames: list[int],
    scores: Floats,
    known: Verified,
    verify_all: Callable[[Iterable[int]], Verified],
) -> Verified:
    """If even the least likely frame between two proven ones shows the query, they all do."""
    least = _HOPEFUL_SHARE * scores[list(proven(known))].min()
    hopeful = scores[frames] >= least
    cuts = hopeful[1:] != hopeful[:-1]
    cuts[:: math.ceil(len(frames) / _STRETCHES)] = True
    stretches = np.split(frames, np.flatnonzero(cuts) + 1)
    likeliest = [int(stretch[scores[stretch].argmax()]) for stretch in stretches]
    likeliest = sorted((at for at in likeliest if scores[at] >= least), key=lambda at: -scores[at])
    seen = {**known, **verify_all(likeliest[: _MOST_FRAMES // 2])}
    shown = np.flatnonzero(np.isin(frames, list(proven(seen))))
    gaps = (frames[first + 1 : last] for first, last in pairwise(shown) if last > first + 1)
    weakest = (gap[scores[gap].argmin()] for gap in gaps)
    return {**seen, **verify_all(at for at in weakest if at not in seen)}


def _around_lapses(frames: list[int], seen: Verified) -> set[int]:
    """The neighbours of each lone frame that lacks the query. They tell for how long it is gone."""
    tried = [number for number, position in enumerate(frames) if position in seen]
    lacks = [_lacks_it(seen[frames[number]]) for number in tried]
    lone = (tried[n] for n in range(1, len(tried) - 1) if lacks[n - 1 : n + 2] == [0, 1, 0])
    return {frames[number + step] for number in lone for step in (-1, 1)}


def _runs(times: Mapping[int, float], verified: Verified) -> list[dict[int, Evidence]]:
    runs: list[dict[int, Evidence]] = []
    last, was_absent = -np.inf, True
    for position in filter(verified.__contains__, times):
        if (evidence := verified[position]) and evidence.proven:
            if was_absent and times[position] - last > _SHORTEST_ABSENCE:
                runs.append({})
            runs[-1][position], last, was_absent = evidence, times[position], False
        else:
            was_absent |= _lacks_it(evidence)
    return runs


def _lacks_it(evidence: Evidence | None) -> bool:
    if evidence is None or evidence.finding is Finding.OVERLAY:
        return True
    is_refuted = evidence.confirmed or len(evidence.fit.inliers) < _TRACE_INLIERS
    return is_refuted and not evidence.proven


def _times(snapshot: Snapshot, positions: Iterable[int]) -> dict[int, float]:
    """The page or time of each, in that order."""
    times = {position: snapshot.part(position).page_or_time for position in positions}
    return dict(sorted(times.items(), key=lambda item: item[1]))
