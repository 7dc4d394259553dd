"""Orients and describes features, from patches that are sampled through a 2x2 shape.

A place is x, y and the number of a level. A shape maps the patch's axes, in units of the feature's
sigma, to pixels of that level. So a patch can be turned, and stretched as well.
"""

import math

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.kernels import Bytes2, Floats2, Floats3, helper, kernel

_MOST_DIRECTIONS = 4
_COMPASS = 36  # bins in which a feature's direction is sought
_COMPASS_SIDE, _COMPASS_STEP, _COMPASS_SIGMA = 15, 0.6, 1.5
_SECOND_PEAK = 0.8  # of the highest, for a direction to make a feature of its own

_SHAPE_SIDE, _SHAPE_STEP, _SHAPE_SIGMA = 19, 0.7, 2.8
_MOST_ADAPTATIONS = 10
_ROUND_ENOUGH = 0.998  # the geometric over the plain mean of the moments' two strengths
_MOST_STRETCH = 6.0

_CELLS, _DIRECTIONS, _CELL_SIGMAS = 4, 8, 3.0
_SIDE = 18  # samples, less one all round for the gradients, over the cells and half a cell beyond
_STEP = (_CELLS + 1) * _CELL_SIGMAS / (_SIDE - 2)
_LARGEST_BIN = 0.2  # of a descriptor's length, so that one glint does not make all of it


@kernel
def adapted_shapes(levels: Floats3, places: Floats2, shapes: Floats3) -> Floats:
    """Stretch each shape until its patch's gradients are as strong one way as any.

    The method is Baumberg's (2000). One that does not settle lies on an edge. It becomes NaN,
    and so has no main direction.
    """
    adapted, window = shapes.copy(), _window(_SHAPE_SIDE, _SHAPE_SIGMA / _SHAPE_STEP)
    grid, work = _grid(_SHAPE_SIDE, _SHAPE_STEP), np.empty((4, _SHAPE_SIDE**2), np.float32)
    for number in range(len(places)):
        shape, settled = adapted[number], False
        for _ in range(_MOST_ADAPTATIONS):
            _sample(levels, places[number], shape, grid, work)
            xx, xy, yy = _second_moments(work[0], _SHAPE_SIDE, window)
            root = np.sqrt(xx * yy - xy * xy)
            settled = 2 * root > _ROUND_ENOUGH * (xx + yy)
            if settled or not root > 0:
                break
            # The inverse of the moments' square root, scaled so that the area stays.
            scale = 1 / np.sqrt((xx + yy + 2 * root) * root)
            a, b, d = (yy + root) * scale, -xy * scale, (xx + root) * scale
            for row in range(2):
                left, right = shape[row, 0], shape[row, 1]
                shape[row, 0], shape[row, 1] = left * a + right * b, left * b + right * d
        area = shape[0, 0] * shape[1, 1] - shape[0, 1] * shape[1, 0]
        if not (settled and (shape * shape).sum() < (_MOST_STRETCH + 1 / _MOST_STRETCH) * area):
            shape[:] = np.nan
    return adapted


@helper
def _second_moments(patch: Floats, side: int, window: Floats) -> tuple[float, float, float]:
    above, left, right, below = patch[1:], patch[side:], patch[side + 2 :], patch[2 * side + 1 :]
    xx = xy = yy = np.float32(0)
    for at in range(len(window)):
        across, down = right[at] - left[at], below[at] - above[at]
        is_inside = across * across + down * down > 0  # NaN is not.
        across, down = across if is_inside else np.float32(0), down if is_inside else np.float32(0)
        xx += window[at] * across * across
        xy += window[at] * across * down
        yy += window[at] * down * down
    return float(xx), float(xy), float(yy)


