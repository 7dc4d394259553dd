"""Times what a user does on the web page, in Chromium, with a large index and many groups."""

import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import distractors
from harness import command, parser, print_table
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import lookalike

SCANS = 30
DONE = "#results[aria-busy=false]"
PICTURES_SHOWN = """() => [...document.querySelectorAll("#results img")].every((image) =>
    image.getBoundingClientRect().top > innerHeight || image.naturalWidth)"""


@contextmanager
def page_of(index: Path) -> Iterator[Page]:
    """In a new browser, from a new server."""
    arguments = command("serve", "--index", index, "--port", 0)
    with (
        subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            address = re.search(r"http://\S+", server.stderr.readline())[0]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(base_url=address, viewport={"width": 1280, "height": 720})
            page.set_default_timeout(300_000)
            yield page
        finally:
            server.terminate()


def timed(page: Page, act: Callable[[], object], until: str = DONE) -> int:
    """Milliseconds until the pictures on the screen have arrived too."""
    began = time.perf_counter()
    act()
    page.wait_for_function("selector => document.querySelector(selector)", arg=until)
    page.wait_for_function(PICTURES_SHOWN)
    return round(1000 * (time.perf_counter() - began))


def collection_rows(data: Path, work: Path) -> Iterator[list[object]]:
    with page_of(distractors.ready(data, work, 100_000)) as page:
        yield ["The first view", timed(page, lambda: page.goto("/"))]
        yield ["Show more", timed(page, lambda: page.click(".more"), ".card:nth-child(61)")]
        yield ["Start at 99,000", timed(page, lambda: page.goto("/?from=99000"))]
        queries = sorted((data / "photos" / "queries").iterdir())[:9]
        drops = (partial(page.set_input_files, "#file", query) for query in queries)
        yield ["A search", statistics.median(timed(page, drop) for drop in drops)]


def group_rows(data: Path, work: Path, count: int) -> Iterator[list[object]]:
    """Each group is a small photo, and its twin in another folder."""
    if not (index := work / f"groups-{count}").exists():
        (first := work / f"groups-{count}-files" / "library").mkdir(parents=True)
        photos = sorted(data.glob("*/images/**/*.jpg"))
        for number, path in enumerate(photos[:: max(len(photos) // count, 1)][:count]):
            Image.open(path).convert("RGB").resize((160, 120)).save(first / f"{number}.jpg")
        shutil.copytree(first, first.with_name("backup"), copy_function=shutil.copy)
        lookalike.build(first.parent, index, model="none")
    (index / "decisions.json").unlink(missing_ok=True)
    with page_of(index) as page:
        yield ["Finding them", timed(page, lambda: page.goto("/?view=duplicates"), ".group")]
        yield [f"Opening again: {page.inner_text('#status')}", timed(page, page.reload, ".group")]
        page.keyboard.press("ArrowDown")

        def keep_the_other() -> None:
            page.keyboard.press("ArrowRight")
            page.keyboard.press("k")

        times = [timed(page, keep_the_other, f'.decided[data-item="{n}"]') for n in range(60)]
        yield ["Keeping another file", statistics.median(times)]
        yield ["A filter", timed(page, lambda: page.select_option("[data-key=show]", "undecided"))]

        def download() -> None:
            with page.expect_download():
                page.click("#download")

        yield ["The list of files to delete", timed(page, download)]


def scan_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """Enlarged photos, as TIFFs of 35 megapixels."""
    if not (index := work / "large-scans").exists():
        (folder := work / "large-scans-files").mkdir()
        for path in sorted((data / "landmarks" / "images").iterdir())[:SCANS]:
            scan = Image.open(path).convert("RGB").resize((5000, 7000))
            scan.save(folder / f"{path.stem}.tif", compression="tiff_lzw")
        lookalike.build(folder, index, model="none", detail="low")
    shutil.rmtree(index / ".previews", ignore_errors=True)
    for words in ("The first view", "The same after a restart"):
        with page_of(index) as page:
            yield [words, timed(page, lambda page=page: page.goto("/"))]
            page.wait_for_load_state("networkidle")
    with page_of(index) as page:
        page.goto("/?id=1&open=query")
        page.wait_for_selector("#enlarged[open]")
        page.wait_for_load_state("networkidle")
        yield [
            "Zooming to full resolution",
            timed(page, lambda: page.press("#crop", "1"), ".detail"),
        ]
        page.click("#move")
        page.mouse.move(1100, 400)
        page.mouse.down()
        page.evaluate("document.querySelector('.detail').remove()")
        yield ["Panning", timed(page, lambda: page.mouse.move(100, 300), ".detail")]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=["collection", "groups", "scans"])
    arguments.add_argument("--groups", type=int, default=5000)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = options.data.resolve(), options.keep or Path(scratch)
        parts = {
            "collection": lambda: collection_rows(data, work),
            "groups": lambda: group_rows(data, work, options.groups),
            "scans": lambda: scan_rows(data, work),
        }
        for part in options.only:
            print_table([part, "ms"], parts[part]())


if __name__ == "__main__":
    main()
