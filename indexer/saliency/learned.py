"""Learned saliency: a light model scores superpixels, and neighbours then smooth each other."""

from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Floats
from indexer.features.embeddings.dinov2 import FINE_GRID, Embedder
from indexer.media.images import Picture
from indexer.saliency.contrast import Regions, centre_surround, region_contrast
from indexer.saliency.patches import patch_saliency, unit_patches

CUE_COUNT = 384 + 9

_PATCH_GAIN, _CUE_GAIN = 1.5, 4.0  # The few cues are held back less than the many features.
_ITERATIONS = 5
_PAIRWISE = 1.5


def region_cues(picture: Picture, embedder: Embedder) -> tuple[Regions, Floats]:
    """A row for each superpixel: its patch features, the untrained maps, and its place."""
    regions, patches = Regions.of(picture.pixels), unit_patches(embedder, picture)
    grid = patches.reshape(FINE_GRID, FINE_GRID, -1)
    y, x = ((regions.places + 0.5) * FINE_GRID - 0.5).T[:, :, None].astype(np.float32)
    sampled = np.hstack(
        [
            cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[:, 0]
            for part in np.split(grid, grid.shape[2] // 4, axis=2)
        ]
    )
    untrained = patch_saliency(patches)
    subject, ground = (w.ravel() ** 3 @ patches for w in (untrained, 1 - untrained))
    prior = regions.means(untrained)
    cues = [
        prior,
        prior**2,
        *(sampled @ side / max(np.linalg.norm(side), 1e-6) for side in (subject, ground)),
        region_contrast(regions),
        regions.means(centre_surround(picture.pixels)),
        *(regions.places**2).T * 4,
        np.abs(regions.places).max(axis=1) > 0.46,
    ]
    return regions, np.column_stack(
        [sampled * _PATCH_GAIN, *(_CUE_GAIN * cue for cue in cues)]
    ).astype(np.float32)


@dataclass(frozen=True)
class SubjectModel:
    weights: Floats  # (CUE_COUNT,)
    bias: float

    def saliency(self, regions: Regions, cues: Floats) -> Floats:
        """For each pixel. Mean-field inference in a CRF that ties near regions of like colour."""
        unary = cues @ self.weights + self.bias
        colour, place = regions.distances()
        ties = np.exp(-((colour / 10) ** 2) - (place / 0.08) ** 2)
        np.fill_diagonal(ties, 0)
        ties *= _PAIRWISE / (ties.sum(axis=1, keepdims=True) + 0.5)
        lean = np.tanh(unary / 2)
        for _ in range(_ITERATIONS):
            lean = np.tanh((unary + ties @ lean) / 2)
        return np.asarray((lean[regions.labels] + 1) / 2, np.float32)
