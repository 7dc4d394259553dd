"""Sees through a mark, such as a watermark or a caption, that many pictures share."""

from dataclasses import replace

import numpy as np

from search.query import Query
from search.verify.evidence import Finding
from search.verify.geometry import near
from search.verify.rounds import Verified, proven
from search.verify.thresholds import THRESHOLDS


def without_shared_marks(query: Query, verified: Verified) -> Query | None:
    """The query less the features of a mark that several other pictures carry, if there is one."""
    bearers = np.zeros(len(query.local), int)
    for evidence in filter(None, verified.values()):
        # Tiles overlap, so one picture on a page would count as several.
        if evidence.finding is Finding.OVERLAY and not evidence.is_of_a_piece:
            bearers += near(evidence.view.keypoints.poses, evidence.fit.inliers.source)
    kept = bearers < THRESHOLDS.mark_bearers
    return None if kept.all() else replace(query, local=query.local[kept])


def without_proofs_by_marks(verified: Verified, unmarked: Query) -> Verified:
    """Withdraws each narrow proof whose inliers lay mostly on the mark."""
    withdrawn, sides = {}, unmarked.both_ways
    for position, evidence in proven(verified).items():
        left = near(evidence.fit.inliers.source, sides[evidence.view.mirrored].poses, reach=0.01)
        if not evidence.beyond_doubt and left.mean() < THRESHOLDS.unmarked_inliers:
            withdrawn[position] = replace(evidence, finding=Finding.OVERLAY)
    return {**verified, **withdrawn}
