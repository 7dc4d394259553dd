"""DINOv2's summary of a whole image, and its features for each patch."""

from functools import partial

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Bytes, Floats, SignedBytes, to_int8, unit
from indexer.features.embeddings.pretrained import WEIGHTS_FILE, Network, Pretrained, cut_patches

DINOV2 = Pretrained(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS_FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    subfolder="",
    way_out="index with --model none, which needs no download",
)
DINOV2_LARGER = Pretrained(
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    {WEIGHTS_FILE: "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"},
    subfolder="dinov2-base",
    way_out="build a new index with another --model",
)
FINE_GRID = 24  # patches a side

_FINE_GRAPH = f"dinov2-small-{FINE_GRID}-int8-1.onnx"
# With these layers in int8 too, the larger model's embedding has a cosine of 0.2 to the true one.
_IN_FLOAT = {DINOV2_LARGER.repository: ("encoder.layer.0.mlp.fc1", "encoder.layer.8.mlp.fc2")}
_SIDE, _PATCH = 224, 14
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Dinov2(Network):
    def __init__(
        self, model_dir: StrPath | None, side: int = _SIDE, pretrained: Pretrained = DINOV2
    ) -> None:
        self._grid, name = side // _PATCH, pretrained.repository.partition("/")[2]
        graph = f"{name}-summary{'' if side == _SIDE else f'-{side}'}-int8-1.onnx"
        super().__init__(
            pretrained, graph, partial(_build, pretrained, graph, self._grid, model_dir)
        )

    def embed(self, pixels: Bytes) -> SignedBytes:
        """The class token's direction."""
        patches = cut_patches(pixels, self._grid, _PATCH, _MEAN, _DEVIATION)
        return to_int8(self.run(patches)[0])


class PatchFeatures(Network):
    def __init__(self, model_dir: StrPath | None) -> None:
        build = partial(_build, DINOV2, _FINE_GRAPH, FINE_GRID, model_dir)
        super().__init__(DINOV2, _FINE_GRAPH, build)

    def of(self, pixels: Bytes) -> Floats:
        """A unit vector for each patch of a finer grid, row by row: (FINE_GRID², 384)."""
        return unit(self.run(cut_patches(pixels, FINE_GRID, _PATCH, _MEAN, _DEVIATION))[1:])


def _build(pretrained: Pretrained, graph: str, grid: int, model_dir: StrPath | None) -> None:
    from indexer.features.embeddings import vit  # onnx is slow to import.

    weights = vit.Weights(pretrained.fetch(WEIGHTS_FILE, model_dir))
    in_float = _IN_FLOAT.get(pretrained.repository, ())
    pretrained.keep(graph, vit.dinov2(weights, grid, graph != _FINE_GRAPH, in_float))
