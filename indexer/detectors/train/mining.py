"""Trains a window detector, and mines the images for its own mistakes."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from sklearn.svm import LinearSVC

from indexer.aliases import Size
from indexer.arrays import Bools, Bytes, Doubles
from indexer.cores import Map
from indexer.detectors.detector import Detector, merge, overlaps, resized
from indexer.detectors.hog import CELL, hog_map
from indexer.detectors.train.boosting import fit_haar
from indexer.detectors.train.examples import BoxedImage
from indexer.detectors.windows import Classifier, HogClassifier
from indexer.errors import InputError
from indexer.progress import OnProgress, Progress

_ROUNDS = 2
_RANDOM_NEGATIVES, _MINED_NEGATIVES = 1500, 2000
_MOST_POSITIVES = 2000
_SCENES_A_ROUND, _STAGED_SCENES = 200, 120
_MISTAKES_A_SCENE = 12
_NEAR_MISS = -0.9
_WRONG_OVERLAP = 0.35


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


DETECTOR_METHODS = {
    "hog": _Method(_fit_hog, 2600, CELL, CELL),
    "haar": _Method(fit_haar, 1000, 1, 0),
}


def fit_detector(
    images: Sequence[BoxedImage], method_name: str, each: Map, progress: OnProgress
) -> tuple[Detector, int, int]:
    """The detector, and how many positive and negative windows taught it."""
    method, random = DETECTOR_METHODS[method_name], np.random.default_rng(0)
    examples = [(image.grey, box) for image in images for box in image.boxes]
    examples = [examples[n] for n in random.permutation(len(examples))[:_MOST_POSITIVES]]
    aspect = float(np.median([box[2] / box[3] for _, box in examples]))
    sides = np.sqrt(method.area * np.array([aspect, 1 / aspect])).clip(12, 160)
    width, height = (np.rint(sides / method.unit).astype(int) * method.unit).tolist()
    cut = partial(_cut, size=(width, height), margin=method.margin)

    positives = [cut(grey, _reshaped(box, aspect)) for grey, box in examples]
    positives += [patch[:, ::-1] for patch in positives]
    backdrops = _random_windows(images, aspect, random)
    if not backdrops:
        raise InputError("No part of the images is free of the thing. Add some with --negative.")
    negatives = [cut(*backdrop) for backdrop in backdrops]
    # Bare windows have no room for a badly placed or badly sized box, so images are made up.
    roomy = [image for image in images if not _is_bare_example(image)]
    for done in range(_ROUNDS + 1):
        progress(Progress("Training the detector", done, _ROUNDS + 1))
        labels = np.arange(len(positives) + len(negatives)) < len(positives)
        with warnings.catch_warnings(action="ignore"):
            detector = Detector(method.fit(np.stack(positives + negatives), labels), aspect)
        if done < _ROUNDS:
            searched = [roomy[n] for n in random.permutation(len(roomy))[:_SCENES_A_ROUND]]
            searched += [
                _staged(examples, backdrops, (width, height), aspect, random)
                for _ in range(_STAGED_SCENES)
            ]
            found = zip(searched, each(partial(_mistakes, detector), searched), strict=True)
            mistakes = [(box[4], image.grey, box) for image, boxes in found for box in boxes]
            mistakes.sort(key=lambda mistake: -mistake[0])
            negatives += [cut(grey, box) for _, grey, box in mistakes[:_MINED_NEGATIVES]]
    return detector, len(examples), len(negatives)


def _is_bare_example(image: BoxedImage) -> bool:
    return len(image.boxes) == 1 and bool(image.boxes[0, 2:].prod() >= 0.9 * image.grey.size)


def _reshaped(box: Doubles, aspect: float) -> Doubles:
    """The box of the same middle and area that has the detector's shape."""
    size = np.sqrt(box[2] * box[3] * np.array([aspect, 1 / aspect]))
    return np.concatenate([box[:2] + (box[2:4] - size) / 2, size])


def _cut(grey: Bytes, box: Doubles, size: Size, margin: int = 0) -> Bytes:
    """A box with its margin, at the window's size. The image's edge is drawn outwards."""
    reach = box[2:4] / size * margin
    corners = np.rint([box[:2] - reach, box[:2] + box[2:4] + reach])
    (left, top), (right, bottom) = corners.astype(int)
    y = np.arange(top, max(bottom, top + 1)).clip(0, grey.shape[0] - 1)
    x = np.arange(left, max(right, left + 1)).clip(0, grey.shape[1] - 1)
    return resized(grey[np.ix_(y, x)], (size[0] + 2 * margin, size[1] + 2 * margin))


def _random_windows(
    images: Sequence[BoxedImage], aspect: float, random: np.random.Generator
) -> list[tuple[Bytes, Doubles]]:
    roomy = [image for image in images if not _is_bare_example(image)]
    windows: list[tuple[Bytes, Doubles]] = []
    for attempt in range(3 * _RANDOM_NEGATIVES if roomy else 0):
        image = roomy[attempt % len(roomy)]
        room = np.array(image.grey.shape[::-1])
        height = min(room[1], room[0] / aspect)
        height *= random.uniform(min(max(0.15, 30 / height), 0.7), 1)
        size = np.array([height * aspect, height])
        box = np.concatenate([random.uniform(0, 1, 2) * (room - size), size])
        if (overlaps(box, image.boxes)[1] < 0.2).all() and len(windows) < _RANDOM_NEGATIVES:
            windows.append((image.grey, box))
    return windows


def _staged(
    examples: Sequence[tuple[Bytes, Doubles]],
    backdrops: Sequence[tuple[Bytes, Doubles]],
    size: Size,
    aspect: float,
    random: np.random.Generator,
) -> BoxedImage:
    """One example amid eight negative windows."""
    height = round(size[1] * random.uniform(1, 1.6))
    tile = (max(1, round(height * aspect)), height)
    chosen = [backdrops[int(n)] for n in random.integers(len(backdrops), size=9)]
    tiles = [_cut(grey, box, tile) for grey, box in chosen]
    grey, box = examples[int(random.integers(len(examples)))]
    tiles[4] = _cut(grey, _reshaped(box, aspect), tile)
    mosaic = np.asarray(cv2.vconcat([cv2.hconcat(tiles[n : n + 3]) for n in (0, 3, 6)]), np.uint8)
    return BoxedImage(mosaic, np.array([[*tile, *tile]], float))


def _mistakes(detector: Detector, image: BoxedImage) -> Doubles:
    windows = detector.windows(image.grey, _NEAR_MISS)
    for box in image.boxes:
        windows = windows[overlaps(box, windows)[0] < _WRONG_OVERLAP]
    return merge(windows)[:_MISTAKES_A_SCENE]
