"""Cuts windows from examples, and makes up scenes for those that came cut to fit.

A bare example has no room around it for a badly placed or badly sized box.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles
from indexer.detectors.boxes import overlaps
from indexer.detectors.sliding import resized
from indexer.detectors.train.examples import BoxedImage

Window = tuple[Bytes, Doubles]  # an image, and a box in it

_RANDOM_WINDOWS = 1500
_SHEET, _PAPERS = (640, 540), (0, 128, 255)
_STAGED_SIDE = 100  # the root of a staged example's area, in pixels


def with_bare_examples_staged(images: Sequence[BoxedImage]) -> Sequence[BoxedImage]:
    if not (bare := [(i.pixels, i.boxes[0]) for i in images if is_bare_example(i)]):
        return images
    aspect, random = usual_aspect(bare), np.random.default_rng(0)
    if not (backdrops := random_windows(images, aspect, random)):
        return images
    height = round(_STAGED_SIDE / aspect**0.5)
    scenes = [staged(example, backdrops, height, aspect, random) for example in bare]
    return scenes + [image for image in images if not is_bare_example(image)]


def sheet_of(images: Sequence[BoxedImage], across: int, random: np.random.Generator) -> BoxedImage:
    """Some of the images on plain paper, each in its cell of a square grid."""
    cell = np.array(_SHEET) // across
    sheet, boxes = np.full((*_SHEET[::-1], 3), random.choice(_PAPERS), np.uint8), []
    chosen = np.resize(random.permutation(len(images)), across**2)
    for number, image in enumerate(images[n] for n in chosen.tolist()):
        zoom = min(cell / (size := np.array(image.pixels.shape[1::-1])))
        width, height = np.maximum(size * zoom, 1).astype(int).tolist()
        x, y = cell * divmod(number, across)
        sheet[y : y + height, x : x + width] = resized(image.pixels, (width, height))
        boxes.append(image.boxes * zoom + [x, y, 0, 0])
    return BoxedImage(sheet, np.concatenate(boxes))


def usual_aspect(windows: Sequence[Window]) -> float:
    return float(np.median([box[2] / box[3] for _, box in windows]))


def is_bare_example(image: BoxedImage) -> bool:
    return len(image.boxes) == 1 and bool(
        image.boxes[0, 2:].prod() >= 0.9 * np.prod(image.pixels.shape[:2])
    )


def reshaped(box: Doubles, aspect: float) -> Doubles:
    """The box of the same middle and area that has the detector's shape."""
    size = np.sqrt(box[2] * box[3] * np.array([aspect, 1 / aspect]))
    return np.concatenate([box[:2] + (box[2:4] - size) / 2, size])


def cut(pixels: Bytes, box: Doubles, size: Size, margin: int = 0) -> Bytes:
    """A box with its margin, at the window's size. The image's edge is drawn outwards."""
    reach = box[2:4] / size * margin
    corners = np.rint([box[:2] - reach, box[:2] + box[2:4] + reach])
    (left, top), (right, bottom) = corners.astype(int)
    y = np.arange(top, max(bottom, top + 1)).clip(0, pixels.shape[0] - 1)
    x = np.arange(left, max(right, left + 1)).clip(0, pixels.shape[1] - 1)
    return resized(pixels[np.ix_(y, x)], (size[0] + 2 * margin, size[1] + 2 * margin))


def random_windows(
    images: Sequence[BoxedImage], aspect: float, random: np.random.Generator
) -> list[Window]:
    roomy = [image for image in images if not is_bare_example(image)]
    windows: list[Window] = []
    for attempt in range(3 * _RANDOM_WINDOWS if roomy else 0):
        image = roomy[attempt % len(roomy)]
        room = np.array(image.pixels.shape[1::-1])
        height = min(room[1], room[0] / aspect)
        height *= random.uniform(min(max(0.15, 30 / height), 0.7), 1)
        size = np.array([height * aspect, height])
        box = np.concatenate([random.uniform(0, 1, 2) * (room - size), size])
        if (overlaps(box, image.boxes)[1] < 0.2).all() and len(windows) < _RANDOM_WINDOWS:
            windows.append((image.pixels, box))
    return windows


def staged(
    example: Window,
    backdrops: Sequence[Window],
    least_height: int,
    aspect: float,
    random: np.random.Generator,
) -> BoxedImage:
    """One example amid eight negative windows."""
    height = round(least_height * random.uniform(1, 1.6))
    tile = (max(1, round(height * aspect)), height)
    chosen = [backdrops[int(n)] for n in random.integers(len(backdrops), size=9)]
    tiles = [cut(pixels, box, tile) for pixels, box in chosen]
    pixels, box = example
    tiles[4] = cut(pixels, reshaped(box, aspect), tile)
    mosaic = np.asarray(cv2.vconcat([cv2.hconcat(tiles[n : n + 3]) for n in (0, 3, 6)]), np.uint8)
    return BoxedImage(mosaic, np.array([[*tile, *tile]], float))
