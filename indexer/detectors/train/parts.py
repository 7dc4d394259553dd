"""Learns a thing's parts from patch features, and how each part votes."""

import math
import warnings
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn.cluster import KMeans

from indexer.arrays import Bools, Doubles, Floats, Ints, unit
from indexer.cores import Map
from indexer.detectors.boxes import are_right, clipped
from indexer.detectors.parts import Look, PartsDetector, whole_patch
from indexer.detectors.train.examples import BoxedImage
from indexer.detectors.train.odds import fit_odds
from indexer.detectors.train.staging import sheet_of, with_bare_examples_staged
from indexer.detectors.voting import (
    Parts,
    appearance_and_place,
    in_context,
    patch_places,
    spread_of,
)
from indexer.errors import InputError
from indexer.features.embeddings.dinov2 import GridFeatures
from indexer.progress import OnProgress, Progress, counting

_PART_COUNT = 8
_DIMENSIONS = 96
_FOLDS = 3
_CROPS = 50  # at least. Each image with a box gives one or more.
_SHEETS = (2, 2, 3, 4)  # images a side, on the sheets of each fold
_CROP_GRID = 20  # patches a side
_BOX_PATCHES = (2.0, 13.0)  # the root of a box's area in a crop, from the least to the most
_EASILY_MISSED = 3.0  # patches, likewise, in a look at the whole picture
_VISIBLE_SHARE = 0.2  # of a box that a crop cuts, for it still to count
_GROUND_SCORE = 0.45  # A patch in a box that scores less shows what is behind the thing.
_PRESENCE_RIDGE, _VOTE_RIDGE, _PART_RIDGE = 3.0, 1.0, 1.5
_CLUSTERED_PATCHES = 4000
_USUAL_ODDS = np.array([1.7, 4.5, 0.0, 3.0, 4.0, -2.5, -4.7])  # about what people and cars give


class _Example(NamedTuple):
    features: Floats  # (rows, columns, 384)
    boxes: Doubles  # in patches
    owners: Ints  # the box of each patch, or -1
    fold: int

    @property
    def flat(self) -> Floats:
        return self.features.reshape(len(self.owners), -1)


def fit_parts_detector(
    images: Sequence[BoxedImage], network: GridFeatures, each: Map, progress: OnProgress
) -> tuple[PartsDetector, int]:
    """The detector, and how many patches showed it what is not the thing."""
    views = list(enumerate(_views(scenes := with_bare_examples_staged(images))))
    described = each(lambda view: _example(network, view[0], *view[1]), views)
    examples = list(counting(described, progress, "Describing examples", len(views)))
    if not (negatives := sum(int((example.owners < 0).sum()) for example in examples)):
        raise InputError("No part of the images is free of the thing. Add some with --negative.")
    progress(Progress("Training the detector"))
    with warnings.catch_warnings(action="ignore"):  # Plain drawings have fewer parts than asked.
        *trials, (parts, _, _) = each(partial(_tried, examples), [*range(_FOLDS), None])
    cues = [row for _, rows, _ in trials for row in rows]
    right = np.array([verdict for _, _, verdicts in trials for verdict in verdicts], bool)
    if not right.any():
        raise InputError(
            "The parts found none of the boxes that were held back to test them. "
            "Check the boxes, add more, or use --method hog."
        )
    odds = fit_odds(np.array(cues), right, _USUAL_ODDS)
    return PartsDetector(parts, odds, _are_small(scenes), network), negatives


def _are_small(images: Sequence[BoxedImage]) -> bool:
    sizes = [np.sqrt(i.boxes[:, 2:].prod(axis=1)) / whole_patch(i.pixels) for i in images]
    return bool(np.quantile(np.concatenate(sizes), 0.25) < _EASILY_MISSED)


