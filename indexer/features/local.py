"""Local features, in the form in which every extractor returns them."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Bytes, Floats, Ints

DESCRIPTOR_SIZE = 128
# Whole-number descriptors of this length make float32 dot products exact, so that no result
# depends on the BLAS build, the batch or the number of threads.
DESCRIPTOR_NORM = 512

# A descriptor has SIFT's layout of 4x4 cells and 8 directions, which a mirror only permutes.
MIRRORED_BINS = np.arange(DESCRIPTOR_SIZE).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True)
class LocalFeatures:
    """Ordered from the most to the least useful."""

    poses: Floats  # (n, 4): x, y, size in pixels, and angle in radians
    descriptors: Bytes  # (n, 128)

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, chosen: slice | Bools | Ints) -> "LocalFeatures":
        return LocalFeatures(self.poses[chosen], self.descriptors[chosen])

    def mirrored(self, width: int) -> "LocalFeatures":
        """The features that the left-right flipped image would have."""
        return LocalFeatures(
            mirror_poses(self.poses, width), self.descriptors.take(MIRRORED_BINS, axis=1)
        )


def mirror_poses(poses: Floats, width: int) -> Floats:
    x, y, size, angle = poses.T
    return np.stack([width - 1 - x, y, size, (np.pi - angle) % (2 * np.pi)], axis=1)
