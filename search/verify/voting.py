"""Lets correspondences vote on a similarity: a shift, a turn and a zoom."""

import math

import numpy as np

from indexer.arrays import Ints
from indexer.kernels import Bools1, Floats2, kernel

_HYPOTHESES = 96
_PLAIN_VOTE = 0.4  # of a pair that is not distinctive
_SLACK = 0.25  # of the distance from the proposer, since one feature fixes a similarity roughly


@kernel
def vote(
    source: Floats2, target: Floats2, distinctive: Bools1, pixels: float, zoom: float, angle: float
) -> Ints:
    """Each distinctive pair proposes a similarity; return the supporters of the most popular.

    A supporter strays from it by less than these `pixels`, this factor and this angle.
    """
    count = len(source)
    # One row for each quantity, so that one instruction serves many voters.
    x, y, u, v, scale, cosine, sine, weight = np.empty((8, count), np.float32)
    for n in range(count):
        x[n], y[n], u[n], v[n] = source[n, 0], source[n, 1], target[n, 0], target[n, 1]
        scale[n], turn = target[n, 2] / source[n, 2], target[n, 3] - source[n, 3]
        cosine[n], sine[n] = math.cos(turn), math.sin(turn)
        weight[n] = 1 if distinctive[n] else _PLAIN_VOTE
    reach, factor, least_cosine = np.float32(pixels), np.float32(zoom), np.float32(math.cos(angle))
    votes, best = np.empty(count, np.float32), np.zeros(count, np.float32)
    proposals, most = 0, np.float32(0)
    for p in range(count):
        if not distinctive[p] or proposals == _HYPOTHESES:
            continue
        x0, y0, u0, v0, scale0, cosine0, sine0 = (
            x[p],
            y[p],
            u[p],
            v[p],
            scale[p],
            cosine[p],
            sine[p],
        )
        total = np.float32(0)
        for n in range(count):
            across = ((x[n] - x0) * cosine0 - (y[n] - y0) * sine0) * scale0
            down = ((x[n] - x0) * sine0 + (y[n] - y0) * cosine0) * scale0
            off_across, off_down = u[n] - u0 - across, v[n] - v0 - down
            allowed = reach + np.float32(_SLACK) * np.sqrt(across * across + down * down)
            agrees = off_across * off_across + off_down * off_down < allowed * allowed
            agrees &= (scale[n] < factor * scale0) & (scale0 < factor * scale[n])
            agrees &= cosine[n] * cosine0 + sine[n] * sine0 > least_cosine
            votes[n] = weight[n] * np.float32(agrees)
            total += votes[n]
        proposals += 1
        if total > most + _PLAIN_VOTE / 4:  # Rounding must not break a tie.
            most, best, votes = total, votes, best
    supporters, found = np.empty(count, np.int64), 0
    for n in range(count if proposals > 1 else 0):
        supporters[found] = n
        found += best[n] > 0
    return supporters[:found]
