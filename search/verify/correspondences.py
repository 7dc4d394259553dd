"""Pairs the features of two images by their binary codes."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Bytes, Floats, Ints
from indexer.encoding.keypoints import Keypoints
from indexer.kernels import Bytes2, bit_count, helper, kernel
from search.verify.thresholds import THRESHOLDS

_LANES = 192  # codes that are compared with one other at a time
_RUN = 8  # bytes, of which a code has a whole number


@dataclass(frozen=True)
class Correspondences:
    """Tentative pairs of poses (x, y, size, angle), the most distinctive first."""

    source: Floats  # (n, 4), in the query
    target: Floats  # (n, 4), in the collection image
    distinctive: Bools  # (n,): passed the ratio test

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Bools | Ints) -> "Correspondences":
        return Correspondences(self.source[chosen], self.target[chosen], self.distinctive[chosen])


def correspond(query: Keypoints, image: Keypoints) -> Correspondences:
    """Give each feature of the image its nearest in the query, one to one."""
    if min(len(query), len(image)) < 2:
        return Correspondences(query.poses[:0], image.poses[:0], np.zeros(0, bool))
    if image.codes.shape[1:] != query.codes.shape[1:]:
        raise ValueError("The codes differ in length.")  # as from a damaged file
    furthest = int(THRESHOLDS.pair_distance * 8 * image.codes.shape[1])
    asked, stored, ratios = _pair(query.codes, image.codes, furthest)
    source, target = query.poses.take(asked, axis=0), image.poses.take(stored, axis=0)
    return Correspondences(source, target, ratios < THRESHOLDS.distinctive_ratio)


@kernel
def _pair(query: Bytes2, image: Bytes2, furthest: int) -> tuple[Ints, Ints, Floats]:
    """The numbers of each pair's codes, in the order of nearest over second nearest distance."""
    nearest, least, second = _two_nearest(query, image)
    taker = np.full(len(query), -1)
    for stored in range(len(image)):
        rival = taker[nearest[stored]]
        if least[stored] <= furthest and (rival < 0 or least[stored] < least[rival]):
            taker[nearest[stored]] = stored
    # Whole numbers that sort by ratio, then by the query's code, and say which that is.
    keys, count = np.empty(len(query), np.int64), 0
    for asked in range(len(query)):
        stored = taker[asked]
        if stored >= 0:
            keys[count] = ((least[stored] + 1) << 20) // (second[stored] + 1) << 32 | asked
            count += 1
    keys[:count].sort()
    pairs, ratios = np.empty((2, count), np.int64), np.empty(count, np.float32)
    for number in range(count):
        asked = keys[number] & 0xFFFFFFFF
        pairs[0, number], pairs[1, number] = asked, taker[asked]
        ratios[number] = (least[taker[asked]] + 1) / (second[taker[asked]] + 1)
    return pairs[0], pairs[1], ratios


@helper
def _two_nearest(query: Bytes, image: Bytes) -> tuple["np.ndarray", Bytes, Bytes]:
    """For each code of the image: the nearest in the query, and the two least distances.

    The image's codes are laid out byte by byte, so that one instruction serves many of them.
    """
    width, blocks = image.shape[1], -(-len(image) // _LANES)
    planes = np.zeros((blocks, width * _LANES), np.uint8)
    for stored in range(len(image)):
        for byte in range(width):
            planes[stored // _LANES, byte * _LANES + stored % _LANES] = image[stored, byte]
    nearest, distances = np.zeros((blocks, _LANES), np.uint16), np.empty(_LANES, np.uint8)
    two = np.full((2, blocks, _LANES), 255, np.uint8)
    for block in range(blocks):
        own, numbers, least, second = planes[block], nearest[block], two[0, block], two[1, block]
        for asked in range(len(query)):
            for run in range(width // _RUN):
                q, first = query[asked, run * _RUN :], np.uint64(run * _RUN * _LANES)
                code, so_far = (q[0], q[1], q[2], q[3], q[4], q[5], q[6], q[7]), np.uint8(run > 0)
                for at in range(_LANES):
                    distances[at] = distances[at] * so_far + _distance(
                        own, first + np.uint64(at), code
                    )
            for at in range(_LANES):  # Arithmetic stands in for a branch.
                new, old, number = distances[at], least[at], numbers[at]
                numbers[at] = number ^ (number ^ np.uint16(asked)) * np.uint16(new < old)
                least[at], second[at] = min(new, old), min(second[at], max(new, old))
    return nearest.reshape(-1), two[0].reshape(-1), two[1].reshape(-1)


@helper
def _distance(planes: Bytes, at: np.uint64, code: tuple[np.uint8, ...]) -> np.uint8:
    total = np.uint8(0)
    for byte in range(_RUN):
        total = np.uint8(
            total + bit_count(np.uint8(planes[at + np.uint64(byte * _LANES)] ^ code[byte]))
        )
    return total
