"""Turns the stored labels into trained predictors."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.cores import thread_pool
from indexer.errors import InputError
from indexer.features.embeddings.pretrained import NO_MODEL
from indexer.labels.inputs import MaterialSource
from indexer.labels.prediction import Labeller, Predictor
from indexer.labels.train.classifiers import spread_over_classes
from indexer.labels.train.context import with_context
from indexer.labels.train.methods import ATTRIBUTES, AUTO, learners, materials_of
from indexer.labels.train.reports import FieldReport
from indexer.labels.train.selection import Lesson, Trial, teach
from indexer.progress import Progress
from indexer.store.labels import Field, Given, LabelStore
from indexer.store.snapshot import Snapshot
from indexer.values import suggestion

MOST_CLASSES = 5000
MOST_TAUGHT = 20_000


def train_labeller(
    store: LabelStore, source: MaterialSource, threads: int
) -> tuple[Labeller, dict[str, FieldReport]]:
    reports, lessons = {}, []
    for field in store.fields():
        given = store.of_field(field.name)
        reports[field.name] = FieldReport(field.kind, len(given))
        if field.kind == "category":
            count = len({label.value for label in given})
            if not 2 <= count <= MOST_CLASSES:
                note = f"learning needs from 2 to {MOST_CLASSES:,} different values"
                reports[field.name] = FieldReport(field.kind, len(given), count, note=note)
            else:
                lessons.append(_lesson(field, given, source.snapshot))
    if not lessons:
        return Labeller([], np.zeros((0, 0), np.float32)), reports

    positions = np.unique(np.concatenate([lesson.rows for lesson in lessons]))
    wanted = materials_of([learner for lesson in lessons for learner in lesson.learners])
    vocabulary = np.zeros((0, 0), np.float32)
    if "pyramid" in wanted:
        vocabulary = source.dense_vocabulary(positions)
    materials = source.all_materials(positions, wanted, vocabulary)
    lessons = [replace(lesson, rows=np.searchsorted(positions, lesson.rows)) for lesson in lessons]

    taught: list[tuple[Lesson, Predictor, Trial | None]] = []
    pool = thread_pool(threads)
    with pool, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of convergence and small classes; the trial is the judge
        for lesson in lessons:
            source.progress(Progress("Learning", len(taught), len(lessons)))
            predictor, learner, trial = teach(lesson, materials, vocabulary, pool.map)
            taught.append((lesson, predictor, trial))
            chosen = {"classes": len(lesson.classes), "method": str(learner)}
            reports[lesson.name] = replace(reports[lesson.name], **chosen)  # type: ignore[arg-type]

    predictors = []
    for lesson, predictor, trial in taught:
        if trial:
            others = [(other, t) for other, _, t in taught if t and other is not lesson]
            predictor, trial = with_context(predictor, lesson, trial, others)
        predictors.append(predictor)
        reports[lesson.name] = replace(
            reports[lesson.name],
            accuracy=round(100 * trial.accuracy, 1) if trial else None,
            context=bool(predictor.context),
            note=None if trial else "too few images share a value to measure accuracy",
        )
    labeller = Labeller(predictors, vocabulary)
    if "pyramid" not in labeller.needs:
        labeller = Labeller(predictors, vocabulary[:0])
    return labeller, reports


def _lesson(field: Field, given: list[Given], snapshot: Snapshot) -> Lesson:
    """Its rows are positions of the snapshot, for now."""
    table = field.options.get("attributes") or {"categories": [], "names": [], "values": []}
    method = field.options.get("method", AUTO)
    positions = snapshot.positions_of([label.image for label in given])
    given = [label for label, position in zip(given, positions, strict=True) if position >= 0]
    positions = positions[positions >= 0]

    classes = sorted({label.value for label in given})
    number_of = {name.casefold(): number for number, name in enumerate(classes)}
    if table["categories"] and method in (AUTO, ATTRIBUTES):
        method = ATTRIBUTES
        classes += [name for name in table["categories"] if name.casefold() not in number_of]
        number_of = {name.casefold(): number for number, name in enumerate(classes)}
    elif method == ATTRIBUTES:
        raise InputError(f"No table describes the {field.name}. Give one with --attributes.")
    descriptions: Floats = np.full((len(classes), len(table["names"])), np.nan, np.float32)
    for name, values in zip(table["categories"], table["values"], strict=True):
        if name.casefold() in number_of:
            descriptions[number_of[name.casefold()]] = values

    # In the order of content, so that the order of a table's rows changes nothing.
    order = np.argsort(snapshot.keys[positions], kind="stable")
    labels: Ints = np.array([number_of[label.value.casefold()] for label in given])[order]
    kept = spread_over_classes(labels, MOST_TAUGHT, at_least=3)
    videos = not np.isnan(snapshot.times[positions]).any()
    return Lesson(
        field.name,
        classes,
        positions[order][kept],
        labels[kept],
        _allowed(field, classes),
        learners(method, snapshot.settings.model != NO_MODEL, len(classes), videos),
        table["names"],
        descriptions,
    )


def _allowed(field: Field, classes: Sequence[str]) -> "np.ndarray":
    among = {name.casefold() for name in field.options.get("among") or classes}
    allowed = np.array([name.casefold() in among for name in classes])
    if not allowed.any():
        first = field.options["among"][0]
        raise InputError(
            f"No {field.name} that --among lists, such as {first!r}, has images or a description "
            f"that its method can use.{suggestion(first, classes)} Leave out --among or --method."
        )
    return allowed
