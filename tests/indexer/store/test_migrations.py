"""Indexes that released versions wrote. scripts/make_format_fixture.py made them."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import tifffile
from PIL import Image

import lookalike
from indexer.detectors.boxes import overlaps
from indexer.sources.system import stamp_of
from indexer.store.files import FORMAT_VERSION, IndexFolder
from indexer.store.snapshot import Snapshot

from pictures import drawing, photo, save_drawings, save_video, slides, trimmed, with_cats
from support import FIXTURES, contents, counts, labels_of, matches_of, needs_posix

released = pytest.mark.parametrize("version", [1, 2])
upgraded = pytest.mark.parametrize("version", range(1, FORMAT_VERSION))


@pytest.fixture
def stored(version, index):
    """The fixture's folder. A copy of its index, whose images are nowhere, is in `index`."""
    shutil.copytree(FIXTURES / f"format-{version}" / "index", index)
    return FIXTURES / f"format-{version}"


def everything(index):
    """All that an index shows without its images."""
    with lookalike.open(index, workers=1) as opened:
        queries = [trimmed(drawing(seed)) for seed in (0, 4, 6)]
        hits = [opened.search(query, prefer="category=odd") for query in queries]
        hits += [opened.search(text="triangles"), opened.browse(where="contains!=sign").images]
        return hits, opened.facets(), list(lookalike.labels(index=index))


@pytest.mark.parametrize("version", [2])
def test_pages_tiles_members_keys_parts_and_decisions_are_kept(version, index):
    shutil.copytree(FIXTURES / f"format-{version}" / "more", index)
    assert lookalike.check(index).ok
    with lookalike.open(index) as opened:
        queries = drawing(41), photo("coffee.png").resize((300, 200)), drawing(43), drawing(44)
        hits = [opened.search(trimmed(query))[0] for query in queries]
        assert [(os.path.basename(hit.path), hit.page, hit.verdict) for hit in hits] == [
            ("book.tif", 1, "match"),
            ("strip.png", None, "match"),
            ("43.png", None, "match"),
            ("key:sku-1", None, "match"),
        ]
        assert np.min(hits[1].polygon, axis=0) == pytest.approx((1212, 110), abs=3)
        assert [hit.key for hit in opened.search(where="tags=blue")] == ["sku-1"]
        assert opened.search("key:sku-1")[0].relation == "identical"
        [book] = opened.search(where="contains=cat")
    assert (book.page, len(book.boxes["cat"])) == (2, 1)
    assert [group.keep for group in lookalike.duplicates(index).groups] == ["/collection/twin.png"]
    with lookalike.writer(index) as writer:
        writer.put("new", with_cats(10, [[40, 60, 200, 170]]))
    [new] = (found for found in lookalike.run_detector("cat", index)[0] if found.path == "key:new")
    assert overlaps(np.array([40, 60, 200, 170]), np.array(new.boxes))[0] > 0.7


@released
def test_an_index_of_every_released_format_opens_whole(stored, version, index, tmp_path, decoded):
    assert lookalike.check(index).ok
    status = lookalike.status(index)
    assert (status.images, status.segments, len(status.failed)) == (5, 2, 1)
    assert status.format_version == version
    with lookalike.open(index) as opened:
        for seed in (0, 2, 3, 4):
            hit, *others = opened.search(trimmed(Image.open(stored / "images" / f"{seed}.png")))
            assert [other.verdict for other in others] == ["similar"] * 4
            assert (hit.path, hit.verdict) == (f"/collection/{seed}.png", "match")
            assert np.array(hit.homography)[:2, 2] == pytest.approx((12, 10), abs=1)
        assert opened.search(trimmed(drawing(6)))[0].time == 0.5
        assert [hit.path for hit in opened.search(where="price=2..3")] == ["/collection/2.png"]
        assert (
            len(opened.search(where="contains!=sign")) == {1: 4, 2: 5}[version]
        )  # 1 left out videos.
        assert all(hit.explanation.text > -1 for hit in opened.search(text="triangles"))
    sources = [image.labels["category"].source for image in lookalike.labels(index=index)]
    assert sources == ["given"] * 3 + ["predicted"] * 2
    images = shutil.copytree(stored / "images", tmp_path / "images")
    lookalike.relocate("/collection", images, index)
    report = lookalike.build(save_drawings(images, [9]), index)
    assert (report.added, report.unchanged) == (1, 5)
    assert lookalike.compact(index).segments == 1


@pytest.mark.parametrize("read_only", [False, True])
@released
def test_reading_changes_nothing(stored, index, monkeypatch, read_only):
    before = contents(index)
    if read_only:
        monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anywhere.
    assert len(everything(index)[2]) == 5
    assert lookalike.check(index).ok
    assert contents(index) == before


@released
def test_an_upgrade_keeps_everything(stored, index):
    with lookalike.open(index) as earlier_reader:
        before, listed = everything(index), earlier_reader.browse()
        lookalike.run_detector("sign", index)  # a writer with nothing to do
        assert lookalike.status(index).format_version == FORMAT_VERSION
        assert everything(index) == before
        lookalike.compact(index)
        assert everything(index) == before
        assert earlier_reader.browse() == listed
        assert earlier_reader.refresh()
        assert earlier_reader.browse() == listed
    assert lookalike.check(index).ok


