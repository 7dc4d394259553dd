"""The saliency methods on held-out masks, and what --focus does for objects amid clutter."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import parser, print_table
from PIL import Image

import lookalike
from search.evaluation import DEPTH, average_precision, read_truth

BETA_SQUARED = 0.3


def centre_prior(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        y, x = (np.linspace(-0.5, 0.5, length) for length in image.size[::-1])
    return np.rint(255 * np.exp(-np.add.outer(y**2, x**2) / 0.15)).astype(np.uint8)


def maximum_f(method: Callable[[Path], np.ndarray], paths: list[Path]) -> float:
    """Precision and recall are averaged over the images at each of 256 thresholds."""

    def curves(path: Path) -> np.ndarray:
        found, mask = (
            method(path),
            np.asarray(Image.open(path.with_suffix(".mask.png")).convert("L")) > 127,
        )
        right, chosen = (
            np.bincount(v.ravel(), minlength=256)[::-1].cumsum() for v in (found[mask], found)
        )
        return np.stack([right / np.maximum(chosen, 1), right / mask.sum()])

    with ThreadPoolExecutor(2) as pool:
        precision, recall = np.mean(list(pool.map(curves, paths)), axis=0)
    return float(
        ((1 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall + 1e-9)).max()
    )


def map_rows(data: Path, work: Path) -> Iterator[list[object]]:
    paths = sorted(data.glob("saliency/test/*.jpg"))
    lookalike.train_saliency(data / "saliency" / "train", work / "weights.npz")
    methods = {
        name: partial(lookalike.saliency, method=name)
        for name in ("centre-surround", "region", "patches")
    }
    methods["learned"] = partial(lookalike.saliency, weights=work / "weights.npz")
    for name, method in {"centre prior": centre_prior, **methods}.items():
        yield [name, f"{maximum_f(method, paths):.3f}"]


def video_rows(data: Path) -> Iterator[list[object]]:
    paths = sorted(data.glob("moving/*.mp4"))
    for title, name in (("a single frame", "patches"), ("motion", "motion"), ("both", None)):
        yield [title, f"{maximum_f(partial(lookalike.saliency, method=name), paths):.3f}"]


def focus_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """The middle of each query's view takes a sixth of a photo of a room or a landscape."""
    lookalike.build(data / "objects" / "images", index := work / "objects-dinov2-small")
    truths, random = read_truth(data / "objects" / "queries.jsonl")[::4], np.random.default_rng(0)
    backdrops, queries = random.permutation(sorted(data.glob("scenes/images/*"))), []
    for truth, backdrop in zip(truths, backdrops, strict=False):
        queries.append(Image.open(backdrop).convert("RGB").resize((640, 480)))
        where = tuple(random.integers((20, 20), (380, 260)).tolist())
        queries[-1].paste(Image.open(truth.query).crop((40, 20, 280, 220)), where)
    with lookalike.open(index) as opened:
        for focus in (False, True):
            ranked = (
                [h.path for h in hits] for hits in opened.search_many(queries, DEPTH, focus=focus)
            )
            yield [
                "--focus" if focus else "plain",
                100 * statistics.mean(map(average_precision, ranked, truths)),
            ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["maps", "videos", "focus"])
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "maps"):
            print_table(["method", "maximum F"], map_rows(options.data.resolve(), Path(scratch)))
        if options.only in (None, "videos"):
            print_table(["videos by", "maximum F"], video_rows(options.data.resolve()))
        if options.only in (None, "focus"):
            print_table(
                ["query", "mAP"], focus_rows(options.data.resolve(), options.keep or Path(scratch))
            )


if __name__ == "__main__":
    main()
