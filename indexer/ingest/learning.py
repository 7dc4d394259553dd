"""Stores labels, trains the predictors and labels the collection, all in one commit."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from indexer.cores import single_threaded, worker_count
from indexer.errors import InputError
from indexer.ingest.columns import predict
from indexer.labels import given
from indexer.labels.inputs import MaterialSource
from indexer.labels.train.fields import train_labeller
from indexer.labels.train.methods import AUTO, require_method
from indexer.labels.train.reports import FieldReport, LearnReport
from indexer.progress import ProgressCallback
from indexer.store.columns import write_plain_model
from indexer.store.files import IndexFolder
from indexer.store.labels import Field, LabelStore
from indexer.store.schema import RELEARNING
from indexer.store.snapshot import Snapshot
from indexer.store.writer import Writer, open_writer
from indexer.tables import AttributeTable, read_attributes, read_labels, read_names
from indexer.values import suggestion
from indexer.workers.pool import WorkerPool


@dataclass(frozen=True)
class LearnOptions:
    attributes: str | None = None
    among: str | None = None
    method: str | None = None
    categorical: Sequence[str] = ()
    stored: Sequence[str] = ()
    workers: int | None = None


def learn(
    folder: IndexFolder, labels: str | None, options: LearnOptions, progress: ProgressCallback
) -> LearnReport:
    """`labels` is a table or a folder. With none, the stored labels are learned again."""
    require_method(options.method or AUTO)
    table = read_labels(labels) if labels and not os.path.isdir(labels) else None
    attributes = read_attributes(options.attributes) if options.attributes else None
    among = read_names(options.among) if options.among else None
    with _session(folder, options.workers, progress) as (writer, source, threads):
        store = LabelStore(writer.catalog.connection)
        if table:
            cells = given.cells_of_table(writer.catalog, table)
        elif labels:
            cells = given.cells_of_folder(writer.catalog, labels)
        else:
            cells = _stored_cells(store, [*options.categorical, *options.stored])
        learned = {given.FOLDER_FIELD: True} if labels and not table else {}
        for name, column in cells.columns.items():
            if attributes and _describes(attributes, list(column.values())):
                learned[name.casefold()] = True
        for names, wanted in ((options.categorical, True), (options.stored, False)):
            learned |= {_named(name, list(cells.columns)).casefold(): wanted for name in names}
        entered = given.enter(store, cells, learned)
        affected = store.fields() if options.method and not labels else entered
        _set_options(store, affected, options, attributes, among)
        reports, predicted = relearn(writer, source, threads)
        return LearnReport(reports, store.labelled_images(), predicted, cells.unknown)


def unlearn(
    folder: IndexFolder,
    name: str,
    paths: Sequence[str],
    workers: int | None,
    progress: ProgressCallback,
) -> LearnReport:
    """Forget a field, or only its labels at or under some paths."""
    with _session(folder, workers, progress) as (writer, source, threads):
        store = LabelStore(writer.catalog.connection)
        name = _named(name, [field.name for field in store.fields()])
        for path in paths:
            store.drop_labels(name, [image.id for image in writer.catalog.look_up(path)[1]])
        if not paths:
            store.drop_field(name)
        reports, predicted = relearn(writer, source, threads)
        return LearnReport(reports, store.labelled_images(), predicted, [])


def relearn(
    writer: Writer, source: MaterialSource, threads: int
) -> tuple[dict[str, FieldReport], int]:
    """Train on the stored labels, predict for every image, and commit."""
    labeller, reports = train_labeller(LabelStore(writer.catalog.connection), source, threads)
    predicted = 0
    if labeller.predictors:
        writer.catalog.set_labeller(write_plain_model(writer.folder, labeller.to_arrays()))
        predicted = sum(predict(writer, labeller, source, np.flatnonzero(source.snapshot.leads)))
    else:
        writer.catalog.set_labeller(None)
    writer.catalog.set_setting(RELEARNING, False)
    writer.commit()
    return reports, predicted


@contextmanager
def _session(
    folder: IndexFolder, workers: int | None, progress: ProgressCallback
) -> Iterator[tuple[Writer, MaterialSource, int]]:
    threads = worker_count(workers)
    with (
        open_writer(folder) as writer,
        closing(Snapshot.open(folder)) as snapshot,
        closing(WorkerPool(threads, timeout=60)) as pool,
        single_threaded(),
    ):
        yield writer, MaterialSource(snapshot, pool, progress), threads


def _stored_cells(store: LabelStore, names: Sequence[str]) -> given.Cells:
    """The named fields' labels, to be entered again as another kind."""
    known = [field.name for field in store.fields()]
    if not known:
        raise InputError("The index has no labels yet. Name a table, or a folder of categories.")
    wanted = (_named(name, known) for name in names)
    columns = {
        name: {label.image: label.value for label in store.of_field(name)} for name in wanted
    }
    return given.Cells({name: column for name, column in columns.items() if column}, [])


def _named(name: str, known: Sequence[str]) -> str:
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise InputError(f"There is no field {name!r}.{suggestion(name, known)}")


def _describes(attributes: AttributeTable, values: Sequence[str]) -> bool:
    described = {name.casefold() for name in attributes.categories}
    distinct = {value.casefold() for value in values}
    return len(described & distinct) >= max(2, min(len(described), len(distinct)) / 2)


def _set_options(
    store: LabelStore,
    fields: list[Field],
    options: LearnOptions,
    attributes: AttributeTable | None,
    among: list[str] | None,
) -> None:
    """The method and the list are those of the latest call. Descriptions stay until replaced."""
    for field in fields:
        latest = {"method": options.method or AUTO, "among": None}
        store.set_field(replace(field, options=field.options | latest))
    if attributes:
        field = _described_field(store, attributes)
        table = {"categories": attributes.categories, "names": attributes.attributes}
        described = {"attributes": table | {"values": attributes.values}}
        store.set_field(replace(field, options=field.options | described))
    if among:
        field = _listed_field(store, among, options.among)
        store.set_field(replace(field, options=field.options | {"among": among}))


def _described_field(store: LabelStore, attributes: AttributeTable) -> Field:
    fitting = [
        field
        for field in store.fields()
        if field.kind == "category" and _describes(attributes, store.values(field.name))
    ]
    if not fitting:
        raise InputError(
            f"The categories that the attribute table describes, such as "
            f"{attributes.categories[0]!r}, are not the values of any field. At least two of "
            "them need labelled images; check that both tables spell them alike."
        )
    return max(fitting, key=lambda field: field.name.casefold() == attributes.field.casefold())


def _listed_field(store: LabelStore, among: list[str], source: str | None) -> Field:
    def classes(field: Field) -> list[str]:
        described = (field.options.get("attributes") or {}).get("categories", [])
        return [*store.values(field.name), *described]

    def missing(field: Field) -> list[str]:
        known = {name.casefold() for name in classes(field)}
        return [name for name in among if name.casefold() not in known]

    categorical = [field for field in store.fields() if field.kind == "category"]
    field = min(categorical, key=lambda field: len(missing(field)), default=None)
    # The list may begin with a heading, as a spreadsheet's column does.
    if field is None or [
        name for name in missing(field) if name.casefold() != field.name.casefold()
    ]:
        name = missing(field)[-1] if field else among[0]
        raise InputError(
            f"{source} lists {name!r}, which has neither labelled images nor a description."
            + suggestion(name, classes(field) if field else [])
        )
    return field
