"""The web page, in real Chromium."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import lookalike

from pictures import drawing, photo, save_pages
from support import serving, write_table

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(photos, photo_index, tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    index = shutil.copytree(photo_index, home / "index")
    (home / "more").mkdir()
    photo("rocket.jpg").resize((400, 267)).save(home / "more" / f"{HOSTILE}.jpg")
    lookalike.build(home / "more", index)
    living = ("astronaut", "camera", "chelsea", "flower")
    rows = [
        {"path": p, "category": "living" if p.stem in living else HOSTILE} for p in photos.iterdir()
    ]
    lookalike.learn(write_table(home / "labels.csv", rows), index)
    with serving(index) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, site):
    page, faults = browser.new_page(base_url=site), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.removeprefix("blob:").startswith(site) or faults.append(r))
    page.goto("/")
    expect(page.locator(".card")).to_have_count(11)
    yield page
    page.close()
    assert faults == []


def upload(page, image, name="query.tif"):
    image.save(buffer := io.BytesIO(), "TIFF")  # which no browser shows
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": buffer.getvalue()})


def names(page, section):
    return page.locator(f"#{section} .caption b")


def test_upload_and_box(page):
    collage = Image.new("RGB", (800, 300))
    for left, name in ((0, "chelsea.png"), (400, "coffee.png")):
        collage.paste(photo(name).resize((400, 300)), (left, 0))
    upload(page, collage)
    expect(page.locator("#matches polygon")).to_have_count(2)
    area = page.locator("#crop").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.55, area["y"] + 2)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] + 20, area["y"] + area["height"] + 20, steps=3)
    page.mouse.up()
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])
    page.go_back()
    expect(names(page, "matches")).to_have_count(2)


def test_compare_aligns_the_two_pictures(page):
    upload(page, ImageOps.mirror(photo("astronaut.png").rotate(15).crop((90, 70, 430, 400))))
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#compare-facts")).to_contain_text("The same picture, mirrored")
    assert page.locator("#points line").count() > 20
    page.get_by_role("button", name="Slide").click()
    page.wait_for_load_state("networkidle")
    shots = []
    for share in ("0", "100"):
        page.locator("#slide input").fill(share)
        shots.append(
            np.asarray(Image.open(io.BytesIO(page.locator("#window").screenshot())), float)
        )
    assert 0 < np.abs(shots[0] - shots[1]).mean() < 5
    page.keyboard.press("Escape")
    expect(page.locator("#compare")).to_be_hidden()


def test_facets_and_names_stay_text(page):
    expect(page.locator(".caption b", has_text=HOSTILE)).to_have_count(1)
    expect(page.locator(".facet .where", has_text=HOSTILE)).to_have_count(1)
    page.locator(".facet .where", has_text="living4").click()
    expect(page.locator(".card")).to_have_count(4)
    page.get_by_role("button", name="Avoid living").click()
    expect(page.locator(".chip")).to_have_text(["avoidcategory=living×"])  # noqa: RUF001
    expect(page.locator("#similar .label").last).to_have_text("living")
    expect(page.locator("#similar .label").first).to_have_text(HOSTILE)


def test_a_search_from_the_keyboard_is_in_the_address(page):
    page.get_by_title("Search from motorcycle_left.jpg").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(names(page, "matches")).to_have_text([f"{HOSTILE}.jpg"])
    page.get_by_role("button", name="Crop to subject").click()
    expect(page.locator("#box")).to_be_visible()
    page.get_by_role("button", name="Less like this: coins.jpg").click()
    expect(page.locator(".card")).to_have_count(9)
    page.goto(page.url)
    expect(page.locator("#query-name")).to_have_text("rocket.jpg")
    expect(page.locator("#box")).to_be_visible()
    expect(page.locator(".card")).to_have_count(9)


def test_empty_and_error_states_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    upload(page, photo("brick.png"))
    expect(page.locator(".notice")).to_contain_text("No match")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "", "buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("a.jpg: not an image")
    page.goto("/?where=width>9999")
    expect(page.locator(".notice")).to_contain_text("Nothing here")


def test_reviewing_duplicates(page):
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator(".group .caption b")).to_have_text(["rocket.jpg", f"{HOSTILE}.jpg"])
    expect(page.locator(".card", has_text="Keep")).to_contain_text("rocket.jpg")


def test_no_match_offers_a_thorough_search(page):
    upload(page, ImageOps.invert(photo("coffee.png")))
    page.click("#thorough")
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])
    expect(page.locator("#thorough")).to_have_count(0)


def test_a_hit_shows_its_page_and_is_searched_from_by_that(browser, folder, index):
    save_pages(folder / "book.pdf", [drawing(20), drawing(3).resize((600, 450))])
    lookalike.build(folder, index)
    with serving(index) as address:
        page = browser.new_page(base_url=address)
        page.goto("/")
        page.click("a[title='Search from 3.png']")
        expect(page.locator("#matches small").last).to_contain_text("page 2")
        assert "page=2" in page.locator("#matches img").get_attribute("src")
        page.click("#matches .picture")
        expect(names(page, "matches")).to_have_text(["3.png"])
        expect(page.locator("#query-name")).to_contain_text("book.pdf")
        page.close()
