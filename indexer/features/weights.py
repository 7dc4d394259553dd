"""Finds the embedding model's weights, checks them, and caches the graph built from them."""

import hashlib
import os
import tempfile
from pathlib import Path

from indexer.errors import ModelError

DINOV2_SMALL = "dinov2-small"
NO_MODEL = "none"
MODELS = (DINOV2_SMALL, NO_MODEL)
GRID = 16  # patches a side

_REPOSITORY = "facebook/dinov2-small"
_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_WEIGHTS = "model.safetensors"
_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_GRAPH = "dinov2-small-int8-1.onnx"


def cached_graph() -> Path:
    """Where the graph is kept, whether or not it is there yet."""
    if chosen := os.environ.get("LOOKALIKE_CACHE"):
        return Path(chosen) / _GRAPH
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lookalike", _GRAPH)


def build_graph(model_dir: str | os.PathLike[str] | None) -> None:
    """Write `cached_graph()` from the weights in `model_dir`, or from the hub's."""
    from safetensors.numpy import load

    from indexer.features.vit import dinov2_graph

    model_dir = model_dir or os.environ.get("LOOKALIKE_MODEL_DIR")
    source = Path(model_dir) / _WEIGHTS if model_dir else _download()
    try:
        weights = source.read_bytes()
    except OSError as error:
        raise ModelError(
            f"Cannot read {source}: {error.strerror}. Put the {_WEIGHTS} of {_REPOSITORY} there, "
            "or index with --model none."
        ) from None
    if hashlib.sha256(weights).hexdigest() != _SHA256:
        raise ModelError(
            f"{source} does not have the checksum of {_REPOSITORY}. "
            "Delete it and download it again, or index with --model none."
        )
    graph = dinov2_graph(load(weights), GRID).SerializeToString()
    target = cached_graph()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, _GRAPH)
            draft.write_bytes(graph)
            draft.replace(target)
    except OSError as error:
        raise ModelError(
            f"Cannot store the model in {target.parent}: {error.strerror}. "
            "Set LOOKALIKE_CACHE to a folder with 30 MB free, or index with --model none."
        ) from None


def _download() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        # A commit hash as the revision lets the hub's client answer from its cache, offline.
        return Path(hf_hub_download(_REPOSITORY, _WEIGHTS, revision=_REVISION))
    except Exception as error:  # The client passes on the errors of whichever transport it uses.
        raise ModelError(
            f"Cannot fetch {_REPOSITORY} from the Hugging Face hub ({type(error).__name__}). "
            f"Check the connection, name a folder that holds its {_WEIGHTS} with --model-dir, "
            "or index with --model none, which needs no download."
        ) from error
