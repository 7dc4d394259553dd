"""Draws what a detector finds, and which parts voted for it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from indexer.arrays import Bytes
from indexer.detectors.boxes import Found

_SIDE = 1024
# Okabe and Ito's, which colour-blind readers can tell apart, with white for their black.
_PART_COLOURS = "#e69f00 #56b4e9 #009e73 #f0e442 #0072b2 #d55e00 #cc79a7 #ffffff".split()
_DOT = 5  # pixels of radius


def draw_votes(pixels: Bytes, found: Sequence[Found]) -> Image.Image:
    """Each voter is a dot in its part's colour, with a line towards the middle of its box."""
    zoom = _SIDE / max(pixels.shape[:2])
    size = (max(1, round(length * zoom)) for length in pixels.shape[1::-1])
    image = Image.fromarray(pixels).resize((next(size), next(size)))
    pen = ImageDraw.Draw(image, "RGBA")
    for box, _, places, parts in found:
        middle = (box[:2] + box[2:] / 2) * zoom
        for place, part in zip(places * zoom, parts, strict=True):
            pen.line([*place, *middle], _PART_COLOURS[part] + "50")
        for place, part in zip(places * zoom, parts, strict=True):
            pen.ellipse([*place - _DOT, *place + _DOT], _PART_COLOURS[part], "black")
    for box, score, _, _ in found:
        corner, end = box[:2] * zoom, (box[:2] + box[2:]) * zoom
        pen.rectangle([*corner - 1, *end + 1], outline="black", width=4)
        pen.rectangle([*corner, *end], outline="white", width=2)
        x, y = np.maximum(corner, 0) + 6
        pen.text((x, y), f"{score:.2f}", "white", font_size=20, stroke_width=2, stroke_fill="black")
    return image
