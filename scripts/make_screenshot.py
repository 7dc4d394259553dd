"""Writes the manual's pictures of the web page, from the demo's photos."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import command
from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright

import lookalike

DOCS = Path(__file__).parent.parent / "docs"
SHORTEN = "(all, home) => all.forEach((e) => e.textContent = e.textContent.replace(home, '~'))"


def lay_out(home: Path) -> Path:
    """The demo's photos with some copies of them, and a query."""
    demo, photos = lookalike.demo(home), home / "photos"
    astronaut = Image.open(photos / "astronaut.png").convert("RGB")
    ImageOps.mirror(ImageOps.grayscale(astronaut)).save(photos / "newspaper.jpg")
    poster = Image.open(next(photos.glob("hubble*"))).resize((2400, 3200), Image.Resampling.BICUBIC)
    tilted = astronaut.convert("RGBA").rotate(12, Image.Resampling.BICUBIC, True)
    poster.paste(tilted, (1500, 400), tilted)
    poster.save(photos / "poster.jpg", dpi=(300, 300))
    astronaut.crop((40, 0, 500, 420)).save(home / "snap.jpg")
    lookalike.build(index=demo.index)
    return demo.index


def add_copies(photos: Path, index: Path) -> None:
    coffee = Image.open(photos / "coffee.png")
    for folder in ("backup", "downloads"):
        (photos / folder).mkdir()
    for name in ("coffee", "chelsea"):
        shutil.copy(photos / f"{name}.png", photos / "backup")
    coffee.resize((450, 300)).save(photos / "downloads" / "coffee (1).jpg", quality=88)
    coffee.crop((120, 20, 560, 390)).save(photos / "downloads" / "menu.jpg", quality=88)
    lookalike.build(index=index)


def shoot(page: Page, name: str) -> None:
    page.wait_for_selector("#results[aria-busy=false]")
    page.wait_for_timeout(1500)
    page.screenshot(path=DOCS / name, quality=88)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        index = lay_out(home := Path(scratch, "demo"))
        arguments = command("serve", "--index", index, "--port", 0)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 750})
                page.goto(re.search(r"http://\S+", server.stderr.readline())[0])
                page.set_input_files("#file", home / "snap.jpg")
                page.wait_for_selector("#matches")
                area = page.locator("#crop").bounding_box()
                page.mouse.move(area["x"] + 25, area["y"] + 8)
                page.mouse.down()
                page.mouse.move(area["x"] + 190, area["y"] + 240)
                page.mouse.up()
                shoot(page, "page.jpg")
                add_copies(home / "photos", index)
                page.click("#to-duplicates")
                page.wait_for_selector(".group")
                # The temporary folder's name would only distract.
                page.locator(".folder bdi").evaluate_all(SHORTEN, str(home))
                shoot(page, "duplicates.jpg")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
