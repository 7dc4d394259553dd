"""Trains the learned method on a folder of images and their masks."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.linear_model import LogisticRegression

from indexer.aliases import StrPath
from indexer.arrays import Floats
from indexer.cores import single_threaded
from indexer.errors import InputError
from indexer.features.embeddings.dinov2 import PatchFeatures
from indexer.media.images import naming
from indexer.media.pages import load_picture
from indexer.progress import OnProgress, counting
from indexer.saliency.learned import SaliencyWeights, region_cues
from indexer.saliency.methods import SALIENCY_SIDE

_MASK = ".mask"
_MOST_REGIONS = 200_000


def train_weights(
    folder: str, paths: Sequence[str], model_dir: StrPath | None, threads: int, progress: OnProgress
) -> tuple[SaliencyWeights, int]:
    """The weights, and how many masks taught them. In a mask, the subject is the lighter part."""
    pairs, features = _pairs(folder, paths), PatchFeatures(model_dir)
    features.load()
    each = _MOST_REGIONS // len(pairs) + 1

    def example(pair: tuple[str, str]) -> tuple[Floats, Floats]:
        with naming(pair[0]):
            picture = load_picture(pair[0], SALIENCY_SIDE)
        with naming(pair[1]):
            mask = load_picture(pair[1], SALIENCY_SIDE)
        if abs(mask.size[0] * picture.size[1] / (mask.size[1] * picture.size[0]) - 1) > 0.03:
            raise InputError(f"{pair[1]} does not have the shape of {pair[0]}. Draw it again.")
        regions, cues = region_cues(picture, features)
        grey = mask.pixels.max(axis=2)
        inside = regions.means((grey > grey.max() / 2).astype(np.float32))
        kept = np.random.default_rng(0).permutation(len(cues))[:each]
        return cues[kept], inside[kept]

    with single_threaded(), ThreadPoolExecutor(threads) as pool:
        examples = counting(pool.map(example, pairs), progress, "Reading masks", len(pairs))
        cues, inside = map(np.concatenate, zip(*examples, strict=True))
        if len(set((inside > 0.5).tolist())) < 2:
            raise InputError(f"The masks in {folder} are blank. Paint each subject white on black.")
        with warnings.catch_warnings(action="ignore"):
            fitted = LogisticRegression(C=0.02, max_iter=200).fit(cues, inside > 0.5)
    weights = SaliencyWeights(fitted.coef_[0].astype(np.float32), float(fitted.intercept_[0]))
    return weights, len(pairs)


def _pairs(folder: str, paths: Sequence[str]) -> list[tuple[str, str]]:
    path_of = {os.path.splitext(path)[0]: path for path in paths}
    pairs = [(path_of[stem], mask) for stem in path_of if (mask := path_of.get(stem + _MASK))]
    if not pairs:
        raise InputError(f"No image in {folder} has a mask. Beside NAME.jpg, put NAME.mask.png.")
    return pairs
