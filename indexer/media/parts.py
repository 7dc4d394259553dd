"""A file has parts, and each part gets a row in the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Generic, TypeVar

import cv2
import numpy as np
from PIL import Image

from indexer.access.files import FileSource
from indexer.aliases import Box, Size, StrPath, T
from indexer.arrays import Bytes, Doubles

NamedFile = StrPath | FileSource
ImageSource = NamedFile | bytes | Image.Image | Bytes
Other = TypeVar("Other")


class PartKind(IntEnum):
    """A tile has the kind of what it is cut from, and a smaller box. The numbers are stored."""

    STILL = 0
    FRAME = 1
    PAGE = 2


@dataclass(frozen=True)
class Part:
    kind: PartKind
    page_or_time: float  # a page's number from 1, a frame's seconds, or 0 for a still
    size: Size  # of the whole still, frame or page, as displayed
    box: Box  # what the part shows of that

    @property
    def time(self) -> float | None:
        return round(self.page_or_time, 3) if self.kind is PartKind.FRAME else None

    @property
    def page(self) -> int | None:
        return int(self.page_or_time) if self.kind is PartKind.PAGE else None

    @property
    def is_whole(self) -> bool:
        return self.box == (0, 0, *self.size)


@dataclass(frozen=True)
class FileFacts:
    digest: bytes
    size: Size
    taken: str | None


@dataclass(frozen=True)
class Contents(Generic[T]):
    """What was made of one file. The first part is its lead, which stands for the whole file."""

    facts: FileFacts
    parts: list[T]
    thinned: bool = False  # Parts were left out, to stay within a limit.
    motion: Bytes | None = None
    unread: tuple[int, ...] = ()  # the later pages that are damaged

    def with_parts(self, parts: list[Other]) -> "Contents[Other]":
        return Contents(self.facts, parts, self.thinned, self.motion, self.unread)


@dataclass(frozen=True)
class Picture:
    """The reduced pixels of a part."""

    pixels: Bytes  # (rows, columns, 3)
    part: Part
    taken: str | None = None  # EXIF date and time, in ISO form
    digest: bytes | None = None  # of the file, where it is known
    opacity: Bytes | None = None  # (rows, columns), if any of the picture is transparent
    tiles: Sequence["Picture"] = ()

    @property
    def size(self) -> Size:
        return self.part.size

    @property
    def grid(self) -> Size:
        """The width and height of `pixels`."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @cached_property
    def glance(self) -> Bytes:
        return glance_of(self.pixels)

    @property
    def to_full(self) -> Doubles:
        """The 3x3 map from `pixels` to full-size pixels."""
        return scaling(self.grid, self.part.box)


def glance_of(pixels: Bytes) -> Bytes:
    """A picture at 8x8 pixels, which tells cheaply that it is not some other."""
    return np.asarray(cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA), np.uint8)


def scaling(size: Size, region: Box) -> Doubles:
    """The 3x3 map from a grid of `size` pixels to the region it shows, centre to centre."""
    x, y, width, height = region
    across, down = width / size[0], height / size[1]
    return np.array([[across, 0, x + (across - 1) / 2], [0, down, y + (down - 1) / 2], [0, 0, 1]])
