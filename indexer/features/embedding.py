"""DINOv2's summary of a whole image."""

import os
from contextlib import suppress

import numpy as np
from PIL import Image

from indexer.arrays import Bytes, Floats, SignedBytes
from indexer.errors import ModelError
from indexer.features.weights import GRID, NO_MODEL, build_graph, cached_graph

EMBEDDING_SIZE = 384
_PATCH = 14
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Embedder:
    """Runs the cached graph on one core. Safe to share between threads."""

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, when the library is imported.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                cached_graph().read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise ModelError(
                f"Cannot load {cached_graph()} ({error}). Upgrade onnxruntime, "
                "or index with --model none."
            ) from error

    def tokens(self, pixels: Bytes) -> Floats:
        """The class token, then the patch tokens row by row: (257, 384).

        One image at a time, since int8 activations are scaled by whatever shares their batch.
        """
        side = GRID * _PATCH
        square = Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC)
        values = (np.asarray(square) - _MEAN) / _DEVIATION
        patches = values.reshape(GRID, _PATCH, GRID, _PATCH, 3).transpose(0, 2, 4, 1, 3)
        tokens: Floats = self._session.run(None, {"patches": patches.reshape(GRID * GRID, -1)})[0]
        return tokens

    def embed(self, pixels: Bytes) -> SignedBytes:
        """The class token's direction, scaled to fill int8."""
        token = self.tokens(pixels)[0]
        vector: SignedBytes = np.rint(token * (127 / np.abs(token).max())).astype(np.int8)
        return vector


def load_embedder(model: str, model_dir: str | os.PathLike[str] | None = None) -> Embedder | None:
    """The named model, built and cached first if it is missing or spoilt."""
    if model == NO_MODEL:
        return None
    with suppress(ModelError):
        return Embedder()
    build_graph(model_dir)
    return Embedder()
