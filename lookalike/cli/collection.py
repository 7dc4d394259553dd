"""The commands that work on the whole collection."""

import re
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike.cli.declaring import Text, option
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, ModelDirOption, WorkersOption
from lookalike.cli.output import progress_display, say, say_failed, show, show_json
from lookalike.output.destinations import check_destination
from lookalike.output.duplicates import check_duplicates_path
from lookalike.output.text import counted, printable


def duplicates(
    index: IndexOption = None,
    against: Annotated[
        Text, option("FOLDER", "Report what in this folder is already in the index.")
    ] = None,
    table: Annotated[Path | None, option("FILE", "Also write a table.", "--csv")] = None,
    html: Annotated[Path | None, option("FILE", "Also write a page.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the copies of each picture, and suggest which to keep. Nothing is deleted."""
    files = {suffix: path for suffix, path in ((".csv", table), (".html", html)) if path}
    for suffix, path in files.items():
        check_destination(path, suffix)
        check_duplicates_path(path)
    with progress_display() as progress:
        report = lookalike.duplicates(
            index, against=against, workers=workers, model_dir=model_dir, progress=progress
        )
    say_failed(report.failed)
    for group in report.groups:
        if as_json:
            show_json(group)
            continue
        for member in group.paths:
            marks = ("keep", "    ") if against is None else ("indexed", "checked")
            first = member == group.keep if against is None else member != group.paths[0]
            show(f"{marks[not first]}  {shorten(member)}")
        show()
    if against is None:
        say(f"{counted(len(report.groups), 'group')} of copies.")
    else:
        say(f"Already in the index: {counted(len(report.groups), 'image')} of {against}.")
    for path in files.values():
        lookalike.write_duplicates(path, report.groups)
        say(f"Wrote {path}")


def pairs(
    index: IndexOption = None,
    top: Annotated[int, option("K", "Partners for each image.", min=1)] = 20,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the image pairs worth matching, for COLMAP and hloc."""
    with lookalike.open(index, workers=workers) as opened, progress_display() as progress:
        found = list(opened.pairs(top, progress))
    if as_json:
        for pair in found:
            show_json({"pair": pair})
        return
    for name in {name for pair in found for name in pair}:
        if re.search(r"\s|^#", name) or printable(name) != name:
            raise lookalike.InputError(
                f"A pairs file cannot hold the name {name!r}: spaces part its columns, and # "
                "begins a comment. Rename the file or its folder, or use --json."
            )
    print("".join(f"{first} {second}\n" for first, second in found), end="")


def serve(
    index: IndexOption = None,
    port: Annotated[int, option("N", "0 takes any.", min=0, max=65535)] = 8000,
    host: Annotated[
        str, option("ADDRESS", "Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        Text, typer.Option(envvar="LOOKALIKE_TOKEN", help="The secret that clients must show.")
    ] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
) -> None:
    """Serve the web page and the HTTP API."""
    hint = "/?token=YOUR_TOKEN" if token else ""
    lookalike.serve(
        index,
        host=host,
        port=port,
        token=token,
        workers=workers,
        model_dir=model_dir,
        ready=lambda address: say(f"Open {address}{hint} in a browser. Ctrl-C stops it."),
    )
