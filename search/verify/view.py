"""The picture that is laid over a candidate: a query, or an indexed part."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles
from indexer.encoding.encoder import Encoder
from indexer.encoding.keypoints import Keypoints
from indexer.media.colour import to_grey
from indexer.media.parts import Picture
from indexer.store.segment import StoredPart
from search.query import Query


@dataclass(frozen=True)
class View:
    """The query as it is, or in a mirror."""

    mirrored: bool
    keypoints: Keypoints
    size: Size
    draw: Callable[[], Bytes]  # its grey image, which is wanted only if there is a fit
    to_full: Doubles  # from this view's pixels to the full-size query's
    picture: Picture | None = None  # of a query; never mirrored
    is_tile: bool = False  # It shows a piece of the query that the user did not choose.

    @cached_property
    def pyramid(self) -> list[Bytes]:
        """The grey image, halved again and again."""
        levels = [self.draw()]
        while max(levels[-1].shape) > 16:
            levels.append(np.asarray(cv2.pyrDown(levels[-1]), np.uint8))
        return levels

    def in_mirror(self) -> "View":
        width = self.size[0]
        flip = np.array([[-1.0, 0, width - 1], [0, 1, 0], [0, 0, 1]])

        def draw() -> Bytes:
            return np.asarray(cv2.flip(self.pyramid[0], 1), np.uint8)

        keypoints, to_full = self.keypoints.mirrored(width), self.to_full @ flip
        return replace(
            self, mirrored=not self.mirrored, keypoints=keypoints, draw=draw, to_full=to_full
        )


def views_of_query(query: Query, encoder: Encoder) -> tuple[View, View]:
    """Plain, then mirrored. Their features are in the order of the query's."""
    view = view_of_picture(query.picture, encoder.keypoints(query.local), query.is_tile)
    return view, view.in_mirror()


def featureless_view(picture: Picture) -> View:
    return view_of_picture(picture, Keypoints.none())


def view_of_stored(image: StoredPart) -> View:
    def draw() -> Bytes:
        grey = to_grey(image.picture.pixels)
        return np.asarray(cv2.resize(grey, image.working_size, interpolation=cv2.INTER_CUBIC), "u1")

    return View(False, image.keypoints, image.working_size, draw, image.to_full)


def view_of_picture(picture: Picture, keypoints: Keypoints, is_tile: bool = False) -> View:
    draw = partial(to_grey, picture.pixels)
    return View(False, keypoints, picture.grid, draw, picture.to_full, picture, is_tile)
