"""Detects by parts: one look at the whole picture, and others where things are small or large."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Bytes, Doubles, Floats
from indexer.detectors.boxes import LOWEST_SCORE, MOST_BOXES, Found, chances, overlaps
from indexer.detectors.voting import Parts
from indexer.features.embeddings.dinov2 import GridFeatures

_PATCHES = 600  # of a whole picture. The model's time grows faster than their number.
_SMALL = 4.0  # patches, as the root of a box's area. Votes place anything smaller only roughly.
_LARGE = 15.0  # patches, likewise. Training seldom shows anything so large.
_FILLED_SHARE = 0.17  # of the patches. Where fewer vote, nothing is large.
_PIECE_OVERLAP = 0.7  # of a box, that lies in a large one
_ZOOM = 2.2  # of a closer look, and the other way of a farther one
_CLOSER_GRID = 18  # patches a side, which holds a few small things at half the whole look's time
_MOST_CLOSER_LOOKS = 6
_QUARTER, _QUARTER_ZOOM = 0.6, 1.8  # of each side, for four looks that overlap by a small thing
_WORTH_A_LOOK = 0.03  # as a score
_SAME_OVERLAP = 0.5  # Two looks that give such boxes saw one thing.

_networks = cache(GridFeatures)


@dataclass(frozen=True)
class Look:
    """The patch features of a picture, or of a window on it."""

    features: Floats  # (rows, columns, 384)
    corner: Doubles  # in the picture's pixels
    patch: Doubles  # the pixels across and down each patch

    @classmethod
    def at(
        cls, network: GridFeatures, pixels: Bytes, patch: float, window: Doubles | None = None
    ) -> "Look":
        """With patches of about so many pixels. A `window` is moved until it is in the picture."""
        size, corner = np.array(pixels.shape[1::-1]), np.zeros(2, int)
        if window is not None:
            extent = np.rint(window[2:4]).clip(1, size).astype(int)
            corner, size = np.rint(window[:2]).clip(0, size - extent).astype(int), extent
        columns, rows = np.rint(size / patch).clip(1, _PATCHES).astype(int).tolist()
        seen = pixels[corner[1] :, corner[0] :][: size[1], : size[0]]
        features = network.of(np.ascontiguousarray(seen), (columns, rows))
        return cls(features, corner.astype(float), size / (columns, rows))

    @property
    def box(self) -> Doubles:
        return np.concatenate([self.corner, self.patch * self.features.shape[1::-1]])


def whole_patch(pixels: Bytes) -> float:
    """The side of a patch, in pixels, when all of a picture is looked at."""
    return float(np.sqrt(pixels.shape[0] * pixels.shape[1] / _PATCHES))


def loaded_network(model_dir: StrPath | None) -> GridFeatures:
    (network := _networks(os.fspath(model_dir or ""))).load()
    return network


@dataclass(frozen=True)
class PartsDetector:
    parts: Parts
    odds: Doubles
    is_for_small: bool  # Its examples were so small that a first look may see nothing of them.
    network: GridFeatures

    @classmethod
    def of(cls, arrays: Sequence["np.ndarray"], model_dir: StrPath | None) -> "PartsDetector":
        return cls(Parts(*arrays[2:]), arrays[0], bool(arrays[1].item()), loaded_network(model_dir))

    @property
    def arrays(self) -> Sequence["np.ndarray"]:
        return self.odds, np.array([self.is_for_small], np.uint8), *astuple(self.parts)

    def find(self, pixels: Bytes) -> list[Found]:
        rough = self._found_by(Look.at(self.network, pixels, whole_patch(pixels)))
        return _without_repeats(self._with_small_ones(self._with_large_ones(rough, pixels), pixels))

    def _with_large_ones(self, rough: list[Found], pixels: Bytes) -> list[Found]:
        """Seen from close by, a thing that fills the picture falls into pieces."""
        if sum(len(found.parts) for found in rough) < _FILLED_SHARE * _PATCHES:
            return rough
        patch = whole_patch(pixels)
        farther = self._found_by(Look.at(self.network, pixels, patch * _ZOOM))
        large = [f for f in farther if f.score >= 0.5 and f.box[2:].prod() > (_LARGE * patch) ** 2]
        boxes = _boxes_of(large)
        return large + [f for f in rough if (overlaps(f.box, boxes)[1] < _PIECE_OVERLAP).all()]

    def _with_small_ones(self, rough: list[Found], pixels: Bytes) -> list[Found]:
        patch, size = whole_patch(pixels), np.array(pixels.shape[1::-1])
        closer: list[Found] = []

        def is_small(found: Found) -> bool:
            return bool(found.box[2] * found.box[3] < (_SMALL * patch) ** 2)

        def look_closer(window: Doubles, zoom: float) -> None:
            look = Look.at(self.network, pixels, patch / zoom, window)
            rough[:] = [f for f in rough if not (is_small(f) and _is_clear(f.box, look, size))]
            closer.extend(f for f in self._found_by(look) if _is_clear(f.box, look, size))

        for corner in np.ndindex(2, 2) if self.is_for_small else ():
            look_closer(np.concatenate([size * corner, size * _QUARTER]), _QUARTER_ZOOM)
        for _ in range(_MOST_CLOSER_LOOKS):
            small = [n for n, f in enumerate(rough) if is_small(f) and f.score >= _WORTH_A_LOOK]
            if not small:
                break
            box = rough.pop(small[0]).box
            extent = np.maximum(_CLOSER_GRID * patch / _ZOOM, box[2:] + 3 * patch)
            look_closer(np.concatenate([box[:2] + (box[2:] - extent) / 2, extent]), _ZOOM)
        return rough + closer

    def _found_by(self, look: Look) -> list[Found]:
        found = [
            Found(
                box * np.tile(look.patch, 2) + [*look.corner, 0, 0],
                float(chances(cues, self.odds)),
                places * look.patch + look.corner,
                parts,
            )
            for box, cues, places, parts in self.parts.instances(look.features)
        ]
        return sorted(found, key=lambda each: -each.score)


def _is_clear(box: Doubles, look: Look, size: "np.ndarray") -> bool:
    """Whether it keeps away from each edge at which the window cuts the picture."""
    start, end, margin = look.corner, look.corner + look.box[2:], look.patch / 2
    before = (box[:2] >= start + margin) | (start < 0.5)
    after = (box[:2] + box[2:] <= end - margin) | (end > size - 0.5)
    return bool(before.all() and after.all())


def _without_repeats(found: list[Found]) -> list[Found]:
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: -each.score):
        is_new = (overlaps(each.box, _boxes_of(kept))[0] < _SAME_OVERLAP).all()
        if is_new and each.score >= LOWEST_SCORE:
            kept.append(each)
    return kept[:MOST_BOXES]


def _boxes_of(found: Sequence[Found]) -> Doubles:
    return np.reshape([each.box for each in found], (-1, 4))
