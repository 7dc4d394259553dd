"""Brings samples of more than 8 bits to 8, by the bits that they really use.

Otherwise 12-bit data in a 16-bit file would be black.
"""

from collections.abc import Callable
from typing import IO

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from indexer.aliases import Size
from indexer.arrays import Floats
from indexer.media import tiff
from indexer.media.bands import Bands
from indexer.media.tiff import Samples

# In 8-bit levels. 16-bit colour that stays below this is all but black, and so is 12-bit data.
# Anything brighter may be a dark photograph, and is shown as a viewer shows it.
DIM = 16

_SAMPLED_ROWS = 512
_SAMPLED_COLUMNS = 2048
_PERCENTILES = (0.1, 99.9)  # since one hot pixel must not darken the rest
_BRIGHTEST_FLOAT = 16  # Floats that stay below this have their white at 1, with some headroom.


def decode(image: Image.Image, file: IO[bytes] | None) -> Bands | None:
    """None if Pillow's own 8-bit pixels are right."""
    if file and isinstance(image, TiffImageFile) and tiff.pillow_misreads(image):
        return _from_samples(tiff.read_samples(file, image.tell()))
    if file and has_deep_colour(image) and _is_dim(image):  # Pillow kept only the high bytes.
        if isinstance(image, TiffImageFile):
            return _from_samples(tiff.read_samples(file, image.tell()))
        return _from_samples(_png_samples(file))
    if image.mode[0] not in "IF":
        return None
    image.load()

    def rows(top: int, bottom: int) -> "np.ndarray":
        return np.asarray(image.crop((0, top, image.width, bottom)))[..., None]

    return _scaled(image.size, rows, Samples(rows(0, 1), "L"))


def has_deep_colour(image: Image.Image) -> bool:
    """Ask before the image is loaded."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return tiff.has_deep_samples(image)
    return image.format == "PNG" and not image.tell() and ";16" in str(getattr(image, "tile", ""))


def whole_tiff(file: IO[bytes]) -> Image.Image:
    """The first picture of a TIFF, where Pillow cannot so much as open it."""
    bands = _from_samples(tiff.read_samples(file))
    image = bands.resized(bands.size)
    image.getexif()[ExifTags.Base.Orientation] = bands.orientation
    image.format, image.info["bit_depth"] = "TIFF", 16
    return image


def image_of(values: "np.ndarray") -> Image.Image:
    """For grey or colour samples of any depth, with or without transparency."""
    if values.dtype == np.uint8:
        return Image.fromarray(values)
    bands = _from_samples(_by_channels(values))
    image = bands.resized(bands.size)
    image.info["bit_depth"] = 16
    return image


def _is_dim(image: Image.Image) -> bool:
    counts = np.reshape(image.histogram(), (-1, 256))[:3]
    return bool(100 * counts[:, :DIM].sum() >= _PERCENTILES[1] * counts.sum())


def _png_samples(file: IO[bytes]) -> Samples:
    from imagecodecs import png_decode

    file.seek(0)
    return _by_channels(png_decode(file.read()))


def _by_channels(values: "np.ndarray") -> Samples:
    values = np.atleast_3d(values)
    return Samples(values, ("L", "LA", "RGB", "RGBA")[values.shape[2] - 1])


def _from_samples(samples: Samples) -> Bands:
    height, width, _ = samples.values.shape
    return _scaled((width, height), lambda top, bottom: samples.values[top:bottom], samples)


def _scaled(size: Size, rows: Callable[[int, int], "np.ndarray"], kind: Samples) -> Bands:
    def floats(top: int, bottom: int) -> Floats:
        return np.nan_to_num(rows(top, bottom).astype(np.float32), copy=False, posinf=0, neginf=0)

    across, down = size[0] // _SAMPLED_COLUMNS + 1, size[1] // _SAMPLED_ROWS + 1
    sample = np.concatenate([floats(top, top + 1)[0, ::across] for top in range(0, size[1], down)])
    colours, dtype = len(kind.mode.rstrip("Aa")), kind.values.dtype
    black, white = np.zeros((2, len(kind.mode)), np.float32)
    black[:colours], white[:colours] = _range(sample[:, :colours], dtype.kind == "f")
    if (colours > 1 or kind.inverted) and dtype == np.uint16 and white[0] >= 256 * DIM:
        white[:colours] = np.iinfo(dtype).max
    if kind.mode == "CMYK":  # Little ink is a pale picture, and not a shallow one.
        white[:] = 1 if dtype.kind == "f" else np.iinfo(dtype).max
    elif colours < len(kind.mode):
        white[-1] = _range(sample[:, -1].max(keepdims=True), dtype.kind == "f")[1]

    def eight_bits(top: int, bottom: int) -> Image.Image:
        levels = np.rint((floats(top, bottom) - black) * (255 / (white - black))).clip(0, 255)
        if kind.inverted:
            levels[..., 0] = 255 - levels[..., 0]
        band = Image.frombytes(kind.mode, (size[0], bottom - top), levels.astype("u1").tobytes())
        band.info["icc_profile"] = kind.profile
        return band.convert(kind.mode.upper())

    return Bands(size, eight_bits, orientation=kind.orientation)


def _range(sample: Floats, floating: bool) -> tuple[float, float]:
    """The values that stand for black and white."""
    black, white = map(float, np.percentile(sample, _PERCENTILES))
    if white <= black:  # a blank ground with next to nothing on it
        white = float(sample.max())
    if floating and white < _BRIGHTEST_FLOAT:
        return min(black, 0), max(white, 1)
    return min(black, 0), 2.0 ** max(8, int(max(white, 0)).bit_length()) - 1
