"""Local features in the compact form that verification works from."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from indexer.aliases import Size
from indexer.arrays import Bytes, Floats
from indexer.features.local import mirror_poses
from indexer.kernels import kernel

_PLACES = 1024  # along each side of an image
_STEPS = 64  # of size, and of angle
_STEPS_AN_OCTAVE = 9
_STEPS_A_RADIAN = _STEPS / (2 * np.pi)
_SHIFTS = np.array([0, 10, 20, 26], np.uint32)
_LARGEST = np.array([_PLACES, _PLACES, _STEPS, _STEPS], np.uint32) - 1
_SIZES = np.exp2(np.arange(_STEPS) / _STEPS_AN_OCTAVE + 0.5)


@dataclass(frozen=True)
class Keypoints:
    poses: Floats  # (n, 4): x, y, size in working pixels, and angle in radians
    codes: Bytes  # (n, bits / 8): hashed descriptors, independent of any word

    def __len__(self) -> int:
        return len(self.poses)

    @classmethod
    def none(cls) -> "Keypoints":
        return cls(np.zeros((0, 4), np.float32), np.zeros((0, 8), np.uint8))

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
    return _unpacked(packed, *size)


@kernel
def _unpacked(packed: Annotated[NDArray[np.uint32], 1], width: int, height: int) -> Floats:
    poses = np.empty((len(packed), 4), np.float32)
    for number, pose in enumerate(packed):
        poses[number, 0] = (pose >> _SHIFTS[0]) % _PLACES * (width / _PLACES)
        poses[number, 1] = (pose >> _SHIFTS[1]) % _PLACES * (height / _PLACES)
        poses[number, 2] = _SIZES[(pose >> _SHIFTS[2]) % _STEPS]
        poses[number, 3] = (pose >> _SHIFTS[3]) * (1 / _STEPS_A_RADIAN)
    return poses
