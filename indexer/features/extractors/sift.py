"""RootSIFT local features. Only those that will be kept are described."""

import ctypes
import platform
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.features.extractors.extrema import LAYERS, SIGMA, find_extrema, octaves
from indexer.features.extractors.patches import describe, main_directions
from indexer.features.local import DESCRIPTOR_NORM, DESCRIPTOR_SIZE, LocalFeatures
from indexer.features.quotas import in_turns
from indexer.media.colour import to_grey

OWN_BLUR = 0.5  # the sigma that a sharp picture is taken to have already
_CANDIDATES = 1.06  # strong extrema to choose from, for each feature; some make two features
_FEWEST_CANDIDATES = 850
_MOST_ENLARGED = 1.6  # Enlarging a small image further would find no finer features.

Adapt = Callable[[Floats, Floats, Floats], Floats]  # levels, places and round shapes to new shapes


def extract_sift(
    pixels: Bytes, limit: int, side: int, quotas: Floats | None = None
) -> LocalFeatures:
    """The best `limit` features of an RGB image. A smaller one is enlarged towards `side`."""
    _keep_freed_buffers()
    grey = to_grey(pixels).astype(np.float32)
    zoom = float(np.clip(side / max(grey.shape), 1, _MOST_ENLARGED))
    height, width = (round(zoom * length) for length in grey.shape)
    stacks = list(octaves(np.asarray(cv2.resize(grey, (width, height))), OWN_BLUR * zoom))
    found = list(map(find_extrema, stacks))
    extrema, octave_of = best_extrema(found, limit if quotas is None else sum(map(len, found)))
    if quotas is not None:
        order = in_turns(extrema[:, :2] * 2.0 ** octave_of[:, None] / (width, height), quotas)
        extrema, octave_of = extrema[order[:limit]], octave_of[order[:limit]]
    places, frames, descriptors = described(stacks, extrema, octave_of, limit)
    places = (places + 0.5) * grey.shape[::-1] / (width, height) - 0.5
    across, down = frames[:, :, 0].T
    sizes, angles = 2 * np.hypot(across, down) / zoom, np.arctan2(down, across) % (2 * np.pi)
    return LocalFeatures(np.column_stack([places, sizes, angles]).astype(np.float32), descriptors)


def best_extrema(found: list[Floats], limit: int) -> tuple[Floats, Ints]:
    """Of those that were found in each octave: in order, with the octave of each."""
    extrema = np.concatenate([np.zeros((0, 4), np.float32), *found])
    octave_of = np.repeat(np.arange(len(found)), np.array(list(map(len, found)), int))
    count = max(round(_CANDIDATES * limit), _FEWEST_CANDIDATES)
    strong = np.argsort(-extrema[:, 3], kind="stable")[:count]
    extrema, octave_of = extrema[strong], octave_of[strong]
    # Large, strong features are the ones that survive shrinking, blur and a new viewpoint.
    worth = extrema[:, 3] * 2 ** ((octave_of + extrema[:, 2] / LAYERS) / 2)
    order = np.argsort(-worth, kind="stable")
    # Two extrema can settle on one place.
    repeated = np.zeros(len(order), bool)
    repeated[1:] = (extrema[order[1:]] == extrema[order[:-1]]).all(axis=1)
    order = order[~repeated][:limit]
    return extrema[order], octave_of[order]


def described(
    stacks: list[Floats], extrema: Floats, octave_of: Ints, limit: int, adapt: Adapt | None = None
) -> tuple[Floats, Floats, Bytes]:
    """Places, frames and descriptors. An extremum makes a feature for each main direction."""
    sigmas, places = SIGMA * 2 ** (extrema[:, 2] / LAYERS), extrema[:, :3].copy()
    places[:, 2] = np.rint(places[:, 2])
    shapes = np.asarray(sigmas[:, None, None] * np.eye(2), np.float32)
    turned = [(np.zeros(0, np.int64), np.zeros(0, np.float32))]
    for octave, levels in enumerate(stacks):
        own = np.flatnonzero(octave_of == octave)
        if adapt:
            places[own, 2] = np.maximum(places[own, 2] - 1, 0)  # Its narrow axis needs less blur.
            shapes[own] = adapt(levels, places[own], shapes[own])
        owners, angles = main_directions(levels, places[own], shapes[own])
        turned.append((own[owners], angles))
    owners, angles = map(np.concatenate, zip(*turned, strict=True))
    kept = np.argsort(owners, kind="stable")[:limit]
    places, octave_of = places[owners[kept]], octave_of[owners[kept]]
    cosine, sine = np.cos(angles[kept]), np.sin(angles[kept])
    shapes = shapes[owners[kept]] @ np.stack([cosine, -sine, sine, cosine], 1).reshape(-1, 2, 2)

    descriptors = np.empty((len(kept), DESCRIPTOR_SIZE), np.uint8)
    for octave, levels in enumerate(stacks):
        own = np.flatnonzero(octave_of == octave)
        descriptors[own] = describe(levels, places[own], shapes[own], DESCRIPTOR_NORM)
    zooms = (2**octave_of).astype(np.float32)[:, None]
    return places[:, :2] * zooms, shapes * zooms[..., None], descriptors


@cache
def _keep_freed_buffers() -> None:
    """It is a third faster when glibc does not hand the levels back to the kernel each time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for parameter, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(parameter, megabytes << 20)
