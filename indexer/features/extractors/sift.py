"""RootSIFT local features. Only those that will be kept are described."""

import ctypes
import platform
from functools import cache

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats
from indexer.features.extractors.extrema import LAYERS, SIGMA, find_extrema, octaves
from indexer.features.extractors.patches import describe, main_directions
from indexer.features.local import DESCRIPTOR_NORM, DESCRIPTOR_SIZE, LocalFeatures
from indexer.features.quotas import in_turns
from indexer.media.colour import to_grey

_OWN_BLUR = 0.5  # the sigma that a sharp picture is taken to have already
_CANDIDATES = 1.06  # strong extrema to choose from, for each feature; some make two features
_FEWEST_CANDIDATES = 850
_MOST_ENLARGED = 1.6  # Enlarging a small image further would find no finer features.


def extract_sift(
    pixels: Bytes, limit: int, side: int, quotas: Floats | None = None
) -> LocalFeatures:
    """The best `limit` features of an RGB image. A smaller one is enlarged towards `side`."""
    _keep_freed_buffers()
    grey = to_grey(pixels).astype(np.float32)
    zoom = float(np.clip(side / max(grey.shape), 1, _MOST_ENLARGED))
    height, width = (round(zoom * length) for length in grey.shape)
    stacks = list(octaves(np.asarray(cv2.resize(grey, (width, height))), _OWN_BLUR * zoom))
    if not stacks:
        return LocalFeatures(np.zeros((0, 4), np.float32), np.zeros((0, DESCRIPTOR_SIZE), np.uint8))
    extrema, octave_of = _best_extrema(stacks, limit, quotas)

    # An extremum makes a feature for each of its main directions.
    sigmas, places = SIGMA * 2 ** (extrema[:, 2] / LAYERS), extrema[:, :3].copy()
    places[:, 2] = np.rint(places[:, 2])
    upright, turned = _shapes(sigmas, np.zeros_like(sigmas)), []
    for octave, levels in enumerate(stacks):
        own = np.flatnonzero(octave_of == octave)
        owners, angles = main_directions(levels, places[own], upright[own])
        turned.append((own[owners], angles))
    owners, angles = map(np.concatenate, zip(*turned, strict=True))
    kept = np.argsort(owners, kind="stable")[:limit]
    places, sigmas, octave_of = places[owners[kept]], sigmas[owners[kept]], octave_of[owners[kept]]

    shapes, descriptors = (
        _shapes(sigmas, angles[kept]),
        np.empty((len(kept), DESCRIPTOR_SIZE), np.uint8),
    )
    for octave, levels in enumerate(stacks):
        own = np.flatnonzero(octave_of == octave)
        descriptors[own] = describe(levels, places[own], shapes[own], DESCRIPTOR_NORM)
    x, y, size = np.array([places[:, 0], places[:, 1], 2 * sigmas]) * 2**octave_of
    x, y = (x + 0.5) * grey.shape[1] / width - 0.5, (y + 0.5) * len(grey) / height - 0.5
    poses = np.stack([x, y, size / zoom, angles[kept]], axis=1, dtype=np.float32)
    return LocalFeatures(poses, descriptors)


def _best_extrema(
    stacks: list[Floats], limit: int, quotas: Floats | None
) -> tuple[Floats, "np.ndarray"]:
    """In order, with the octave of each."""
    found = [find_extrema(levels) for levels in stacks]
    extrema, octave_of = np.concatenate(found), np.repeat(range(len(found)), list(map(len, found)))
    count = max(round(_CANDIDATES * limit), _FEWEST_CANDIDATES) if quotas is None else None
    strong = np.argsort(-extrema[:, 3], kind="stable")[:count]
    extrema, octave_of = extrema[strong], octave_of[strong]
    # Large, strong features are the ones that survive shrinking, blur and a new viewpoint.
    worth = extrema[:, 3] * 2 ** ((octave_of + extrema[:, 2] / LAYERS) / 2)
    order = np.argsort(-worth, kind="stable")
    # Two extrema can settle on one place.
    repeated = np.zeros(len(order), bool)
    repeated[1:] = (extrema[order[1:]] == extrema[order[:-1]]).all(axis=1)
    order = order[~repeated]
    if quotas is not None:
        places = extrema[order, :2] * 2.0 ** octave_of[order, None] / stacks[0].shape[:0:-1]
        order = order[in_turns(places, quotas)]
    return extrema[order[:limit]], octave_of[order[:limit]]


def _shapes(sigmas: "np.ndarray", angles: "np.ndarray") -> Floats:
    cosine, sine = sigmas * np.cos(angles), sigmas * np.sin(angles)
    return np.stack([cosine, -sine, sine, cosine], axis=1).reshape(-1, 2, 2)


@cache
def _keep_freed_buffers() -> None:
    """It is a third faster when glibc does not hand the levels back to the kernel each time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for parameter, megabytes in ((trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(parameter, megabytes << 20)
