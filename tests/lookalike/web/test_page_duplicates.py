"""Reviewing duplicates on the web page."""

import shutil

import pytest
from playwright.sync_api import expect

import lookalike

from pages import downloaded, settled
from pictures import WATERMARK_BOX, camera_exif, photo, save_drawings, watermark
from support import run, serving

TWINS = 30
PATH = "/?view=duplicates"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A group of three comes first, and then pairs of twins."""
    home = tmp_path_factory.mktemp("review")
    library = save_drawings(home / "library", range(TWINS))
    shutil.copytree(library, home / "old backup", copy_function=shutil.copy)
    (home / "web").mkdir()
    original = photo("coffee.png").resize((500, 400))
    original.save(library / "cup.jpg", quality=95, exif=camera_exif())
    original.resize((300, 240)).save(home / "web" / "small.jpg", quality=85)
    watermark(original).save(home / "web" / "marked.jpg", quality=85)
    lookalike.build(home, home / ".index", model="none")
    return home


@pytest.fixture(scope="module")
def site(home):
    with serving(home / ".index") as address:
        yield address


@pytest.fixture
def page(visit, site, home):
    (home / ".index" / "decisions.json").unlink(missing_ok=True)
    page = visit(site, PATH)
    expect(page.locator(".group")).to_have_count(20)
    return page


def file(page, name):
    return page.locator(".file", has=page.get_by_text(name, exact=True)).first


def test_each_file_says_what_it_is(page, home):
    kilobytes = round((home / "library" / "cup.jpg").stat().st_size / 1000)
    for words in ("Keep", str(home / "library"), "500 \u00d7 400", f"{kilobytes} KB", "2021-06-01"):
        expect(file(page, "cup.jpg")).to_contain_text(words)
    expect(file(page, "cup.jpg").locator(".reason")).to_contain_text("It has the")
    expect(file(page, "small.jpg").locator(".standing, .relation")).to_have_text(
        ["Spare", "same-picture"]
    )
    expect(file(page, "marked.jpg").locator(".standing, .relation")).to_have_text(
        ["Not spare", "edited"]
    )
    spare = lookalike.duplicates(home / ".index").spare
    space = f"{len(spare)} spare files take {sum(f.bytes for f in spare) / 1000:.0f} KB"
    expect(page.locator("#status")).to_have_text(f"31 groups, 0 decided. {space}.")


def test_any_two_are_compared_with_their_differences_marked(page):
    file(page, "small.jpg").get_by_role("button", name="Compare:").click()
    expect(page.locator("#compare-facts")).to_contain_text("only in size, format or compression")
    expect(page.locator("#right .differs")).to_have_count(0)
    choices = page.get_by_label("First file")
    choices.select_option(choices.locator("option", has_text="marked.jpg").get_attribute("value"))
    expect(page.locator("#compare-facts")).to_contain_text("1 place differs")
    whole, marked = (page.locator(f"#left {s}").bounding_box() for s in (".overview", ".differs"))
    found = [(marked[n] - whole[n]) * 500 / whole["width"] for n in "xy"]
    assert found == pytest.approx(WATERMARK_BOX[:2], abs=12)
    page.go_back()
    expect(page.locator("#compare")).to_be_hidden()
    expect(page.locator(".group")).to_have_count(20)


def test_the_keyboard_works_through_the_groups(page, home):
    groups = page.locator(".group")
    for key in ["ArrowDown", "ArrowDown", "ArrowRight", "k", "n", "n", "u", *"k" * 15]:
        page.keyboard.press(key)
    expect(page.locator("#status")).to_contain_text("17 decided")
    expect(groups).to_have_count(31)
    expect(groups.nth(1).locator(".kept")).to_contain_text("old backup")
    expect(groups.nth(2).locator("h2")).to_contain_text("Not duplicates")
    expect(groups.nth(3).locator(".kept")).to_contain_text("You chose to keep it")
    expect(groups.nth(18).locator(":focus")).to_be_in_viewport()
    listed = downloaded(page, "Download files to delete").decode().splitlines()
    assert str(home / "library" / "0.png") in listed
    assert not any(path.endswith("/1.png") for path in listed)
    printed = run("duplicates", "--index", home / ".index", "--spare")
    assert sorted(listed) == sorted(printed.stdout.splitlines())
    assert "17 decisions" in printed.stderr
    page.get_by_label("Show").select_option("undecided")
    expect(groups).to_have_count(14)


def test_another_file_is_kept_and_one_is_set_apart(page):
    file(page, "small.jpg").get_by_role("button", name="Keep this").click()
    expect(page.locator(".kept").first).to_contain_text("small.jpg")
    expect(file(page, "cup.jpg")).to_contain_text("Not spare")
    file(page, "marked.jpg").get_by_role("button", name="Not a copy").click()
    expect(page.locator(".group h2").first).to_contain_text("2 copies")
    page.reload()
    expect(file(page, "marked.jpg")).to_contain_text("You said that it is not a copy")
    for heading in ("3 copies", "1 spare"):
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".group h2").first).to_contain_text(heading)
    expect(page.locator(".kept").first).to_contain_text("cup.jpg")


def test_filters_narrow_the_groups_and_the_list(page, home):
    page.get_by_label("Relation").select_option("identical")
    expect(page.locator("#status")).to_contain_text("30 of 31 groups")
    page.get_by_label("Relation").select_option("")
    expect(page.locator("#status")).to_contain_text("31 spare files")
    for folder in (str(home / "web"), "web"):
        page.get_by_label("Folder").fill(folder)  # with no Enter
        assert downloaded(page, "Download files").decode() == f"{home / 'web' / 'small.jpg'}\n"
        expect(page.locator(".group")).to_have_count(1)


def test_a_slip_never_undoes_another_decision(page):
    second = page.locator(".group").nth(1)
    second.get_by_role("button", name="Not duplicates").dblclick(delay=150)
    expect(second.locator("h2")).to_contain_text("Not duplicates")
    page.locator(".picture").first.focus()
    page.keyboard.press("k")
    expect(page.locator(".decided")).to_have_count(2)
    page.keyboard.press("u")
    expect(page.locator(".decided h2")).to_contain_text(["Not duplicates"])
    expect(page.locator(".decided")).to_have_count(1)


def test_a_cut_network_loses_nothing_and_says_so(page):
    page.context.set_offline(True)
    page.get_by_role("button", name="More groups").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.get_by_role("button", name="Not duplicates").first.click()
    expect(page.locator(".group").first.get_by_role("alert")).to_contain_text("not saved")
    page.context.set_offline(False)
    page.get_by_role("button", name="More groups").click()
    expect(page.locator(".group")).to_have_count(31)
    expect(page.locator(".decided")).to_have_count(0)


def test_back_returns_to_the_group(page):
    page.get_by_role("button", name="More groups").click()
    (group := page.locator(".group").nth(25)).scroll_into_view_if_needed()
    place = group.bounding_box()
    page.get_by_role("link", name="Search").click()
    expect(page.locator(".card")).to_have_count(60)
    page.go_back()
    expect(page.locator(".group")).to_have_count(31)
    settled(page)
    assert group.bounding_box() == place


def test_it_fits_a_phone(visit, site):
    page = visit(site, PATH, phone=True)
    file(page, "marked.jpg").get_by_role("button", name="Compare:").tap()
    expect(page.locator("#compare-facts")).to_contain_text("1 place differs")
    for part in ("#left", "#right", "#compare-facts"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