def _views(images: Sequence[BoxedImage]) -> list[tuple[BoxedImage, int, int]]:
    """Images, each with the number of a crop and a fold. Sheets of several show the thing small."""
    boxed, random = [image for image in images if len(image.boxes)], np.random.default_rng(0)
    crops = range(1 + math.ceil(_CROPS / len(boxed)))
    # An image's crops are held out together, unless there are too few images for that.
    step = int(len(boxed) < _FOLDS)
    views = [(image, c, (n + c * step) % _FOLDS) for n, image in enumerate(boxed) for c in crops]
    views += [(image, 0, n % _FOLDS) for n, image in enumerate(images) if not len(image.boxes)]
    return views + [
        (sheet_of(boxed[fold::_FOLDS] or boxed, across, random), 0, fold)
        for fold in range(_FOLDS)
        for across in _SHEETS
    ]


def _example(network: GridFeatures, seed: int, image: BoxedImage, crop: int, fold: int) -> _Example:
    """Crop 0 is all of it. Others show one box at a random size, and odd ones are mirrored."""
    pixels, boxes, random = image.pixels, image.boxes, np.random.default_rng(seed)
    if crop % 2:
        pixels, boxes = pixels[:, ::-1], boxes.copy()
        boxes[:, 0] = pixels.shape[1] - boxes[:, 0] - boxes[:, 2]
    if crop:
        corner, size = boxes[random.integers(len(boxes))].reshape(2, 2)
        patch = np.sqrt(size.prod()) / np.exp(random.uniform(*np.log(_BOX_PATCHES)))
        extent = np.maximum(_CROP_GRID * patch, size)
        window = np.concatenate([corner - random.uniform(0, 1, 2) * (extent - size), extent])
        look = Look.at(network, pixels, patch, window)
    else:
        look = Look.at(network, pixels, whole_patch(pixels))
    seen = clipped(boxes - [*look.corner, 0, 0], look.box[2:])
    seen = seen[seen[:, 2:].prod(axis=1) > _VISIBLE_SHARE * boxes[:, 2:].prod(axis=1)]
    seen /= np.tile(look.patch, 2)
    return _Example(look.features, seen, _owners(patch_places(look.features), seen), fold)


def _owners(places: Doubles, boxes: Doubles) -> Ints:
    """Where boxes overlap, a patch belongs to the one in which it is the most central."""
    if not len(boxes):
        return np.full(len(places), -1)
    offsets = _to_centres(places[:, None], boxes)
    inside = np.abs(offsets).max(axis=2) < 0.5
    nearest = np.where(inside, (offsets**2).sum(axis=2), np.inf).argmin(axis=1)
    return np.where(inside.any(axis=1), nearest, -1)


def _to_centres(places: Doubles, boxes: Doubles) -> Doubles:
    """In sides of the box."""
    return (boxes[:, :2] - places) / boxes[:, 2:] + 0.5


def _tried(
    examples: Sequence[_Example], fold: int | None
) -> tuple[Parts, list[Doubles], list[bool]]:
    """The parts that the other folds teach, and the cues of what they find in this one."""
    parts = _fit_parts([example for example in examples if example.fold != fold])
    cues, right = [], []
    for example in (example for example in examples if example.fold == fold):
        found = parts.instances(example.features)
        cues += [instance.cues for instance in found]
        right += are_right(np.array([each.box for each in found]), example.boxes).tolist()
    return parts, cues, right


