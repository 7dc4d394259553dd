"""Decides whether a candidate shows the same thing as the query.

Inliers alone cannot: a watermark gives a hundred of them. So the fit must also carry over to the
rest of the two pictures, and the more exact it is, the more they must agree.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Doubles, Floats
from indexer.store.segment import StoredPart
from search.results import Relation
from search.verify.content import Agreement, Comparison, compare
from search.verify.correspondences import correspond
from search.verify.geometry import Fit, fit_transform, is_exact, near, project
from search.verify.overlap import overlap_polygon, share_covered
from search.verify.thresholds import THRESHOLDS
from search.verify.view import View


class Finding(Enum):
    PROVEN = "the same object, scene or picture"
    UNPROVEN = "some geometry, but not enough"
    DOUBTED = "geometry enough, but the content differs or could not be compared"
    OVERLAY = "the same mark on different pictures"


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    view: View
    image: StoredPart
    fit: Fit
    polygon: Doubles  # in the image's working pixels
    shares: tuple[float, float]  # of the view and of the image, that the other covers
    content: Comparison | None = None  # None where the two overlap too little to compare
    beyond_doubt: bool = False  # stands even if other images turn out to share its inliers
    relation: Relation | None = None
    confirmed: bool = False  # by a second look
    beats_rivals: bool = False  # which fit the query through the same part

    @property
    def homography(self) -> Doubles:
        """Between the full-size images."""
        full: Doubles = self.image.to_full @ self.fit.transform @ np.linalg.inv(self.view.to_full)
        return full

    @property
    def pairs(self) -> Doubles:
        """Each inlier's x and y in the full-size query, and then in the full-size image."""
        source, target = self.fit.inliers.source[:, :2], self.fit.inliers.target[:, :2]
        return np.hstack([project(self.view.to_full, source), project(self.image.to_full, target)])

    @property
    def proven(self) -> bool:
        return self.finding is Finding.PROVEN

    @property
    def strength(self) -> tuple[bool, bool, int]:
        return self.proven, self.beyond_doubt, len(self.fit.inliers)

    @property
    def is_of_a_piece(self) -> bool:
        """Whether one of the two is only a place on its page."""
        return self.view.is_tile or not self.image.part.is_whole


def verify(
    views: Iterable[View], image: StoredPart, cosine: float, is_region: bool = False
) -> Evidence | None:
    """The strongest evidence from any of the views; None if none has geometry in common."""

    def strength(evidence: Evidence) -> tuple[bool, float]:
        handicap = THRESHOLDS.mirror_handicap if evidence.view.mirrored else 1
        return evidence.proven, len(evidence.fit.inliers) / handicap

    found = (_verify_view(view, image, cosine, is_region) for view in views)
    return max(filter(None, found), key=strength, default=None)


def _verify_view(view: View, image: StoredPart, cosine: float, is_region: bool) -> Evidence | None:
    pairs = correspond(view.keypoints, image.keypoints)
    if (fit := fit_transform(pairs)) is None:
        return None
    evidence = weigh(view, image, fit, cosine, is_region)
    if not evidence.proven and len(fit.inliers) >= THRESHOLDS.sure_inliers:
        # A mark stamped on both can outvote the picture that they also share.
        rest = fit_transform(pairs[~near(pairs.source, fit.inliers.source)])
        if rest and (second := weigh(view, image, rest, cosine, is_region)).proven:
            return second
        if _is_covered_subject(evidence):
            return replace(evidence, finding=Finding.PROVEN)
    return evidence


def weigh(view: View, image: StoredPart, fit: Fit, cosine: float, is_region: bool) -> Evidence:
    """Tries the five routes to a match, in the order in which Thresholds lists them."""
    least, inliers = THRESHOLDS, fit.inliers
    depth = fit.transform[2] @ [*inliers.source[0, :2], 1]
    polygon = overlap_polygon(fit.transform / depth, view.size, image.working_size)
    of_view = share_covered(project(np.linalg.inv(fit.transform), polygon), view.size)
    shares = of_view, share_covered(polygon, image.working_size)
    exact, sure = is_exact(fit), len(inliers) >= least.sure_inliers
    # To cover a tile says nothing of the rest of its page. A snap's subject stands for itself.
    is_subject = image.is_framed and not exact and of_view >= least.subject_share
    overlap = max(shares[0] * (not view.is_tile), shares[1] * (image.part.is_whole or is_subject))
    failed = Finding.OVERLAY if exact and sure else Finding.UNPROVEN
    if overlap < least.overlap:
        failed = failed if overlap == max(shares) else Finding.UNPROVEN
        return Evidence(failed, view, image, fit, polygon, shares)

    content, central = compare(view, image, fit), _is_central(inliers.source, view.size)
    spread = share_covered(inliers.source, view.size) if sure else 0
    if is_region and spread >= (least.central_region_spread if central else least.region_spread):
        proven = beyond_doubt = True  # The user asked for this very thing, whatever lies around it.
    elif content.both.pixels < least.detailed_pixels:
        proven, beyond_doubt = spread >= least.plain_spread, False
    elif content.both.agreeing >= least.clear_agreeing:
        proven, beyond_doubt = True, overlap >= least.beyond_doubt_overlap
    else:
        alike, beyond_doubt = sure and cosine >= least.viewpoint_cosine, False
        proven = len(inliers) >= least.forgiving_inliers and (
            (_is_cut_out(content.image) and _is_central(inliers.target, image.working_size))
            or (_is_cut_out(content.query) and central)
            or _agrees_enough(content.both, exact, alike)
        )
    finding = Finding.PROVEN if proven else failed
    return Evidence(finding, view, image, fit, polygon, shares, content, beyond_doubt)


def _agrees_enough(both: Agreement, exact: bool, alike: bool) -> bool:
    limit = THRESHOLDS
    if exact:
        return both.agreeing >= limit.exact_agreeing and both.unsupported <= limit.exact_unsupported
    agrees = alike or both.correlation >= limit.viewpoint_correlation
    return agrees and both.unsupported <= limit.viewpoint_unsupported


def _is_cut_out(subject: Agreement) -> bool:
    return (
        subject.pixels >= THRESHOLDS.detailed_pixels
        and subject.correlation >= THRESHOLDS.cut_out_correlation
        and subject.unsupported <= THRESHOLDS.cut_out_unsupported
    )


def _is_covered_subject(evidence: Evidence) -> bool:
    """The rest of route 4. It counts inliers, so it does not hold for a thorough search's many."""
    inliers, image = evidence.fit.inliers, evidence.image
    return (
        evidence.content is not None
        and len(inliers) >= THRESHOLDS.covering_inliers
        and evidence.content.image.pixels >= THRESHOLDS.detailed_pixels
        and evidence.content.image.unsupported <= THRESHOLDS.cut_out_unsupported
        and _is_central(inliers.target, image.working_size)
        and not is_exact(evidence.fit)
    )


def _is_central(inliers: Floats, size: Size) -> bool:
    offset = np.abs(np.median(inliers[:, :2], axis=0) / size - 0.5).max()
    return bool(offset < THRESHOLDS.central_offset)
