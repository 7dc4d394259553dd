"""The commands that learn and list labels."""

from collections.abc import Sequence
from typing import Annotated

import typer

import lookalike
from indexer.labels.train.methods import METHODS
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, WorkersOption
from lookalike.cli.output import progress_display, say, show, show_json, show_table
from lookalike.output.text import counted, label_summary

_MOST_LISTED = 20

PathsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="PATH...", help="Images or folders. Default: all.")
]


def learn(
    labels: Annotated[
        str | None,
        typer.Argument(
            metavar="LABELS.csv",
            help="A table with a path column, or a folder whose subfolders are categories.",
        ),
    ] = None,
    index: IndexOption = None,
    attributes: Annotated[
        str | None, typer.Option(metavar="TABLE.csv", help="A row of attributes for each category.")
    ] = None,
    among: Annotated[
        str | None, typer.Option(metavar="FILE", help="The only categories to predict, one a line.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of: {', '.join(METHODS)}.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="Learn this field though it looks like numbers or text."
        ),
    ] = None,
    stored: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Keep this field for filters, but do not learn it."),
    ] = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store labels, train a predictor for each field, and label the other images."""
    with progress_display() as progress:
        report = lookalike.learn(
            labels,
            index,
            attributes=attributes,
            among=among,
            method=method,
            categorical=categorical or [],
            stored=stored or [],
            workers=workers,
            progress=progress,
        )
    _show_report(report, as_json)


def unlearn(
    field: Annotated[str, typer.Argument(help="The field to forget.")],
    paths: PathsArgument = None,
    index: IndexOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forget a field, or its given labels for some images."""
    with progress_display() as progress:
        report = lookalike.unlearn(
            field, index, paths=paths or [], workers=workers, progress=progress
        )
    _show_report(report, as_json)


def labels(
    paths: PathsArgument = None,
    index: IndexOption = None,
    table: Annotated[
        str | None, typer.Option("--csv", metavar="FILE", help="Export the given labels instead.")
    ] = None,
    predicted: Annotated[
        bool, typer.Option("--predicted", help="With --csv: add columns for the predictions.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List or export the labels of images."""
    if table is not None:
        rows = lookalike.export_labels(table, index, paths=paths or [], predicted=predicted)
        if as_json:
            return show_json({"rows": rows})
        return say(f"Wrote {counted(rows, 'row')} to {table}")
    for image in lookalike.labels(paths or [], index):
        if as_json:
            show_json(image)
        else:
            show(f"{shorten(image.path)}  {label_summary(image.labels) or '(no labels)'}")
    return None


def _show_report(report: lookalike.LearnReport, as_json: bool) -> None:
    if report.unknown:
        say(f"{counted(len(report.unknown), 'row')} named no indexed image:")
        for path in report.unknown[:_MOST_LISTED]:
            say(f"  {path}")
        if len(report.unknown) > _MOST_LISTED:
            say("  ... --json lists them all")
    if as_json:
        return show_json(report)
    rows: list[Sequence[object]] = [("field", "kind", "given", "classes", "accuracy", "method")]
    for name, field in report.fields.items():
        accuracy = "-" if field.accuracy is None else f"{field.accuracy:.1f}%"
        method = (field.method or "stored for filtering") + ", with context" * field.context
        method += f" ({field.note})" if field.note else ""
        rows.append((name, field.kind, field.labelled, field.classes or "-", accuracy, method))
    if report.fields:
        show_table(rows)
    given, predicted = counted(report.labelled, "image"), f"{report.predicted:,}"
    return show(f"Labels are given for {given}; the predictors have seen {predicted}.")
