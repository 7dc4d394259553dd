"""Local features in the compact form that verification works from."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats
from indexer.features.extractors.sift import mirror_frames

_PLACES = 1024  # along each side of an image
_STEPS = 64  # of size, and of angle
_STEPS_AN_OCTAVE = 9
_STEPS_A_RADIAN = _STEPS / (2 * np.pi)
_SHIFTS = np.array([0, 10, 20, 26], np.uint32)
_LARGEST = np.array([_PLACES, _PLACES, _STEPS, _STEPS], np.uint32) - 1


@dataclass(frozen=True)
class Keypoints:
    frames: Floats  # (n, 4): x, y, size in working pixels, and angle in radians
    codes: Bytes  # (n, bits / 8): hashed descriptors, independent of any word

    def __len__(self) -> int:
        return len(self.frames)

    def mirrored(self, width: int) -> "Keypoints":
        """The hash is made so that a mirror swaps the two halves of a code."""
        swapped = np.roll(self.codes, self.codes.shape[1] // 2, axis=1)
        return Keypoints(mirror_frames(self.frames, width), swapped)


def pack_frames(frames: Floats, size: tuple[int, int]) -> "np.ndarray":
    """One uint32 a frame. `size` is that of the image in which they were found."""
    steps = np.empty_like(frames)
    steps[:, :2] = frames[:, :2] * (_PLACES / np.array(size))
    steps[:, 2] = np.log2(frames[:, 2]) * _STEPS_AN_OCTAVE - _STEPS_AN_OCTAVE / 2
    steps[:, 3] = np.rint(frames[:, 3] * _STEPS_A_RADIAN) % _STEPS
    whole = np.rint(steps).clip(0, _LARGEST).astype(np.uint32)
    packed: np.ndarray = (whole << _SHIFTS).sum(axis=1, dtype=np.uint32)
    return packed


def unpack_frames(packed: "np.ndarray", size: tuple[int, int]) -> Floats:
    frames: Floats = (packed[:, None] >> _SHIFTS & _LARGEST).astype(np.float32)
    frames[:, :2] *= np.array(size, np.float32) / _PLACES
    frames[:, 2] = np.exp2(frames[:, 2] / _STEPS_AN_OCTAVE + 0.5)
    frames[:, 3] /= _STEPS_A_RADIAN
    return frames
