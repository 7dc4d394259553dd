"""Writes the README's picture of the web page, from the demo's photos."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import command
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

import lookalike

TARGET = Path(__file__).parent.parent / "docs" / "page.jpg"


def lay_out(home: Path) -> Path:
    """The demo's photos with some edited copies among them, and a query."""
    demo = lookalike.demo(home)
    with Image.open(next((home / "photos").glob("astronaut.*"))) as opened:
        astronaut = opened.convert("RGB")
    ImageOps.mirror(ImageOps.grayscale(astronaut)).save(home / "photos" / "newspaper.jpg")
    poster = Image.open(next((home / "photos").glob("hubble*"))).resize((800, 600))
    tilted = astronaut.resize((380, 380)).convert("RGBA").rotate(12, Image.Resampling.BICUBIC, True)
    poster.paste(tilted, (290, 70), tilted)
    poster.save(home / "photos" / "poster.jpg")
    astronaut.crop((40, 0, 500, 420)).save(home / "snap.jpg")
    lookalike.build(index=demo.index)
    return demo.index


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        index = lay_out(home := Path(scratch, "demo"))
        arguments = command("serve", "--index", index, "--port", 0)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 725})
                page.goto(re.search(r"http://\S+", server.stderr.readline())[0])
                page.set_input_files("#file", home / "snap.jpg")
                page.wait_for_selector("#matches")
                area = page.locator("#crop").bounding_box()
                page.mouse.move(area["x"] + 25, area["y"] + 8)
                page.mouse.down()
                page.mouse.move(area["x"] + 190, area["y"] + 240)
                page.mouse.up()
                page.wait_for_selector("#results[aria-busy=false]")
                page.wait_for_timeout(1500)
                page.screenshot(path=TARGET, quality=88)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
