"""DINOv2's summary of a whole image, and its features for each patch."""

from dataclasses import replace
from functools import partial

import numpy as np

from indexer.aliases import Size, StrPath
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
_ANY_GRID_GRAPH = "dinov2-small-any-grid-int8-1.onnx"
_FOR_PARTS = replace(DINOV2, way_out="train the detector with --method hog, which needs no model")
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
        return to_int8(self.run(_patches(pixels, (self._grid, self._grid)))[0])


class PatchFeatures(Network):
    def __init__(self, model_dir: StrPath | None) -> None:
        build = partial(_build, DINOV2, _FINE_GRAPH, FINE_GRID, model_dir)
        super().__init__(DINOV2, _FINE_GRAPH, build)

    def of(self, pixels: Bytes) -> Floats:
        """A unit vector for each patch of a finer grid, row by row: (FINE_GRID², 384)."""
        return unit(self.run(_patches(pixels, (FINE_GRID, FINE_GRID)))[1:])


class GridFeatures(Network):
    """As PatchFeatures, for a grid of any shape, so that a picture need not be squeezed."""

    def __init__(self, model_dir: StrPath | None) -> None:
        super().__init__(_FOR_PARTS, _ANY_GRID_GRAPH, partial(_build_for_any_grid, model_dir))

    def of(self, pixels: Bytes, grid: Size) -> Floats:
        """Unit vectors: (rows, columns, 384)."""
        shape = grid[1], grid[0], -1
        return unit(self.run(_patches(pixels, grid).reshape(shape))[1:]).reshape(shape)


def _patches(pixels: Bytes, grid: Size) -> Floats:
    return cut_patches(pixels, grid, _PATCH, _MEAN, _DEVIATION)


def _build_for_any_grid(model_dir: StrPath | None) -> None:
    from indexer.features.embeddings import vit

    weights = vit.Weights(_FOR_PARTS.fetch(WEIGHTS_FILE, model_dir))
    _FOR_PARTS.keep(_ANY_GRID_GRAPH, vit.dinov2_of_any_grid(weights))


def _build(pretrained: Pretrained, graph: str, grid: int, model_dir: StrPath | None) -> None:
    from indexer.features.embeddings import vit  # onnx is slow to import.

    weights = vit.Weights(pretrained.fetch(WEIGHTS_FILE, model_dir))
    in_float = _IN_FLOAT.get(pretrained.repository, ())
    pretrained.keep(graph, vit.dinov2(weights, grid, graph != _FINE_GRAPH, in_float))
