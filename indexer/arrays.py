"""Names for the arrays that signatures share, and the two ways in which a vector is scaled."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, np.ndarray]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
SignedBytes = NDArray[np.int8]


def unit(vectors: "np.ndarray") -> Floats:
    values = vectors.astype(np.float32)
    scaled: Floats = values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-9)
    return scaled


def to_int8(vector: Floats | Doubles) -> SignedBytes:
    """A vector's direction, scaled to fill int8."""
    scaled: SignedBytes = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
    return scaled


def ranks_within(owners: Ints) -> Ints:
    """For each item, how many before it have the same owner."""
    order, ranks = np.argsort(owners, kind="stable"), np.empty(len(owners), np.int64)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return ranks
