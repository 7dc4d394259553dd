"""A picture from its file, with the features by which it can be known from a steep angle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from indexer.arrays import Bytes, Doubles
from indexer.cores import Map
from indexer.features.extractors.affine import (
    FramedFeatures,
    hessian_affine_features,
    round_features,
    tilted_features,
    tilts,
)
from indexer.media.colour import to_grey
from indexer.media.parts import Picture
from search.verify.geometry import jacobians, project
from search.verify.second_look.aligning import warped
from search.verify.second_look.planes import scaled
from search.verify.second_look.stills import Still

PIXELS = 640_000  # about 900 on the longer side
ROUND_FEATURES, AFFINE_FEATURES = 2000, 2500
TILTS = (2.8, 5.6)

_TILTED_FEATURES = 2000  # for each direction, divided by its tilt
_MOST_ENLARGED = 2.0  # A small logo has its features at under a pixel.


@dataclass(frozen=True)
class Sight:
    picture: Picture
    round: FramedFeatures
    others: Sequence[FramedFeatures]  # the affine ones, and those of each simulated tilt

    @classmethod
    def of(cls, still: Still, is_tilted: bool, each: Map = map) -> "Sight":
        picture = still.picture(PIXELS)
        zoom = min((PIXELS / np.prod(picture.grid)) ** 0.5, _MOST_ENLARGED)
        if zoom > 1.1:
            larger = cv2.resize(
                picture.pixels, scaled(picture.grid, zoom), interpolation=cv2.INTER_CUBIC
            )
            picture = replace(picture, pixels=np.asarray(larger, np.uint8))
        grey = to_grey(picture.pixels)
        jobs = [
            partial(round_features, grey, ROUND_FEATURES),
            partial(hessian_affine_features, grey, AFFINE_FEATURES),
            *(
                partial(tilted_features, grey, round(_TILTED_FEATURES / tilt[0]), tilt)
                for tilt in tilts(TILTS if is_tilted else ())
            ),
        ]
        first, *others = each(lambda job: job(), jobs)
        return cls(picture, first, others)

    @cached_property
    def features(self) -> FramedFeatures:
        return FramedFeatures.joined([self.round, *self.others])

    def as_seen_in(self, other: "Sight", transform: Doubles) -> FramedFeatures:
        """The features that it has once it is laid over the other, back in its own pixels."""
        grey: Bytes = to_grey(self.picture.pixels)
        moved, inside = warped(grey, transform, other.picture.grid)
        found = round_features(moved, ROUND_FEATURES)
        found = found[inside[tuple(np.rint(found.places[:, ::-1]).astype(int).T)]]
        back = np.asarray(np.linalg.inv(transform), np.float64)
        frames = jacobians(back, found.places) @ found.frames
        places = project(back, found.places)
        found = FramedFeatures(places.astype("f4"), frames.astype("f4"), found.descriptors)
        return found[np.linalg.det(found.frames) > 0]
