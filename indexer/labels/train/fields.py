"""Turns the stored labels into trained predictors."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.choices import NO_MODEL
from indexer.errors import InputError
from indexer.labels.inputs import InputReader
from indexer.labels.prediction import needed_inputs
from indexer.labels.representations import inputs_of
from indexer.labels.train.classifiers import spread_over_classes
from indexer.labels.train.context import with_context
from indexer.labels.train.evidence import reason_not_to_predict
from indexer.labels.train.inventory import FieldLabels
from indexer.labels.train.methods import ATTRIBUTES, AUTO, Learner, learners
from indexer.labels.train.selection import train_predictor
from indexer.labels.train.trials import TrainingSet, Trial
from indexer.media.parts import PartKind
from indexer.progress import counting
from indexer.store.labels import Descriptions, Field
from indexer.store.predictors import Predictor, Predictors, Training
from indexer.store.snapshot import Snapshot
from indexer.values import suggestion

MOST_TAUGHT = 20_000
# Identical files give each other's labels away in cross-validation, and so could make any field
# seem predictable. Past this share, they count once.
_HARMLESS_TWINS = 0.05


def train_predictors(
    fields: Sequence[FieldLabels], earlier: Predictors, reader: InputReader, threads: int
) -> Predictors:
    """A field that `earlier` was trained on as it is now keeps its predictor."""
    sets = {each.field.name: _training_set(each, reader.snapshot) for each in fields}
    changed = [each for each in fields if not each.was_trained_in(earlier)]
    kept = sets.keys() - {each.field.name for each in changed}
    trainings = {name: earlier.trainings[name] for name in kept}
    by_field = {name: each for name, each in earlier.by_field.items() if name in kept}
    vocabulary = earlier.dense_vocabulary

    if changed:
        due = [sets[each.field.name] for each in changed]
        positions = np.unique(np.concatenate([data.rows for data in due]))
        wanted = inputs_of(learner.representation for data in due for learner in data.learners)
        if "pyramid" in wanted - needed_inputs(Predictors(by_field)):
            vocabulary = reader.dense_vocabulary(positions)
        inputs = reader.all_inputs(positions, wanted, vocabulary)
    # Warnings are of convergence and small classes; the trial is the judge.
    with ThreadPoolExecutor(threads) as pool, warnings.catch_warnings(action="ignore"):
        for each in counting(changed, reader.progress, "Learning", len(changed)):
            data = sets[each.field.name]
            data = replace(data, rows=np.searchsorted(positions, data.rows))
            predictor, learner, trial = train_predictor(data, inputs, vocabulary, pool.map)
            refusal = reason_not_to_predict(each.field, data, trial)
            trainings[data.name] = _outcome(each.fingerprint, learner, trial, refusal)
            if not refusal:
                by_field[data.name] = predictor

    by_field = {name: by_field[name] for name in sets if name in by_field}
    trials = {
        name: _trial(sets[name], predictor, trainings[name])
        for name, predictor in by_field.items()
        if len(trainings[name].held_out)
    }
    for name, trial in trials.items():
        others = [(sets[other], its_trial) for other, its_trial in trials.items() if other != name]
        alone = replace(by_field[name], context={}, context_weight=0.0)
        by_field[name], informed = with_context(alone, sets[name], trial, others)
        trainings[name] = replace(trainings[name], accuracy=round(100 * informed.accuracy, 1))
    used = "pyramid" in needed_inputs(Predictors(by_field))
    in_order = {name: trainings[name] for name in sets}
    return Predictors(by_field, vocabulary if used else vocabulary[:0], in_order)


def _outcome(
    fingerprint: str, learner: Learner, trial: Trial | None, refusal: str | None
) -> Training:
    accuracy = round(100 * trial.accuracy, 1) if trial else None
    if trial is None or refusal:
        note = refusal or "too few images share a value to measure accuracy"
        return Training(fingerprint, learner, accuracy, note, np.zeros(0, int), np.zeros((0, 0)))
    logits = trial.logits.astype(np.float16)
    return Training(fingerprint, learner, accuracy, None, trial.held_out, logits)


def _trial(data: TrainingSet, predictor: Predictor, training: Training) -> Trial:
    held_out, logits = training.held_out, training.logits.astype(np.float32)
    learner = Learner(*training.learner)
    return Trial(learner, held_out, logits, data.labels[held_out], predictor.sharpness)


def _training_set(given: FieldLabels, snapshot: Snapshot) -> TrainingSet:
    """Its rows are positions of the snapshot."""
    field, positions = given.field, given.positions
    table, method = field.descriptions or Descriptions([], [], []), field.method or AUTO
    classes = sorted(set(given.values))
    if table.categories and method in (AUTO, ATTRIBUTES):
        method, seen = ATTRIBUTES, set(map(str.casefold, classes))
        classes += [name for name in table.categories if name.casefold() not in seen]
    elif method == ATTRIBUTES:
        raise InputError(f"No table describes the {field.name}. Give one with --attributes.")
    number_of = {name.casefold(): number for number, name in enumerate(classes)}
    descriptions: Floats = np.full((len(classes), len(table.attributes)), np.nan, np.float32)
    for name, values in zip(table.categories, table.values, strict=True):
        if name.casefold() in number_of:
            descriptions[number_of[name.casefold()]] = values

    # In the order of content, so that the order of a table's rows changes nothing.
    labels: Ints = np.array([number_of[value.casefold()] for value in given.values])
    digests = snapshot.digests[positions]
    order = np.unique([digests, labels], axis=1, return_index=True)[1]
    if len(order) >= (1 - _HARMLESS_TWINS) * len(labels):
        order = np.argsort(digests, kind="stable")
    labels = labels[order]
    kept = spread_over_classes(labels, MOST_TAUGHT, at_least=3)
    all_move = bool((snapshot.kinds[positions] == PartKind.FRAME).all())
    return TrainingSet(
        field.name,
        classes,
        positions[order][kept],
        labels[kept],
        _allowed(field, classes),
        learners(method, snapshot.settings.model != NO_MODEL, len(classes), all_move),
        table.attributes,
        descriptions,
        snapshot.settings.model,
    )


def _allowed(field: Field, classes: Sequence[str]) -> "np.ndarray":
    among = {name.casefold() for name in field.among or classes}
    allowed = np.array([name.casefold() in among for name in classes])
    if not allowed.any():
        first = (field.among or classes)[0]
        raise InputError(
            f"No {field.name} that --among lists, such as {first!r}, has images or a description "
            f"that its method can use.{suggestion(first, classes)} Leave out --among or --method."
        )
    return allowed
