"""What tiles find, and what they cost: on scanned pages, on camera photos and on a long PDF."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import parser, print_table, run, run_watched
from PIL import Image

import lookalike

CAMERA_SIZE = (4000, 3000)


def stored_bytes(index: Path) -> int:
    status = lookalike.status(index)
    return status.bytes - status.model_bytes


def accuracy(scans: Path, work: Path) -> None:
    results = []
    for detail in ("low", "auto"):
        run("index", scans / "images", "--index", index := work / detail, "--detail", detail)
        details, absent = (
            run("eval", scans / f"{name}.jsonl", "--index", index) for name in ("details", "absent")
        )
        results.append({"all": details, **details["kinds"], "absent": absent})
    low, auto = results
    keys = ("precision_at_1", "proven", "false_matches")
    print_table(
        ["kind", "queries", "proven with no tiles", "first right", "proven", "false matches"],
        ([k, s["queries"], low[k]["proven"], *(s[key] for key in keys)] for k, s in auto.items()),
    )


def pages_as_queries(scans: Path, photos: Path, work: Path) -> Iterator[list[object]]:
    """A snap's picture is the cover with its number."""
    on_page: dict[str, set[str]] = {}
    for line in map(json.loads, (scans / "details.jsonl").read_text().splitlines()):
        name = os.path.basename(line["query"]).replace("phone", "cover")
        on_page.setdefault(line["relevant"][0], set()).add(name)
    run("index", photos, "--index", work / "photos")
    right = wrong = 0
    with lookalike.open(work / "photos") as index:
        began = time.perf_counter()
        for page, names in on_page.items():
            found = {os.path.basename(hit.path) for hit in index.search(scans / page, matches=True)}
            right, wrong = right + len(found & names), wrong + len(found - names)
        seconds = (time.perf_counter() - began) / len(on_page)
    yield [len(on_page), sum(map(len, on_page.values())), right, wrong, 1000 * seconds]


def costs(scans: Path, photos: Path, work: Path, count: int) -> Iterator[list[object]]:
    """Of adding files to an index that has its vocabulary, on one core, in turns and twice."""
    originals = sorted(photos.iterdir())[:: -(500 // count)][:count]
    for name in ("small", "camera", "pages"):
        (work / name).mkdir()
    for path in originals:
        shutil.copy(path, work / "small")
    for path in sorted(photos.glob("photo*"))[:count]:
        Image.open(path).convert("RGB").resize(CAMERA_SIZE).save(work / "camera" / path.name)
    for path in scans.glob("images/page*"):
        shutil.copy(path, work / "pages")
    kinds = {
        "a photo of 0.2 megapixels": ("small", "auto"),
        "a photo of 12 megapixels, --detail low": ("camera", "low"),
        "a photo of 12 megapixels": ("camera", "auto"),
        "a page of 17 megapixels": ("pages", "auto"),
    }
    times: dict[str, list[float]] = {kind: [] for kind in kinds}
    sizes = {}
    for kind, (folder, detail) in [*kinds.items()] * 2:
        index, ticks = shutil.copytree(work / "photos", work / "grown"), []

        def note(step: lookalike.Progress, ticks: list[float] = ticks) -> None:
            if step.stage == "Indexing" and step.done > len(ticks):
                ticks += [time.perf_counter()] * (step.done - len(ticks))

        added = lookalike.build(work / folder, index, detail=detail, workers=1, progress=note).added
        times[kind].append((ticks[-1] - ticks[0]) / (added - 1))
        sizes[kind] = (stored_bytes(index) - stored_bytes(work / "photos")) / added
        shutil.rmtree(index)
    yield from ([kind, 1000 * min(times[kind]), sizes[kind] / 1000] for kind in kinds)


def long_pdf(data: Path, work: Path, lengths: list[int]) -> Iterator[list[object]]:
    import pypdfium2

    scanned = pypdfium2.PdfDocument(data / "more-formats" / "pdf" / "multipage.pdf")
    for pages in lengths:
        (folder := work / f"book-{pages}").mkdir()
        book = pypdfium2.PdfDocument.new()
        book.import_pages(scanned, [number % len(scanned) for number in range(pages)])
        book.save(folder / "book.pdf")
        index = shutil.copytree(work / "photos", work / f"with-{pages}")
        seconds, peak = run_watched("index", folder, "--index", index)
        yield [
            pages,
            seconds,
            peak / 1e6,
            (stored_bytes(index) - stored_bytes(work / "photos")) / 1e6,
        ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="of the layout of the pages")
    arguments.add_argument("--photos", type=int, default=100, help="to time, of each kind")
    arguments.add_argument("--pages", type=int, nargs="*", default=[100, 1000], help="of the PDFs")
    options = arguments.parse_args()
    photos, maker = options.data / "photos", options.data.parent / "tools" / "make_scans.py"
    with tempfile.TemporaryDirectory() as scratch:
        scans = (work := Path(scratch)) / "scans"
        subprocess.run([sys.executable, maker, photos, scans, str(options.seed)], check=True)
        accuracy(scans, work)
        header = ["pages as queries", "pictures on them", "proven", "false", "ms a page"]
        print_table(header, pages_as_queries(scans, photos / "images", work))
        print_table(["adding", "ms", "KB"], costs(scans, photos / "images", work, options.photos))
        header = ["pages of a PDF", "seconds", "peak MB", "MB stored"]
        print_table(header, long_pdf(options.data, work, options.pages))


if __name__ == "__main__":
    main()
