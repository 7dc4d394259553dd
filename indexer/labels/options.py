"""Applies the options of `learn` to the fields that they are about."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from indexer.access.names import is_archive, is_url
from indexer.errors import InputError
from indexer.labels.cells import Cells, cells_of_folder, cells_of_table
from indexer.labels.descriptions import read_attributes
from indexer.labels.given import enter
from indexer.labels.records import FOLDER_FIELD, Records, table_of
from indexer.store.catalog import Catalog
from indexer.store.labels import Descriptions, Field, LabelStore
from indexer.tables import read_image_table, read_names
from indexer.values import find_name, suggestion


@dataclass(frozen=True)
class LearnOptions:
    attributes: str | None = None  # the path of a table
    among: str | None = None  # the path of a list
    method: str | None = None
    categorical: Sequence[str] = ()
    stored: Sequence[str] = ()
    tags: Sequence[str] = ()


def enter_with_options(
    catalog: Catalog, labels: str | Records | None, options: LearnOptions
) -> Cells:
    """Store the labels of a table or a folder, and return what was left out of it.

    The method and the list are those of the latest call. Descriptions stay until replaced.
    """
    store, learned = catalog.labels, {}
    if labels is None:
        cells = _stored_cells(store, [*options.categorical, *options.stored, *options.tags])
    elif not isinstance(labels, str):
        rows, tagged = table_of(labels)
        cells = replace(cells_of_table(catalog, rows), tagged=tagged)
    elif os.path.isdir(labels) or is_archive(labels) or is_url(labels):
        cells, learned = cells_of_folder(catalog, labels), {FOLDER_FIELD: True}
    else:
        cells = cells_of_table(catalog, read_image_table(labels))
    named = (find_name(name, list(cells.columns), "field") for name in options.tags)
    cells = replace(cells, tagged={*cells.tagged, *named})
    heading, table = read_attributes(options.attributes) if options.attributes else ("", None)
    for name, column in cells.columns.items():
        if table and _describes(table, list(column().values())):
            learned[name.casefold()] = True
    for names, wanted in ((options.categorical, True), (options.stored, False)):
        learned |= {find_name(n, list(cells.columns), "field").casefold(): wanted for n in names}
    entered = enter(store, cells, learned)
    for field in store.fields() if options.method and labels is None else entered:
        store.set_field(replace(field, method=options.method, among=None))
    if table:
        store.set_field(replace(_described_field(store, heading, table), descriptions=table))
    if options.among:
        among = read_names(options.among)
        store.set_field(replace(_listed_field(store, among, options.among), among=among))
    return replace(cells, columns={})


def _stored_cells(store: LabelStore, names: Sequence[str]) -> Cells:
    """The named fields' labels, to be entered again as another kind."""
    known = [field.name for field in store.fields()]
    if not known:
        raise InputError("The index has no labels yet. Name a table, or a folder of categories.")
    wanted = (find_name(name, known, "field") for name in names)
    columns = {name: {each.image: each.value for each in store.of_field(name)} for name in wanted}
    return Cells({name: column.copy for name, column in columns.items() if column})


def _describes(attributes: Descriptions, values: Sequence[str]) -> bool:
    described = {name.casefold() for name in attributes.categories}
    distinct = {value.casefold() for value in values}
    return len(described & distinct) >= max(2, min(len(described), len(distinct)) / 2)


def _described_field(store: LabelStore, heading: str, attributes: Descriptions) -> Field:
    categorical = (field for field in store.fields() if field.kind == "category")
    fitting = [field for field in categorical if _describes(attributes, store.values(field.name))]
    if not fitting:
        raise InputError(
            f"The categories that the attribute table describes, such as "
            f"{attributes.categories[0]!r}, are not the values of any field. At least two of "
            "them need labelled images; check that both tables spell them alike."
        )
    return max(fitting, key=lambda field: field.name.casefold() == heading.casefold())


def _listed_field(store: LabelStore, among: list[str], source: str) -> Field:
    def classes(field: Field) -> list[str]:
        described = field.descriptions.categories if field.descriptions else []
        return [*store.values(field.name), *described]

    def missing(field: Field) -> list[str]:
        known = {name.casefold() for name in classes(field)}
        return [name for name in among if name.casefold() not in known]

    categorical = [field for field in store.fields() if field.kind == "category"]
    field = min(categorical, key=lambda field: len(missing(field)), default=None)
    # The list may begin with a heading, as a spreadsheet's column does.
    if field is None or any(name.casefold() != field.name.casefold() for name in missing(field)):
        name = missing(field)[-1] if field else among[0]
        raise InputError(
            f"{source} lists {name!r}, which has neither labelled images nor a description."
            + suggestion(name, classes(field) if field else [])
        )
    return field
