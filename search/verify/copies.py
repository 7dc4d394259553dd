"""Tells a copy of a picture from another shot of the same thing.

Geometry alone cannot, since a flat thing fits a homography from any side. But a new shot brings
new light and parallax, which no one tone curve explains.
"""

import cv2
import numpy as np

from indexer.arrays import Doubles
from search.verify.content import Comparison
from search.verify.evidence import Evidence, is_exact

_LEAST_PIXELS = 20
_BLUR = 1.2


def is_copy(evidence: Evidence, content: Comparison) -> bool:
    """For a proven match."""
    if np.count_nonzero(content.overlap) < _LEAST_PIXELS:
        return is_exact(evidence.fit)
    middle, high = np.quantile(_tone_errors(content), [0.5, 0.9])
    agreeing = content.both.agreeing if content.both.pixels else 1
    # Two shots are all but never exact, so captions and marks are forgiven. But slides on one
    # template are exact too, and there the inliers keep away from the middle.
    if is_exact(evidence.fit) and agreeing >= 0.5 and middle <= 10:
        return content.both.unsupported <= 0.44 or bool(high <= 3)
    return bool(agreeing >= 0.9 and middle <= 2 and high <= 5.5)


def _tone_errors(content: Comparison) -> Doubles:
    """Grey levels by which the two pictures differ, once a curve maps the one to the other."""
    mask = content.overlap[..., None].astype(np.float32)
    blurred = cv2.GaussianBlur(np.dstack([content.greys * mask, mask]), (0, 0), _BLUR)
    inside = np.asarray(blurred, np.float64)[content.overlap]
    query, stored = (inside[:, :2] / inside[:, 2:]).T
    powers = np.vander(query / 128 - 1, 3)
    errors: Doubles = np.abs(stored - powers @ np.linalg.lstsq(powers, stored, rcond=None)[0])
    return errors
