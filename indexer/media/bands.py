"""Resizes a decoded image a band of rows at a time, so that no full-size copy of it is made."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from indexer.aliases import Size
from indexer.media.colour import resizable
from indexer.media.resampling import Extent, resized_image

_BAND_PIXELS = 1 << 20
_LAST_STEP = 3.0  # Whole blocks are averaged first, until the image is this many times too large.


@dataclass(frozen=True)
class Bands:
    size: Size
    rows: Callable[[int, int], Image.Image]  # from a top to a bottom, in a resizable mode
    whole: Image.Image | None = None  # the same pixels, if Pillow resizes them without a copy
    orientation: int | None = None  # where the EXIF of Pillow's image no longer tells it

    @classmethod
    def of(cls, image: Image.Image) -> "Bands":
        """For an image of up to 8 bits."""
        image.load()
        plain = image.mode in ("L", "RGB", "CMYK") and not image.has_transparency_data
        return cls(
            image.size,
            lambda top, bottom: resizable(image.crop((0, top, image.width, bottom))),
            image if plain else None,
        )

    def resized(self, target: Size, extent: Extent | None = None) -> Image.Image:
        left, top, right, bottom = extent or (0, 0, *self.size)
        width, height = self.size
        across, down = (
            max(1, int(length / wanted / _LAST_STEP))
            for length, wanted in zip((right - left, bottom - top), target, strict=True)
        )
        if self.whole:
            blocks = self.whole if across == down == 1 else self.whole.reduce((across, down))
            return resized_image(
                blocks, target, (left / across, top / down, right / across, bottom / down)
            )
        first = self.rows(0, 1)
        reduced = Image.new(first.mode, (math.ceil(width / across), math.ceil(height / down)))
        reduced.info = first.info
        step = down * max(1, _BAND_PIXELS // (width * down))
        for top in range(0, height, step):
            band = self.rows(top, min(top + step, height))
            reduced.paste(band.reduce((across, down)), (0, top // down))
        covered = (0, 0, width / across, height / down)
        return reduced.resize(target, Image.Resampling.BICUBIC, covered)
