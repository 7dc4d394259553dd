"""The local extractors. A new one is a module here, and a line in EXTRACTORS."""

from collections.abc import Callable

from indexer.arrays import Bytes
from indexer.features.extractors.sift import extract_sift
from indexer.features.local import LocalFeatures

LocalExtractor = Callable[[Bytes, int], LocalFeatures]  # RGB pixels, and the most features to keep

ROOT_SIFT = "rootsift"
EXTRACTORS: dict[str, LocalExtractor] = {ROOT_SIFT: extract_sift}
