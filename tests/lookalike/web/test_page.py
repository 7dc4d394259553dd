"""The web page, in real Chromium."""

import csv
import io
import shutil
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

import lookalike

from pages import downloaded, drag, names, pixels, settled, upload
from pictures import drawing, photo, save_pages, trimmed
from support import serving, write_table

HOSTILE = "<img src=x onerror=alert(1)>"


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


@pytest.fixture
def page(visit, site):
    page = visit(site)
    expect(page.locator(".card")).to_have_count(11)
    return page


@pytest.fixture
def collage():
    image = Image.new("RGB", (800, 300))
    for left, name in ((0, "chelsea.png"), (400, "coffee.png")):
        image.paste(photo(name).resize((400, 300)), (left, 0))
    return image


def test_an_upload_and_its_box_outlast_a_reload_and_back(page, collage):
    upload(page, collage)
    expect(page.locator("#matches polygon")).to_have_count(2)
    drag(page, "#crop", (0.55, 0.02), (1.1, 1.2))
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])
    page.get_by_role("button", name="Prefer living").click()
    expect(page.locator(".chip")).to_have_count(1)
    shown = settled(page).locator(".caption b").all_inner_texts()
    page.reload()
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])
    expect(page.locator(".caption b")).to_have_text(shown)
    expect(page.locator("#query-name")).to_have_text("query.tif")
    expect(page.locator("#box")).to_be_visible()
    page.go_back()
    page.go_back()
    expect(names(page, "matches")).to_have_count(2)


def test_another_browser_says_that_it_lacks_the_upload(page, visit, site, collage):
    upload(page, collage)
    page.get_by_role("button", name="Prefer living").click()
    other = visit(site, page.url)
    expect(other.get_by_role("alert")).to_contain_text("Drop it again")
    expect(other.locator(".card")).to_have_count(0)
    other.get_by_role("button", name="Clear").click()
    expect(other.locator(".card")).to_have_count(11)


def test_an_upload_is_sent_once_and_again_if_the_server_forgets_it(page, collage):
    sent = []
    page.on("request", lambda request: request.url.endswith("/uploads") and sent.append(request))
    upload(page, collage)
    expect(names(page, "matches")).to_have_count(2)
    drag(page, "#crop", (0.55, 0.02), (1.1, 1.2))
    expect(names(page, "matches")).to_have_count(1)
    assert len(sent) == 1
    page.route("**/api/search", lambda route: route.fulfill(status=410, json={}), times=1)
    page.get_by_role("button", name="Whole image").click()
    expect(names(page, "matches")).to_have_count(2)
    assert len(sent) == 2


def test_a_filter_that_hides_the_match_says_so(page):
    page.locator(".facet .where", has_text="living4").click()
    upload(page, trimmed(photo("coffee.png")))
    expect(page.locator(".notice")).to_contain_text("The filters hide the match")
    expect(page.locator("#results")).not_to_contain_text("No match")
    upload(page, photo("brick.png"))
    expect(page.locator(".notice")).to_contain_text("No match")
    page.go_back()
    page.get_by_role("button", name="Remove the filters").click()
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])


def test_the_hits_are_exported_as_they_are_shown(page):
    page.get_by_title("Search from rocket.jpg").click()
    expect(names(page, "matches")).to_have_count(1)
    rows = list(csv.DictReader(io.StringIO(downloaded(page, "Export CSV").decode("utf-8-sig"))))
    assert [Path(row["path"]).name for row in rows] == page.locator(".caption b").all_inner_texts()
    assert [row["verdict"] for row in rows[:2]] == ["match", "similar"]
    page.get_by_label("Group by").select_option("category")
    expect(page.locator(".card")).to_have_count(2)


def test_the_keyboards_box_keeps_its_size_at_an_edge(page):
    page.get_by_title("Search from rocket.jpg").click()
    expect(page.locator("#query-name")).to_have_text("rocket.jpg")
    boxes = []
    for presses in (1, 20):
        settled(page).locator("#crop").focus()
        for key in ["ArrowRight"] * presses + ["Enter"]:
            page.keyboard.press(key)
        boxes.append([int(n) for n in parse_qs(page.url)["box"][0].split(",")])
    assert boxes[1][2:] == boxes[0][2:]
    assert boxes[1][0] + boxes[1][2] == photo("rocket.jpg").width
    expect(settled(page).locator("#crop")).to_be_focused()


def test_compare_aligns_the_two_pictures(page):
    upload(page, ImageOps.mirror(photo("astronaut.png").rotate(15).crop((90, 70, 430, 400))))
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#compare-facts")).to_contain_text("The same picture, edited, mirrored")
    assert page.locator("#points line").count() > 20
    page.get_by_role("button", name="Slide").click()
    page.wait_for_load_state("networkidle")
    shots = []
    for share in ("0", "100"):
        page.locator("#slide input").fill(share)
        shots.append(pixels(page, "#window"))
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
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".card")).to_have_count(11)
    page.goto("/?where=width>9999")
    expect(page.locator(".notice")).to_contain_text("Nothing here")


def test_reviewing_duplicates(page):
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator(".group .file b")).to_have_text(["rocket.jpg", f"{HOSTILE}.jpg"])
    expect(page.locator(".file", has=page.locator(".keep"))).to_contain_text("rocket.jpg")


def test_no_match_offers_a_thorough_search(page):
    upload(page, ImageOps.invert(photo("coffee.png")))
    page.get_by_role("button", name="Look harder").click()
    expect(names(page, "matches")).to_have_text(["coffee.jpg"])
    expect(page.locator("#thorough")).to_have_count(0)


def test_a_hit_shows_its_page_and_is_searched_from_by_that(visit, folder, index):
    save_pages(folder / "book.pdf", [drawing(20), drawing(3).resize((600, 450))])
    lookalike.build(folder, index)
    with serving(index) as address:
        page = visit(address)
        page.click("a[title='Search from 3.png']")
        expect(page.locator("#matches small").last).to_contain_text("page 2")
        assert "page=2" in page.locator("#matches img").get_attribute("src")
        page.click("#matches .picture")
        expect(names(page, "matches")).to_have_text(["3.png"])
        expect(page.locator("#query-name")).to_contain_text("book.pdf")
