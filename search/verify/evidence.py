"""Decides whether a candidate shows the same thing as the query.

Inliers alone cannot: a watermark gives a hundred of them. So the fit must also carry over to the
rest of the two pictures, and the more exact it is, the more they must agree.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from indexer.arrays import Bools, Doubles, Floats
from indexer.store.segment import StoredImage
from search.query import View
from search.verify.content import Agreement, compare
from search.verify.correspondences import correspond
from search.verify.geometry import MIN_INLIERS, Fit, fit_transform, project
from search.verify.overlap import overlap_polygon, share_covered

_SURE_INLIERS = 12
_LEAST_OVERLAP = 0.35  # of either image; a chart at opposite edges of two scans gives less
_LEAST_PIXELS = 60  # Fewer thumbnail pixels than this say nothing.
_EXACT_PIXELS = 0.6
_SAME_SCENE_COSINE = 0.6
_MIRROR_HANDICAP = 1.3  # Symmetrical things fit in a mirror too.


class Finding(Enum):
    PROVEN = "the same object, scene or picture"
    UNPROVEN = "some geometry, but not enough"
    OVERLAY = "the same mark on different pictures"


@dataclass(frozen=True)
class Evidence:
    finding: Finding
    view: View
    fit: Fit
    polygon: Doubles  # in the image's working pixels
    beyond_doubt: bool = False  # stands even if other images turn out to share its inliers

    @property
    def strength(self) -> tuple[bool, float]:
        handicap = _MIRROR_HANDICAP if self.view.mirrored else 1
        return self.finding is Finding.PROVEN, len(self.fit.inliers) / handicap


def verify(view: View, image: StoredImage, cosine: float, is_region: bool) -> Evidence | None:
    """None where the two images have no geometry in common."""
    pairs = correspond(view.keypoints, image.keypoints)
    fit = fit_transform(pairs)
    if fit is None:
        return None
    evidence = _weigh(view, image, fit, cosine, is_region)
    if evidence.finding is not Finding.PROVEN and len(fit.inliers) >= _SURE_INLIERS:
        # A mark stamped on both can outvote the picture that they also share.
        rest = fit_transform(pairs[~near(pairs.source, fit.inliers.source)])
        if rest is not None:
            second = _weigh(view, image, rest, cosine, is_region)
            if second.finding is Finding.PROVEN:
                return second
    return evidence


def near(frames: Floats, others: Floats, reach: float = 12.0) -> Bools:
    """Which frames lie within `reach` pixels, across and down, of one of the others."""
    across, down = (np.abs(frames[:, axis, None] - others[:, axis]) for axis in (0, 1))
    close: Bools = np.asarray((np.maximum(across, down) < reach).any(axis=1))
    return close


def _weigh(view: View, image: StoredImage, fit: Fit, cosine: float, is_region: bool) -> Evidence:
    depth = fit.transform[2] @ [*fit.inliers.source[0, :2], 1]
    polygon = overlap_polygon(fit.transform / depth, view.size, image.working_size)
    overlap = max(
        share_covered(polygon, image.working_size),
        share_covered(project(np.linalg.inv(fit.transform), polygon), view.size),
    )
    exact, sure = is_exact(fit), len(fit.inliers) >= _SURE_INLIERS
    failed = Finding.OVERLAY if exact and sure else Finding.UNPROVEN
    if overlap < _LEAST_OVERLAP:
        return Evidence(failed, view, fit, polygon)
    spread = share_covered(fit.inliers.source, view.size) if sure else 0
    if is_region and spread >= (0.06 if _is_central(fit.inliers.source, view.size) else 0.15):
        # The user asked for this very thing, whatever lies around or under it.
        return Evidence(Finding.PROVEN, view, fit, polygon, beyond_doubt=True)
    content = compare(view, image, fit)
    if content.both.pixels < _LEAST_PIXELS:
        return Evidence(Finding.PROVEN if spread >= 0.25 else failed, view, fit, polygon)
    if content.both.agreeing >= 0.8:
        return Evidence(Finding.PROVEN, view, fit, polygon, beyond_doubt=overlap >= 0.5)
    proven = len(fit.inliers) >= MIN_INLIERS + 2 and (
        _is_cut_out(content.image, fit.inliers.target, image.working_size)
        or _is_cut_out(content.query, fit.inliers.source, view.size)
        or _agrees_enough(content.both, exact, alike=sure and cosine >= _SAME_SCENE_COSINE)
    )
    return Evidence(Finding.PROVEN if proven else failed, view, fit, polygon)


def _agrees_enough(both: Agreement, exact: bool, alike: bool) -> bool:
    if exact:
        return both.agreeing >= 0.5 and both.unsupported <= 0.6
    # From another viewpoint, depth and lighting excuse much disagreement.
    return both.unsupported <= 0.68 and (both.correlation >= 0.33 or alike)


def _is_cut_out(agreement: Agreement, inliers: Floats, size: tuple[int, int]) -> bool:
    """True for a subject on a blank ground, which the other picture shows on a busy one."""
    agrees = agreement.correlation >= 0.55 and agreement.unsupported <= 0.4
    return agrees and agreement.pixels >= _LEAST_PIXELS and _is_central(inliers, size)


def _is_central(inliers: Floats, size: tuple[int, int]) -> bool:
    return bool(np.abs(np.median(inliers[:, :2], axis=0) / size - 0.5).max() < 0.22)


def is_exact(fit: Fit) -> bool:
    """True when a turn or a resize explains the inliers, so the viewpoint is the same."""
    source, target = (
        frames[:, 0] + 1j * frames[:, 1] for frames in (fit.inliers.source, fit.inliers.target)
    )
    source, target = source - source.mean(), target - target.mean()
    factor = np.vdot(source, target) / np.vdot(source, source)
    across, down = (
        part(source) * (part(source) @ part(target)) / (part(source) @ part(source))
        for part in (np.real, np.imag)
    )
    errors = np.median(np.abs(target - [factor * source, across + 1j * down]), axis=1)
    return bool(errors.min() < _EXACT_PIXELS * abs(factor) ** 0.5)
