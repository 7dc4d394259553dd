"""Turns the stored labels into trained predictors."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.cores import thread_pool
from indexer.errors import InputError
from indexer.features.embeddings import NO_MODEL
from indexer.labels.inputs import InputReader
from indexer.labels.prediction import needed_inputs
from indexer.labels.representations import inputs_of
from indexer.labels.train.classifiers import spread_over_classes
from indexer.labels.train.context import with_context
from indexer.labels.train.methods import ATTRIBUTES, AUTO, FieldReport, Learner, learners
from indexer.labels.train.selection import TrainingSet, Trial, train_predictor
from indexer.media.parts import PartKind
from indexer.progress import Progress
from indexer.store.labels import Descriptions, Field, Given, LabelStore
from indexer.store.predictors import Predictor, Predictors
from indexer.store.snapshot import Snapshot
from indexer.values import suggestion

MOST_CLASSES = 5000
MOST_TAUGHT = 20_000


def train_predictors(
    store: LabelStore, reader: InputReader, threads: int
) -> tuple[Predictors, dict[str, FieldReport]]:
    reports, sets = {}, []
    for field in store.fields():
        given = store.of_field(field.name)
        reports[field.name] = FieldReport(field.kind, len(given))
        if field.kind == "category":
            count = len({label.value for label in given})
            if not 2 <= count <= MOST_CLASSES:
                note = f"learning needs from 2 to {MOST_CLASSES:,} different values"
                reports[field.name] = FieldReport(field.kind, len(given), count, note=note)
            else:
                sets.append(_training_set(field, given, reader.snapshot))
    if not sets:
        return Predictors(), reports

    positions = np.unique(np.concatenate([data.rows for data in sets]))
    wanted = inputs_of(learner.representation for data in sets for learner in data.learners)
    vocabulary = np.zeros((0, 0), np.float32)
    if "pyramid" in wanted:
        vocabulary = reader.dense_vocabulary(positions)
    inputs = reader.all_inputs(positions, wanted, vocabulary)

    trained: list[tuple[TrainingSet, Predictor, Learner, Trial | None]] = []
    # Warnings are of convergence and small classes; the trial is the judge.
    with thread_pool(threads) as pool, warnings.catch_warnings(action="ignore"):
        for data in sets:
            reader.progress(Progress("Learning", len(trained), len(sets)))
            data = replace(data, rows=np.searchsorted(positions, data.rows))
            trained.append((data, *train_predictor(data, inputs, vocabulary, pool.map)))

    by_field = {}
    for data, predictor, learner, trial in trained:
        if trial:
            others = [(other, t) for other, _, _, t in trained if t and other is not data]
            predictor, trial = with_context(predictor, data, trial, others)
        by_field[data.name] = predictor
        reports[data.name] = replace(
            reports[data.name],
            classes=len(data.classes),
            method=str(learner),
            accuracy=round(100 * trial.accuracy, 1) if trial else None,
            context=bool(predictor.context),
            note=None if trial else "too few images share a value to measure accuracy",
        )
    used = "pyramid" in needed_inputs(Predictors(by_field))
    return Predictors(by_field, vocabulary if used else vocabulary[:0]), reports


def _training_set(field: Field, given: list[Given], snapshot: Snapshot) -> TrainingSet:
    """Its rows are positions of the snapshot, for now."""
    table, method = field.descriptions or Descriptions([], [], []), field.method or AUTO
    positions = snapshot.positions_of([label.image for label in given])
    given = [label for label, position in zip(given, positions, strict=True) if position >= 0]
    positions = positions[positions >= 0]

    classes = sorted({label.value for label in given})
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
    order = np.argsort(snapshot.digests[positions], kind="stable")
    labels: Ints = np.array([number_of[label.value.casefold()] for label in given])[order]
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