@released
def test_an_upgraded_index_has_the_layout_of_a_new_one(stored, index, tmp_path, decoded):
    def layout(path):
        with closing(sqlite3.connect(path / "lookalike.sqlite")) as catalog:
            columns = catalog.execute(
                'SELECT t.name, c.name, c.type, c.pk, c."notnull" '
                "FROM sqlite_master t LEFT JOIN pragma_table_info(t.name) c"
            ).fetchall()
            [(features,)] = catalog.execute("SELECT value FROM settings WHERE name = 'features'")
        with closing(Snapshot.open(IndexFolder(path))) as snapshot:
            arrays = snapshot.segments[0].arrays
            shapes = {name: (array.dtype, array.shape[1:]) for name, array in arrays.items()}
        return set(columns), json.loads(features), shapes

    lookalike.build(stored / "images", tmp_path / "new")
    lookalike.run_detector("sign", index)
    assert layout(index) == layout(tmp_path / "new")


@needs_posix
@upgraded
def test_a_kill_at_every_step_of_an_upgrade_loses_nothing(stored, version, index, steps, tmp_path):
    before, remains = everything(index), []

    def keep_what_a_kill_would_leave():
        remains.append(tmp_path / f"killed{len(remains)}")
        subprocess.run(["cp", "-R", index, remains[-1]], check=True)

    steps.append(keep_what_a_kill_would_leave)
    lookalike.compact(index)
    steps.clear()
    versions = [lookalike.status(broken).format_version for broken in remains]
    assert versions == sorted(versions)
    assert set(versions) == {version, FORMAT_VERSION}
    for broken in remains[:: len(remains) // 6]:
        assert (lookalike.check(broken).ok, everything(broken)) == (True, before)
        assert lookalike.compact(broken).segments == 1


@upgraded
def test_a_refused_command_does_not_upgrade(stored, version, index):
    with pytest.raises(lookalike.InputError):
        lookalike.remove("/nowhere", index)
    assert lookalike.status(index).format_version == version


@upgraded
def test_a_damaged_index_is_repaired_as_it_is_upgraded(stored, version, index, tmp_path, decoded):
    images = shutil.copytree(stored / "images", tmp_path / "images")
    with closing(sqlite3.connect(index / "lookalike.sqlite")) as catalog, catalog:
        for table in ("images", "sources", "problems"):  # `relocate` would upgrade it.
            moved = "CAST(replace(replace(path, '/', ?), ? || 'collection', ?) AS BLOB)"
            catalog.execute(f"UPDATE {table} SET path = {moved}", [os.sep, os.sep, str(images)])
    labels = labels_of(index)
    for path in (index / "data").glob("*.faiss"):
        path.write_bytes(b"")
    assert (lookalike.check(index).ok, lookalike.status(index).format_version) == (False, version)
    lookalike.build(index=index, repair=True)
    assert (lookalike.check(index).ok, labels_of(index)) == (True, labels)
    assert matches_of(index, 2) == [str(images / "2.png")]


@upgraded
def test_what_a_release_misread_is_read_again_once(stored, index, tmp_path, decoded):
    """The fixture's entries stand for misread files, which take their places under their stamps."""
    images = shutil.copytree(stored / "images", tmp_path / "images")
    planes = np.moveaxis(np.asarray(drawing(30), np.uint16) * 257, 2, 0)
    tifffile.imwrite(images / "0.png", planes, photometric="rgb", planarconfig="separate")
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9004] = "2002:01:01 10:00:00"
    drawing(2).save(images / "2.png", exif=exif.tobytes())
    save_video(images / "clip.mp4", slides([31]), mirrored=True)
    drawing(32).save(images / "empty.jpg", "PCX")
    with closing(sqlite3.connect(index / "lookalike.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE sources SET path = ?", [os.fsencode(images)])
        for path in images.iterdir():
            old, stamp = f"/collection/{path.name}".encode(), stamp_of(str(path), path.stat())
            catalog.execute(
                "UPDATE images SET (path, bytes, modified, changed) = (?, ?, ?, ?) WHERE path = ?",
                [os.fsencode(path), *stamp, old],
            )
            change = "UPDATE problems SET (path, stamp) = (?, ?) WHERE path = ?"
            catalog.execute(change, [os.fsencode(path), json.dumps(stamp), old])
    given = labels_of(index, "given")
    assert counts(lookalike.build(images, index)) == {"added": 1, "updated": 2, "unchanged": 3}
    assert (matches_of(index, 30), labels_of(index, "given")) == ([str(images / "0.png")], given)
    with lookalike.open(index) as opened:
        assert [hit.path for hit in opened.search(where="taken=2002")] == [str(images / "2.png")]
    assert counts(lookalike.build(images, index)) == {"unchanged": 6}
    assert lookalike.check(index).ok
