"""The commands that work on the whole collection."""

import re
from typing import Annotated

import typer

import lookalike
from lookalike.cli.declaring import Text, argument, flag, option
from lookalike.cli.options import (
    IndexesOption,
    IndexOption,
    JsonOption,
    ModelDirOption,
    ModelOption,
    SchedulerOption,
    WorkersOption,
)
from lookalike.cli.output import progress_display, say, show_json, show_result
from lookalike.output.text import counted, printable


def pairs(
    index: IndexOption = None,
    top: Annotated[int, option("K", "The most partners for an image.", min=1)] = 20,
    verified: Annotated[
        bool, flag("--verified", "Keep only the pairs that geometry proves.")
    ] = False,
    queries: Annotated[Text, option("FOLDER", "Pair these images with indexed ones.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the image pairs worth matching, for COLMAP and hloc."""
    with (
        lookalike.open(index, workers=workers, model_dir=model_dir) as opened,
        progress_display() as progress,
    ):
        found = list(opened.pairs(top, progress, verified=verified, queries=queries))
    if not found:
        say("There are no such pairs: the images seem to show different things.")
    if as_json:
        for pair in found:
            show_json({"pair": pair, "score": pair.score})
        return
    for name in {name for pair in found for name in pair}:
        if re.search(r"\s|^#", name) or printable(name) != name:
            raise lookalike.InputError(
                f"A pairs file cannot hold the name {name!r}: spaces part its columns, and # "
                "begins a comment. Rename the file or its folder, or use --json."
            )
    print("".join(f"{first} {second}\n" for first, second in found), end="")


def vectors(
    file: Annotated[str, argument("FILE.npz", "Where to write them.")],
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the embeddings, with their paths, keys and ids."""
    rows = lookalike.vectors(file, index)
    show_result(as_json, {"rows": rows}, f"Wrote {counted(rows, 'embedding')} to {file}")


def serve(
    index: IndexesOption = None,
    port: Annotated[int, option("N", "0 takes any.", min=0, max=65535)] = 8000,
    host: Annotated[
        str, option("ADDRESS", "Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        Text, typer.Option(envvar="LOOKALIKE_TOKEN", help="The secret that clients must show.")
    ] = None,
    writable: Annotated[bool, flag("--writable", "Take images by key. It needs a token.")] = False,
    model: ModelOption = None,
    scheduler: SchedulerOption = None,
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
        writable=writable,
        model=model,
        scheduler=scheduler,
        workers=workers,
        model_dir=model_dir,
        ready=lambda address: say(f"Open {address}{hint} in a browser. Ctrl-C stops it."),
    )
