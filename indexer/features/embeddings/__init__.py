"""The embeddings. A new one is a module here, and a line in EMBEDDINGS."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from indexer.arrays import Bytes, SignedBytes, StrPath
from indexer.features.embeddings.dinov2 import Dinov2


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


DINOV2_SMALL, NO_MODEL = "dinov2-small", "none"
EMBEDDINGS: dict[str, Callable[[StrPath | None], Embedding]] = {
    DINOV2_SMALL: Dinov2,
    NO_MODEL: lambda _: NoEmbedding(),
}
