"""Small pictures on large pages, in both directions, and files with several pages."""

import re
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import lookalike
from indexer.features.quotas import tile_quotas
from indexer.media.pages import load_picture
from indexer.media.tiles import tile_boxes, with_tiles
from search.verify.geometry import project

from pictures import drawing, invoice, photo, printed_page, save_pages, trimmed, watermark
from support import json_lines, run

SIZE = (2000, 2800)
SECOND_TILE = tile_boxes(SIZE)[1]
PLACES = {
    "chelsea.png": (1500, 2300, 180, 120),
    # Wider than the overlap, so that it is whole in no tile.
    "coffee.png": (SECOND_TILE[0] - 150, 100, 480, 320),
    "astronaut.png": (300, 1400, 380, 380),
}


def corners(box):
    x, y, width, height = box
    return np.array([[x, y], [x + width, y + height]], float)


def extent(points):
    return np.array([np.min(points, axis=0), np.max(points, axis=0)])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A page, another with the same banner, a strip, a book, and a watermarked photo."""
    root = tmp_path_factory.mktemp("archive")
    (images := root / "images").mkdir()
    banner = drawing(50, (800, 800)), (1150, 900, 800, 800)
    printed_page([banner, *((photo(n), box) for n, box in PLACES.items())]).save(
        images / "page.jpg"
    )
    printed_page([banner], seed=1).save(root / "another.jpg")
    marked = watermark(photo("china.jpg")), (700, 700, 600, 480)
    printed_page([marked], seed=2).save(images / "marked.jpg")
    panels = [(drawing(n, (512, 384)), (40, 100 + 900 * (n - 60), 600, 450)) for n in range(60, 66)]
    printed_page(panels, (700, 6000), 3).save(images / "strip.png")
    logo = [(photo("flower.jpg"), (200, 300, 360, 240))]
    pages = [printed_page(logo * (n != 1), (1400, 1800), 10 + n) for n in range(8)]
    save_pages(images / "book.pdf", pages)
    photo("flower.jpg").resize((150, 100)).save(images / "tiny flower.jpg", quality=40)
    lookalike.build(images, root / "index")
    return root


@pytest.fixture(scope="module")
def opened(archive):
    with lookalike.open(archive / "index") as index:
        yield index


@pytest.mark.parametrize("name", PLACES)
def test_a_small_picture_finds_its_page_in_the_coordinates_of_that(name, opened):
    query = photo(name)
    hit, *others = opened.search(query, 50)
    assert hit.path.endswith("page.jpg") and len(others) == len(opened) - 1 == 4
    assert (hit.relation, hit.size, hit.page) == ("edited", SIZE, None)
    assert not any(other.verdict == "match" for other in others)
    assert extent(hit.polygon) == pytest.approx(corners(PLACES[name]), abs=5)
    landed = project(np.array(hit.homography), corners((0, 0, *query.size)))
    assert landed == pytest.approx(corners(PLACES[name]), abs=5)
    pairs = np.array(hit.correspondences)
    assert project(np.array(hit.homography), pairs[:, :2]) == pytest.approx(pairs[:, 2:], abs=8)


def test_a_panel_finds_its_strip_even_in_a_mirror(opened):
    [hit] = opened.search(drawing(64, (512, 384)).transpose(Image.FLIP_LEFT_RIGHT), matches=True)
    assert hit.mirrored and extent(hit.polygon) == pytest.approx(
        corners((40, 3700, 600, 450)), abs=5
    )


def snap(picture):
    table = np.asarray(photo("coins.png").resize((800, 600)))
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    landed = np.float32([[230, 130], [600, 170], [560, 490], [200, 440]])
    transform = cv2.getPerspectiveTransform(square * np.float32(picture.size), landed)
    options = {"dst": table.copy(), "borderMode": cv2.BORDER_TRANSPARENT}
    return cv2.warpPerspective(np.asarray(picture), transform, (800, 600), **options)


def test_a_snap_is_proven_by_a_look_at_its_place_and_a_copy_even_offline(archive, opened, tmp_path):
    query = snap(photo("astronaut.png"))
    [hit] = opened.search(query, matches=True)
    assert hit.confirmed and hit.path.endswith("page.jpg")
    landed = project(np.array(hit.homography), np.array([[230.0, 130], [560, 490]]))
    assert landed == pytest.approx(corners(PLACES["astronaut.png"]), abs=5)
    index = shutil.copytree(archive / "index", tmp_path / "index")
    lookalike.relocate(
        archive / "images", shutil.copytree(archive / "images", tmp_path / "gone"), index
    )
    shutil.rmtree(tmp_path / "gone")
    with lookalike.open(index) as offline:
        [hit] = offline.search(photo("astronaut.png"), matches=True)
        assert hit.path == str(tmp_path / "gone" / "page.jpg") and not hit.confirmed


def test_the_one_picture_on_blank_paper_gets_the_features_that_the_paper_leaves():
    (plate := Image.new("RGB", (2000, 2800), "white")).paste(drawing(42), (900, 1200))
    tiles = with_tiles(load_picture(plate, 512), lambda side: load_picture(plate, side)).tiles
    assert (
        max(quotas.max() for quotas in tile_quotas(tiles, 500)) > 3 * 500 / 16**2
    )  # the mean quota of a cell


def test_a_shared_banner_watermark_or_typeface_is_no_match(archive, opened):
    assert not opened.search(archive / "another.jpg", matches=True)
    assert not opened.search(watermark(photo("rocket.jpg")), matches=True)
    assert not opened.search(printed_page([], seed=9).crop((0, 0, 600, 500)), matches=True)
    assert len(opened.search(watermark(photo("china.jpg")), matches=True)) == 1


def test_a_passage_finds_its_page(archive, opened):
    [hit] = opened.search(
        Image.open(archive / "images" / "page.jpg").crop((40, 2000, 700, 2500)), matches=True
    )
    assert extent(hit.polygon) == pytest.approx(corners((40, 2000, 660, 500)), abs=5)


def test_a_page_finds_the_small_pictures_on_it(archive, photos, photo_index):
    with lookalike.open(photo_index) as index:
        hits = index.search(archive / "images" / "page.jpg", matches=True)
    places = {str(photos / f"{name[:-4]}.jpg"): box for name, box in PLACES.items()}
    assert {hit.path for hit in hits} == set(places)
    for hit in hits:
        landed = project(np.linalg.inv(hit.homography), corners((0, 0, *hit.size)))
        assert landed == pytest.approx(corners(places[hit.path]), abs=5)
        assert hit.copy and extent(hit.polygon) == pytest.approx(corners((0, 0, *hit.size)), abs=2)


def test_a_book_is_one_hit_with_its_other_pages_and_crowds_out_no_other(opened):
    hits = {hit.path[-8:]: hit for hit in opened.search(photo("flower.jpg"), 2, matches=True)}
    book = hits["book.pdf"]
    assert len(hits) == 2 and sorted([book.page, *book.pages]) == [1, 3, 4, 5, 6, 7, 8]
    assert book.size == (1400, 1800) and book.time is None


def test_a_picture_is_followed_through_all_the_pages_of_a_long_file(folder, index):
    pages = [drawing(100 + number, (400, 300)) for number in range(70)]
    for page in pages[2:]:
        page.paste(photo("astronaut.png").resize((150, 150)), (20, 20))
    save_pages(folder / "long.tif", pages)
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        [hit] = opened.search(photo("astronaut.png"), matches=True)
    assert sorted([hit.page, *hit.pages]) == list(range(3, 71))


def test_a_box_on_an_indexed_page_finds_the_other_pages_of_its_own_file(archive, opened):
    hits = opened.search(archive / "images" / "book.pdf", page=3, box=(200, 300, 360, 240))
    assert (hits[0].relation, hits[0].page, hits[0].pages) == ("identical", 3, [1, 4, 5, 6, 7, 8])
    assert len({hit.path for hit in hits}) == len(hits) == 5


def test_a_long_query_finds_every_copy_of_its_first_page(folder, index, tmp_path):
    for number in range(4):
        invoice(1).save(folder / f"copy{number}.pdf", resolution=100, title=str(number))
    lookalike.build(folder, index)
    pages = [invoice(1), *[drawing(30)] * 60]
    pages[0].save(tmp_path / "long.pdf", save_all=True, append_images=pages[1:], resolution=100)
    with lookalike.open(index) as opened:
        assert len(opened.search(tmp_path / "long.pdf", matches=True)) == 4


def test_tiles_and_pages_show_in_no_count_or_list(archive, opened):
    index, names = archive / "index", {path.name for path in (archive / "images").iterdir()}
    status = lookalike.status(index)
    assert len(opened) == opened.browse().total == status.images == 5 < 50 < status.rows
    assert (
        len(list(lookalike.labels(index=index))) == len(opened.search(where="width>0", top=99)) == 5
    )
    pairs = list(opened.pairs(20))
    assert len(set(pairs)) == len(pairs) > 0
    assert all(one != other and {one, other} <= names for one, other in pairs)
    assert all(len(set(group.paths)) == len(group.paths) for group in opened.duplicates())


def test_a_report_shows_the_region_enlarged_beside_its_page(archive, opened, tmp_path):
    query = photo("chelsea.png")
    lookalike.write_report(tmp_path / "a.html", [lookalike.Result(query, opened.search(query, 1))])
    drawn = re.findall(
        r'<image width="([\d.]+)" height="([\d.]+)"', (tmp_path / "a.html").read_text()
    )
    _, enlarged, whole = np.array(drawn, float)
    assert tuple(whole) == SIZE and enlarged == pytest.approx((234, 174), abs=8)


@pytest.mark.parametrize("suffix", [".pdf", ".tif", ".gif"])
def test_a_file_with_pages_is_searched_for_by_one_of_them(suffix, folder, index, tmp_path):
    book = save_pages(tmp_path / f"book{suffix}", [trimmed(drawing(seed)) for seed in (3, 5, 20)])
    for options, seed in (((), 3), (("--page", 2), 5)):
        [line] = json_lines("search", book, "--index", index, "--matches", *options)
        assert [(h["path"], h["page"]) for h in line["hits"]] == [
            (str(folder / f"{seed}.png"), None)
        ]
    refused = run("search", book, "--index", index, "--page", 4)
    assert refused.returncode == 1 and "pages 1 to 3" in refused.stderr
    shutil.copy(book, folder)
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        own, other = opened.search(book, page=2, matches=True)
    assert (own.relation, own.page, other.path) == ("identical", 2, str(folder / "5.png"))
    assert "on page 2" in run("search", folder / "5.png", "--index", index).stdout


def test_books_that_share_a_cover_match_on_it_and_are_no_copies(folder, index, tmp_path):
    first = save_pages(folder / "first.pdf", [drawing(seed) for seed in (20, 21, 22)])
    (tmp_path / "new").mkdir()
    second = save_pages(tmp_path / "new" / "second.pdf", [drawing(seed) for seed in (20, 23, 24)])
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        [hit] = opened.search(second, matches=True)
    assert (hit.path, hit.page, hit.relation) == (first, 1, "edited")
    report = lookalike.duplicates(index, against=tmp_path / "new")
    assert (len(report.groups), len(report.near_misses)) == (0, 1)
    lookalike.build(tmp_path / "new", index)
    assert lookalike.duplicates(index).groups == []


def test_a_blank_first_page_makes_no_copy_and_a_search_says_so(folder, index):
    (blank := Image.new("RGB", (256, 192), "white")).save(folder / "blank.png")
    book = save_pages(folder / "book.tif", [blank, drawing(20)])
    lookalike.build(folder, index)
    assert lookalike.duplicates(index).groups == []
    assert (
        "It is blank, and so proves nothing. Try --page."
        in run("search", book, "--index", index).stdout
    )


def test_a_pdf_is_spare_only_beside_its_very_bytes_and_makes_no_picture_spare(folder, index):
    pages = [drawing(20), drawing(21)]
    save_pages(folder / "a.pdf", pages, title="One")
    save_pages(folder / "b.pdf", pages, title="Another")
    save_pages(folder / "c.pdf", [drawing(0).resize((512, 384))])
    twin = shutil.copy(save_pages(folder / "d.pdf", [drawing(22)]), folder / "d again.pdf")
    lookalike.build(folder, index)
    report = lookalike.duplicates(index)
    assert (len(report.groups), [file.path for file in report.spare]) == (3, [str(twin)])
