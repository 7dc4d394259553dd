"""A thing's parts vote for its box, and votes that agree make an instance.

Places and sizes here are in patches. Each part votes by itself, so the parts may move.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.arrays import Doubles, Floats, Ints
from indexer.detectors.boxes import MOST_BOXES, clipped, overlaps

_NEIGHBOUR_STEPS = (1, 3)  # in patches, in each of the four directions
_NEIGHBOUR_DIMENSIONS = 48
_LEAST_WEIGHT = 0.3  # of a patch that votes
# A patch's weight grows from nothing to full between these shares of a part's usual cosine. The
# linear score alone takes much for the thing in pictures of a kind that training never showed.
_FAMILIAR = (0.5, 0.8)
_AGREEING = (0.45, 0.9)  # overlaps, between which two votes come to count as one
_SPENT_OVERLAP = 0.45  # A vote that overlaps an instance so much has no say in any other.
_FEWEST_FOR_EXTENT = 6  # patches, whose spread tells a size
_USUAL_FILL = 0.5  # the share of its box that a thing covers


class Votes(NamedTuple):
    places: Doubles  # (n, 2)
    parts: Ints
    weights: Doubles
    boxes: Doubles  # (n, 4)


class Instance(NamedTuple):
    box: Doubles
    cues: Doubles  # what tells whether it is right
    places: Doubles  # of the patches that voted for it
    parts: Ints


@dataclass(frozen=True)
class Parts:
    presence: Floats  # (384 + 1,): scores a patch of the thing 1, and any other 0
    looks: Floats  # (parts, 384): each part's direction, over the usual cosine with it
    basis: Floats  # (384, dimensions)
    placing: Floats  # (context, 2): a first guess at a patch's place in the thing
    centres: Floats  # (parts, dimensions + 2): of appearance and place together
    voting: Floats  # (parts, context, 4): the way to the centre in box sides, and log sides
    shares: Floats  # (parts,): of the thing's patches
    extent: Floats  # (2, 2): the box's centre from the patches' mean, and its size, in deviations

    def votes(self, features: Floats) -> Votes:
        """Of the patches (rows, columns, 384) that look like the thing."""
        flat = features.reshape(-1, features.shape[2])
        weights = (flat @ self.presence[:-1] + self.presence[-1]).clip(0, 1)
        weights = weights * np.interp((flat @ self.looks.T).max(axis=1), _FAMILIAR, (0, 1))
        voters = weights > _LEAST_WEIGHT
        places, context = patch_places(features)[voters], in_context(features, self.basis)[voters]
        described = appearance_and_place(context, self.basis, self.placing)
        parts = (described @ self.centres.T - (self.centres**2).sum(axis=1) / 2).argmax(axis=1)
        guesses = (context @ self.voting)[parts, np.arange(len(parts))]
        # No box is smaller than its voter, nor may an odd patch's guess overflow.
        sizes = np.exp(guesses[:, 2:].clip(0, np.log(max(features.shape[:2]))))
        corners = places + (guesses[:, :2].clip(-0.5, 0.5) - 0.5) * sizes
        boxes = clipped(np.hstack([corners, sizes]), np.array(features.shape[1::-1]))
        return Votes(places, parts, weights[voters], boxes)

    def instances(self, features: Floats) -> list[Instance]:
        """The box with the most support takes its votes, and so on with those that are left."""
        places, parts, weights, boxes = self.votes(features)
        support = np.interp(overlaps(boxes[:, None], boxes)[0], _AGREEING, (0, 1))
        found: list[Instance] = []
        while weights.any() and len(found) < MOST_BOXES:
            box = boxes[best := ((support @ weights) * (weights > 0)).argmax()]
            for _ in range(2):  # Mean shift.
                say = weights * np.interp(overlaps(box, boxes)[0], _AGREEING, (0, 1))
                box = say @ boxes / say.sum()
            agreement = overlaps(box, boxes)[0]
            own = (agreement > _SPENT_OVERLAP) & (weights > 0)
            own[best] = True
            if own.sum() >= _FEWEST_FOR_EXTENT:
                box = (box + self._around(places[own])) / 2
                box = clipped(box, np.array(features.shape[1::-1]))
            area, mass = box[2] * box[3], np.bincount(parts[own], weights[own], len(self.shares))
            earlier = np.reshape([instance.box for instance in found], (-1, 4))
            cues = [
                np.log(say.sum() / area + 0.02),  # how densely it is voted for
                np.minimum(mass / (_USUAL_FILL * area), self.shares).sum(),  # how complete it is
                np.log(mass.sum()),
                np.average(weights[own], weights=weights[own]),
                np.average(agreement[own], weights=weights[own]),
                overlaps(box, earlier)[1].max(initial=0),
            ]
            found.append(Instance(box, np.array(cues), places[own], parts[own]))
            weights = np.where(own, 0, weights)
        return found

    def _around(self, places: Doubles) -> Doubles:
        """The box that the voters' own spread suggests. It holds for sizes that are new."""
        mean, deviation = spread_of(places)
        offset, size = self.extent * deviation
        return np.concatenate([mean + offset - size / 2, size])


def spread_of(places: Doubles) -> tuple[Doubles, Doubles]:
    """The mean and the deviation of the area that some patches cover."""
    return places.mean(axis=0), np.sqrt(places.var(axis=0) + 1 / 12)


def patch_places(features: Floats) -> Doubles:
    """The x and y of each patch's middle, row by row."""
    return np.asarray(np.indices(features.shape[:2])[::-1].reshape(2, -1).T + 0.5, np.float64)


def in_context(features: Floats, basis: Floats) -> Floats:
    """A row for each patch: its reduced features, those of its neighbours, and a 1."""
    reduced, (rows, columns, _), reach = features @ basis, features.shape, max(_NEIGHBOUR_STEPS)
    padded = np.pad(reduced[..., :_NEIGHBOUR_DIMENSIONS], [(reach, reach), (reach, reach), (0, 0)])
    around = [
        padded[reach + down * step :, reach + across * step :][:rows, :columns]
        for step in _NEIGHBOUR_STEPS
        for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0))
    ]
    ones = np.ones((rows, columns, 1), np.float32)
    return np.concatenate([reduced, *around, ones], axis=2).reshape(rows * columns, -1)


def appearance_and_place(context: Floats, basis: Floats, placing: Floats) -> Floats:
    """What parts are told apart by. A place runs from -1 to 1, about as far as appearance does."""
    return np.hstack([context[:, : basis.shape[1]], 2 * context @ placing])
