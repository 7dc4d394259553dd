"""Reads the pages of a file that is not a video. A plain still is its own one page."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import IO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from indexer.aliases import Box
from indexer.errors import InputError
from indexer.media import tiff
from indexer.media.deep import has_deep_colour
from indexer.media.formats import DOCUMENT_FORMATS, FULL_SIZE, PAGED_FORMATS
from indexer.media.images import content_digest, explained, first_page, open_image
from indexer.media.parts import ImageSource, PartKind, Picture
from indexer.media.reducing import checked_box, reduced_picture


class Pages:
    """They count from 1. An ImageError holds the reason alone."""

    def __init__(self, image: Image.Image, file: IO[bytes] | None) -> None:
        self.image, self._file = image, file
        self._first, self._is_spent = image.tell(), False

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def is_animation(self) -> bool:
        return len(self) > 1 and self.image.format not in DOCUMENT_FORMATS

    @cached_property
    def digest(self) -> bytes | None:
        return content_digest(self._file) if self._file else None

    def picture(self, page: int, side: int, box: Box | None = None) -> Picture:
        """The page, or the `box` in it, so that the longer side is at most `side`."""
        with explained(self.image.width * self.image.height):
            self._turn_to(page)
            # Pillow reduces these as it loads them: the one in size, and the other in depth.
            is_deep_png = self.image.format == "PNG" and has_deep_colour(self.image)
            self._is_spent = is_deep_png or isinstance(self.image, JpegImageFile)
            picture = reduced_picture(self.image, side, box, self._file)
        if not self._is_numbered:
            return picture
        return replace(picture, part=replace(picture.part, kind=PartKind.PAGE, page_or_time=page))

    def longer_side(self, page: int) -> int:
        """At full size. It decodes nothing."""
        with explained(self.image.width * self.image.height):
            self._turn_to(page)
        return int(max(self.image.info.get(FULL_SIZE, self.image.size)))

    def _turn_to(self, page: int) -> None:
        if not 1 <= page <= len(self):
            last = f"has pages 1 to {len(self)}" if len(self) > 1 else "has only one"
            raise InputError(f"There is no page {page}: the file {last}.")
        if self._file and self._is_spent:
            self.image, self._is_spent = first_page(self._file, self.image.format == "RAW"), False
        if self._is_numbered:
            self.image.seek(self._frames[page - 1])

    @property
    def _is_numbered(self) -> bool:
        return len(self) > 1 or (self.image.format == "PDF" and self._file is not None)

    @cached_property
    def _frames(self) -> list[int]:
        """Pillow's number for each page. Where the list breaks off, the last cannot be read."""
        image, frames = self.image, [self._first]
        if self._file is None or image.format not in PAGED_FORMATS:
            return frames
        try:
            if isinstance(image, TiffImageFile):
                frames += (frame for frame in tiff.full_pages(image) if frame > self._first)
            else:
                frames += (n for n in range(getattr(image, "n_frames", 1)) if n != self._first)
        except Exception:  # Decoders raise nearly every built-in type on broken data.
            frames.append(frames[-1] + 1)
            with suppress(Exception):
                self.image = first_page(self._file, False)
        return frames


@contextmanager
def open_pages(source: ImageSource) -> Iterator[Pages]:
    with open_image(source) as (image, file):
        yield Pages(image, file)


def load_picture(source: ImageSource, side: int, box: Box | None = None, page: int = 1) -> Picture:
    """One page, with the digest of its file."""
    box = None if box is None else checked_box(box)
    with open_pages(source) as pages:
        return replace(pages.picture(page, side, box), digest=pages.digest)


def load_later_pages(source: ImageSource, side: int) -> Iterator[Picture]:
    """The pages after the first, one at a time."""
    with open_pages(source) as pages:
        for page in range(2, len(pages) + 1):
            yield pages.picture(page, side)
