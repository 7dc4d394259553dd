"""Shares a page's features out over its tiles.

Print has the strongest features, and would take them all. So each small cell gets a quota, which
is larger where the cell looks unlike the rest of the page.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats, Ints, ranks_within
from indexer.media.parts import Picture
from indexer.media.tiles import TILE_PIXELS

CELL = 32  # pixels

_STEPS = np.array([16, 6, 6, 12], np.float32)  # of brightness, two colours and contrast
_BINS = 48
_BLANK_CONTRAST = 2.0  # grey levels of deviation
_COMMON_SHARE = 0.15  # Cells whose look has this share of the page are its ordinary matter.
_MOST_WEIGHT = 12.0  # of a rare cell, where an ordinary one has 1
_ORDINARY = 0.7  # of the mean quota, at most. A page of plain print needs no more.
_MOST_A_CELL = 9.0  # times the mean quota
_USUAL_COVER = 1.45  # times that tiles cover their page. More overlap earns no more features.


def tile_quotas(tiles: Sequence[Picture], features: float) -> list[Floats]:
    """A grid for each tile. They add up to no more than `features` for each full-sized one."""
    if not tiles:
        return []
    looks = [_looks(tile.pixels) for tile in tiles]
    cells = np.concatenate([look.reshape(-1, len(_STEPS)) for look in looks])
    weights = np.zeros(len(cells), np.float32)
    if (detailed := cells[:, 3] >= _BLANK_CONTRAST).any():
        # Blank paper counts, or the one picture on a page would be its ordinary matter.
        rarity = _COMMON_SHARE / (_shares_alike(cells[detailed]) * detailed.mean())
        weights[detailed] = np.sqrt(rarity).clip(1, _MOST_WEIGHT)
    covered = sum(math.prod(tile.part.box[2:]) for tile in tiles) / math.prod(tiles[0].size)
    mean = features * (CELL / TILE_PIXELS) ** 2 * min(1, _USUAL_COVER / covered)
    quotas = mean * (weights * min(_ORDINARY, 1 / max(weights.mean(), 1e-9))).clip(max=_MOST_A_CELL)
    ends = np.cumsum([look[..., 0].size for look in looks])
    return [
        own.reshape(look.shape[:2]).astype(np.float32)
        for own, look in zip(np.split(quotas, ends[:-1]), looks, strict=True)
    ]


def in_turns(places: "np.ndarray", quotas: Floats) -> Ints:
    """An order for features that come best first, in which each cell fills its quota alike.

    `places` are x and y, from 0 to 1.
    """
    across, down = (places * quotas.shape[::-1]).astype(np.int64).T
    cells = np.ravel_multi_index((down, across), quotas.shape, mode="clip")
    return np.argsort((ranks_within(cells) + 0.5) / (quotas.ravel()[cells] + 1e-3), kind="stable")


def _looks(pixels: Bytes) -> Floats:
    """Each cell's mean brightness and colour, and its contrast."""
    grid = [max(1, round(length / CELL)) for length in pixels.shape[1::-1]]
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    grey = planes[..., 0].astype(np.float32)
    means, first, second = (
        cv2.resize(each, grid, interpolation=cv2.INTER_AREA) for each in (planes, grey, grey * grey)
    )
    return np.dstack([means, np.sqrt(np.maximum(second - first * first, 0))]).astype(np.float32)


def _shares_alike(cells: Floats) -> Floats:
    """For each cell, the share of all that fall in its bin or in one beside it."""
    bins = (cells / _STEPS).astype(np.int64) @ _BINS ** np.arange(len(_STEPS))
    kinds, kind_of, counts = np.unique(bins, return_inverse=True, return_counts=True)
    steps = (np.indices([3] * len(_STEPS)).reshape(len(_STEPS), -1).T - 1) @ _BINS ** np.arange(4)
    near = np.searchsorted(kinds, beside := kinds[:, None] + steps).clip(max=len(kinds) - 1)
    alike = (counts[near] * (kinds[near] == beside)).sum(axis=1)
    return np.asarray(alike[kind_of] / len(cells), np.float32)
