"""A detector's file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexer.store.array_file import read_file, write_file
from indexer.store.files import IndexFolder, StoredFile

# The arrays of each method, in the order in which its detector takes them.
_ARRAYS = {
    "hog": "odds aspect weights bias".split(),
    "haar": "odds aspect window corners signs thresholds votes floors".split(),
    "parts": "odds small presence looks basis placing centres voting shares extent".split(),
}


class StoredDetector(NamedTuple):
    method: str
    arrays: Sequence["np.ndarray"]


def write_detector(folder: IndexFolder, detector: StoredDetector) -> StoredFile:
    arrays = dict(zip(_ARRAYS[detector.method], detector.arrays, strict=True))
    arrays |= {"method": np.array([detector.method])}
    return write_file(folder, "model", arrays)


def read_detector(folder: IndexFolder, file: StoredFile) -> StoredDetector:
    arrays = read_file(folder, file, "detector")
    method = arrays["method"].item()
    return StoredDetector(method, [arrays[name] for name in _ARRAYS[method]])
