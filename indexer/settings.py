"""What an index takes from each image. It is fixed when the index is created, and stored in it."""

from dataclasses import dataclass

from indexer.choices import COMPACT, DINOV2_SMALL, NO_MODEL, STANDARD

ROOT_SIFT = "rootsift"
POSTED_OF_TILE = 0.5  # the share of a tile's features that are entered in the inverted file

_KEPT_OF_TILE = 0.7  # of the keypoints that a whole picture keeps
_TILE_BYTES = 13_500


@dataclass(frozen=True)
class FeatureSettings:
    model: str = DINOV2_SMALL
    preset: str = STANDARD
    side: int = 512  # the longer side at which local features are found
    keypoints: int = 900  # kept for verification
    keypoint_bits: int = 64
    posted: int = 480  # entered in the inverted file
    signature_bits: int = 128
    queried: int = 1000  # taken from a query, since two images do not agree on which are the best
    extractor: str = ROOT_SIFT
    model_side: int = 224  # of the square that the model sees

    @property
    def tile_features(self) -> float:
        """For a tile, on average. So many keep a page of 17 megapixels within 400 KB."""
        entry = 8 + self.signature_bits / 8
        cost = 4 + self.keypoint_bits / 8 + POSTED_OF_TILE * entry
        return min(_TILE_BYTES / cost, _KEPT_OF_TILE * self.keypoints)

    @classmethod
    def of(cls, model: str, preset: str = STANDARD) -> "FeatureSettings":
        if preset == COMPACT:
            return cls(model, preset, keypoints=360, posted=220, signature_bits=64, model_side=168)
        if model == NO_MODEL:  # Local features carry the whole search, so more are kept.
            return cls(model, preset, 640, 1400, 128, posted=1400, queried=1600)
        return cls(model, preset)
