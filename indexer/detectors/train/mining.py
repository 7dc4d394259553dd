"""Trains a window detector, and mines the images for its own mistakes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.svm import LinearSVC

from indexer.arrays import Bools, Bytes, Doubles
from indexer.cores import Map
from indexer.detectors.boxes import are_right, overlaps
from indexer.detectors.hog import CELL, hog_map
from indexer.detectors.sliding import WindowDetector, merge
from indexer.detectors.train.boosting import fit_haar
from indexer.detectors.train.examples import BoxedImage
from indexer.detectors.train.odds import fit_odds
from indexer.detectors.train.staging import (
    Window,
    cut,
    is_bare_example,
    random_windows,
    reshaped,
    staged,
    usual_aspect,
)
from indexer.detectors.windows import Classifier, HogClassifier
from indexer.errors import InputError
from indexer.progress import OnProgress, Progress

_ROUNDS = 2
_MINED_NEGATIVES = 2000
_MOST_POSITIVES = 2000
_SCENES_A_ROUND, _STAGED_SCENES = 200, 120
_MISTAKES_A_SCENE = 12
_NEAR_MISS = -0.9
_WRONG_OVERLAP = 0.35
_HELD_OUT = 4  # One image in so many is kept back, until it has shown what a score means.
_USUAL_ODDS = np.array([4.0, -1.0])


def _fit_hog(patches: Bytes, positive: Bools) -> HogClassifier:
    """A soft linear SVM, for one class against a larger, harder rest."""
    maps = np.stack(list(map(hog_map, patches)))
    rows = maps.reshape(len(maps), -1)
    centre = rows.mean(axis=0)
    machine = LinearSVC(C=0.03, class_weight="balanced", dual=True, random_state=0, max_iter=300)
    weights = machine.fit(rows - centre, positive).coef_[0].astype(np.float32)
    bias = (machine.intercept_ - weights @ centre).astype(np.float32)
    return HogClassifier(weights.reshape(maps.shape[1:]), bias)


@dataclass(frozen=True)
class _Method:
    fit: Callable[[Bytes, Bools], Classifier]
    area: int  # of the window, in pixels
    unit: int  # its sides are multiples of this
    margin: int


_METHODS = {
    "hog": _Method(_fit_hog, 2600, CELL, CELL),
    "haar": _Method(fit_haar, 1000, 1, 0),
}


def fit_window_detector(
    images: Sequence[BoxedImage], method_name: str, each: Map, progress: OnProgress
) -> tuple[WindowDetector, int]:
    """The detector, and how many negative windows taught it."""
    method, random = _METHODS[method_name], np.random.default_rng(0)
    aspect = usual_aspect(examples := _examples_in(images, random))
    sides = np.sqrt(method.area * np.array([aspect, 1 / aspect])).clip(12, 160)
    width, height = (np.rint(sides / method.unit).astype(int) * method.unit).tolist()
    patch_of = partial(cut, size=(width, height), margin=method.margin)

    def fit(positives: Sequence[Window], negatives: Sequence[Window]) -> WindowDetector:
        patches = [patch_of(grey, reshaped(box, aspect)) for grey, box in positives]
        patches += [patch[:, ::-1] for patch in patches]
        labels = np.arange(len(patches) + len(negatives)) < len(patches)
        patches += [patch_of(*window) for window in negatives]
        with warnings.catch_warnings(action="ignore"):
            return WindowDetector(method.fit(np.stack(patches), labels), aspect, _USUAL_ODDS)

    def scenes_of(chosen: Sequence[BoxedImage], backdrops: Sequence[Window]) -> list[BoxedImage]:
        roomy = [image for image in chosen if not is_bare_example(image)]
        own = _examples_in(chosen, random)
        return [roomy[n] for n in random.permutation(len(roomy))[:_SCENES_A_ROUND]] + [
            staged(own[n % len(own)], backdrops, height, aspect, random)
            for n in range(_STAGED_SCENES if own and backdrops else 0)
        ]

    taught, held_out = _split(images)
    backdrops = random_windows(taught, aspect, random)
    if not backdrops:
        taught, held_out, backdrops = images, [], random_windows(images, aspect, random)
    if not backdrops:
        raise InputError("No part of the images is free of the thing. Add some with --negative.")
    positives, negatives = _examples_in(taught, random), list(backdrops)
    for done in range(_ROUNDS + 1):
        progress(Progress("Training the detector", done, _ROUNDS + 2))
        detector = fit(positives, negatives)
        if done < _ROUNDS:
            scenes = scenes_of(taught, backdrops)
        elif any(len(image.boxes) and not is_bare_example(image) for image in held_out):
            scenes = scenes_of(held_out, [])  # Real scenes tell the odds better than staged ones.
        else:
            scenes = scenes_of(held_out, random_windows(held_out, aspect, random))
        windows = list(each(partial(_windows_in, detector), scenes))
        negatives += _mistakes(scenes, windows)
    progress(Progress("Training the detector", _ROUNDS + 1, _ROUNDS + 2))
    odds = _odds(scenes, windows)
    return replace(fit(examples, negatives), odds=odds), len(negatives)


def _split(images: Sequence[BoxedImage]) -> tuple[Sequence[BoxedImage], Sequence[BoxedImage]]:
    """Those that teach from the start, and those that are held out. Each has both kinds."""
    taught: list[BoxedImage] = []
    held_out: list[BoxedImage] = []
    for boxed in (True, False):
        for number, image in enumerate(i for i in images if bool(len(i.boxes)) == boxed):
            (taught if (number + 1) % _HELD_OUT else held_out).append(image)
    return taught, held_out


def _examples_in(images: Sequence[BoxedImage], random: np.random.Generator) -> list[Window]:
    examples = [(image.pixels, box) for image in images for box in image.boxes]
    return [examples[n] for n in random.permutation(len(examples))[:_MOST_POSITIVES]]


def _windows_in(detector: WindowDetector, scene: BoxedImage) -> Doubles:
    return detector.windows(scene.pixels, _NEAR_MISS)


def _mistakes(scenes: Sequence[BoxedImage], found: Sequence[Doubles]) -> list[Window]:
    """The worst first."""
    mistakes: list[Window] = []
    for scene, windows in zip(scenes, found, strict=True):
        for box in scene.boxes:
            windows = windows[overlaps(box, windows)[0] < _WRONG_OVERLAP]
        mistakes += [(scene.pixels, box) for box in merge(windows)[:_MISTAKES_A_SCENE]]
    return sorted(mistakes, key=lambda mistake: -mistake[1][4])[:_MINED_NEGATIVES]


def _odds(scenes: Sequence[BoxedImage], found: Sequence[Doubles]) -> Doubles:
    boxes = [merge(windows) for windows in found]
    right = [are_right(own, scene.boxes) for own, scene in zip(boxes, scenes, strict=True)]
    if not boxes:
        return _USUAL_ODDS
    odds = fit_odds(np.concatenate(boxes)[:, 4:], np.concatenate(right), _USUAL_ODDS)
    return odds if odds[0] > 0 else np.array([_USUAL_ODDS[0], odds[1]])  # Higher is never worse.
