"""Stores labels, trains the predictors and labels the collection, all in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.cores import single_threaded
from indexer.ingest.columns import add_predictions
from indexer.ingest.rereading import input_reader
from indexer.ingest.run import Run
from indexer.labels.options import LearnOptions, enter_with_options
from indexer.labels.records import Records
from indexer.labels.train.inventory import take_inventory, with_outcome
from indexer.labels.train.methods import AUTO, METHODS, FieldReport
from indexer.store.columns import PREDICTIONS
from indexer.store.predictors import Predictors, write_predictors
from indexer.store.schema import RELEARNING
from indexer.values import find_name, require_choice


@dataclass(frozen=True)
class LearnReport:
    fields: dict[str, FieldReport]
    labelled: int  # images with a given label, in the whole index
    predicted: int  # images that the predictors have seen
    unknown: list[str]  # rows that name no indexed image
    notes: list[str]


def learn(run: Run, labels: str | Records | None, options: LearnOptions) -> LearnReport:
    """`labels` is a table, a folder or records. With none, the stored labels are learned again."""
    require_choice(options.method or AUTO, METHODS, "method")
    cells = enter_with_options(run.writer.catalog, labels, options)
    report = relearn(run, afresh=labels is None and options == LearnOptions())
    return replace(report, unknown=list(cells.unknown), notes=list(cells.notes))


def unlearn(run: Run, name: str, paths: Sequence[str]) -> LearnReport:
    """Forget a field, or only its labels at or under some paths."""
    catalog = run.writer.catalog
    name = find_name(name, [field.name for field in catalog.labels.fields()], "field")
    for path in paths:
        catalog.labels.drop_labels(name, [image.id for image in catalog.look_up(path)[1]])
    if not paths:
        catalog.labels.drop_field(name)
    return relearn(run)


def relearn(run: Run, afresh: bool = False) -> LearnReport:
    """Train the fields whose labels or images have changed, or all `afresh`, and commit."""
    writer, catalog = run.writer, run.writer.catalog
    with input_reader(run) as reader, single_threaded():
        snapshot = reader.snapshot
        fields, reports = take_inventory(catalog.labels, snapshot)
        predictors, leads = snapshot.predictors, np.flatnonzero(snapshot.leads)
        tried = predictors.trainings.keys() | predictors.by_field.keys()
        same_fields = tried == {each.field.name for each in fields}
        if not afresh and same_fields and all(each.was_trained_in(predictors) for each in fields):
            predicted = int(snapshot.column(PREDICTIONS).has(leads).sum())
        else:
            from indexer.labels.train.fields import train_predictors  # It is slow to import.

            earlier = Predictors() if afresh else predictors
            predictors = train_predictors(fields, earlier, reader, run.threads)
            catalog.set_predictors(write_predictors(writer.folder, predictors) if fields else None)
            wanted = leads if predictors.by_field else leads[:0]
            predicted = sum(add_predictions(writer, predictors, reader, wanted))
    catalog.set_setting(RELEARNING, False)
    writer.commit()
    reports = {name: with_outcome(report, name, predictors) for name, report in reports.items()}
    return LearnReport(reports, catalog.labels.labelled_images(), predicted, [], [])