@kernel
def main_directions(levels: Floats3, places: Floats2, shapes: Floats3) -> tuple[Ints, Floats]:
    """The number of a place, and an angle in its patch, for each strong direction of gradients."""
    owners = np.empty(_MOST_DIRECTIONS * len(places), np.int64)
    angles, count = np.empty(len(owners), np.float32), 0
    window = _window(_COMPASS_SIDE, _COMPASS_SIGMA / _COMPASS_STEP)
    grid, work = _grid(_COMPASS_SIDE, _COMPASS_STEP), np.empty((4, _COMPASS_SIDE**2), np.float32)
    strengths, turns = work[1], work[2]
    raw, votes = np.empty(_COMPASS, np.float32), np.empty(_COMPASS, np.float32)
    for number in range(len(places)):
        _sample(levels, places[number], shapes[number], grid, work)
        _gradients(work[0], _COMPASS_SIDE, window, strengths, turns)
        raw[:] = 0
        for at in range(len(window)):
            raw[np.int32(turns[at] * np.float32(_COMPASS) + np.float32(0.5)) - _COMPASS] += (
                strengths[at]
            )
        highest, first = 0.0, count
        for at in range(_COMPASS):
            near = raw[at - 1] + raw[at + 1 - _COMPASS]
            votes[at] = 6 * raw[at] + 4 * near + raw[at - 2] + raw[at + 2 - _COMPASS]
            highest = max(highest, votes[at])
        for at in range(_COMPASS):
            before, here, after = votes[at - 1], votes[at], votes[at + 1 - _COMPASS]
            is_peak = here > before and here >= after and here >= _SECOND_PEAK * highest
            if is_peak and count - first < _MOST_DIRECTIONS:
                top = at + (before - after) / (2 * (before - 2 * here + after))
                owners[count], angles[count] = number, top * 2 * math.pi / _COMPASS % (2 * math.pi)
                count += 1
    return owners[:count], angles[:count]


@kernel
def describe(levels: Floats3, places: Floats2, shapes: Floats3, norm: float) -> Bytes2:
    """RootSIFT descriptors of about this length, with their bins in OpenCV's order."""
    descriptors = np.empty((len(places), _CELLS**2 * _DIRECTIONS), np.uint8)
    window = _window(_SIDE, _CELLS / 2 * _CELL_SIGMAS / _STEP)
    grid, work = _grid(_SIDE, _STEP), np.empty((4, _SIDE**2), np.float32)
    # With a row of cells to spare and further directions, no vote needs a check of its bin.
    bins = np.empty((_CELLS + 2, _SIDE - 2, _DIRECTIONS + 2), np.float32)
    values = np.empty(descriptors.shape[1], np.float32)
    for number in range(len(places)):
        _sample(levels, places[number], shapes[number], grid, work)
        _gradients(work[0], _SIDE, window, work[1], work[2])
        _pool(work[1], work[2], bins, values)
        _root(values, norm, descriptors[number])
    return descriptors


@helper
def _window(side: int, sigma: float) -> Floats:
    """A bell over the inner samples, which start at the second of the second row."""
    weights = np.zeros(side * (side - 2) - 2, np.float32)
    for row in range(side - 2):
        for column in range(side - 2):
            squared = (row - (side - 3) / 2) ** 2 + (column - (side - 3) / 2) ** 2
            weights[row * side + column] = math.exp(-squared / (2 * sigma**2))
    return weights


