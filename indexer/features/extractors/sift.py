"""RootSIFT local features, from OpenCV's SIFT."""

import ctypes
import platform
from functools import cache
from operator import attrgetter

import cv2
import numpy as np

from indexer.arrays import Bytes
from indexer.features.local import DESCRIPTOR_NORM, DESCRIPTOR_SIZE, LocalFeatures
from indexer.media.colour import to_grey

_CANDIDATES = 1.25  # strong features to describe, for each one that is kept
_FEWEST_CANDIDATES = 1000
_CONTRAST = 0.01  # A quarter of OpenCV's default: walls, skies and faded prints need features too.


def extract_sift(pixels: Bytes, limit: int) -> LocalFeatures:
    """The best `limit` features of an RGB image."""
    _keep_freed_buffers()
    candidates = max(round(_CANDIDATES * limit), _FEWEST_CANDIDATES)
    detector = cv2.SIFT.create(candidates, 3, _CONTRAST, 10, 1.6, cv2.CV_8U, True)
    keypoints, raw = detector.detectAndCompute(to_grey(pixels), None)
    if not keypoints:
        return LocalFeatures(np.zeros((0, 4), np.float32), np.zeros((0, DESCRIPTOR_SIZE), np.uint8))
    x, y = np.asarray(cv2.KeyPoint.convert(keypoints)).T
    size, angle, response = (
        np.fromiter(map(attrgetter(name), keypoints), np.float32, len(keypoints))
        for name in ("size", "angle", "response")
    )
    # Large, strong features are the ones that survive shrinking, blur and a new viewpoint.
    best = np.lexsort((angle, y, x, -response * np.sqrt(size)))[:limit]
    poses = np.stack([x, y, size, np.deg2rad(angle)], axis=1)[best]
    return LocalFeatures(poses, _root(np.asarray(raw, np.uint8)[best]))


@cache
def _keep_freed_buffers() -> None:
    """SIFT is a third faster when glibc does not hand its pyramid back to the kernel each time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for parameter, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(parameter, megabytes << 20)


def _root(raw: Bytes) -> Bytes:
    shares = raw / np.maximum(raw.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    rooted: Bytes = np.rint(np.sqrt(shares) * DESCRIPTOR_NORM).clip(max=255).astype(np.uint8)
    return rooted
