"""Changing the detail of an index, and what an upgrade does about pages and tiles."""

import sqlite3
from contextlib import closing

import pytest

import lookalike
from indexer.store import schema
from indexer.store.files import IndexFolder
from indexer.store.writer import open_writer

from pictures import camera_exif, drawing, photo, printed_page, save_drawings, save_pages
from support import counts, run


@pytest.fixture
def large(folder):
    printed_page([(photo("chelsea.png"), (900, 900, 200, 134))]).save(folder / "page.jpg")
    photo("china.jpg").resize((2000, 1400)).save(folder / "shot.jpg", exif=camera_exif(FNumber=4.0))
    return str(folder / "page.jpg"), str(folder / "shot.jpg")


def is_found(index):
    with lookalike.open(index) as opened:
        return bool(opened.search(photo("chelsea.png"), matches=True))


def test_a_change_of_detail_reads_only_the_files_that_it_changes(large, folder, index, decoded):
    page, shot = large
    lookalike.build(folder, index, detail="low")
    assert (lookalike.status(index).rows, is_found(index)) == (10, False)
    with lookalike.open(index) as opened:
        ids = {hit.path: hit.id for hit in opened.browse().images}
    steps = [(None, []), ("auto", [page]), ("auto", []), ("high", [shot]), ("low", [page, shot])]
    for detail, changed in steps:
        decoded.clear()
        report = lookalike.build(index=index, detail=detail)
        assert (sorted(decoded), report.updated, report.retrained) == (changed, len(changed), False)
        assert lookalike.status(index).detail == (detail or "low")
        assert is_found(index) == (detail in ("auto", "high"))
    with lookalike.open(index) as opened:
        assert {hit.path: hit.id for hit in opened.browse().images} == ids
    assert lookalike.status(index).rows == 10
    with pytest.raises(lookalike.InputError, match="auto"):
        lookalike.build(index=index, detail="fine")


def test_a_folder_that_is_left_out_gets_its_tiles_at_its_next_update(
    large, folder, index, tmp_path
):
    lookalike.build(folder, index, detail="low")
    report = lookalike.build(save_drawings(tmp_path / "more", [9]), index, detail="auto")
    assert not is_found(index) and "2 of the images may not have --detail auto" in report.notes[0]
    assert counts(lookalike.build(index=index)) == {"updated": 1, "unchanged": 10}
    assert is_found(index)


def test_an_image_whose_tiles_fail_stays_as_it_was(large, folder, index, monkeypatch):
    lookalike.build(folder, index, detail="low")

    def fail(*_):
        raise lookalike.ImageError("it took too long")

    with monkeypatch.context() as patch:
        patch.setattr("indexer.media.paging.with_tiles", fail)
        report = lookalike.build(index=index, detail="auto")
    assert (len(report.failed), report.removed, report.images) == (1, 0, 10)
    assert lookalike.build(index=index).updated == 1 and is_found(index)


def test_a_stopped_change_does_not_read_again_what_it_had_committed(
    folder, index, decoded, monkeypatch
):
    save_pages(folder / "book.tif", [drawing(20), drawing(21)])
    lookalike.build(folder, index)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("indexer.ingest.adding.merge_segments", lambda *_: 1 / 0)
        lookalike.build(index=index, detail="high")
    decoded.clear()
    lookalike.build(index=index)
    assert decoded == []


def test_tiles_outlast_merges_and_retraining(large, folder, index):
    lookalike.build(folder, index)
    rows = lookalike.status(index).rows
    (folder / "0.png").unlink()
    lookalike.build(folder, index)
    lookalike.compact(index)
    assert is_found(index) and lookalike.status(index).rows == rows - 1
    assert lookalike.build(save_drawings(folder, range(30, 40)), index).retrained
    assert is_found(index) and lookalike.status(index).rows == rows + 9


def as_upgraded(index):
    """As the migration leaves it: no detail has been chosen, and every image awaits its review."""
    with open_writer(IndexFolder(index)) as writer:
        connection = writer.catalog.connection
        connection.execute(schema.settings.delete().filter_by(name=schema.DETAIL))
        connection.exec_driver_sql("INSERT INTO outdated (image) SELECT id FROM images")
        writer.commit()


@pytest.mark.parametrize("choice", ["auto", "low"])
def test_an_upgraded_index_says_what_tiles_would_add_until_one_chooses(
    choice, large, folder, index
):
    lookalike.build(folder, index, detail="low")
    as_upgraded(index)
    assert "none for 2 of its large images" in run("status", "--index", index).stdout
    report = lookalike.build(index=index)
    assert not report.updated and "lookalike index --detail auto" in report.notes[0]
    assert lookalike.build(index=index, detail=choice).notes == lookalike.status(index).notes == []
    assert is_found(index) == (choice == "auto")


def test_an_upgraded_index_reads_the_pages_and_the_files_that_it_left_out(
    folder, index, monkeypatch
):
    book = save_pages(folder / "book.tif", [drawing(20), drawing(21)])
    paper = save_pages(folder / "paper.pdf", [drawing(22)])
    with monkeypatch.context() as earlier:
        earlier.setattr("indexer.media.pages.PAGED_FORMATS", ())
        earlier.setattr("indexer.media.formats.UNREAD_PICTURE_SUFFIXES", {".pdf"})
        assert counts(lookalike.build(folder, index)) == {"added": 1, "skipped": 1, "unchanged": 8}
    as_upgraded(index)
    assert counts(lookalike.build(index=index)) == {"added": 1, "updated": 1, "unchanged": 8}
    with lookalike.open(index) as opened:
        found = [opened.search(drawing(seed), matches=True)[0] for seed in (21, 22)]
    assert [(hit.path, hit.page) for hit in found] == [(book, 2), (paper, 1)]
    with closing(sqlite3.connect(index / "lookalike.sqlite")) as catalog:
        assert catalog.execute("SELECT count(*) FROM outdated").fetchone() == (0,)
