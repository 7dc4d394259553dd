"""Large pages, documents and videos on the web page."""

import shutil
from urllib.parse import parse_qs

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import lookalike

from pages import drag, names, pixels, settled, spot, upload
from pictures import drawing, photo, printed_page, save_drawings, save_pages, save_video, slides
from support import serving

SIZE = 3000, 4200
STAMP = 2100, 3100, 300, 225
LINES = 1400, 2000, 200, 200


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """With a small picture, and lines so fine that only the full resolution shows them."""
    page = printed_page([(photo("coffee.png"), STAMP)], SIZE)
    lines = np.tile(np.array([0, 255], np.uint8), (LINES[3], LINES[2] // 2))
    page.paste(Image.fromarray(lines), LINES[:2])
    page.save(path := tmp_path_factory.mktemp("scan") / "scan.png", compress_level=1)
    return path


@pytest.fixture(scope="module")
def site(scan, tmp_path_factory):
    home = tmp_path_factory.mktemp("viewers")
    images = save_drawings(home / "images", range(6))
    shutil.copy(scan, images)
    photo("coffee.png").save(images / "coffee.jpg")
    save_pages(images / "book.tif", [drawing(n).resize((600, 450)) for n in (20, 3, 21, 3)])
    save_video(images / "talk.mp4", slides([22, 4, 23, 24, 4, 25]))
    lookalike.build(images, home / "index", model="none")
    with serving(home / "index") as address:
        yield address


def shows_the_lines(page, selector):
    page.wait_for_selector(f"{selector} .detail")
    shown = pixels(page, selector)[..., 0]
    row, column = (length // 2 for length in shown.shape)
    return np.ptp(shown[row, column - 20 : column + 20]) > 150


def test_a_small_stamp_is_boxed_at_full_resolution(visit, site, scan):
    page = visit(site)
    page.set_input_files("#file", scan)
    page.get_by_role("button", name="Enlarge").click()
    page.get_by_role("button", name="Full resolution").click()
    page.get_by_role("button", name="Zoom in").click()
    assert shows_the_lines(page, "#crop")
    page.get_by_role("button", name="Full resolution").click()
    page.get_by_role("button", name="Move").click()
    area = page.locator("#crop").bounding_box()
    sides = np.array([area["width"], area["height"]])
    way = (np.add(STAMP[:2], np.divide(STAMP[2:], 2)) - np.divide(SIZE, 2)) / sides / 3
    for _ in range(3):
        drag(page, "#crop", 0.5 + way / 2, 0.5 - way / 2)
    page.get_by_role("button", name="Move").click()
    drag(page, "#crop", 0.5 - STAMP[2:] / sides / 2, 0.5 + STAMP[2:] / sides / 2)
    expect(page.locator("#enlarged")).to_be_hidden()
    box = np.array(parse_qs(page.url)["box"][0].split(","), int)
    assert np.abs(box - STAMP).max() <= 4
    expect(names(settled(page), "matches")).to_have_text(["scan.png", "coffee.jpg"])
    page.go_back()
    expect(page.locator("#box")).to_have_count(0)
    expect(page.locator("#enlarged")).to_be_hidden()


def test_a_small_match_is_enlarged_and_compare_zooms(visit, site):
    page = visit(site)
    upload(page, photo("coffee.png"))
    card = page.locator("#matches .card", has_text="scan.png")
    outline, picture = (card.locator(s).first.bounding_box() for s in ("polygon", ".picture"))
    assert outline["width"] > picture["width"] / 2
    card.get_by_role("button", name="Compare").click()
    page.wait_for_selector("#right .detail")
    left, right = (page.locator(f"#{side} .shared") for side in ("left", "right"))
    widths = [side.bounding_box()["width"] for side in (left, right)]
    assert widths[1] > widths[0] / 2
    page.mouse.move(*spot(page, "#left", 0.3, 0.5))
    page.mouse.wheel(0, -300)
    page.wait_for_selector("#left.zoomed")
    one, other = left.bounding_box(), right.bounding_box()
    assert one["width"] > 2 * widths[0]
    assert other["width"] == pytest.approx(one["width"], rel=0.15)  # The other side follows.
    page.get_by_role("dialog").get_by_label("Fit the picture").click()
    page.locator("#right").press("1")
    page.locator("#right").press("+")
    page.locator("#right .detail").evaluate("old => old.remove()")
    assert shows_the_lines(page, "#right")


def test_two_fingers_zoom_and_draw_no_box(visit, site):
    page = visit(site, "/?id=1&open=query", phone=True)
    expect(page.locator("#enlarged")).to_be_visible()
    (x, y), touch = spot(page, "#crop", 0.5, 0.5), page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 20), ("touchMove", 50), ("touchMove", 90), ("touchEnd", 0)):
        points = [{"x": x + way * reach, "y": y + way * reach} for way in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator("#crop.zoomed")).to_be_visible()
    assert "box" not in page.url


def test_a_hit_leads_to_its_other_pages(visit, site):
    page = visit(site)
    upload(page, drawing(3))
    card = page.locator("#matches .card", has_text="book.tif")
    expect(card.locator(".appearances button")).to_have_text(["2", "4"])
    card.get_by_role("button", name="Compare page 4").click()
    expect(page.locator(".stepper")).to_contain_text("Page 4 of 4")
    expect(page.locator("#right .shared")).to_have_count(1)
    page.get_by_role("button", name="Previous page").click()
    expect(page.locator("#compare-facts")).to_have_text("The query was not found on this page.")
    page.go_back()
    expect(page.locator("#compare")).to_be_hidden()


def test_a_page_as_the_query_finds_the_others_of_its_own_file(visit, site):
    page = visit(site)
    page.get_by_title("Search from book.tif").click()
    expect(page.locator(".notice")).to_contain_text("No match")
    page.locator("#query-pages input").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#matches .card", has_text="book.tif")).to_contain_text("page 4")


def test_a_clip_cropped_to_its_subject_is_searched_for_with_proof(visit, site, tmp_path):
    frames = [photo("gravel.png").resize((480, 320)) for _ in range(5)]
    for step, frame in enumerate(frames):
        frame.paste(photo("coffee.png").resize((210, 140)), (60 + 4 * step, 150))
    page = visit(site)
    page.set_input_files("#file", save_video(tmp_path / "cup.mp4", frames))
    expect(page.locator("#query-hint")).to_contain_text("similar motion")
    page.get_by_role("button", name="Crop to subject").click()
    expect(names(page, "matches")).to_have_text(["coffee.jpg", "scan.png"])


def test_a_video_shows_each_appearance_once(visit, site):
    page = visit(site)
    expect(page.locator(".card", has=page.locator(".video"))).to_contain_text("talk.mp4")
    upload(page, drawing(4))
    card = page.locator("#matches .card", has_text="talk.mp4")
    expect(card.locator(".video")).to_contain_text("Video")
    expect(card.locator(".appearances button")).to_have_text(["0:01.0", "0:04.0"])
    card.get_by_role("button", name="Compare 0:04.0").click()
    expect(page.locator("#sides")).to_contain_text("video at 0:04.0")
