"""Brings every pixel format to the 8-bit RGB that a viewer would show, and RGB to grey."""

import io
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, ImageCms

from indexer.arrays import Bytes

_BAND_PIXELS = 1 << 22
_LIGHT = 200


def resizable(image: Image.Image) -> Image.Image:
    """Convert only as far as smooth resizing needs, since the image may still be huge."""
    if image.mode.startswith("I") or image.mode == "F":
        return _eight_bit_grey(image)
    if image.has_transparency_data:
        return image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
    if image.mode == "1":
        return image.convert("L")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("RGB")


def to_rgb(image: Image.Image) -> Image.Image:
    """Finish converting an image that came from `resizable`."""
    if image.mode in ("RGBA", "LA"):
        return _flatten(image.convert("RGBA"))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        # A broken profile still leaves the plain conversion, as it does in a browser.
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            shown = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
            return shown or image.convert("RGB")
    return image.convert("RGB")


def opacity_of(image: Image.Image) -> Bytes | None:
    """For an image that came from `resizable`; None if all of it is opaque."""
    opacity = np.asarray(image.getchannel("A")) if image.mode in ("RGBA", "LA") else None
    return None if opacity is None or opacity.min() == 255 else opacity


def to_grey(pixels: Bytes) -> Bytes:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def _flatten(image: Image.Image) -> Image.Image:
    """Lay the image on white, or on black when it would vanish on white."""
    opacity = np.asarray(image.getchannel("A"), dtype=np.float32)
    light = np.asarray(image.convert("L")) > _LIGHT
    vanishes = opacity[light].sum() > 0.9 * opacity.sum()
    flat = Image.new("RGB", image.size, "black" if vanishes else "white")
    flat.paste(image, mask=image)
    return flat


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Scale by the bits really used, so that 12-bit data in a 16-bit file is not black."""
    rows = max(1, _BAND_PIXELS // image.width)
    tops = range(0, image.height, rows)

    def band(top: int) -> "np.ndarray":
        piece = image.crop((0, top, image.width, min(top + rows, image.height)))
        return np.nan_to_num(np.asarray(piece, dtype=np.float32), posinf=0, neginf=0)

    # From percentiles, since one hot pixel must not darken the rest.
    sample = np.concatenate([band(top).ravel()[:: 2 * len(tops) - 1] for top in tops])
    black, white = map(float, np.percentile(sample, [0.1, 99.9]))
    if white <= black:  # a blank ground with next to nothing on it
        white = float(sample.max())
    black = min(black, 0)
    if image.mode == "F" and white < 16:
        white = max(white, 1)
    else:
        white = 2.0 ** max(8, int(max(white, 0)).bit_length()) - 1
    grey = Image.new("L", image.size)
    for top in tops:
        scaled = np.rint((band(top) - black) * (255 / (white - black))).clip(0, 255)
        grey.paste(Image.fromarray(scaled.astype(np.uint8)), (0, top))
    return grey
