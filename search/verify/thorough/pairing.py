"""Pairs framed features by their descriptors, and keeps the pairs that neighbours support."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Bytes, Floats, Ints
from indexer.features.extractors.affine import FramedFeatures
from indexer.kernels import Floats1, Floats2, Floats3, kernel

_BLOCK = 256  # rows of similarities at a time, which stay in the cache
_DIMENSIONS, _SAMPLED = 48, 2000
_SAME_PLACE = 10.0  # pixels. Several views find one feature, and it is no rival of itself.
_RATIO = 0.9  # of the distance to the nearest, over that to the nearest elsewhere
_MOST_PAIRS = 1500
_REPEATED = 3.0  # pixels, within which two pairs are one
_REACH = 200.0  # pixels, within which a surface is taken to be flat
_SLACK, _SLACK_PIXELS = 0.3, 3.0  # of a neighbour's distance, by which a frame may misplace it


@dataclass(frozen=True)
class FramedPairs:
    """The most distinctive first."""

    source: Floats  # (n, 4) poses
    target: Floats
    maps: Floats  # (n, 2, 2): what each pair's frames say that the transform is near it

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Bools | Ints) -> "FramedPairs":
        return FramedPairs(self.source[chosen], self.target[chosen], self.maps[chosen])

    def __add__(self, more: "FramedPairs") -> "FramedPairs":
        return FramedPairs(
            *map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True))
        )


def tentative_pairs(query: FramedFeatures, image: FramedFeatures) -> FramedPairs:
    asked, nearest = _distinctive(query, image)
    maps = image.frames[nearest] @ np.linalg.inv(query.frames[asked])
    return FramedPairs(query.poses[asked], image.poses[nearest], maps)


def supported(pairs: FramedPairs, least: int) -> FramedPairs:
    """Those with so many neighbours that lie where their own frames put them, one at a place."""
    pairs = pairs[_first_at_each_place(pairs.source, pairs.target, _REPEATED)]
    support = _support(pairs.source, pairs.target, pairs.maps, _REACH, _SLACK, _SLACK_PIXELS)
    return pairs[support >= least]


def _distinctive(query: FramedFeatures, image: FramedFeatures) -> tuple[Ints, Ints]:
    if not len(query) or not len(image):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    asked, stored = _shortened(query.descriptors, image.descriptors)
    own, lengths = (np.einsum("ij,ij->i", each, each) for each in (asked, stored))
    (x, y), found = np.ascontiguousarray(image.places.T), []
    for start in range(0, len(asked), _BLOCK):
        products = asked[start : start + _BLOCK] @ stored.T
        found.append(_two_nearest(products, lengths, x, y, _SAME_PLACE))
    nearest, least, second = map(np.concatenate, zip(*found, strict=True))
    ratios = np.sqrt((least + own + 1) / (second + own + 1))
    chosen = np.argsort(ratios, kind="stable")[: min(_MOST_PAIRS, int((ratios < _RATIO).sum()))]
    return chosen, nearest[chosen]


def _shortened(one: Bytes, other: Bytes) -> tuple[Floats, Floats]:
    """Along the directions in which they vary most, as whole numbers, so products are exact."""
    both = np.concatenate([one, other]).astype(np.float32)
    both -= (sample := both[:: 1 + len(both) // _SAMPLED]).mean(axis=0)
    directions = np.linalg.eigh(sample.T @ sample)[1][:, -_DIMENSIONS:]
    short = np.rint(both @ directions)
    return short[: len(one)], short[len(one) :]


@kernel
def _two_nearest(
    products: Floats2, lengths: Floats1, x: Floats1, y: Floats1, apart: float
) -> tuple[Ints, Ints, Ints]:
    """For each row: the nearest, and its squared distance less the row's own squared length; then
    the same distance for the nearest at another place. All are whole numbers, which vectorise.
    """
    nearest, least, second = np.empty((3, len(products)), np.int64)
    distances, reach, far = np.empty(len(x), np.int32), np.float32(apart**2), np.int32(1 << 30)
    for row in range(len(products)):
        own, best = products[row], far
        for at in range(len(x)):
            distances[at] = np.int32(lengths[at] - own[at] - own[at])
            best = min(best, distances[at])
        first, rival = np.int32(len(x)), far
        for at in range(len(x)):
            first = min(first, np.int32(at) if distances[at] == best else far)
        x0, y0 = x[first], y[first]
        for at in range(len(x)):
            across, down = x[at] - x0, y[at] - y0
            rival = min(rival, distances[at] if across * across + down * down > reach else far)
        nearest[row], least[row], second[row] = first, best, rival if rival < far else best
    return nearest, least, second


@kernel
def _first_at_each_place(source: Floats2, target: Floats2, reach: float) -> Bools:
    """Many-to-one pairs prove nothing."""
    kept = np.ones(len(source), np.bool_)
    for n in range(len(source)):
        for earlier in range(n):
            here = abs(source[n, 0] - source[earlier, 0]) + abs(source[n, 1] - source[earlier, 1])
            there = abs(target[n, 0] - target[earlier, 0]) + abs(target[n, 1] - target[earlier, 1])
            if kept[earlier] and min(here, there) < reach:
                kept[n] = False
                break
    return kept


@kernel
def _support(
    source: Floats2, target: Floats2, maps: Floats3, reach: float, slack: float, pixels: float
) -> Ints:
    """For each pair, how many others it places rightly, and is rightly placed by."""
    counts = np.zeros(len(source), np.int64)
    for n in range(len(source)):
        for other in range(n):
            x, y = source[other, 0] - source[n, 0], source[other, 1] - source[n, 1]
            u, v = target[other, 0] - target[n, 0], target[other, 1] - target[n, 1]
            near = max(x * x + y * y, u * u + v * v) < reach * reach
            allowed, agree = pixels + slack * np.sqrt(u * u + v * v), near
            for each in (n, other):
                across = maps[each, 0, 0] * x + maps[each, 0, 1] * y - u
                down = maps[each, 1, 0] * x + maps[each, 1, 1] * y - v
                agree &= across * across + down * down < allowed * allowed
            counts[n] += agree
            counts[other] += agree
    return counts
