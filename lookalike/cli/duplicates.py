"""The command that groups copies."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from indexer.choices import CLOSE_RELATIONS
from lookalike.cli.declaring import Text, choice, flag, option
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, ModelDirOption, WorkersOption
from lookalike.cli.output import (
    megabytes,
    progress_display,
    say,
    say_failed,
    show,
    show_json,
    show_table,
)
from lookalike.output.text import counted, standing


def duplicates(
    index: IndexOption = None,
    against: Annotated[
        Text, option("FOLDER", "Report what in this folder is already in the index.")
    ] = None,
    only: Annotated[
        Text, choice(CLOSE_RELATIONS, "Group only copies that are at least this close.")
    ] = None,
    keep_in: Annotated[Text, option("FOLDER", "Keep the copies that lie in this folder.")] = None,
    spare: Annotated[bool, flag("--spare", "Print only the paths that can be deleted.")] = False,
    null: Annotated[bool, flag("--null", "End each path with a zero byte, for xargs -0.")] = False,
    near_misses: Annotated[
        bool, flag("--near-misses", "With --against, report the near misses instead.")
    ] = False,
    table: Annotated[Path | None, option("FILE", "Also write a table.", "--csv")] = None,
    html: Annotated[Path | None, option("FILE", "Also write a page.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the copies of each picture, and say which to keep. Nothing is deleted."""
    from lookalike.output.destinations import check_destination
    from lookalike.output.duplicates import check_duplicates_path, path_list

    if null and (as_json or not spare):
        raise typer.BadParameter("it goes with --spare, and not with --json", param_hint="--null")
    if near_misses and (spare or against is None):
        hint = "--near-misses"
        raise typer.BadParameter("it goes with --against, and not with --spare", param_hint=hint)
    files = {suffix: path for suffix, path in ((".csv", table), (".html", html)) if path}
    for suffix, path in files.items():
        check_destination(path, suffix)
        check_duplicates_path(path)
    with progress_display() as progress:
        report = lookalike.duplicates(
            index,
            against=against,
            only=only,
            keep_in=keep_in,
            workers=workers,
            model_dir=model_dir,
            progress=progress,
        )
    say_failed(report.failed)
    groups = report.near_misses if near_misses else report.groups
    if as_json:
        for line in report.spare if spare else groups:
            show_json(line)
    elif spare:
        sys.stdout.buffer.write(path_list(report.spare, null, "Add --null, or use --json."))
        sys.stdout.buffer.flush()
    else:
        _show_groups(groups)
        if report.near_misses and not near_misses:
            show("Near misses, which do not count as copies:")
            _show_groups(report.near_misses)
    say(_summary(report, against))
    for path in files.values():
        lookalike.write_duplicates(path, groups)
        say(f"Wrote {path}")


def _show_groups(groups: Sequence[lookalike.Duplicates]) -> None:
    for group in groups:
        sided = any(file.side == "checked" for file in group.files)
        rows = []
        for file in group.files:
            how = file.relation + ", unconfirmed" * (not file.confirmed)
            cells = [standing(file, group), shorten(file.path), how * (file.path != group.keep)]
            rows.append([file.side] * sided + [*cells, file.reason])
        show_table(rows)
        show()


def _summary(report: lookalike.DuplicatesReport, against: str | None) -> str:
    found = f"{counted(len(report.groups), 'group')} of copies."
    if against is not None:
        found = f"Already in the index: {counted(len(report.groups), 'image')} of {against}."
        found += f" Near misses: {len(report.near_misses):,}."
        if report.failed:
            found += f" Not checked, so there may be more: {counted(len(report.failed), 'file')}."
    size = megabytes(sum(file.bytes for file in report.spare))
    found += f" Spare: {counted(len(report.spare), 'file')}, {size}."
    if report.decisions:
        found += f" This follows your {counted(report.decisions, 'decision')} on the web page."
    return found
