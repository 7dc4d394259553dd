"""Long lists on the web page: their counts, the scroll, the focus, and a network that fails."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import lookalike

from pages import names, pixels, settled, upload
from pictures import drawing, save_drawings, trimmed
from support import serving, write_table

COUNT = 150


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two in three are shirts, and only the hats come in every size."""
    home = tmp_path_factory.mktemp("lists")
    lookalike.build(images := save_drawings(home / "all", range(COUNT)), home / "i", model="none")
    rows = [
        {
            "path": images / f"{n}.png",
            "kind": "shirt" if n % 3 else "hat",
            "size": "medium" if n % 3 else ("small", "large", "huge", "tiny")[n % 4],
            "tone": "pale" if n % 2 else "dark",
        }
        for n in range(COUNT)
    ]
    lookalike.learn(write_table(home / "labels.csv", rows), home / "i")
    with serving(home / "i") as address:
        yield address


@pytest.fixture
def page(visit, site):
    page = visit(site)
    expect(page.locator(".card")).to_have_count(60)
    return page


def facet(page, value):
    return page.locator(".facet .where", has_text=value)


def test_a_cut_list_says_that_it_is_cut(page):
    expect(page.locator("#status")).to_have_text("150 images, showing 1 to 60")
    facet(page, "shirt").click()
    page.get_by_role("button", name="Prefer pale").click()
    expect(page.locator("#status")).to_contain_text("The first 60 of 100 results")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#status")).to_have_text(re.compile("^100 results"))
    expect(page.locator(".more")).to_have_count(0)
    page.goto("/")
    page.get_by_label("Start at").fill("141")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("150 images, showing 141 to 150")


@pytest.mark.parametrize("phone", [False, True])
def test_new_results_arrive_in_sight(visit, site, phone):
    page = visit(site, phone=phone)
    acts = [
        lambda: page.locator(".like").last.click(),
        lambda: upload(page, drawing(999)),
        *([] if phone else [lambda: facet(page, "shirt").click()]),
    ]
    for act in acts:
        page.locator(".more").scroll_into_view_if_needed()
        expect(page.locator("#status")).not_to_be_in_viewport()
        act()
        expect(settled(page).locator("#results > *").first).to_be_in_viewport()
        expect(page.locator("#status")).to_be_in_viewport()
    expect(page.locator(".notice", has_text="No match")).to_be_in_viewport(ratio=1)


def test_back_and_a_reload_return_to_the_place(page):
    page.get_by_role("button", name="Show more").click()
    card = page.locator(".card .picture").nth(100)
    card.scroll_into_view_if_needed()
    place = card.bounding_box()
    card.click()
    expect(page.locator("#similar")).to_be_visible()
    for again in (page.go_back, page.reload):
        again()
        expect(card).to_be_focused()
        assert card.bounding_box() == place


def test_back_on_a_phone_closes_compare_and_keeps_the_search(visit, site):
    page, searches = visit(site, phone=True), []
    page.on("request", lambda request: "/search" in request.url and searches.append(request))
    upload(page, trimmed(drawing(7)))
    for close in (page.go_back, page.get_by_role("button", name="Close").tap):
        page.get_by_role("button", name="Compare").tap()
        expect(page.locator("#compare-facts")).to_contain_text("points agree")
        close()
        expect(page.locator("#compare")).to_be_hidden()
        expect(names(page, "matches")).to_have_text(["7.png"])
    assert len(searches) == 1
    page.go_back()
    expect(page.locator("#query")).to_be_hidden()


@pytest.mark.parametrize("path", ["/", "/?prefer=tone=pale"])
def test_show_more_keeps_the_grid_when_the_network_is_cut(visit, site, path):
    page = visit(site, path)
    expect(page.locator(".card")).to_have_count(60)
    page.context.set_offline(True)
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.locator(".card")).to_have_count(60)
    page.context.set_offline(False)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".card")).to_have_count(120)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_facets_stay_under_the_pointer(page):
    expect(facet(page, "tiny")).to_be_visible()
    places = {value: facet(page, value).bounding_box() for value in ("shirt", "pale")}
    facet(page, "shirt").click()
    expect(facet(page, "tiny")).to_have_text("tiny0")
    assert {value: facet(page, value).bounding_box() for value in places} == places
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".chip")).to_have_count(0)
    facet(page, "shirt").click()
    page.mouse.move(700, 400)
    expect(facet(page, "tiny")).to_have_count(0)


def test_open_facets_leave_the_results_in_sight_on_a_phone(visit, site):
    page = visit(site, "/?id=1", phone=True)
    settled(page).get_by_text("Filters", exact=True).tap()
    facet(page, "shirt").tap()
    expect(page.locator(".chip")).to_have_count(1)
    first = settled(page).locator(".card").first.bounding_box()
    assert 0 < first["y"] < page.locator("#filters").bounding_box()["y"] - 100


def test_the_focus_stays_in_the_results(page):
    page.locator(".picture").nth(30).focus()
    page.keyboard.press("Enter")
    expect(page.locator("#similar .picture").first).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".chip.like")).to_have_count(1)
    expect(settled(page).locator("#results :focus")).to_be_in_viewport()


def test_an_open_grid_follows_the_index(visit, folder, index):
    with serving(index) as address:
        page = visit(address)
        expect(page.locator("#status")).to_have_text("8 images")
        shutil.copy(folder / "0.png", folder / "again.png")
        lookalike.build(folder, index)
        expect(page.locator("#status")).to_have_text("9 images")
        expect(page.locator(".card")).to_have_count(9)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_doubtful_label_can_be_read(visit, site, scheme):
    page = visit(site, color_scheme=scheme, device_scale_factor=3)
    page.locator(".label").first.evaluate("label => label.className = 'label predicted doubtful'")
    shares = pixels(page, ".doubtful")[9:-9, 15:-15] / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    assert luminance.max() / luminance.min() >= 4.5
