"""Chooses the second look's measured thresholds, on generated pairs that no figure reports.

For each, it prints the range of the pairs that should fall below it and above it, the value that
parts them best, and the value in use. The photos are those of the saliency and pedestrians sets.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import generated_pairs as made
import numpy as np
from harness import parser, print_table
from PIL import Image

from indexer.cores import single_threaded
from indexer.media.images import encoded
from indexer.media.pages import load_picture
from indexer.media.parts import scaling
from indexer.media.traits import read_traits
from search.verify.second_look.aligning import Overlay, overlay
from search.verify.second_look.bending import unbent
from search.verify.second_look.colours import recoloured_share
from search.verify.second_look.detail import gain_from_size, rounding_inherited, rounds_to
from search.verify.second_look.differences import Differences, differences
from search.verify.second_look.movement import moved_patches
from search.verify.second_look.sameness import Residue, residue, resized_like
from search.verify.thresholds import LOOK

Images = Sequence[Image.Image]
Sides = tuple[str, list[float], list[float]]  # a threshold, and what should lie below and above it

COLOURS = (200, 30, 30), (30, 150, 60), (30, 60, 200), (230, 200, 40), (120, 40, 150)


def laid(one: Image.Image, other: Image.Image, homography: np.ndarray | None = None) -> Overlay:
    if homography is None:
        homography = scaling(one.size, (0, 0, *other.size))
    return overlay(load_picture(one, 2000), load_picture(other, 2000), homography)


def sameness(pictures: Images, random: made.Random) -> Iterator[Sides]:
    def left(one: Image.Image, other: Image.Image) -> Residue:
        small, large = sorted(map(np.asarray, (one, other)), key=np.size)
        return residue(small, resized_like(large, small))

    same = [left(p, change(p, random)) for p in pictures for change in made.CONVERSIONS.values()]
    edits = {
        name: [left(p, made.saved(change(p, random), quality=85)) for p in pictures]
        for name, change in made.SMALL_EDITS.items()
    }
    edits["digit"] = [
        left(*made.one_digit_apart(layout, random)) for layout in range(len(pictures) // 2)
    ]
    yield "same_bulk", [r.bulk for r in same], [r.bulk for r in edits.pop("brighter")]
    yield "same_spot", [r.spot for r in same], [r.spot for some in edits.values() for r in some]


def documents(photos: Images, random: made.Random) -> Iterator[Sides]:
    def scanned(layout: int, page: Image.Image) -> Differences:
        scan, homography = made.rescanned(page, random, rough=random.uniform())
        return differences(unbent(laid(made.form(layout, 0), scan, homography)))

    def over_noise(found: Differences) -> float:
        return found.replaced / max(found.noise - LOOK.clean_noise, 1e-4)

    layouts = range(len(photos))
    same = [scanned(n, made.form(n, 0)) for n in layouts]
    same += [scanned(n, made.stamped(made.form(n, 0), random)) for n in layouts]
    other = [scanned(n, made.form(n, 1, changed_rows=rows)) for n in layouts for rows in (1, 3)]
    yield "replaced_over_noise", list(map(over_noise, same)), list(map(over_noise, other))
    shaded = filter(None, (differences(laid(p, made.saved(p))) for p in photos))
    yield "drawn_shading", [d.shading for d in same + other], [d.shading for d in shaded]


def colours(photos: Images, random: made.Random) -> Iterator[Sides]:
    tonings = (*made.TONINGS.values(), made.hue_turned)
    toned = [recoloured_share(laid(p, tone(p, random)), True) for p in photos for tone in tonings]
    variants = []
    for photo in photos:
        first, second = (made.garment(photo, COLOURS[n]) for n in random.choice(5, 2, False))
        variants.append(recoloured_share(laid(first, second), False))
    yield "recoloured_share", toned, variants


def bursts(photos: Images, random: made.Random) -> Iterator[Sides]:
    def moved(one: Image.Image, other: Image.Image) -> float:
        found = differences(pair := laid(one, other))
        return moved_patches(pair, found.where) if found else 0

    captioned = [moved(*(made.marked(p, random, 60, 255) for _ in range(2))) for p in photos]
    frames = [made.burst(photo, photos[n - 1], random) for n, photo in enumerate(photos)]
    yield "moved_patches", captioned, [moved(*pair) for pair in frames]


def sizes(photos: Images, random: made.Random) -> Iterator[Sides]:
    gains, roundings = ([], []), ([], [])
    for photo in photos:
        zoom, quality = random.uniform(1.3, 3), int(random.integers(70, 92))
        steps = read_traits(encoded(photo, "JPEG", quality=quality)).jpeg_steps
        small = made.saved(made.zoomed(photo, 1 / zoom), quality=quality)
        original = made.saved(photo.crop((3, 3, *photo.size)), quality=quality)
        enlargement = made.saved(made.zoomed(original, zoom, random.choice([1, 2, 3])))
        for is_real, pair in enumerate([(original, enlargement), (small, photo)]):
            lesser, greater = map(np.asarray, pair)
            gain = gain_from_size(lesser, greater)
            gains[is_real].append((gain.added - gain.least) / max(gain.expected, 1e-3))
            found = rounding_inherited(resized_like(greater, lesser), lesser, steps)
            roundings[1 - is_real].extend([] if found is None else [found])
    yield "enlarged_gain", *gains
    yield "inherited", *roundings


def conversions(photos: Images, random: made.Random) -> Iterator[Sides]:
    shares = [], []
    for photo in photos:
        quality, shot = int(random.integers(70, 96)), made.zoomed(photo, 0.9)
        steps = read_traits(encoded(photo, "JPEG", quality=quality)).jpeg_steps
        jpeg, webp = made.saved(shot, quality=quality), made.saved(shot, "WEBP", 85)
        pairs = (made.saved(jpeg, "WEBP", 85), jpeg), (webp, made.saved(webp, quality=quality))
        for side, pair in zip(shares, pairs, strict=True):
            side.append(rounds_to(*map(np.asarray, pair), steps))
    yield "rounds_to", *shares


def row(name: str, below: list[float], above: list[float]) -> list[object]:
    """The best value is the middle of all those that get the fewest wrong."""

    def wrong(value: float) -> float:
        return np.mean(np.array(below) >= value) + np.mean(np.array(above) < value)

    values = np.unique(below + above)
    errors = np.array([wrong(value) for value in values])
    best = np.flatnonzero(errors == errors.min())
    chosen = (values[max(best[0] - 1, 0)] + values[best[-1]]) / 2
    spans = ("{:.3g} to {:.3g}".format(*np.quantile(side, [0.02, 0.98])) for side in (below, above))
    used = getattr(LOOK, name)
    misses = sum(value >= used for value in below) + sum(value < used for value in above)
    return [name, *spans, f"{chosen:.3g}", f"{used:g}", f"{misses} of {len(below + above)}"]


def rows(data: Path, count: int, seed: int) -> Iterator[list[object]]:
    random = np.random.default_rng(seed)
    paths = sorted([*data.glob("saliency/*/*.jpg"), *data.glob("pedestrians/*/*.jpg")])
    photos = [Image.open(path).convert("RGB") for path in random.choice(paths, count, False)]
    pages = [made.form(layout, 0) for layout in range(count // 5)]
    yield from (row(*sides) for sides in sameness(photos + pages, random))
    for measure in (documents, colours, bursts, sizes, conversions):
        yield from (row(*sides) for sides in measure(photos, random))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--photos", type=int, default=60)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    header = ["threshold", "below", "above", "best", "in use", "wrong as in use"]
    with single_threaded():
        print_table(header, rows(options.data, options.photos, options.seed))


if __name__ == "__main__":
    main()
