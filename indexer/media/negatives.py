"""Turns a negative into its print, or a print into its negative."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from indexer.media.parts import Picture

_CLIPPED_PERCENT = 0.5


def negative_of(picture: Picture) -> Picture:
    """Each colour is stretched to its full range, which takes away a film's orange mask."""
    inverse = ImageOps.autocontrast(Image.fromarray(255 - picture.pixels), _CLIPPED_PERCENT)
    # What is left of the mask would pass for another colour, so only brightness is kept.
    pixels = np.asarray(inverse.convert("L").convert("RGB"))
    return replace(picture, pixels=pixels, digest=None, taken=None, tiles=())
