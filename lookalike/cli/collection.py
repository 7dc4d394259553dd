"""The commands that work on the whole collection."""

import re
from typing import Annotated

import typer

import lookalike
from lookalike.cli.declaring import Text, option
from lookalike.cli.options import IndexOption, JsonOption, ModelDirOption, WorkersOption
from lookalike.cli.output import progress_display, say, show_json
from lookalike.output.text import printable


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
