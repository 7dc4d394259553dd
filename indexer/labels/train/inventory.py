"""Lists what each field would be trained on, so that only those that changed are trained."""

import hashlib
import json
from dataclasses import astuple, dataclass, replace

import numpy as np

from indexer.arrays import Ints
from indexer.labels.train.methods import FieldReport, Learner
from indexer.store.labels import Field, LabelStore
from indexer.store.predictors import Predictors
from indexer.store.snapshot import Snapshot

MOST_CLASSES = 5000


@dataclass(frozen=True)
class FieldLabels:
    field: Field
    positions: Ints
    values: list[str]
    fingerprint: str  # of all that its training depends on

    def was_trained_in(self, predictors: Predictors) -> bool:
        training = predictors.trainings.get(self.field.name)
        return training is not None and training.fingerprint == self.fingerprint


def take_inventory(
    store: LabelStore, snapshot: Snapshot
) -> tuple[list[FieldLabels], dict[str, FieldReport]]:
    """The fields that could be learned, and a report on every field as if none were."""
    learnable, reports = [], {}
    for field in store.fields():
        if field.kind != "category":
            reports[field.name] = FieldReport(field.kind, store.labelled_images(field.name))
            continue
        given = store.of_field(field.name)
        positions = snapshot.positions_of([label.image for label in given])
        values = [label.value for label, at in zip(given, positions, strict=True) if at >= 0]
        classes, note = len(set(values)), None
        if 2 <= classes <= MOST_CLASSES:
            placed = positions[positions >= 0]
            learnable.append(
                FieldLabels(field, placed, values, _fingerprint(field, placed, values, snapshot))
            )
        else:
            note = f"learning needs from 2 to {MOST_CLASSES:,} different values"
        reports[field.name] = FieldReport(field.kind, len(given), classes, note=note)
    return learnable, reports


def with_outcome(report: FieldReport, name: str, predictors: Predictors) -> FieldReport:
    if (training := predictors.trainings.get(name)) is None:
        return report
    report = replace(report, accuracy=training.accuracy, note=training.note)
    if (predictor := predictors.by_field.get(name)) is None:
        return report
    method, context = str(Learner(*training.learner)), bool(predictor.context)
    return replace(report, classes=len(predictor.classes), method=method, context=context)


def _fingerprint(field: Field, positions: Ints, values: list[str], snapshot: Snapshot) -> str:
    digest = hashlib.sha256(json.dumps([astuple(field), values]).encode())
    for array in (
        snapshot.ids[positions],
        snapshot.digests[positions],
        snapshot.vectors(positions),
    ):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()
