"""The picture that is laid over a candidate: a query, or an indexed part."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from indexer.arrays import Bytes, Doubles, Size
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
    grey: Bytes
    to_full: Doubles  # from this view's pixels to the full-size query's

    @property
    def size(self) -> Size:
        return self.grey.shape[1], self.grey.shape[0]

    @cached_property
    def pyramid(self) -> list[Bytes]:
        """The grey image, halved again and again."""
        levels = [self.grey]
        while max(levels[-1].shape) > 16:
            levels.append(np.asarray(cv2.pyrDown(levels[-1]), np.uint8))
        return levels

    def in_mirror(self) -> "View":
        width = self.size[0]
        flip = np.array([[-1.0, 0, width - 1], [0, 1, 0], [0, 0, 1]])
        grey = self.grey[:, ::-1].copy()
        return View(not self.mirrored, self.keypoints.mirrored(width), grey, self.to_full @ flip)


def views_of_query(query: Query, encoder: Encoder) -> tuple[View, View]:
    """Plain, then mirrored. Their features are in the order of the query's."""
    picture = query.picture
    view = View(False, encoder.keypoints(query.local), to_grey(picture.pixels), picture.to_full)
    return view, view.in_mirror()


def featureless_view(picture: Picture) -> View:
    none = Keypoints(np.zeros((0, 4), np.float32), np.zeros((0, 8), np.uint8))
    return View(False, none, to_grey(picture.pixels), picture.to_full)


def view_of_stored(image: StoredPart) -> View:
    grey = to_grey(image.picture.pixels)
    enlarged = cv2.resize(grey, image.working_size, interpolation=cv2.INTER_CUBIC)
    return View(False, image.keypoints, np.asarray(enlarged, np.uint8), image.to_full)
