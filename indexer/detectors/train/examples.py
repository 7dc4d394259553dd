"""Reads a detector's training images: folders of windows, or a table of boxes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles
from indexer.choices import PARTS
from indexer.detectors.boxes import DETECTION_SIDE
from indexer.errors import ImageError, InputError
from indexer.media.colour import to_grey
from indexer.media.pages import load_picture
from indexer.media.video import is_video
from indexer.store.records import Problem
from indexer.tables import MOST_BYTES_HELD, path_spellings, read_image_table, tidy
from indexer.values import read_numbers

# Of each kind. More are thinned out evenly. Parts need far fewer, and each costs them more.
_MOST_IMAGES, _MOST_FOR_PARTS = 2000, 150
_EXAMPLE_SIDE = 256
_BOX_COLUMNS = [("x", "left"), ("y", "top"), ("width", "w"), ("height", "h")]
_CLASS_COLUMNS = ("label", "class", "category")


@dataclass(frozen=True)
class BoxedImage:
    pixels: Bytes  # in colour for parts, and otherwise grey
    boxes: Doubles  # (n, 4): every place where the thing is


def read_windows(
    paths: list[str], positive: bool, method: str, failed: list[Problem]
) -> list[BoxedImage]:
    """Each positive image is one example, cut to fit. A negative one holds none."""
    paths = [path for path in paths if not is_video(path)]
    side = _EXAMPLE_SIDE if positive else DETECTION_SIDE
    return [
        BoxedImage(pixels, np.reshape([0.0, 0.0, *pixels.shape[1::-1]] * positive, (-1, 4)))
        for _, pixels, _ in _read(paths, side, method, failed)
    ]


def read_boxes(path: str, name: str, method: str, failed: list[Problem]) -> list[BoxedImage]:
    """A row with empty cells for a box, or with another class, names an image without the thing."""
    table = read_image_table(path, MOST_BYTES_HELD).held()
    headings = [column.casefold() for column in table.columns]
    columns = []
    for names in _BOX_COLUMNS:
        if (number := next((headings.index(n) for n in names if n in headings), None)) is None:
            raise InputError(f"{path} has no {names[0]!r} column. Begin it: path,x,y,width,height")
        texts = [tidy(cells[number]) for _, cells in table.rows]
        meaning = read_numbers(names[0], texts, table.comma_separated)
        columns.append([(text, meaning[text]) for text in texts])
    kinds = next((headings.index(n) for n in _CLASS_COLUMNS if n in headings), None)
    classes = [tidy(cells[kinds]).casefold() if kinds else "" for _, cells in table.rows]
    wanted = {name.casefold()} if len(set(classes) - {""}) > 1 else set(classes)

    base = os.path.dirname(os.path.abspath(path))
    boxes: dict[str, list[list[float]]] = defaultdict(list)
    for (line, cells), kind_name, *box in zip(table.rows, classes, *columns, strict=True):
        spelt = [os.path.normpath(os.path.join(base, way)) for way in path_spellings(cells[0])]
        own, numbers = boxes[next(filter(os.path.isfile, spelt), spelt[-1])], [n for _, n in box]
        has_box = any(text for text, _ in box)
        if has_box and kind_name not in wanted and _may_mean(kind_name, name):
            raise InputError(
                f"The box on line {line} of {path} has the class {kind_name!r}, so it would count "
                f"as no {name}. Write {name!r} there, or the name of another class."
            )
        if has_box and kind_name in wanted:
            if None in numbers or min(numbers[2:]) < 2:
                raise InputError(
                    f"Line {line} of {path} is not a box. Write x, y, width and height in pixels."
                )
            own.append(numbers)
    images = []
    kinds_of_file = ([f for f in sorted(boxes) if bool(boxes[f]) == has] for has in (True, False))
    read = (_read(files, DETECTION_SIDE, method, failed) for files in kinds_of_file)
    for file, pixels, size in chain.from_iterable(read):
        own_boxes = np.reshape(boxes[file], (-1, 4))
        middles = own_boxes[:, :2] + own_boxes[:, 2:] / 2
        if ((middles < 0) | (middles > size)).any():
            raise InputError(f"A box in {path} lies outside {file}. Write x, y, width, height.")
        images.append(BoxedImage(pixels, own_boxes * (pixels.shape[1] / size[0])))
    if not any(len(image.boxes) for image in images):
        cause = f"{failed[0].path}: {failed[0].reason}" if failed else f"none is of class {name!r}"
        raise InputError(f"{path} gives no box to learn from ({cause}).")
    return images


def _may_mean(written: str, name: str) -> bool:
    """Whether a class is left out, or is the name but for punctuation or a plural."""
    one, other = (re.sub(r"[\W_]", "", text.casefold()) for text in (written, name))
    return not one or any(one + end == other or other + end == one for end in ("", "s", "es"))


def _read(
    paths: list[str], side: int, method: str, failed: list[Problem]
) -> Iterator[tuple[str, Bytes, Size]]:
    most = _MOST_FOR_PARTS if method == PARTS else _MOST_IMAGES
    for number in np.linspace(0, len(paths) - 1, min(len(paths), most)).round():
        path = paths[int(number)]
        try:
            if is_video(path):
                raise ImageError("a video cannot be an example; save the frame as an image")
            picture = load_picture(path, side)
        except ImageError as error:
            failed.append(Problem(path, str(error), failed=True))
        else:
            yield path, picture.pixels if method == PARTS else to_grey(picture.pixels), picture.size
