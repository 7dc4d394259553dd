"""DINOv2's summary of a whole image."""

from contextlib import suppress

import numpy as np
from PIL import Image

from indexer.arrays import Bytes, Floats, SignedBytes
from indexer.errors import ModelError
from indexer.features.weights import NO_MODEL, WEIGHTS, ModelDir, Pretrained

DINOV2 = Pretrained(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    subfolder="",
    way_out="index with --model none, which needs no download",
)
GRAPH = "dinov2-small-int8-2.onnx"
GRID = 16  # patches a side

_SIDE = 224
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Embedder:
    """Runs the cached graph on one core. Safe to share between threads."""

    def __init__(self) -> None:
        self._session = DINOV2.session(GRAPH)

    def tokens(self, pixels: Bytes) -> Floats:
        """The class token, then the patch tokens row by row: (257, 384).

        One image at a time, since int8 activations are scaled by whatever shares their batch.
        """
        patches = cut_patches(pixels, GRID, _MEAN, _DEVIATION)
        tokens: Floats = self._session.run(None, {"input": patches})[0]
        return tokens

    def embed(self, pixels: Bytes) -> SignedBytes:
        return to_int8(self.tokens(pixels)[0])


def cut_patches(pixels: Bytes, grid: int, mean: Floats, deviation: Floats) -> Floats:
    """An image squeezed into a square, as one row of standardised pixels for each patch."""
    square = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    values = np.asarray((np.asarray(square) - mean) / deviation, np.float32)
    patches = values.reshape(grid, _SIDE // grid, grid, _SIDE // grid, 3)
    return patches.transpose(0, 2, 4, 1, 3).reshape(grid * grid, -1)


def to_int8(vector: Floats) -> SignedBytes:
    """A vector's direction, scaled to fill int8."""
    scaled: SignedBytes = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return scaled


def load_embedder(model: str, model_dir: ModelDir = None) -> Embedder | None:
    """The named model, built and cached first if it is missing or spoilt."""
    if model == NO_MODEL:
        return None
    with suppress(ModelError):
        return Embedder()
    from indexer.features import vit

    weights = vit.Weights(DINOV2.fetch(WEIGHTS, model_dir))
    DINOV2.keep(GRAPH, vit.dinov2(weights, GRID))
    return Embedder()
