"""Lays two pictures over each other, on the grid of the coarser."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bools, Bytes, Doubles, Floats
from indexer.media.colour import to_grey
from indexer.media.parts import Picture, scaling
from search.verify.geometry import jacobians, project
from search.verify.overlap import overlap_polygon
from search.verify.second_look.planes import resized, scaled, shrunk, size_of

LOOK_PIXELS = 1_500_000  # Small print on an A4 page is legible at this, about 125 dots an inch.

_LEAST_SIDE = 16
_SNAP_SHARE = 0.002  # of the longer side
_SMALL_PLACE, _MARGIN = 0.1, 16  # a share of a picture, and pixels around it


@dataclass(frozen=True)
class Overlay:
    """Two pictures on one grid."""

    one: Bytes
    other: Bytes
    inside: Bools  # where both have pixels

    @cached_property
    def greys(self) -> tuple[Floats, Floats]:
        return to_grey(self.one).astype(np.float32), to_grey(self.other).astype(np.float32)

    def reduced(self, side: int) -> "Overlay":
        size = scaled(size_of(self.one), min(1, side / max(self.inside.shape)))
        inside = resized(self.inside.astype(np.uint8) * np.uint8(255), size) == 255
        return Overlay(resized(self.one, size), resized(self.other, size), inside)


def overlay(one: Picture, other: Picture, homography: Doubles) -> Overlay | None:
    """`homography` maps full-size pixels of `one` to those of `other`. None if they hardly meet."""
    if (found := common_grid(one, other, homography)) is None:
        return None
    grid, size = found
    first, in_first = warped(one.pixels, grid @ _between_grids(one, other, homography), size)
    second, in_second = warped(other.pixels, grid, size)
    return Overlay(first, second, shrunk(in_first & in_second, 1))


def common_grid(one: Picture, other: Picture, homography: Doubles) -> tuple[Doubles, Size] | None:
    """The map from the other's pixels to their overlay's, and the overlay's size."""
    transform = _between_grids(one, other, homography)
    polygon = shared_polygon(transform, one.grid, other.grid)
    if len(polygon) < 3:
        return None
    back = np.asarray(np.linalg.inv(transform), np.float64)
    if _zoom(back, polygon) >= 1:
        grid, size = _grid_around(polygon)
    else:
        grid, size = _grid_around(project(back, polygon))
        grid = grid @ back
    return (grid, size) if min(size) >= _LEAST_SIDE else None


def snapped(homography: Doubles, one: Picture, other: Picture) -> Doubles:
    """A fit that is a plain resize, within its own error, is taken for exactly that."""
    whole = scaling(one.size, (0, 0, *other.size))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * one.size
    error = np.abs(project(homography, corners) - project(whole, corners)).max()
    return whole if error <= _SNAP_SHARE * max(other.size) else homography


def shared_polygon(transform: Doubles, source: Size, target: Size) -> Doubles:
    """As `overlap_polygon`, for a transform of either sign."""
    polygons = (overlap_polygon(sign * transform, source, target) for sign in (1, -1))
    return max(polygons, key=len)


def warped(pixels: Bytes, transform: Doubles, size: Size) -> tuple[Bytes, Bools]:
    """The pixels on another grid, without aliasing, and where on that grid they fall."""
    pixels, transform = _needed(pixels, transform, size)
    middle = project(np.linalg.inv(transform), np.array([size]) / 2)
    zooms = np.linalg.norm(jacobians(transform, middle)[0], axis=0).clip(0.02, 1)
    if zooms.min() < 0.8:
        full = size_of(pixels)
        small = scaled(full, zooms[0])[0], scaled(full, zooms[1])[1]
        pixels, transform = resized(pixels, small), transform @ scaling(small, (0, 0, *full))
    moved = cv2.warpPerspective(pixels, transform, size, borderMode=cv2.BORDER_REPLICATE)
    ones = np.ones(pixels.shape[:2], np.uint8)
    inside = cv2.warpPerspective(ones, transform, size, flags=cv2.INTER_NEAREST)
    return np.asarray(moved, np.uint8), inside > 0


def _between_grids(one: Picture, other: Picture, homography: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(other.to_full) @ homography @ one.to_full)


def _needed(pixels: Bytes, transform: Doubles, size: Size) -> tuple[Bytes, Doubles]:
    """If the grid shows only a small place on a page, that place, and the transform from it."""
    corners = shared_polygon(
        np.asarray(np.linalg.inv(transform), np.float64), size, size_of(pixels)
    )
    if len(corners) < 3 or np.ptp(corners, axis=0).prod() > _SMALL_PLACE * math.prod(
        pixels.shape[:2]
    ):
        return pixels, transform
    left, top = (corners.min(axis=0) - _MARGIN).clip(0).astype(int)
    right, bottom = (corners.max(axis=0) + _MARGIN).astype(int)
    return pixels[top:bottom, left:right], transform @ [[1, 0, left], [0, 1, top], [0, 0, 1]]


def _zoom(transform: Doubles, polygon: Doubles) -> float:
    return float(abs(np.linalg.det(jacobians(transform, polygon.mean(axis=0)[None])[0])) ** 0.5)


def _grid_around(polygon: Doubles) -> tuple[Doubles, Size]:
    """The map onto a grid of at most LOOK_PIXELS that holds the polygon, and the grid's size."""
    corner = np.rint(polygon.min(axis=0) + 0.5)
    width, height = np.maximum(np.rint(polygon.max(axis=0) + 0.5) - corner, 1).astype(int).tolist()
    size = scaled((width, height), min(1, (LOOK_PIXELS / (width * height)) ** 0.5))
    return np.asarray(np.linalg.inv(scaling(size, (*corner, width, height))), np.float64), size
