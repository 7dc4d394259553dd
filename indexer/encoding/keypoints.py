"""Local features in the compact form that verification works from."""

from dataclasses import dataclass

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Floats
from indexer.features.local import mirror_poses

_PLACES = 1024  # along each side of an image
_STEPS = 64  # of size, and of angle
_STEPS_AN_OCTAVE = 9
_STEPS_A_RADIAN = _STEPS / (2 * np.pi)
_SHIFTS = np.array([0, 10, 20, 26], np.uint32)
_LARGEST = np.array([_PLACES, _PLACES, _STEPS, _STEPS], np.uint32) - 1


@dataclass(frozen=True)
class Keypoints:
    poses: Floats  # (n, 4): x, y, size in working pixels, and angle in radians
    codes: Bytes  # (n, bits / 8): hashed descriptors, independent of any word

    def __len__(self) -> int:
        return len(self.poses)

    def mirrored(self, width: int) -> "Keypoints":
        """The hash is made so that a mirror swaps the two halves of a code."""
        swapped = np.roll(self.codes, self.codes.shape[1] // 2, axis=1)
        return Keypoints(mirror_poses(self.poses, width), swapped)


def pack_poses(poses: Floats, size: Size) -> "np.ndarray":
    """One uint32 a pose. `size` is that of the image in which they were found."""
    steps = np.empty_like(poses)
    steps[:, :2] = poses[:, :2] * (_PLACES / np.array(size))
    steps[:, 2] = np.log2(poses[:, 2]) * _STEPS_AN_OCTAVE - _STEPS_AN_OCTAVE / 2
    steps[:, 3] = np.rint(poses[:, 3] * _STEPS_A_RADIAN) % _STEPS
    whole = np.rint(steps).clip(0, _LARGEST).astype(np.uint32)
    packed: np.ndarray = (whole << _SHIFTS).sum(axis=1, dtype=np.uint32)
    return packed


def unpack_poses(packed: "np.ndarray", size: Size) -> Floats:
    poses: Floats = (packed[:, None] >> _SHIFTS & _LARGEST).astype(np.float32)
    poses[:, :2] *= np.array(size, np.float32) / _PLACES
    poses[:, 2] = np.exp2(poses[:, 2] / _STEPS_AN_OCTAVE + 0.5)
    poses[:, 3] /= _STEPS_A_RADIAN
    return poses
