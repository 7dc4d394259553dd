"""Learned saliency: a linear classifier scores superpixels, and neighbours smooth each other."""

import zipfile
from dataclasses import dataclass
from functools import partial
from typing import IO

import cv2
import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Floats
from indexer.errors import InputError
from indexer.features.embeddings.dinov2 import FINE_GRID, PatchFeatures
from indexer.media.parts import Picture
from indexer.saliency.contrast import Regions, centre_surround, region_contrast
from indexer.saliency.patches import patch_saliency

CUE_COUNT = 384 + 9

_PATCH_GAIN, _CUE_GAIN = 1.5, 4.0  # The few cues are held back less than the many features.
_ITERATIONS = 5
_PAIRWISE = 1.5


def region_cues(picture: Picture, features: PatchFeatures) -> tuple[Regions, Floats]:
    """A row for each superpixel: its patch features, the untrained maps, and its place."""
    regions, patches = Regions.of(picture.pixels), features.of(picture.pixels)
    grid = patches.reshape(FINE_GRID, FINE_GRID, -1)
    y, x = ((regions.places + 0.5) * FINE_GRID - 0.5).T[:, :, None].astype(np.float32)
    sample = partial(cv2.remap, interpolation=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    sampled = np.hstack(
        [sample(four, x, y)[:, 0] for four in np.split(grid, grid.shape[2] // 4, 2)]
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
class SaliencyWeights:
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
        found = np.asarray((lean[regions.labels] + 1) / 2, np.float32)
        return np.asarray(cv2.GaussianBlur(found, (0, 0), 2), np.float32)


def write_weights(file: IO[bytes], weights: SaliencyWeights) -> None:
    np.savez(file, saliency_weights=weights.weights, bias=weights.bias)


def read_weights(path: StrPath) -> SaliencyWeights:
    try:
        with open(path, "rb") as file:
            saved = np.load(file)
            weights = saved["saliency_weights"].reshape(CUE_COUNT)
            return SaliencyWeights(weights, float(saved["bias"]))
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it holds no saliency weights"
        raise InputError(
            f"Cannot read {path}: {cause}. Name a file that 'lookalike saliency --train' wrote."
        ) from None
