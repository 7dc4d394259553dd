"""The embeddings. A new one is a module here, a line in EMBEDDINGS, and a name in MODELS."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Bytes, SignedBytes
from indexer.choices import DINOV2_BASE, DINOV2_SMALL, NO_MODEL
from indexer.features.embeddings.dinov2 import DINOV2_LARGER, Dinov2


class Embedding(Protocol):
    """Cheap to make, since it loads on first use. Safe to share between threads."""

    def load(self) -> None:
        """Fetch and load the model now, or raise ModelError."""

    def embed(self, pixels: Bytes) -> SignedBytes:
        """A direction that sums up an RGB image."""


class NoEmbedding:
    def load(self) -> None:
        pass

    def embed(self, pixels: Bytes) -> SignedBytes:
        return np.zeros(0, np.int8)


# Each is made from the folder of its weights, if any, and the side of the square that it sees.
EMBEDDINGS: dict[str, Callable[[StrPath | None, int], Embedding]] = {
    DINOV2_SMALL: Dinov2,
    DINOV2_BASE: partial(Dinov2, pretrained=DINOV2_LARGER),
    NO_MODEL: lambda *_: NoEmbedding(),
}
