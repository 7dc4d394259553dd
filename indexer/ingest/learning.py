"""Stores labels, trains the predictors and labels the collection, all in one commit."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from indexer.cores import single_threaded, worker_count
from indexer.ingest.columns import add_predictions
from indexer.ingest.rereading import reread_pixels
from indexer.labels.inputs import InputReader
from indexer.labels.options import LearnOptions, enter_with_options
from indexer.labels.train.methods import AUTO, METHODS
from indexer.labels.train.reports import LearnReport
from indexer.progress import ProgressCallback
from indexer.store.files import IndexFolder
from indexer.store.predictors import write_predictors
from indexer.store.schema import RELEARNING
from indexer.store.snapshot import Snapshot
from indexer.store.writer import Writer, open_writer
from indexer.values import find_name, require_choice
from indexer.workers.pool import Pool, WorkerPool


def learn(
    folder: IndexFolder,
    labels: str | None,
    options: LearnOptions,
    workers: int | None,
    progress: ProgressCallback,
) -> LearnReport:
    """`labels` is a table or a folder. With none, the stored labels are learned again."""
    require_choice(options.method or AUTO, METHODS, "method")
    threads = worker_count(workers)
    with open_writer(folder) as writer, closing(WorkerPool(threads)) as pool:
        unknown = enter_with_options(writer.catalog, labels, options)
        return replace(relearn(writer, pool, threads, progress), unknown=unknown)


def unlearn(
    folder: IndexFolder,
    name: str,
    paths: Sequence[str],
    workers: int | None,
    progress: ProgressCallback,
) -> LearnReport:
    """Forget a field, or only its labels at or under some paths."""
    threads = worker_count(workers)
    with open_writer(folder) as writer, closing(WorkerPool(threads)) as pool:
        store = writer.catalog.labels
        name = find_name(name, [field.name for field in store.fields()], "field")
        for path in paths:
            store.drop_labels(name, [image.id for image in writer.catalog.look_up(path)[1]])
        if not paths:
            store.drop_field(name)
        return relearn(writer, pool, threads, progress)


def relearn(writer: Writer, pool: Pool, threads: int, progress: ProgressCallback) -> LearnReport:
    """Train on the stored labels, predict for every image, and commit."""
    from indexer.labels.train.fields import train_predictors  # scikit-learn is slow to import.

    catalog, predicted = writer.catalog, 0
    with closing(Snapshot.open(writer.folder)) as snapshot, single_threaded():
        reader = InputReader(snapshot, partial(reread_pixels, snapshot, pool), progress)
        predictors, reports = train_predictors(catalog.labels, reader, threads)
        if predictors.by_field:
            catalog.set_predictors(write_predictors(writer.folder, predictors))
            predicted = sum(
                add_predictions(writer, predictors, reader, np.flatnonzero(snapshot.leads))
            )
        else:
            catalog.set_predictors(None)
    catalog.set_setting(RELEARNING, False)
    writer.commit()
    return LearnReport(reports, catalog.labels.labelled_images(), predicted, [])