def _fit_parts(examples: Sequence[_Example]) -> Parts:
    presence, shown = _fit_presence(examples)
    chosen = list(zip(examples, shown, strict=True))
    features = np.concatenate([example.flat[own] for example, own in chosen])
    if len(features) < _PART_COUNT:
        raise InputError("The boxes are too few or too thin to have parts. Use --method hog.")
    basis = np.linalg.eigh(features.T @ features)[1][:, : -_DIMENSIONS - 1 : -1].copy()
    context = np.concatenate([in_context(e.features, basis)[own] for e, own in chosen])
    places = np.concatenate([patch_places(e.features)[own] for e, own in chosen])
    boxes = np.concatenate([e.boxes[e.owners[own]] for e, own in chosen])
    targets = np.hstack([_to_centres(places, boxes), np.log(boxes[:, 2:])])
    weights = boxes[:, 2:].prod(axis=1) ** -0.5  # or large boxes would decide everything
    weights /= weights.mean()

    shared = _ridge(context, targets, weights, _VOTE_RIDGE)
    described = appearance_and_place(context, basis, placing := shared[:, :2])
    clusters = KMeans(_PART_COUNT, n_init=1, max_iter=20, random_state=0)
    clusters.fit(described[:: len(described) // _CLUSTERED_PATCHES + 1])
    used, parts = np.unique(clusters.predict(described), return_inverse=True)
    members, missed = [parts == part for part in range(len(used))], targets - context @ shared
    # Each part learns only what it should do otherwise than all parts together.
    voting = [shared + _ridge(context[m], missed[m], weights[m], _PART_RIDGE) for m in members]
    looks = unit(np.array([features[own].mean(axis=0) for own in members]))
    return Parts(
        presence,
        looks / np.median((features @ looks.T).max(axis=1)),
        basis,
        placing.copy(),
        clusters.cluster_centers_[used],
        np.array(voting),
        (np.bincount(parts, weights) / weights.sum()).astype(np.float32),
        _usual_extent(places, boxes),
    )


def _fit_presence(examples: Sequence[_Example]) -> tuple[Floats, list[Bools]]:
    """A patch's score, and the patches of each example that show the thing itself."""
    rows = [np.pad(e.flat, [(0, 0), (0, 1)], constant_values=1) for e in examples]
    boxed = [example.owners >= 0 for example in examples]
    gram = _gram(rows)
    first = _solved(gram, _total(rows, boxed), _PRESENCE_RIDGE)
    scores = [own @ first for own in rows]
    # A thing that is hard to tell from its ground keeps the better half of its patches.
    in_boxes = np.concatenate([own[inside] for own, inside in zip(scores, boxed, strict=True)])
    least = min(_GROUND_SCORE, np.median(in_boxes)) if len(in_boxes) else 0
    shown = [inside & (own >= least) for own, inside in zip(scores, boxed, strict=True)]
    ground = (own[inside & ~on] for own, inside, on in zip(rows, boxed, shown, strict=True))
    gram = gram - _gram(ground)
    return _solved(gram, _total(rows, shown), _PRESENCE_RIDGE), shown


def _gram(blocks: Iterable[Floats]) -> Floats:
    return reduce(np.add, (rows.T @ rows for rows in blocks))


def _total(blocks: Sequence[Floats], chosen: Sequence[Bools]) -> Floats:
    return np.asarray(np.sum(list(map(np.dot, chosen, blocks)), axis=0), np.float32)


def _usual_extent(places: Doubles, boxes: Doubles) -> Floats:
    distinct, owners = np.unique(boxes, axis=0, return_inverse=True)
    ratios = []
    for number, box in enumerate(distinct):
        mean, deviation = spread_of(places[owners == number])
        ratios.append([(box[:2] + box[2:] / 2 - mean) / deviation, box[2:] / deviation])
    return np.asarray(np.median(ratios, axis=0), np.float32)


def _ridge(rows: Floats, targets: Doubles, weights: Doubles, strength: float) -> Floats:
    weighted = rows.T * weights.astype(np.float32)
    return _solved(weighted @ rows, weighted @ targets.astype(np.float32), strength)


def _solved(gram: "np.ndarray", moments: "np.ndarray", strength: float) -> Floats:
    """The last weight is the bias, which is hardly held back."""
    penalty = np.diag([*[strength] * (len(gram) - 1), 1e-3])
    return np.asarray(solve(gram + penalty, moments, assume_a="sym"), np.float32)
