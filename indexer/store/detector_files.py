"""A detector's file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexer.store.array_file import read_file, write_file
from indexer.store.files import IndexFolder, StoredFile

# The arrays of each method, in the order in which its classifier takes them.
_ARRAYS = {
    "hog": ("weights", "bias"),
    "haar": ("window", "corners", "signs", "thresholds", "votes", "floors"),
}


class StoredDetector(NamedTuple):
    method: str
    aspect: float  # the width of its boxes over their height
    arrays: Sequence["np.ndarray"]


def write_detector(folder: IndexFolder, detector: StoredDetector) -> StoredFile:
    arrays = dict(zip(_ARRAYS[detector.method], detector.arrays, strict=True))
    arrays |= {"method": np.array([detector.method]), "aspect": np.array([detector.aspect])}
    return write_file(folder, "model", arrays)


def read_detector(folder: IndexFolder, file: StoredFile) -> StoredDetector:
    arrays = read_file(folder, file, "detector")
    method, aspect = arrays["method"].item(), arrays["aspect"].item()
    return StoredDetector(method, aspect, [arrays[name] for name in _ARRAYS[method]])
