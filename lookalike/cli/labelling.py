"""The commands that learn and list labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import typer

import lookalike
from indexer.choices import LEARNING_METHODS
from lookalike.cli.declaring import Text, Texts, argument, flag, option
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, WaitOption, WorkersOption
from lookalike.cli.output import progress_display, say, show, show_json, show_result, show_table
from lookalike.output.text import counted, label_summary

_MOST_LISTED = 20

PathsArgument = Annotated[Texts, argument("PATH...", "Images or folders. Default: all.")]


def learn(
    labels: Annotated[
        Text,
        argument(
            "LABELS.csv", "A table with a path column, or a folder whose subfolders are categories."
        ),
    ] = None,
    index: IndexOption = None,
    attributes: Annotated[
        Text, option("TABLE.csv", "A row of attributes for each category.")
    ] = None,
    among: Annotated[Text, option("FILE", "The only categories to predict, one a line.")] = None,
    method: Annotated[Text, option("NAME", f"One of: {', '.join(LEARNING_METHODS)}.")] = None,
    categorical: Annotated[
        Texts, option("FIELD", "Learn this field though it looks like numbers or text.")
    ] = None,
    stored: Annotated[
        Texts, option("FIELD", "Keep this field for filters, but do not learn it.")
    ] = None,
    tags: Annotated[Texts, option("FIELD", "Each cell of this field holds several tags.")] = None,
    wait: WaitOption = 0,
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
            tags=tags or [],
            wait=wait,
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
    table: Annotated[Text, option("FILE", "Export the given labels instead.", "--csv")] = None,
    predicted: Annotated[
        bool, flag("--predicted", "With --csv: add columns for the predictions.")
    ] = False,
    suspects: Annotated[
        bool, flag("--suspects", "List the labels that look wrong, the worst first.")
    ] = False,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """List, check or export the labels of images."""
    if suspects:
        with progress_display() as progress:
            found = lookalike.suspects(paths or [], index, workers=workers, progress=progress)
        return _show_suspects(found, table, as_json)
    if table is not None:
        rows = lookalike.export_labels(table, index, paths=paths or [], predicted=predicted)
        if as_json:
            return show_json({"rows": rows})
        return say(f"Wrote {counted(rows, 'row')} to {table}")
    for image in lookalike.labels(paths or [], index):
        summary = label_summary(image.labels) or "(no labels)"
        show_result(as_json, image, f"{shorten(image.path)}  {summary}")
    return None


def _show_suspects(found: Sequence[lookalike.Suspect], table: str | None, as_json: bool) -> None:
    if table is not None:
        from lookalike.output.tables import write_suspects

        write_suspects(table, found)
        say(f"Wrote {counted(len(found), 'row')} to {table}")
    if as_json:
        for suspect in found:
            show_json(suspect)
    elif not found:
        show("No label looks wrong.")
    elif table is None:
        rows = (
            (f"{s.score:.2f}", s.field, s.given, s.suggested or "(like no other)", shorten(s.path))
            for s in found
        )
        show_table([("score", "field", "given", "looks like", "image"), *rows])


def _show_report(report: lookalike.LearnReport, as_json: bool) -> None:
    if report.unknown:
        say(f"{counted(len(report.unknown), 'row')} named no indexed image:")
        for path in report.unknown[:_MOST_LISTED]:
            say(f"  {path}")
        if len(report.unknown) > _MOST_LISTED:
            say("  ... --json lists more")
    for note in report.notes:
        say(note)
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
