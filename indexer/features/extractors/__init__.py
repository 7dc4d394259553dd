"""The local extractors. A new one is a module here, and a line in EXTRACTORS."""

from collections.abc import Callable

from indexer.arrays import Bytes, Floats
from indexer.features.extractors.sift import extract_sift
from indexer.features.local import LocalFeatures
from indexer.settings import ROOT_SIFT

# From RGB pixels, the most features to keep, the side up to which the image may be enlarged, and
# perhaps a grid over it that says how many features each cell should have.
LocalExtractor = Callable[[Bytes, int, int, Floats | None], LocalFeatures]

EXTRACTORS: dict[str, LocalExtractor] = {ROOT_SIFT: extract_sift}
