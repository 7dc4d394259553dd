"""Stores labels, trains the predictors and labels the collection, all in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.cores import single_threaded
from indexer.ingest.columns import add_predictions
from indexer.ingest.rereading import input_reader
from indexer.ingest.run import Run
from indexer.labels.options import LearnOptions, enter_with_options
from indexer.labels.train.methods import AUTO, METHODS, FieldReport
from indexer.store.predictors import write_predictors
from indexer.store.schema import RELEARNING
from indexer.values import find_name, require_choice


@dataclass(frozen=True)
class LearnReport:
    fields: dict[str, FieldReport]
    labelled: int  # images with a given label, in the whole index
    predicted: int  # images that the predictors have seen
    unknown: list[str]  # rows that name no indexed image


def learn(run: Run, labels: str | None, options: LearnOptions) -> LearnReport:
    """`labels` is a table or a folder. With none, the stored labels are learned again."""
    require_choice(options.method or AUTO, METHODS, "method")
    unknown = enter_with_options(run.writer.catalog, labels, options)
    return replace(relearn(run), unknown=unknown)


def unlearn(run: Run, name: str, paths: Sequence[str]) -> LearnReport:
    """Forget a field, or only its labels at or under some paths."""
    catalog = run.writer.catalog
    name = find_name(name, [field.name for field in catalog.labels.fields()], "field")
    for path in paths:
        catalog.labels.drop_labels(name, [image.id for image in catalog.look_up(path)[1]])
    if not paths:
        catalog.labels.drop_field(name)
    return relearn(run)


def relearn(run: Run) -> LearnReport:
    """Train on the stored labels, predict for every image, and commit."""
    from indexer.labels.train.fields import train_predictors  # scikit-learn is slow to import.

    writer, catalog = run.writer, run.writer.catalog
    with input_reader(run) as reader, single_threaded():
        predictors, reports = train_predictors(catalog.labels, reader, run.threads)
        file = write_predictors(writer.folder, predictors) if predictors.by_field else None
        catalog.set_predictors(file)
        leads = np.flatnonzero(reader.snapshot.leads)
        predicted = sum(add_predictions(writer, predictors, reader, leads)) if file else 0
    catalog.set_setting(RELEARNING, False)
    writer.commit()
    return LearnReport(reports, catalog.labels.labelled_images(), predicted, [])
