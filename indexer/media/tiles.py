"""Cuts a large page into overlapping tiles, in which its small pictures are large enough to see."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from indexer.aliases import Box, Size
from indexer.media.parts import Picture
from indexer.media.resampling import resized

TILE_PIXELS = 512  # the longer side of a tile's own grid
MOST_TILES = 160  # of one page. Past about 100 megapixels, each tile shows more instead.

_TILES_A_SIDE = 4  # of a square page, without their overlap
_SPANS = (768, 1024)  # the least and the most of a page's pixels across a tile
_OVERLAP = 1 / 6  # So the best tile has over a third of any picture that is smaller than a tile.
_STRETCH = 1.12  # A tile grows by this much, if that saves a second row or column.


def tile_boxes(size: Size, most: int = MOST_TILES) -> list[Box]:
    """Row by row. There are none if one would show nearly all of the page."""
    span = float(np.clip(math.sqrt(size[0] * size[1]) / _TILES_A_SIDE, *_SPANS))
    span = min(span, max(min(size), TILE_PIXELS))
    while True:
        columns, rows = (_runs(length, round(span)) for length in size)
        if len(columns) * len(rows) <= max(most, 1):
            boxes = [(x, y, width, height) for y, height in rows for x, width in columns]
            return boxes if len(boxes) > 1 else []
        span *= 1.1


def _runs(length: int, span: int) -> list[tuple[float, float]]:
    """The start and the length of each tile along one side."""
    if length <= _STRETCH * span:
        return [(0, length)]
    steps = math.ceil((length - span) / (span * (1 - _OVERLAP)))
    return [(round(step * (length - span) / steps), span) for step in range(steps + 1)]


def with_tiles(whole: Picture, read: Callable[[int], Picture], most: int = MOST_TILES) -> Picture:
    """`read` gives the same page again, with a longer side of at most so many pixels."""
    if not (boxes := tile_boxes(whole.size, most)):
        return whole
    page = read(math.ceil(max(whole.size) * TILE_PIXELS / max(boxes[0][2:])))
    return replace(whole, tiles=[cut(page, box) for box in boxes])


def cut(picture: Picture, box: Box, side: int | None = None) -> Picture:
    """The whole pixels that show a box of the full-size page, reduced to `side` if need be."""
    corner, extent = np.array(picture.part.box).reshape(2, 2)
    zoom, grid = picture.grid / extent, np.array(picture.grid)
    start = np.rint((box[:2] - corner) * zoom).clip(0, grid - 1).astype(int)
    end = np.rint((box[:2] - corner + box[2:]) * zoom).clip(start + 1, grid).astype(int)
    pixels = picture.pixels[start[1] : end[1], start[0] : end[0]]
    if side and (scale := side / max(end - start)) < 1:
        width, height = (max(1, round(length * scale)) for length in (end - start).tolist())
        pixels = resized(pixels, (width, height))
    x, y, width, height = np.concatenate([corner + start / zoom, (end - start) / zoom]).tolist()
    return Picture(pixels, replace(picture.part, box=(x, y, width, height)), picture.taken)
