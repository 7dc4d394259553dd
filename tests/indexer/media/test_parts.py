"""The code above the readers sees only parts, so pages and tiles need only a reader."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import lookalike
from indexer.features import extract
from indexer.media.pages import load_picture
from indexer.media.parts import PartKind
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from search.verify.geometry import project

from pictures import drawing, save_drawings


@pytest.fixture
def book(folder, index, monkeypatch):
    """A file that is read as two pages, of which the second also has two tiles."""
    second = Image.new("RGB", (1024, 384))
    for left, seed in ((0, 21), (512, 22)):
        second.paste(drawing(seed).resize((512, 384)), (left, 0))
    parts = [
        (1, drawing(20), None),
        (2, second, None),
        (2, second, (0, 0, 512, 384)),
        (2, second, (512, 0, 512, 384)),
    ]
    read_parts = extract.read_parts

    def read_book(path, side, use, *rest):
        whole = read_parts(path, side, use, *rest)
        if not path.endswith("book.png"):
            return whole
        pictures = [(page, load_picture(image, side, box)) for page, image, box in parts]
        paged = [
            replace(p, part=replace(p.part, kind=PartKind.PAGE, page_or_time=n))
            for n, p in pictures
        ]
        return replace(whole, parts=list(map(use, paged)))

    monkeypatch.setattr(extract, "read_parts", read_book)
    drawing(20).save(folder / "book.png")
    lookalike.build(folder, index)
    return str(folder / "book.png")


def test_a_file_is_one_hit_in_the_coordinates_of_its_page(book, index):
    with lookalike.open(index) as opened:
        hit, *others = opened.search(drawing(22), 50)
        assert (len(opened), opened.browse().total, len(others)) == (9, 9, 8)
    assert (hit.path, hit.verdict, hit.size, hit.time, hit.moments) == (
        book,
        "match",
        (1024, 384),
        None,
        [],
    )
    assert np.min(hit.polygon, axis=0) == pytest.approx((512, 0), abs=2)
    assert np.max(hit.polygon, axis=0) == pytest.approx((1024, 384), abs=2)
    assert project(np.array(hit.homography), np.array([[127.5, 95.5]]))[0] == pytest.approx(
        (767.5, 191.5), abs=1
    )
    assert lookalike.duplicates(index).groups == []


def test_parts_outlast_merges_and_retraining(book, folder, index):
    def parts():
        with closing(Snapshot.open(IndexFolder(index))) as snapshot:
            positions = np.flatnonzero(snapshot.live & (snapshot.kinds == PartKind.PAGE))
            return [snapshot.part(position) for position in positions]

    before = parts()
    assert [(part.page_or_time, part.box[0]) for part in before] == [
        (1, 0),
        (2, 0),
        (2, 0),
        (2, 512),
    ]
    (folder / "0.png").unlink()
    lookalike.build(folder, index)
    lookalike.compact(index)
    assert parts() == before
    assert lookalike.build(save_drawings(folder, range(30, 40)), index).retrained
    assert parts() == before
