"""The `lookalike` command: a thin client of the library."""

import logging
import os
import sys
import warnings
from typing import Annotated

import typer

import lookalike
from lookalike.cli import collection, duplicates, indexing, labelling, recognising, searching
from lookalike.cli.output import say

app = typer.Typer(
    help="Image search that proves its matches. Start with: lookalike demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(searching.demo)
app.command()(indexing.index)
app.command()(searching.search)
app.command("eval")(searching.evaluate)
app.command()(labelling.learn)
app.command()(labelling.labels)
app.command()(labelling.unlearn)
app.command()(collection.serve)
app.command()(duplicates.duplicates)
app.command()(collection.pairs)
app.command()(recognising.saliency)
app.add_typer(recognising.detector, name="detector")
app.command()(indexing.status)
app.command()(indexing.check)
app.command()(indexing.compact)
app.command()(indexing.remove)
app.command()(indexing.relocate)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lookalike {lookalike.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # Odd metadata is not the user's problem.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    for library in ("distributed", "tornado", "huggingface_hub"):
        logging.getLogger(library).addHandler(logging.NullHandler())  # We explain their failures.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="lookalike")
    except lookalike.LookalikeError as error:
        say(str(error))
        sys.exit(1)
