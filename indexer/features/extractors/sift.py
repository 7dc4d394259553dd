"""RootSIFT local features, ordered from the most to the least useful."""

import ctypes
import platform
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes, Floats

DESCRIPTOR_SIZE = 128
# Whole-number descriptors of this length make float32 dot products exact, so that no result
# depends on the BLAS build, the batch or the number of threads.
DESCRIPTOR_NORM = 512

_CANDIDATES = 1.25  # strong features to describe, for each one that is kept
_FEWEST_CANDIDATES = 1000
_CONTRAST = 0.01  # A quarter of OpenCV's default: walls, skies and faded prints need features too.
MIRRORED_BINS = np.arange(DESCRIPTOR_SIZE).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True)
class LocalFeatures:
    frames: Floats  # (n, 4): x, y, size in pixels, and angle in radians
    descriptors: Bytes  # (n, 128)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, chosen: slice | Bools) -> "LocalFeatures":
        return LocalFeatures(self.frames[chosen], self.descriptors[chosen])

    def mirrored(self, width: int) -> "LocalFeatures":
        """The features that the left-right flipped image would have."""
        return LocalFeatures(mirror_frames(self.frames, width), self.descriptors[:, MIRRORED_BINS])


def mirror_frames(frames: Floats, width: int) -> Floats:
    x, y, size, angle = frames.T
    return np.stack([width - 1 - x, y, size, (np.pi - angle) % (2 * np.pi)], axis=1)


def extract_sift(pixels: Bytes, limit: int) -> LocalFeatures:
    """The best `limit` features of an RGB image."""
    _keep_freed_buffers()
    candidates = max(round(_CANDIDATES * limit), _FEWEST_CANDIDATES)
    detector = cv2.SIFT.create(candidates, 3, _CONTRAST, 10, 1.6, cv2.CV_8U, True)
    keypoints, raw = detector.detectAndCompute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None)
    if not keypoints:
        return LocalFeatures(np.zeros((0, 4), np.float32), np.zeros((0, DESCRIPTOR_SIZE), np.uint8))
    x, y = np.asarray(cv2.KeyPoint.convert(keypoints)).T
    size, angle, response = (
        np.fromiter(map(attrgetter(name), keypoints), np.float32, len(keypoints))
        for name in ("size", "angle", "response")
    )
    # Large, strong features are the ones that survive shrinking, blur and a new viewpoint.
    best = np.lexsort((angle, y, x, -response * np.sqrt(size)))[:limit]
    frames = np.stack([x, y, size, np.deg2rad(angle)], axis=1)[best]
    return LocalFeatures(frames, _root(np.asarray(raw, np.uint8)[best]))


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
