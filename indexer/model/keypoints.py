"""Local features in the compact form that verification works from."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats

FRAME = np.dtype([("x", "<u2"), ("y", "<u2"), ("size", "u1"), ("angle", "u1")])

_STEPS_A_PIXEL = 32
_STEPS_AN_OCTAVE = 24
_STEPS_A_RADIAN = 256 / (2 * np.pi)


@dataclass(frozen=True)
class Keypoints:
    frames: Floats  # (n, 4): x, y, size in working pixels, and angle in radians
    codes: Bytes  # (n, 16): hashed descriptors, independent of any word

    def __len__(self) -> int:
        return len(self.frames)


def pack_frames(frames: Floats) -> "np.ndarray":
    """Six bytes a frame, for images of up to 2,048 working pixels a side."""
    x, y, size, angle = frames.T
    packed = np.empty(len(frames), FRAME)
    packed["x"] = np.rint(x * _STEPS_A_PIXEL).clip(0, 65535)
    packed["y"] = np.rint(y * _STEPS_A_PIXEL).clip(0, 65535)
    packed["size"] = np.rint(np.log2(size) * _STEPS_AN_OCTAVE).clip(0, 255)
    packed["angle"] = np.rint(angle * _STEPS_A_RADIAN) % 256
    return packed


def unpack_frames(packed: "np.ndarray") -> Floats:
    frames = np.empty((len(packed), 4), np.float32)
    frames[:, 0] = packed["x"] / _STEPS_A_PIXEL
    frames[:, 1] = packed["y"] / _STEPS_A_PIXEL
    frames[:, 2] = np.exp2(packed["size"] / _STEPS_AN_OCTAVE)
    frames[:, 3] = packed["angle"] / _STEPS_A_RADIAN
    return frames
