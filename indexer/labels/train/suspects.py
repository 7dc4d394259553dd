"""Finds the given labels that the other images dispute, and the images that are like no other."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.choices import NO_MODEL
from indexer.cores import Map, single_threaded
from indexer.errors import InputError
from indexer.labels.inputs import InputReader
from indexer.labels.representations import REPRESENTATIONS, inputs_of
from indexer.labels.scorers import class_scores, softmax
from indexer.labels.train.classifiers import rank_in_class, spread_over_classes
from indexer.labels.train.evidence import reason_not_to_predict
from indexer.labels.train.fields import MOST_TAUGHT
from indexer.labels.train.inventory import FieldLabels, take_inventory
from indexer.labels.train.methods import AUTO, MANY_CLASSES, learners
from indexer.labels.train.trials import (
    FOLDS,
    VALIDATED_ROWS,
    Fitter,
    TrainingSet,
    deal_folds,
    merit,
    try_learner,
)
from indexer.media.parts import PartKind
from indexer.progress import OnProgress, counting
from indexer.store.snapshot import Snapshot

_FEWEST_LABELS = 10
_BLOCK = 2000
_NEIGHBOURS = 3  # A stray image may well have a twin.
_OUTLIER_SHARE = 0.4  # of the likeness that images of the field usually have to their neighbours
_OUTLIER_WEIGHT = 0.6  # A label that is surely wrong matters more than an image that is odd.
_QUICK_CLASSIFIERS = ("logistic", "fisher", "intersection-svm")
_NO_WORDS = np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Suspect:
    path: str
    field: str
    given: str
    reason: Literal["disputed", "outlier"]
    suggested: str | None  # what the other images say that it is
    score: float  # from 0 to 1; the higher, the worse
    id: int
    key: str | None


def find_suspects(
    snapshot: Snapshot, paths: Sequence[str], threads: int, progress: OnProgress
) -> list[Suspect]:
    """From what the index stores, the worst first. Only fields that pictures tell are judged.

    All labels have their say, but with `paths` only the images at or under those are listed.
    """
    with snapshot.catalog() as catalog:
        wanted = {image.id for path in paths for image in catalog.look_up(path)[1]}
        fields, _ = take_inventory(catalog.labels, snapshot)
    reader, found = InputReader(snapshot, lambda *_: iter(()), progress), []
    quietly = warnings.catch_warnings(action="ignore")  # of convergence and small classes
    with quietly, single_threaded(), ThreadPoolExecutor(threads) as pool:
        for given in counting(fields, progress, "Checking labels", len(fields)):
            found.append(_of_field(given, reader, pool.map))
    if all(own is None for own in found):
        raise InputError(
            "No field can be checked. That takes a category that pictures tell, with at least "
            f"{_FEWEST_LABELS} labels that share their values. Add labels with 'lookalike learn'."
        )
    return sorted(
        (s for own in found for s in own or () if s.id in wanted or not paths),
        key=lambda s: (-s.score, s.path),
    )


def _of_field(given: FieldLabels, reader: InputReader, each: Map) -> list[Suspect] | None:
    snapshot, order = reader.snapshot, np.argsort(given.positions)
    positions = given.positions[order]
    classes, labels = np.unique(np.array(given.values, object)[order], return_inverse=True)
    data = _all_labels(given.field.name, classes.tolist(), labels, positions, snapshot)
    folds = deal_folds(labels[sample := spread_over_classes(labels, VALIDATED_ROWS, at_least=3)])
    if np.count_nonzero(folds >= 0) < _FEWEST_LABELS:
        return None
    inputs = reader.all_inputs(positions, inputs_of(r for r, _ in data.learners), _NO_WORDS)
    trials = each(
        lambda one: try_learner(Fitter(data, one, inputs, _NO_WORDS), sample, folds), data.learners
    )
    trial = max(trials, key=lambda trial: merit(trial.logits, trial.truth))
    if reason_not_to_predict(given.field, data, trial):
        return None

    fitter = Fitter(data, trial.learner, inputs, _NO_WORDS)
    best, leads = _held_out_guesses(fitter, snapshot.digests[positions], trial.sharpness, each)
    oddness = _OUTLIER_WEIGHT * _oddness(inputs["embedding"], labels)
    scores = np.maximum(leads, oddness)
    rows = np.flatnonzero(scores > 0)
    return [
        Suspect(
            image.file.path,
            data.name,
            classes[labels[row]],
            "outlier" if oddness[row] > leads[row] else "disputed",
            None if oddness[row] > leads[row] else classes[best[row]],
            round(float(scores[row]), 4),
            image.id,
            image.file.key,
        )
        for row, image in zip(rows, snapshot.images(positions[rows].tolist()), strict=True)
    ]


def _all_labels(
    name: str, classes: list[str], labels: Ints, positions: Ints, snapshot: Snapshot
) -> TrainingSet:
    all_move = bool((snapshot.kinds[positions] == PartKind.FRAME).all())
    stored = [
        learner
        for learner in learners(AUTO, snapshot.settings.model != NO_MODEL, 2, all_move)
        if "pyramid" not in REPRESENTATIONS[learner.representation].needs
        and learner.classifier in _QUICK_CLASSIFIERS
        and (len(classes) <= MANY_CLASSES or learner.classifier == "fisher")
    ]
    rows, everyone = np.arange(len(labels)), np.ones(len(classes), bool)
    return TrainingSet(name, classes, rows, labels, everyone, stored, [], _NO_WORDS)


def _held_out_guesses(
    fitter: Fitter, digests: Ints, sharpness: float, each: Map
) -> tuple[Ints, Floats]:
    """Each image's likeliest class, and by how much probability that leads the given one."""
    labels, order = fitter.data.labels, np.argsort(digests, kind="stable")
    ranks = np.empty_like(labels)
    ranks[order] = rank_in_class(labels[order])
    # A class's only image has nothing to speak for it, so it is never held out.
    folds = np.where(np.bincount(labels)[labels] > 1, (ranks + labels) % FOLDS, -1)
    best, leads = labels.copy(), np.zeros(len(labels), np.float32)

    def hold_out(fold: int) -> None:
        taught, tested = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        scorer = fitter.fit(taught[spread_over_classes(labels[taught], MOST_TAUGHT, at_least=3)])
        for start in range(0, len(tested), _BLOCK):
            rows = tested[start : start + _BLOCK]
            chances = softmax(sharpness * class_scores(scorer, fitter.rows[rows]))
            best[rows] = chances.argmax(axis=1)
            leads[rows] = chances.max(axis=1) - chances[np.arange(len(rows)), labels[rows]]

    list(each(hold_out, range(FOLDS)))
    return best, leads


def _oddness(vectors: Floats, labels: Ints) -> Floats:
    """Up to 1 for an image that is far from all the others, and 0 for a usual one."""
    if not vectors.shape[1]:
        return np.zeros(len(labels), np.float32)
    others, near = vectors[spread_over_classes(labels, MOST_TAUGHT, at_least=3)], []
    for start in range(0, len(vectors), _BLOCK):
        cosines = vectors[start : start + _BLOCK] @ others.T
        nearest = np.sort(np.partition(cosines, -_NEIGHBOURS - 1)[:, -_NEIGHBOURS - 1 :])
        near.append(nearest[:, :-1].mean(axis=1))  # The nearest may be the image itself.
    share = np.concatenate(near) / max(np.median(np.concatenate(near)), 1e-6)
    is_odd = (share < _OUTLIER_SHARE) & (np.bincount(labels)[labels] > _NEIGHBOURS)
    return np.where(is_odd, 1 - share.clip(0), 0).astype(np.float32)
