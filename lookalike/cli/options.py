"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from indexer.features.embeddings import EMBEDDINGS
from indexer.features.extract import PRESETS

Model = StrEnum("Model", {name: name for name in EMBEDDINGS})  # type: ignore[misc]
Preset = StrEnum("Preset", {name: name for name in PRESETS})  # type: ignore[misc]

IndexOption = Annotated[
    str | None,
    typer.Option(
        "--index",
        metavar="DIR",
        help="The index's folder. Default: LOOKALIKE_INDEX, or else .lookalike.",
    ),
]
IndexesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--index",
        metavar="DIR",
        help="The index's folder; repeat it for several. Default: LOOKALIKE_INDEX, or .lookalike.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines and nothing else.")]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cores to keep busy. Default: all.")
]
RerankOption = Annotated[
    bool, typer.Option("--rerank/--no-rerank", help="Re-rank by labels, where some are learned.")
]
ModelOption = Annotated[
    Model | None,
    typer.Option(
        help="The embedding of a new index; none needs no download. Default: dinov2-small."
    ),
]
ModelDirOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder with the model's model.safetensors, instead of a download."
    ),
]
