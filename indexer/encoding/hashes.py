"""Projection hashes: a vector becomes the signs of its projections."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats


@dataclass(frozen=True)
class ProjectionHash:
    projection: Floats  # (dimensions, bits)
    thresholds: Floats  # (bits,)

    @property
    def bits(self) -> int:
        return len(self.thresholds)

    def encode(self, vectors: "np.ndarray") -> Bytes:
        """Packed codes, (n, bits / 8)."""
        projected = vectors.astype(np.float32, copy=False) @ self.projection
        return np.packbits(projected > self.thresholds, axis=1)
