"""DINOv2's summary of a whole image."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from indexer.arrays import Bytes, Doubles, Floats, SignedBytes
from indexer.errors import ModelError
from indexer.features.embeddings.pretrained import NO_MODEL, WEIGHTS, ModelDir, Pretrained

DINOV2 = Pretrained(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    subfolder="",
    way_out="index with --model none, which needs no download",
)
GRAPH = "dinov2-small-summary-int8-1.onnx"
FINE_GRID = 24  # patches a side

_FINE_GRAPH = f"dinov2-small-{FINE_GRID}-int8-1.onnx"
_GRID, _PATCH = 16, 14
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Embedder:
    """Runs the cached graph on one core. Safe to share between threads.

    One image at a time, since int8 activations are scaled by whatever shares their batch.
    """

    def __init__(self, model_dir: ModelDir) -> None:
        self._model_dir = model_dir
        self._session = self._load(GRAPH, _GRID, summary_only=True)

    def embed(self, pixels: Bytes) -> SignedBytes:
        """The class token's direction."""
        patches = cut_patches(pixels, _GRID, _PATCH, _MEAN, _DEVIATION)
        return to_int8(self._session.run(None, {"input": patches})[0][0])

    def tokens(self, pixels: Bytes) -> Floats:
        """The class token, then the tokens of a finer grid, row by row: (1 + FINE_GRID², 384)."""
        patches = cut_patches(pixels, FINE_GRID, _PATCH, _MEAN, _DEVIATION)
        tokens: Floats = self._fine_session.run(None, {"input": patches})[0]
        return tokens

    @cached_property
    def _fine_session(self) -> Any:
        return self._load(_FINE_GRAPH, FINE_GRID, summary_only=False)

    def _load(self, name: str, grid: int, summary_only: bool) -> Any:
        """The graph is built and cached first if it is missing or spoilt."""
        with suppress(ModelError):
            return DINOV2.session(name)
        from indexer.features.embeddings import vit

        weights = vit.Weights(DINOV2.fetch(WEIGHTS, self._model_dir))
        DINOV2.keep(name, vit.dinov2(weights, grid, summary_only))
        return DINOV2.session(name)


def cut_patches(pixels: Bytes, grid: int, patch: int, mean: Floats, deviation: Floats) -> Floats:
    """An image squeezed into a square, as one row of standardised pixels for each patch."""
    square = Image.fromarray(pixels).resize((grid * patch,) * 2, Image.Resampling.BICUBIC)
    values = np.asarray((np.asarray(square) - mean) / deviation, np.float32)
    patches = values.reshape(grid, patch, grid, patch, 3)
    return patches.transpose(0, 2, 4, 1, 3).reshape(grid * grid, -1)


def to_int8(vector: Floats | Doubles) -> SignedBytes:
    """A vector's direction, scaled to fill int8."""
    scaled: SignedBytes = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return scaled


def load_embedder(model: str, model_dir: ModelDir = None) -> Embedder | None:
    return None if model == NO_MODEL else Embedder(model_dir)
