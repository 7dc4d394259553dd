"""Brings every pixel format to the 8-bit RGB that a viewer would show, and RGB to grey."""

import io
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, ImageCms

from indexer.arrays import Bytes

_LIGHT = 200


def resizable(image: Image.Image) -> Image.Image:
    """Convert an image of up to 8 bits only as far as smooth resizing needs."""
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
    return image if image.mode == "RGB" else image.convert("RGB")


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
