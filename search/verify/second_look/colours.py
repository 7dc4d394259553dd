"""Tells a thing in another colour from a picture that was toned, or shot in other light."""

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes, Floats
from indexer.media.colour import to_grey
from search.verify.second_look.aligning import Overlay
from search.verify.second_look.planes import (
    blur,
    correlation,
    grown,
    quantile,
    reduced,
)
from search.verify.thresholds import LOOK

_SIDE = 128
_STRONGEST_CAST = 30.0  # about that of a lamp's light
_STRONGEST_TINT = 45.0  # about that of a deep sepia
_FAINTEST_COLOUR = 6.0


def tints(pixels: "np.ndarray") -> "np.ndarray":
    """Each pixel's Cr and Cb as one complex number: its strength of colour, and its hue."""
    planes = cv2.cvtColor(np.asarray(pixels, np.float32), cv2.COLOR_RGB2YCrCb)
    return np.asarray((planes[..., 1] - 0.5) + 1j * (planes[..., 2] - 0.5))


def is_monochrome(pixels: Bytes, strongest_tint: float = _STRONGEST_TINT) -> bool:
    """True for grey, and for a tint such as sepia."""
    variety, tint = _colouring(pixels)
    return variety <= _FAINTEST_COLOUR and tint <= strongest_tint


def has_lost_colour(pixels: Bytes, other: Bytes) -> bool:
    """Whether a picture is grey or sepia where the other, which shows the same, is not."""
    return is_monochrome(pixels) and _colouring(other)[0] > 2 * _colouring(pixels)[0] + 1


def _colouring(pixels: Bytes) -> tuple[float, float]:
    """How far the colours stray from a tint that follows brightness; and the tint's strength."""
    small = reduced(pixels, _SIDE)
    colours, powers = tints(small).ravel(), np.vander(to_grey(small).ravel() / 255, 5)
    tint = powers @ np.linalg.lstsq(powers, colours, rcond=None)[0]
    return _strength(colours - tint), _strength(tint)


def recoloured_share(pair: Overlay, hues_may_turn: bool) -> float:
    """The share of the overlap that has the same shapes, in a colour that no toning explains.

    Toning adds a cast, and makes all colours stronger or weaker. A filter may also turn all the
    hues of a photograph alike.
    """
    pair = pair.reduced(_SIDE)
    inside = pair.inside
    # A drawing in one strong colour is no toned copy of another, as a photograph would be.
    tint = _STRONGEST_TINT if hues_may_turn else _STRONGEST_TINT / 2
    if not inside.any() or any(
        is_monochrome(p[inside][None], tint) for p in (pair.one, pair.other)
    ):
        return 0.0
    pictures = [blur(pixels, 0.8) for pixels in (pair.one, pair.other)]
    colours = [tints(picture)[inside] for picture in pictures]
    dullness = np.abs(colours[0]) + np.abs(colours[1])
    dull = dullness <= quantile(dullness, 0.1)
    weak, strong = sorted((_less_cast(each, dull) for each in colours), key=_strength)
    vivid = np.abs(weak) >= quantile(np.abs(weak), 0.99)
    change: complex = min(1.0, float(np.abs(weak[vivid]).sum() / (np.abs(strong[vivid]).sum() + 1)))
    if hues_may_turn:
        change *= np.exp(1j * np.angle(np.vdot(strong, weak)))
    changed = np.zeros_like(inside)
    changed[inside] = np.abs(weak - change * strong) > LOOK.other_colour
    around = grown(changed, 2) & inside
    if not changed.any():
        return 0.0
    same_shapes = correlation(*(_edges(each)[around] for each in pictures)) >= LOOK.outline
    return float(changed[inside].mean()) if same_shapes else 0.0


def _less_cast(colours: "np.ndarray", dull: Bools) -> "np.ndarray":
    cast = colours[dull].mean()
    return np.asarray(colours - cast * min(1, _STRONGEST_CAST / max(abs(cast), 1e-6)))


def _strength(colours: "np.ndarray") -> float:
    return quantile(np.abs(colours), 0.995)


def _edges(planes: Floats) -> Floats:
    across, down = (cv2.Sobel(planes, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    return np.asarray((across**2 + down**2).sum(axis=2) ** 0.25, np.float32)