@helper
def _grid(side: int, step: float) -> Floats:
    """Two rows: the offsets across and down of a square of samples, row by row."""
    offsets = np.empty((2, side * side), np.float32)
    for at in range(side * side):
        offsets[0, at] = (at % side - (side - 1) / 2) * step
        offsets[1, at] = (at // side - (side - 1) / 2) * step
    return offsets


@helper
def _sample(levels: Floats, place: Floats, shape: Floats, grid: Floats, work: Floats) -> None:
    """Interpolate the samples into the first of four rows. Those off the image are NaN."""
    _, height, width = levels.shape
    patch, across, down, corners = work[0], work[1], work[2], work[3].view(np.uint32)
    right, bottom, stride = np.float32(width - 1), np.float32(height - 1), np.int32(width)
    x0, y0, a, b, c, d = place[0], place[1], shape[0, 0], shape[0, 1], shape[1, 0], shape[1, 1]
    for at in range(len(patch)):  # This loop has no scattered reads, so it does many at once.
        x, y = x0 + a * grid[0, at] + b * grid[1, at], y0 + c * grid[0, at] + d * grid[1, at]
        inside = (x >= 0) & (y >= 0) & (x < right) & (y < bottom)
        x, y = x if inside else np.float32(0), y if inside else np.float32(0)
        left, top = np.int32(x), np.int32(y)
        corners[at], across[at] = np.int32(top * stride + left), x - np.float32(left)
        down[at] = y - np.float32(top) if inside else np.float32(np.nan)
    level, one, row = levels[int(place[2])].reshape(-1), np.uint64(1), np.uint64(width)
    for at in range(len(patch)):
        first = np.uint64(corners[at])
        upper = level[first] + across[at] * (level[first + one] - level[first])
        first += row
        lower = level[first] + across[at] * (level[first + one] - level[first])
        patch[at] = upper + down[at] * (lower - upper)


@helper
def _gradients(patch: Floats, side: int, window: Floats, strengths: Floats, turns: Floats) -> None:
    """Each inner sample's weighted strength, and its direction from 0 to 1 of a whole turn."""
    above, left, right, below = patch[1:], patch[side:], patch[side + 2 :], patch[2 * side + 1 :]
    for at in range(len(window)):
        across, down = right[at] - left[at], below[at] - above[at]
        strength = np.sqrt(across * across + down * down)
        counts = strength > 0  # NaN does not.
        turn = _turn(down, across)
        strengths[at] = strength * window[at] if counts else np.float32(0)
        turns[at] = turn if counts else np.float32(0)


@helper
def _turn(y: np.float32, x: np.float32) -> np.float32:
    """The arctangent in turns, to a tenth of a degree, in a form that needs no branch."""
    steep = abs(y) > abs(x)
    ratio = (abs(x) if steep else abs(y)) / (abs(y) if steep else abs(x))
    bend = np.float32(0.03895) + np.float32(0.01055) * ratio
    turn = ratio * (np.float32(0.125) + (np.float32(1) - ratio) * bend)
    turn = np.float32(0.25) - turn if steep else turn
    turn = np.float32(0.5) - turn if x < 0 else turn
    return np.float32(1) - turn if y < 0 else turn


@helper
def _pool(strengths: Floats, turns: Floats, bins: Floats, values: Floats) -> None:
    """Share each gradient between the nearest two rows, columns and directions."""
    flat, one, stride = bins.reshape(-1), np.uint64(1), (_SIDE - 2) * (_DIRECTIONS + 2)
    flat[:] = 0
    for row in range(_SIDE - 2):
        top, down = _cell(row)
        for column in range(_SIDE - 2):
            at = np.uint64(row * _SIDE + column)
            direction = (np.float32(1) - turns[at]) * np.float32(_DIRECTIONS)  # anticlockwise
            first = np.int32(direction)
            further = strengths[at] * (direction - np.float32(first))
            nearer = strengths[at] - further
            upper = np.uint64(top * stride + column * (_DIRECTIONS + 2) + first)
            lower = upper + np.uint64(stride)
            flat[upper] += nearer - nearer * down
            flat[upper + one] += further - further * down
            flat[lower] += nearer * down
            flat[lower + one] += further * down
    values[:] = 0
    for column in range(_SIDE - 2):
        left, across = _cell(column)
        for cell, share in ((left - 1, np.float32(1) - across), (left, across)):
            for row in range(_CELLS if 0 <= cell < _CELLS else 0):
                source = np.uint64((row + 1) * stride + column * (_DIRECTIONS + 2))
                target = np.uint64((row * _CELLS + cell) * _DIRECTIONS)
                for bin_ in range(_DIRECTIONS):
                    values[target + np.uint64(bin_)] += share * flat[source + np.uint64(bin_)]
                values[target] += share * flat[source + np.uint64(_DIRECTIONS)]


@helper
def _cell(sample: int) -> tuple[int, np.float32]:
    """The cell whose centre comes before an inner sample, and how far past that centre it is."""
    whole, part = divmod((2 * sample + 1) * (_CELLS + 1), 2 * (_SIDE - 2))
    return whole, np.float32(part / (2 * (_SIDE - 2)))


@helper
def _root(values: Floats, norm: float, descriptor: "np.ndarray") -> None:
    squares = total = np.float32(0)
    for at in range(len(values)):
        squares += values[at] * values[at]
    largest = np.float32(_LARGEST_BIN) * np.sqrt(squares)
    for at in range(len(values)):
        values[at] = values[at] if values[at] < largest else largest
        total += values[at]
    scale = np.float32(norm**2 / (total + 1e-12))
    for at in range(len(values)):
        rooted = np.sqrt(values[at] * scale) + np.float32(0.5)
        descriptor[at] = np.int32(rooted if rooted < 255 else np.float32(255))
