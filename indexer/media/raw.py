"""A camera's RAW file as a Pillow image: its embedded preview, or else the sensor's picture."""

import io
from contextlib import suppress
from typing import IO, Any, BinaryIO, cast

from PIL import ExifTags, Image

from indexer.errors import ImageError
from indexer.media.exif import date_in
from indexer.media.formats import FULL_SIZE, require_size
from indexer.media.tiff import first_tags

_Tag = ExifTags.Base
_LEAST_PREVIEW_SIDE = 640  # Features are found at up to this size.
_SAME_SHAPE = 0.03  # by which a preview's aspect may differ from the sensor's, for its margins
_HALVED_SIDE = 3000  # A larger sensor is developed at half its size, in a fraction of the time.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's


def open_raw(file: IO[bytes]) -> Image.Image | None:
    """None if it is no camera's file that LibRaw knows."""
    import rawpy

    file.seek(0)
    try:
        with rawpy.imread(cast(BinaryIO, file)) as raw:
            return _image_of(raw, file)
    except rawpy.LibRawFileUnsupportedError:
        return None
    except rawpy.LibRawError:
        raise ImageError("the RAW file is truncated or damaged; copy it again") from None


def _image_of(raw: Any, file: IO[bytes]) -> Image.Image:
    sizes, image = raw.sizes, _preview(raw)
    taken = date_in(first_tags(file)) or (image and date_in(image.getexif()))
    width = round(sizes.width * max(sizes.pixel_aspect, 1))
    height = round(sizes.height / min(sizes.pixel_aspect, 1))
    require_size(width, height)
    orientation = _ORIENTATIONS[sizes.flip % len(_ORIENTATIONS)]
    if image is None or max(image.size) < _LEAST_PREVIEW_SIDE:
        is_halved = max(width, height) > _HALVED_SIDE
        image = Image.fromarray(
            raw.postprocess(half_size=is_halved, use_camera_wb=True, user_flip=0).squeeze()
        )
    elif orientation >= 5 and (image.width < image.height) != (width < height):
        width, height, orientation = height, width, 1  # The preview was stored upright.
    # A camera that is set to another aspect crops its preview, which then stands for itself.
    if abs(image.width * height / (image.height * width) - 1) <= _SAME_SHAPE:
        image.info[FULL_SIZE] = max(image.size, (width, height))
    exif = image.getexif()
    exif[_Tag.Orientation] = orientation
    if taken:
        exif[_Tag.DateTimeOriginal] = taken.replace("-", ":").replace("T", " ")
    image.format = "RAW"
    return image


def _preview(raw: Any) -> Image.Image | None:
    import rawpy

    with suppress(rawpy.LibRawError, OSError):
        kind, data = raw.extract_thumb()
        if kind == rawpy.ThumbFormat.JPEG:
            return Image.open(io.BytesIO(data), formats=["JPEG"])
        return Image.fromarray(data.squeeze())
    return None
