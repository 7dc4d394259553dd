"""PDFs, TIFFs of several pages and animations."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import lookalike
from indexer.errors import ImageError, InputError
from indexer.media import paging
from indexer.media.pages import load_picture
from indexer.media.pdf import MOST_PAGE_PIXELS
from indexer.media.reading import read_parts

from pictures import drawing, printed_page, save_pages


def pages_in(source, **options):
    return read_parts(source, 256, lambda picture: picture.part.page, **options).parts


def pdf_of(*objects, trailer=b""):
    """With no table of places, which a reader then makes for itself."""
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R" + trailer + b">>\n%%EOF\n"


def drawn_page(box=b"0 0 72 144", more=b""):
    """Its lower half is red."""
    ink = b"1 0 0 rg 0 0 72 72 re f"
    return (
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[%s]/Contents 4 0 R%s>>" % (box, more),
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(ink), ink),
    )


@pytest.mark.parametrize("suffix", [".pdf", ".tif", ".gif", ".png", ".webp", ".avif"])
def test_every_page_is_read_by_its_number(suffix, tmp_path):
    pages = [drawing(seed) for seed in range(3)]
    path = save_pages(tmp_path / f"book{suffix}", pages, duration=40, quality=95)
    assert pages_in(path) == pages_in((tmp_path / f"book{suffix}").read_bytes()) == [1, 2, 3]
    for number in (3, 1, 2):
        picture = load_picture(path, 256, page=number)
        assert (picture.part.page, picture.size) == (number, (256, 192))
        assert np.abs(picture.pixels - np.asarray(pages[number - 1], float)).mean() < 8
    with pytest.raises(InputError, match="no page 4: the file has pages 1 to 3"):
        load_picture(path, 256, page=4)


def test_a_still_has_no_page_but_a_pdf_of_one_page_has(tmp_path):
    assert pages_in(save_pages(tmp_path / "one.tif", [drawing(0)])) == [None]
    assert pages_in(save_pages(tmp_path / "one.pdf", [drawing(0)])) == [1]
    with pytest.raises(InputError, match="has only one"):
        load_picture(drawing(0), 256, page=2)


def test_an_animation_is_sampled_by_time_and_at_its_cuts(tmp_path):
    frames = [drawing(number // 12) for number in range(24)]
    for number, frame in enumerate(frames):
        frame.paste("white", (4 * number, 0, 4 * number + 40, 60))
    path = save_pages(tmp_path / "loop.png", frames, duration=100)
    assert pages_in(path) == [1, 6, 11, 13, 18, 23]


def test_a_pdf_is_drawn_upright_at_300_dots_an_inch():
    upright, turned = (
        load_picture(pdf_of(*drawn_page(more=more)), 600) for more in (b"", b"/Rotate 90")
    )
    assert (upright.size, turned.size) == ((300, 600), (600, 300))
    assert upright.pixels[[100, 500], 150].tolist() == [[255, 255, 255], [255, 0, 0]]
    assert turned.pixels[150, [500, 100]].tolist() == [[255, 255, 255], [255, 0, 0]]


def test_a_huge_pdf_page_stays_within_the_pixel_limit():
    picture = load_picture(pdf_of(*drawn_page(b"0 0 14400 14400")), 512)
    assert picture.size == (round(MOST_PAGE_PIXELS**0.5),) * 2


def test_locked_and_damaged_pdfs_are_reported(folder, index):
    lock = b"<</Filter/Standard/V 1/R 2/P -44/O<%s>/U<%s>>>" % (b"ab" * 32, b"cd" * 32)
    locked = pdf_of(*drawn_page(), lock, trailer=b"/Encrypt 5 0 R/ID[<00><00>]")
    (folder / "locked.pdf").write_bytes(locked)
    (folder / "torn.pdf").write_bytes(pdf_of(*drawn_page())[:60])
    first, second = lookalike.build(folder, index).failed
    assert "locked; save a copy with no password" in first.reason
    assert "truncated or damaged" in second.reason


def test_a_damaged_later_page_is_noted_and_the_rest_is_indexed(folder, index):
    path = folder / "book.tif"
    save_pages(path, [drawing(seed) for seed in (20, 21, 22)])
    path.write_bytes(path.read_bytes()[:-50_000])
    report = lookalike.build(folder, index)
    assert report.added == 1 and "without 1 of its pages, from page 3" in report.notes[0]
    with lookalike.open(index) as opened:
        assert [hit.page for hit in opened.search(drawing(21), matches=True)] == [2]


def test_a_long_file_has_fewer_tiles_a_page_and_a_longer_one_is_refused(tmp_path, monkeypatch):
    path = save_pages(tmp_path / "book.pdf", [printed_page([])] * 3)
    monkeypatch.setattr(paging, "MOST_ROWS", 21)
    assert read_parts(path, 256, lambda page: len(page.tiles), detail="auto").parts == [6] * 3
    monkeypatch.setattr(paging, "MOST_PAGES", 2)
    with pytest.raises(ImageError, match="limit of 2 pages"):
        pages_in(path)


def test_a_sample_comes_from_all_through_a_file(tmp_path):
    path = save_pages(tmp_path / "book.pdf", [drawing(seed) for seed in range(41)])
    assert pages_in(path) == list(range(1, 42))
    assert pages_in(path, sample=12) == [1, 21, 41]


def test_threads_can_read_pdfs_side_by_side(tmp_path):
    path = save_pages(tmp_path / "book.pdf", [drawing(seed) for seed in range(4)])

    def read(number):
        return load_picture(path, 256, page=1 + number % 4).pixels.tobytes()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, range(200))) == list(map(read, range(4))) * 50


def test_real_pdfs_are_all_read(data):
    for path in sorted((data / "more-formats" / "pdf").glob("*.pdf")):
        pages = read_parts(path, 256, lambda picture: picture.pixels.std())
        assert len(pages.parts) == {"multipage": 6, "cardinal": 4}.get(path.stem, 1)
        assert min(pages.parts) > 5 and not pages.unread


def test_the_caller_s_own_animation_is_the_frame_that_it_is_on(tmp_path):
    path = tmp_path / "loop.png"
    save_pages(path, [drawing(0), drawing(1)])
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        image.seek(1)
        assert np.array_equal(load_picture(image, 256).pixels, drawing(1))
        assert image.tell() == 1
