"""What a user does on the web page, and sees there."""

import io

import numpy as np
from PIL import Image

from pictures import as_bytes


def upload(page, image, name="query.tif"):
    content = as_bytes(image, "TIFF")  # which no browser shows
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})


def names(page, section):
    return page.locator(f"#{section} .caption b")


def settled(page):
    page.wait_for_selector("#results[aria-busy=false]", state="attached")
    return page


def spot(page, selector, across, down):
    """A place on an element, given as shares of its sides."""
    area = page.locator(selector).bounding_box()
    return area["x"] + across * area["width"], area["y"] + down * area["height"]


def drag(page, selector, start, end):
    page.mouse.move(*spot(page, selector, *start))
    page.mouse.down()
    page.mouse.move(*spot(page, selector, *end), steps=3)
    page.mouse.up()


def pixels(page, selector):
    shot = Image.open(io.BytesIO(page.locator(selector).screenshot()))
    return np.asarray(shot.convert("RGB"), float)


def downloaded(page, words):
    with page.expect_download() as download:
        page.get_by_role("button", name=words).click()
    return download.value.path().read_bytes()
