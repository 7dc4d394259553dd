"""The `lookalike` command: a thin client of the library.

Every command's module is imported for --help, so none imports anything heavy at its top.
"""

import glob
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import lookalike
from indexer.startup import start_quickly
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
app.command()(collection.vectors)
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
    start_quickly()
    warnings.filterwarnings("ignore", module="PIL")  # Odd metadata is not the user's problem.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    for library in (
        "distributed",
        "tornado",
        "huggingface_hub",
        "tifffile",
        "imagecodecs",
        "asyncio",
        "s3fs",
    ):
        logging.getLogger(library).addHandler(logging.NullHandler())  # We explain their failures.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    # Results are read by other programs, which cannot know this machine's code page.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    sys.stderr.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            arguments = with_wildcards(sys.argv[1:]) if os.name == "nt" else None
            app(arguments, prog_name="lookalike")
        finally:
            sys.stdout.flush()
    except lookalike.LookalikeError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Close other programs, or try fewer --workers.")
    except OSError as error:
        # What is left in the buffer would fail again, as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        what = f"use {error.filename}" if error.filename else "write the output"
        _fail(f"Cannot {what}: {error.strerror or error}. Check the free space and permissions.")


def with_wildcards(arguments: Sequence[str]) -> list[str]:
    """Windows' shells leave * and ? to the program. Brackets are parts of names there."""
    expanded = []
    for argument in map(os.path.expanduser, arguments):
        is_pattern = "*" in argument or "?" in argument
        found = glob.glob(argument.replace("[", "[[]"), recursive=True) if is_pattern else []
        expanded += sorted(found) or [argument]
    return expanded


def _fail(message: str) -> NoReturn:
    say(message)
    sys.exit(1)
