"""Pairs of pictures whose relation is known, because one was made from the other."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from indexer.media.formats import prepare_pillow

Random = np.random.Generator
Change = Callable[[Image.Image, Random], Image.Image]

_LETTERS = list("aaabcdeeeefghiiiklmnnooprrssttuvwy")


def saved(image: Image.Image, kind: str = "JPEG", quality: int = 90) -> Image.Image:
    prepare_pillow()
    image.save(buffer := io.BytesIO(), kind, quality=int(quality))
    return Image.open(buffer).convert("RGB")


def zoomed(image: Image.Image, factor: float, how: int = Image.Resampling.LANCZOS) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), how)


def _write(
    image: Image.Image, at: tuple[float, float], text: str, size: float, fill: object
) -> None:
    ImageDraw.Draw(image, "RGBA").text(at, text, fill, ImageFont.load_default(size))


def _words(random: Random, count: int) -> str:
    return " ".join("".join(random.choice(_LETTERS, random.integers(3, 9))) for _ in range(count))


def _somewhere(image: Image.Image, random: Random) -> tuple[int, int]:
    x, y = (random.uniform(0.2, 0.7, 2) * image.size).astype(int).tolist()
    return x, y


def form(layout: int, entries: int, changed_rows: int | None = None) -> Image.Image:
    """A page of labelled rows. With `changed_rows`, only that many differ from entries 0."""
    fixed = np.random.default_rng([layout, 1])
    size, rows = int(fixed.integers(16, 28)), int(fixed.integers(10, 20))
    paper, ink = (tuple(fixed.integers(*span, 3).tolist()) for span in ((225, 256), (0, 70)))
    page = Image.new("RGB", (38 * size, (2 * rows + 10) * size), paper)
    _write(page, (2 * size, size), _words(fixed, 3).upper(), 1.6 * size, ink)
    for row in range(rows):
        own = entries if changed_rows is None or 0 <= row - 3 < changed_rows else 0
        random, top = np.random.default_rng([layout, 2, own, row]), (5 + 2 * row) * size
        _write(page, (2 * size, top), _words(fixed, 3), size, ink)
        _write(page, (20 * size, top), f"{_words(random, 1)} {random.integers(1e5)}", size, ink)
        if layout % 2:
            ImageDraw.Draw(page).line((size, top + 1.5 * size, 37 * size, top + 1.5 * size), ink)
    _write(page, (2 * size, page.height - 3 * size), _words(fixed, 10), 0.8 * size, ink)
    return page


def rescanned(page: Image.Image, random: Random, rough: float) -> tuple[Image.Image, np.ndarray]:
    """Skewed, bent, blurred and unevenly lit, by `rough` from 0 to 1; and the map onto it."""
    width, height = page.size
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    moved = corners + random.normal(0, (0.004 + 0.03 * rough) * width, (4, 2)).astype(np.float32)
    skew = cv2.getPerspectiveTransform(corners, moved)
    pixels = cv2.warpPerspective(np.asarray(page), skew, page.size, borderValue=(200, 200, 200))

    def waves() -> np.ndarray:
        field = random.normal(0, 1, (4, 4)).astype(np.float32)
        return cv2.resize(field, page.size, interpolation=cv2.INTER_CUBIC)

    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    pixels = cv2.remap(pixels, x + 3 * rough * waves(), y + 3 * rough * waves(), cv2.INTER_LINEAR)
    lit = (
        cv2.GaussianBlur(pixels, (0, 0), 0.5 + 1.2 * rough)
        * (0.88 + 0.06 * rough * waves())[..., None]
    )
    noisy = (lit + random.normal(0, 2 + 3 * rough, (height, width, 1))).clip(0, 255)
    scan = zoomed(Image.fromarray(noisy.astype(np.uint8)), factor := random.uniform(0.7, 1))
    return saved(scan, quality=random.integers(60, 90)), np.diag([factor, factor, 1]) @ skew


def marked(image: Image.Image, random: Random, size: float, opacity: int) -> Image.Image:
    """With a few letters, in black or white as shows best."""
    image, (x, y) = image.copy(), _somewhere(image, random)
    level = 255 * int(np.mean(image.crop((x, y, x + size, y + size))) < 128)
    _write(image, (x, y), "No. 47", size, (level, level, level, opacity))
    return image


def one_digit_apart(layout: int, random: Random) -> tuple[Image.Image, Image.Image]:
    """A page, and a smaller copy of it in which a 3 has become an 8."""
    first, second, size = form(layout, 0), form(layout, 0), random.integers(14, 22)
    for page, number in ((first, "1236.50"), (second, "1286.50")):
        _write(page, (0.75 * page.width, 0.1 * page.height), number, size, "black")
    return first, saved(zoomed(second, random.uniform(0.5, 1)), quality=random.integers(70, 95))


def stamped(page: Image.Image, random: Random) -> Image.Image:
    page = page.copy()
    _write(page, _somewhere(page, random), "PAID", page.width / 8, (190, 20, 20, 150))
    return page


def with_a_dot(image: Image.Image, random: Random) -> Image.Image:
    image, (x, y) = image.copy(), _somewhere(image, random)
    image.paste("white" if np.mean(image.getpixel((x, y))) < 128 else "black", (x, y, x + 3, y + 3))
    return image


def with_a_blurred_patch(image: Image.Image, random: Random) -> Image.Image:
    """Where there is most to hide."""
    edges = cv2.blur(np.asarray(image.convert("L").filter(ImageFilter.FIND_EDGES)), (40, 40))
    x, y = cv2.minMaxLoc(edges[30:-30, 30:-30])[3]
    image, box = image.copy(), (x + 10, y + 10, x + 50, y + 50)
    image.paste(image.filter(ImageFilter.GaussianBlur(4)).crop(box), box)
    return image


def hue_turned(image: Image.Image, random: Random) -> Image.Image:
    hue, *rest = image.convert("HSV").split()
    turn = int(random.integers(50, 205))
    return Image.merge("HSV", [hue.point(lambda h: (h + turn) % 256), *rest]).convert("RGB")


def garment(photo: Image.Image, colour: tuple[int, int, int]) -> Image.Image:
    image = Image.new("RGB", (500, 560), "white")
    ImageDraw.Draw(image).rounded_rectangle((110, 60, 390, 500), 60, colour)
    image.paste(photo.resize((150, 120)), (175, 160))
    return saved(image)


def burst(scene: Image.Image, subject: Image.Image, random: Random) -> list[Image.Image]:
    size, start = (scene.width // 4, scene.height // 3), np.array(_somewhere(scene, random))
    outline = Image.new("L", size)
    ImageDraw.Draw(outline).ellipse((0, 0, *size), 255)
    frames = [scene.copy(), scene.copy()]
    for frame, move in zip(frames, (0, random.uniform(0.03, 0.2) * scene.width), strict=True):
        frame.paste(subject.resize(size), (int(start[0] - move), int(start[1])), outline)
    return [saved(frame) for frame in frames]


CONVERSIONS: dict[str, Change] = {
    "JPEG": lambda image, random: saved(image, quality=random.integers(40, 95)),
    "WebP": lambda image, random: saved(image, "WEBP", random.integers(60, 95)),
    "HEIC": lambda image, random: saved(image, "HEIF", random.integers(45, 80)),
    "reduced": lambda image, random: saved(
        zoomed(image, random.uniform(0.25, 0.9), random.choice([1, 2, 3, 4])), quality=80
    ),
    "squeezed": lambda image, random: image.resize((int(random.choice([32, 64, 224])),) * 2),
    "enlarged": lambda image, random: saved(zoomed(image, random.uniform(1.3, 2.5))),
}
SMALL_EDITS: dict[str, Change] = {
    "dot": with_a_dot,
    "small letters": lambda image, random: marked(image, random, 11, 255),
    "faint letters": lambda image, random: marked(image, random, 50, 40),
    "blurred patch": with_a_blurred_patch,
    "brighter": lambda image, _: ImageEnhance.Brightness(image).enhance(1.1),
}
TONINGS: dict[str, Change] = {
    "grey": lambda image, _: image.convert("L").convert("RGB"),
    "sepia": lambda image, _: ImageOps.colorize(
        image.convert("L"), "#1e0f00", "#fff0d2", "#a07846"
    ),
    "vivid": lambda image, _: ImageEnhance.Color(image).enhance(1.6),
    "warm": lambda image, _: image.convert("RGB", (1.1, 0, 0, 8, 0, 1, 0, 0, 0, 0, 0.8, 0)),
    "contrast": lambda image, _: ImageEnhance.Contrast(image).enhance(1.5),
}
