"""SigLIP's two towers, which put images and sentences in one space."""

import string
from functools import partial
from typing import Any

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Bytes, Floats, SignedBytes, to_int8
from indexer.cache import cached
from indexer.errors import InputError, ModelError
from indexer.features.embeddings.pretrained import WEIGHTS_FILE, Network, Pretrained, cut_patches

_PIECES = "spiece.model"
SIGLIP = Pretrained(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {
        WEIGHTS_FILE: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        _PIECES: "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec",
    },
    subfolder="siglip-base-patch16-224",
    way_out="go without --text",
)

_IMAGE_GRAPH = "siglip-base-image-int8-1.onnx"
_TEXT_GRAPH = "siglip-base-text-int8-1.onnx"
_CACHED_PIECES = "siglip-base-pieces-1.model"
_GRID, _PATCH = (14, 14), 16
_HALF = np.full(3, 127.5, np.float32)
_TOKENS = 64
_END = 1  # also the padding
_SPACED = str.maketrans("_-/", "   ")
_UNPUNCTUATED = str.maketrans("", "", string.punctuation)


class ImageTower(Network):
    def __init__(self, model_dir: StrPath | None = None) -> None:
        super().__init__(SIGLIP, _IMAGE_GRAPH, partial(_build, model_dir))

    def embed(self, pixels: Bytes) -> SignedBytes:
        return to_int8(self.run(cut_patches(pixels, _GRID, _PATCH, _HALF, _HALF))[0])


class TextTower(Network):
    def __init__(self, model_dir: StrPath | None = None) -> None:
        super().__init__(SIGLIP, _TEXT_GRAPH, partial(_build, model_dir))

    def _open(self, threads: int) -> Any:
        from sentencepiece import SentencePieceProcessor

        path = cached(_CACHED_PIECES)
        try:
            self._pieces = SentencePieceProcessor(model_proto=path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise ModelError(f"Cannot load {path}. Delete it.") from error
        return super()._open(threads)

    def embed(self, words: str) -> Floats:
        """A unit vector. The model was trained on lower case without punctuation."""
        plain = " ".join(words.lower().translate(_SPACED).translate(_UNPUNCTUATED).split())
        if not plain:
            raise InputError(f"The text {words!r} has no words. Describe what to look for.")
        self.load()
        ids = self._pieces.encode(plain.encode(errors="replace"))[: _TOKENS - 1]
        padded = np.array(ids + [_END] * (_TOKENS - len(ids)), np.int64)
        vector: Floats = self.run(padded)[0]
        return vector / np.linalg.norm(vector)


def _build(model_dir: StrPath | None) -> None:
    """Both at once, so that whoever could index can also search offline."""
    from indexer.features.embeddings import vit

    SIGLIP.keep(_CACHED_PIECES, SIGLIP.fetch(_PIECES, model_dir).read_bytes())
    weights = vit.Weights(SIGLIP.fetch(WEIGHTS_FILE, model_dir))
    SIGLIP.keep(_TEXT_GRAPH, vit.siglip_text(weights))
    SIGLIP.keep(_IMAGE_GRAPH, vit.siglip_image(weights))
