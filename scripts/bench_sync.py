"""What a living index costs: an idle re-sync, a small addition, and growth from 3 images."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import parser, print_table, run
from PIL import Image


def small_images(data: Path) -> Iterator[Image.Image]:
    """Distinct crops of real photos, small so that a large build ends soon.

    Cheap images make both ratios harder to meet, not easier.
    """
    sources = [Image.open(path).convert("RGB") for path in sorted(data.glob("objects/images/*"))]
    for shift in itertools.count():
        x, y = shift % 8 * 8, shift // 8 * 24
        yield from (source.crop((x, y, x + 256, y + 72)) for source in sources)


def fill(folder: Path, images: Iterator[Image.Image], count: int) -> None:
    for number, image in enumerate(itertools.islice(images, count)):
        (folder / str(number // 500)).mkdir(parents=True, exist_ok=True)
        image.save(folder / str(number // 500) / f"{number}.jpg")


def timed_index(folder: Path, model: str) -> float:
    began = time.perf_counter()
    run("index", folder, "--index", folder.with_suffix(".index"), "--model", model)
    return time.perf_counter() - began


def sync_rows(data: Path, work: Path, sizes: list[int], model: str) -> Iterator[list[object]]:
    for size in sizes:
        folder = work / str(size)
        fill(folder, small_images(data), size)
        build, idle = timed_index(folder, model), timed_index(folder, model)
        (folder / "added").mkdir()
        for path in sorted(data.glob("photos/images/*"))[:100]:
            shutil.copy(path, folder / "added")
        yield [size, build, idle, f"{100 * idle / build:.2f}%", timed_index(folder, model)]


def growth_rows(data: Path, work: Path, model: str) -> Iterator[list[object]]:
    """The last steps add the benchmark's own images to a vocabulary that never saw them."""
    landmarks = data / "landmarks"
    others = sorted(data.glob("categories/images/**/*.jpg"))
    steps = [others[:3], others[3:40], others[40:300], others[300:1500]]
    folders = []
    for number, paths in enumerate(steps):
        folders.append(work / f"step{number}")
        folders[-1].mkdir()
        for count, path in enumerate(paths):
            (folders[-1] / f"{count}.jpg").symlink_to(path.resolve())
    folders.append(landmarks / "images")
    for name, batches in (("grown", [[folder] for folder in folders]), ("at once", [folders])):
        for batch in batches:
            images = run("index", *batch, "--index", work / name, "--model", model)["images"]
        yield [
            name,
            images,
            run("eval", landmarks / "queries.jsonl", "--index", work / name)["map"],
        ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--images", type=int, default=40_000)
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--only", choices=["sync", "growth"])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "growth":
            sizes = sorted({1000, options.images})
            rows = sync_rows(options.data, Path(scratch), sizes, options.model)
            print_table(["images", "build, s", "re-sync, s", "of the build", "adding 100, s"], rows)
        if options.only != "sync":
            rows = growth_rows(options.data, Path(scratch), options.model)
            print_table(["index", "images", "landmarks mAP"], rows)


if __name__ == "__main__":
    main()
