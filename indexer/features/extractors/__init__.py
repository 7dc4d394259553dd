"""The local extractors. A new one is a module here, and a line in EXTRACTORS."""

from collections.abc import Callable

from indexer.arrays import Bytes
from indexer.features.extractors.sift import extract_sift
from indexer.features.local import LocalFeatures
from indexer.settings import ROOT_SIFT

# From RGB pixels, the most features to keep, and the side up to which the image may be enlarged.
LocalExtractor = Callable[[Bytes, int, int], LocalFeatures]

EXTRACTORS: dict[str, LocalExtractor] = {ROOT_SIFT: extract_sift}
