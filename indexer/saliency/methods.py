"""The saliency methods by name, and the box that they put around a subject."""

import os
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from indexer.aliases import Box, StrPath
from indexer.arrays import Bytes, Floats
from indexer.choices import SALIENCY_METHODS
from indexer.cores import single_threaded
from indexer.errors import ImageError, InputError
from indexer.features.embeddings.dinov2 import PatchFeatures
from indexer.features.extract import enlarged
from indexer.media.images import naming
from indexer.media.moments import Moment, load_moment
from indexer.media.pages import load_picture
from indexer.media.parts import ImageSource, Picture
from indexer.media.video import is_video
from indexer.saliency.bars import within_bars
from indexer.saliency.contrast import Regions, centre_surround, region_contrast
from indexer.saliency.learned import read_weights, region_cues
from indexer.saliency.motion import joined, motion_saliency
from indexer.saliency.patches import patch_saliency
from indexer.values import require_choice

SALIENCY_SIDE = 400

_BOX_MARGIN = 0.06

# Each gives a map of any size, from 0 to 1.
Method = Callable[[Moment], Floats]
_Appearance = Callable[[Picture], Floats]

_patch_features = cache(PatchFeatures)


def method_named(name: str | None, weights: StrPath | None, model_dir: StrPath | None) -> Method:
    """With all that it needs loaded, so that a batch fails once and not for each image."""
    chosen = name or ("patches" if weights is None else "learned")
    require_choice(chosen, SALIENCY_METHODS, "method")
    if (chosen == "learned") != (weights is not None):
        raise InputError(
            "The learned method, and no other, takes --weights. "
            "Make them with: lookalike saliency --train FOLDER --weights FILE.npz"
        )
    if chosen == "motion":
        return partial(within_bars, _by_motion)
    appearance = _appearance_named(chosen, weights, model_dir)
    if name:
        return partial(within_bars, lambda moment: appearance(moment.picture))
    return partial(within_bars, partial(_with_motion, appearance))


def default_method(has_model: bool, model_dir: StrPath | None) -> Method:
    if has_model:
        return method_named(None, None, model_dir)
    return partial(within_bars, partial(_with_motion, _by_regions))


def saliency_map(image: ImageSource, method: Method, at: float | None = None) -> Bytes:
    """At the full size of the image, or of a video's frame."""
    with naming(image), single_threaded():
        if is_video(image):
            moment = load_moment(image, SALIENCY_SIDE, at)
        else:
            moment = Moment(enlarged(load_picture(image, SALIENCY_SIDE)))
        found = np.zeros((1, 1), np.float32) if _is_blank(moment.picture) else method(moment)
        grey = np.rint(found * 255).astype(np.uint8)
        return np.asarray(cv2.resize(grey, moment.picture.size), np.uint8)


def subject_box(moment: Moment, method: Method) -> Box:
    """Around the most salient patch of the picture and any that rival it, in full-size pixels."""
    picture, salient = moment.picture, method(moment)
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


def _appearance_named(name: str, weights: StrPath | None, model_dir: StrPath | None) -> _Appearance:
    if name in ("region", "centre-surround"):
        return _by_regions if name == "region" else lambda picture: centre_surround(picture.pixels)
    learned = None if weights is None else read_weights(weights)
    features = _patch_features(os.fspath(model_dir or ""))
    features.load()
    if learned is None:
        return lambda picture: patch_saliency(features.of(picture.pixels))
    return lambda picture: learned.saliency(*region_cues(picture, features))


def _by_motion(moment: Moment) -> Floats:
    if not moment.greys:
        raise ImageError("the motion method needs a video; leave out --method for a still")
    return motion_saliency(moment.greys)


def _with_motion(appearance: _Appearance, moment: Moment) -> Floats:
    found = appearance(moment.picture)
    return joined(_by_motion(moment), found, moment.picture.pixels) if moment.greys else found


def _by_regions(picture: Picture) -> Floats:
    regions = Regions.of(picture.pixels)
    return region_contrast(regions)[regions.labels]


def _is_blank(picture: Picture) -> bool:
    return not any(map(np.ptp, cv2.split(picture.pixels)))
