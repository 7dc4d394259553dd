"""The saliency methods by name, and the box that they put around a subject."""

import os
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from indexer.aliases import Box, StrPath
from indexer.arrays import Bytes, Floats
from indexer.choices import SALIENCY_METHODS
from indexer.cores import single_threaded
from indexer.errors import InputError
from indexer.features.embeddings.dinov2 import PatchFeatures
from indexer.features.extract import working_picture
from indexer.media.parts import ImageSource, Picture
from indexer.saliency.contrast import Regions, centre_surround, region_contrast
from indexer.saliency.learned import read_weights, region_cues
from indexer.saliency.patches import patch_saliency
from indexer.values import require_choice

SALIENCY_SIDE = 400

_BOX_MARGIN = 0.06

# Each gives a map of any size, from 0 to 1.
Method = Callable[[Picture], Floats]

_patch_features = cache(PatchFeatures)


def method_named(name: str | None, weights: StrPath | None, model_dir: StrPath | None) -> Method:
    """With all that it needs loaded, so that a batch fails once and not for each image."""
    name = name or ("patches" if weights is None else "learned")
    require_choice(name, SALIENCY_METHODS, "method")
    if (name == "learned") != (weights is not None):
        raise InputError(
            "The learned method, and no other, takes --weights. "
            "Make them with: lookalike saliency --train FOLDER --weights FILE.npz"
        )
    if name in ("region", "centre-surround"):
        return _by_regions if name == "region" else lambda picture: centre_surround(picture.pixels)
    learned = None if weights is None else read_weights(weights)
    features = _patch_features(os.fspath(model_dir or ""))
    features.load()
    if learned is None:
        return lambda picture: patch_saliency(features.of(picture.pixels))
    return lambda picture: learned.saliency(*region_cues(picture, features))


def saliency_map(image: ImageSource, method: Method) -> Bytes:
    """At the image's full size."""
    picture = working_picture(image, SALIENCY_SIDE)
    with single_threaded():
        found = np.zeros((1, 1), np.float32) if _is_blank(picture) else method(picture)
        return np.asarray(cv2.resize(np.rint(found * 255).astype(np.uint8), picture.size), np.uint8)


def subject_box(picture: Picture, method: Method) -> Box:
    """Around the most salient patch of the picture and any that rival it, in full-size pixels."""
    salient = method(picture)
    count, labels = cv2.connectedComponents((salient > 0.45).astype(np.uint8))
    if count < 2 or _is_blank(picture):
        return picture.part.box
    mass = np.bincount(labels.ravel(), salient.ravel() ** 2 * (labels.ravel() > 0))
    y, x = np.nonzero((mass >= 0.5 * mass.max())[labels])
    start, end = np.array([[x.min(), y.min()], [x.max() + 1, y.max() + 1]]) / salient.shape[::-1]
    margin = _BOX_MARGIN * (end - start) + 0.01
    origin, extent = np.reshape(picture.part.box, (2, 2))
    start, end = (start - margin).clip(0, 1) * extent, (end + margin).clip(0, 1) * extent
    (left, top), (width, height) = origin + np.floor(start), np.ceil(end) - np.floor(start)
    return float(left), float(top), max(float(width), 1), max(float(height), 1)


def _by_regions(picture: Picture) -> Floats:
    regions = Regions.of(picture.pixels)
    return region_contrast(regions)[regions.labels]


def _is_blank(picture: Picture) -> bool:
    return not any(map(np.ptp, cv2.split(picture.pixels)))
