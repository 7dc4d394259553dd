"""A large file is decoded once for its thumbnails, and once for all the regions of a zoom."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookalike
from indexer.media import pages, previews
from indexer.store import previews as kept

from pictures import as_bytes, drawing


@pytest.fixture
def decodings(monkeypatch):
    sides, decode = [], pages.reduced_picture

    def counted(image, side, *rest):
        sides.append(side)
        return decode(image, side, *rest)

    monkeypatch.setattr(pages, "reduced_picture", counted)
    return sides


@pytest.fixture
def scan(folder, index):
    drawing(20, (2000, 1500)).save(path := folder / "scan.tif")
    lookalike.build(folder, index, detail="low")
    return path


def after_a_restart(index, path, *arguments, **options):
    previews.previews.cache_clear()
    with lookalike.open(index) as opened:
        return opened.preview(path, *arguments, **options)


def test_a_thumbnail_outlasts_the_process_but_not_its_file(scan, index, folder, decodings):
    sizes = [after_a_restart(index, scan, side) for side in (400, 400, 64)]
    assert [Image.open(io.BytesIO(each.jpeg)).width for each in sizes] == [400, 400, 64]
    assert ({each.size for each in sizes}, len(decodings)) == ({(2000, 1500)}, 1)
    after_a_restart(index, folder / "0.png")
    [stored] = index.glob(".previews/*/*")
    stored.write_bytes(stored.read_bytes()[:2000])
    assert after_a_restart(index, scan, 400) == sizes[0]

    drawing(21, (2000, 1500)).save(scan)
    assert after_a_restart(index, scan, 400) != sizes[0]
    lookalike.build(folder, index)
    assert not list(index.glob(".previews/*/*"))
    after_a_restart(index, scan)
    lookalike.remove(scan, index)
    assert not list(index.glob(".previews/*/*"))


def test_another_index_does_not_take_them_for_images(scan, index, tmp_path):
    after_a_restart(index, scan)
    assert lookalike.build(tmp_path, tmp_path / "other", model="none", detail="low").images == 9


def test_the_kept_thumbnails_are_bounded(scan, index, monkeypatch):
    monkeypatch.setattr(kept, "MOST_IN_A_FOLDER", 2)
    made = after_a_restart(index, scan)
    for page in range(5):
        kept.keep_preview(kept.IndexFolder(index), b"\x01" * 16, page, made)
    assert len(list(index.glob(".previews/01/*"))) == 2


def test_an_index_that_cannot_keep_them_still_shows_them(scan, index):
    (index / ".previews").write_text("in the way")
    assert Image.open(io.BytesIO(after_a_restart(index, scan, 200).jpeg)).size == (200, 150)


def test_panning_decodes_once(scan, index, decodings):
    previews.previews.cache_clear()
    with lookalike.open(index) as opened:
        for box in ((0, 0, 500, 400), (900, 700, 500, 400), (0, 0, 2000, 1500)):
            assert not opened.preview(scan, 500, box=box).missing
        with pytest.raises(lookalike.InputError, match="reaches outside"):
            opened.preview(scan, 500, box=(1900, 0, 500, 400))
    assert decodings == [2000]


@given(st.integers(0, 300), st.integers(0, 200), st.integers(16, 200), st.integers(1, 8))
def test_a_region_shows_its_own_pixels_however_the_file_is_turned(x, y, side, orientation):
    (exif := Image.Exif())[274] = orientation
    file, cache = as_bytes(drawing(1, (520, 500)), exif=exif), previews.Previews()
    wanted = pages.load_picture(file, 520).pixels[y : y + side, x : x + side]
    region = cache.named("file", file, 200, None, (x, y, side, side))
    shown = np.asarray(Image.open(io.BytesIO(region.jpeg)).convert("L"), float)
    assert np.abs(shown - np.asarray(Image.fromarray(wanted).convert("L"))).mean() < 4
