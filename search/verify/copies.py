"""Tells a copy of a picture from another shot of the same thing.

Geometry alone cannot, since a flat thing fits a homography from any side. But a new shot brings
new light and parallax, which no one tone curve explains.
"""

import cv2
import numpy as np

from indexer.arrays import Doubles
from search.verify.content import Comparison
from search.verify.geometry import Fit, is_exact
from search.verify.thresholds import THRESHOLDS

_BLUR = 1.2


def is_copy(fit: Fit, content: Comparison) -> bool:
    """For a proven match."""
    limit, exact, both = THRESHOLDS, is_exact(fit), content.both
    if np.count_nonzero(content.overlap) < limit.toned_pixels:
        return exact
    agreeing = both.agreeing if both.pixels else 1
    if not exact and agreeing < limit.warped_copy_agreeing:
        return False
    median, high = np.quantile(_tone_errors(content), [0.5, 0.9]).tolist()
    if exact and agreeing >= limit.exact_copy_agreeing and median <= limit.exact_copy_median_error:
        supported = both.unsupported <= limit.exact_copy_unsupported
        return supported or high <= limit.exact_copy_high_error
    close = median <= limit.warped_copy_median_error and high <= limit.warped_copy_high_error
    return close and agreeing >= limit.warped_copy_agreeing


def _tone_errors(content: Comparison) -> Doubles:
    """Grey levels by which the two pictures differ, once a curve maps the one to the other."""
    mask = content.overlap[..., None].astype(np.float32)
    blurred = cv2.GaussianBlur(np.dstack([content.greys * mask, mask]), (0, 0), _BLUR)
    inside = np.asarray(blurred, np.float64)[content.overlap]
    query, stored = (inside[:, :2] / inside[:, 2:]).T
    powers = np.vander(query / 128 - 1, 3)
    errors: Doubles = np.abs(stored - powers @ np.linalg.lstsq(powers, stored, rcond=None)[0])
    return errors
