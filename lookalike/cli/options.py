"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from indexer.choices import MODELS
from lookalike.cli.declaring import Text, Texts, choice, flag, option

IndexOption = Annotated[
    Text,
    option("DIR", "The index's folder. Default: LOOKALIKE_INDEX, or else .lookalike.", "--index"),
]
IndexesOption = Annotated[
    Texts,
    option("DIR", "May be repeated. Default: LOOKALIKE_INDEX, or else .lookalike.", "--index"),
]
JsonOption = Annotated[bool, flag("--json", "Print JSON Lines and nothing else.")]
WorkersOption = Annotated[int | None, option("N", "Cores to keep busy. Default: all.", min=1)]
RerankOption = Annotated[
    bool, flag("--rerank/--no-rerank", "Re-rank by labels, where some are learned.")
]
ModelOption = Annotated[
    Text, choice(MODELS, "For a new index; none needs no download. Default: dinov2-small.")
]
ModelDirOption = Annotated[
    Path | None,
    option("DIR", "A folder with the model's model.safetensors, instead of a download."),
]
ThoroughOption = Annotated[
    bool, flag("--thorough", "Spend seconds on steep views, scenes with depth and negatives.")
]
WaitOption = Annotated[float, option("SECONDS", "How long to wait for another writer.", min=0)]
SchedulerOption = Annotated[Text, option("ADDRESS", "Keep the indexes open on this Dask cluster.")]
