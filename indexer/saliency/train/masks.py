"""Trains the saliency model on a folder of images and their masks."""

import os
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from indexer.arrays import Floats
from indexer.cores import single_threaded, thread_pool
from indexer.errors import ImageError, InputError
from indexer.features.embeddings.dinov2 import Embedder
from indexer.media.images import Picture, load_picture
from indexer.progress import Progress, ProgressCallback, silent
from indexer.saliency.learned import SubjectModel, region_cues
from indexer.saliency.patches import SALIENCY_SIDE
from indexer.sources.discover import discover, reason_to_leave

_MASK = ".mask"
_MOST_REGIONS = 200_000


def train_subject_model(
    folder: str, embedder: Embedder, threads: int, progress: ProgressCallback
) -> tuple[SubjectModel, int]:
    """The model, and how many masks taught it. In a mask, the subject is the lighter part."""
    pairs = _pairs(folder)
    each = _MOST_REGIONS // len(pairs) + 1

    def example(pair: tuple[str, str]) -> tuple[Floats, Floats]:
        picture, mask = map(_read, pair)
        if abs(mask.size[0] * picture.size[1] / (mask.size[1] * picture.size[0]) - 1) > 0.03:
            raise InputError(f"{pair[1]} does not have the shape of {pair[0]}. Draw it again.")
        regions, cues = region_cues(picture, embedder)
        grey = mask.pixels.max(axis=2)
        inside = regions.means((grey > grey.max() / 2).astype(np.float32))
        kept = np.random.default_rng(0).permutation(len(cues))[:each]
        return cues[kept], inside[kept]

    examples = []
    with single_threaded(), thread_pool(threads) as pool:
        for found in pool.map(example, pairs):
            examples.append(found)
            progress(Progress("Reading masks", len(examples), len(pairs)))
        cues, inside = map(np.concatenate, zip(*examples, strict=True))
        if len(set((inside > 0.5).tolist())) < 2:
            raise InputError(f"The masks in {folder} are blank. Paint each subject white on black.")
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(C=0.02, max_iter=200).fit(cues, inside > 0.5)
    return SubjectModel(model.coef_[0].astype(np.float32), float(model.intercept_[0])), len(pairs)


def _pairs(folder: str) -> list[tuple[str, str]]:
    files = discover([os.path.realpath(folder)], os.devnull, silent).files
    path_of = {os.path.splitext(p)[0]: p for p in sorted(files) if not reason_to_leave(files[p])}
    pairs = [
        (path, path_of[stem + _MASK]) for stem, path in path_of.items() if stem + _MASK in path_of
    ]
    if not pairs:
        raise InputError(f"No image in {folder} has a mask. Beside NAME.jpg, put NAME.mask.png.")
    return pairs


def _read(path: str) -> Picture:
    try:
        return load_picture(path, SALIENCY_SIDE)
    except ImageError as error:
        raise ImageError(f"Cannot read {path}: {error}.") from error
