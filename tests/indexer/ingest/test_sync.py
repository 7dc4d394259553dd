"""The index follows its folders."""

import os
import shutil

import pytest
from PIL import Image

import lookalike
from indexer.ingest import adding, merging, sampling
from indexer.store.files import IndexFolder
from indexer.store.records import SourceFile, Stamp
from indexer.store.writer import open_writer

from pictures import drawing, save_drawings
from support import contents, counts, matches_of, needs_posix, results


def id_of(index, path):
    with lookalike.open(index) as opened:
        return opened.search(path)[0].id


def test_each_image_is_decoded_once_and_never_changed(tmp_path, index, decoded):
    images = save_drawings(tmp_path / "images", range(3))
    before = contents(images)
    assert counts(lookalike.build(images, index, model="none")) == {"added": 3}
    assert sorted(decoded) == sorted(map(str, before))
    assert contents(images) == before
    assert not (index / "staging").exists()


def test_a_run_with_nothing_changed_decodes_nothing(folder, index, decoded):
    (folder / "bad.jpg").write_bytes(b"no")
    lookalike.build(folder, index)
    os.utime(folder / "1.png", (1, 1))
    decoded.clear()
    for folders in (folder, []):
        assert counts(lookalike.build(folders, index)) == {"unchanged": 8, "failed": 1}
    assert decoded == []
    lookalike.build(folder, index, retry_failed=True)
    assert decoded == [str(folder / "bad.jpg")]


def test_additions_changes_moves_and_deletions(folder, index, decoded):
    ids = [id_of(index, folder / name) for name in ("1.png", "2.png")]
    save_drawings(folder, [8])
    drawing(30).save(folder / "1.png")
    os.renames(folder / "2.png", folder / "sub" / "renamed.png")
    (folder / "3.png").unlink()
    report = lookalike.build(folder, index)
    assert counts(report) == {"added": 1, "updated": 1, "moved": 1, "removed": 1, "unchanged": 5}
    assert sorted(decoded) == [str(folder / "1.png"), str(folder / "8.png")]
    assert [id_of(index, folder / name) for name in ("1.png", "sub/renamed.png")] == ids
    assert matches_of(index, 1) == matches_of(index, 3) == []
    assert matches_of(index, 30) == [str(folder / "1.png")]
    assert matches_of(index, 2) == [str(folder / "sub" / "renamed.png")]


def test_swapped_names_are_moves(folder, index, decoded):
    for old, new in (("0", "x"), ("1", "0"), ("x", "1")):
        os.rename(folder / f"{old}.png", folder / f"{new}.png")
    assert counts(lookalike.build(folder, index)) == {"moved": 2, "unchanged": 6}
    assert decoded == []
    assert matches_of(index, 0) == [str(folder / "1.png")]


def test_an_edit_that_keeps_size_and_time_is_noticed(folder, index):
    path = folder / "a.bmp"
    drawing(40).save(path)
    lookalike.build(folder, index)
    before = path.stat()
    drawing(41).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lookalike.build(folder, index).updated == 1


def test_an_image_that_turns_bad_leaves_and_can_return(folder, index):
    (folder / "1.png").write_bytes(b"")
    assert counts(lookalike.build(folder, index)) == {"removed": 1, "failed": 1, "unchanged": 7}
    assert matches_of(index, 1) == []
    assert counts(lookalike.build(save_drawings(folder, [1]), index)) == {
        "added": 1,
        "unchanged": 7,
    }
    assert lookalike.status(index).failed == []


def test_folders_not_named_stay_as_they_are(folder, index, tmp_path):
    (folder / "0.png").unlink()
    lookalike.build(save_drawings(tmp_path / "images2", [9]), index)
    assert matches_of(index, 0) == [str(folder / "0.png")]
    assert counts(lookalike.build([], index)) == {"removed": 1, "unchanged": 8}


@pytest.mark.parametrize("mount_point_stays", [False, True])
@pytest.mark.parametrize("through_parent", [False, True])
def test_an_unplugged_drive_never_empties_the_index(
    folder, index, tmp_path, mount_point_stays, through_parent
):
    save_drawings(tmp_path, [9])
    shutil.rmtree(folder)
    if mount_point_stays:
        folder.mkdir()
        (folder / "notes.txt").write_text("not an image")
    with pytest.raises(lookalike.SourceOfflineError, match="lookalike remove"):
        lookalike.build(tmp_path if through_parent else folder, index)
    assert lookalike.status(index).images == 8
    assert lookalike.remove(folder, index) == 8
    assert (lookalike.status(index).images, lookalike.status(index).sources) == (0, [])
    assert matches_of(index, 1) == []


@needs_posix
def test_images_behind_a_link_to_an_unplugged_drive_stay(folder, index, tmp_path):
    drive = save_drawings(tmp_path / "drive", [9])
    (folder / "link").symlink_to(drive)
    lookalike.build(folder, index)
    shutil.rmtree(drive)
    assert lookalike.build(folder, index).images == 9
    drive.mkdir()
    assert lookalike.build(folder, index).images == 9


def test_remove_takes_names_literally_and_all_or_none(folder, index):
    save_drawings(folder / "a%", [10])
    save_drawings(folder / "a%b", [11])
    lookalike.build(folder, index)
    with pytest.raises(lookalike.InputError, match="typo"):
        lookalike.remove([folder / "0.png", folder / "typo"], index)
    assert lookalike.remove([folder / "a%", folder / "0.png"], index) == 2
    assert lookalike.status(index).images == 8
    assert (folder / "0.png").exists()


@pytest.mark.parametrize("how", ["relocate", "index"])
def test_a_collection_and_its_index_can_move(folder, index, tmp_path, decoded, how):
    new = shutil.copytree(folder, tmp_path / "new")
    shutil.rmtree(folder)
    index = shutil.move(index, tmp_path / "moved index")
    if how == "relocate":
        with pytest.raises(lookalike.InputError, match="none of the files"):
            lookalike.relocate(folder, tmp_path, index)
        assert lookalike.relocate(folder, new, index) == 8
    else:
        assert counts(lookalike.build(new, index)) == {"moved": 8}
    assert matches_of(index, 5) == [str(new / "5.png")]
    assert counts(lookalike.build([], index)) == {"unchanged": 8}
    assert lookalike.status(index).sources == [str(new)]
    assert decoded == []


def test_batching_and_compaction_do_not_change_results(folder, index, tmp_path, monkeypatch):
    single = shutil.copytree(index, tmp_path / "single")
    save_drawings(folder, range(10, 14))
    (folder / "2.png").unlink()
    lookalike.build(folder, single)
    monkeypatch.setattr(adding, "COMMIT_ROWS", 1)
    lookalike.build(folder, index)
    assert (lookalike.status(single).segments, lookalike.status(index).segments) == (2, 5)
    expected = results(single, [1, 2, 11, 99])
    assert results(index, [1, 2, 11, 99]) == expected
    report = lookalike.compact(index)
    assert (report.segments, len(list((index / "data").iterdir()))) == (1, 3)
    assert report.bytes_freed > 0
    assert results(index, [1, 2, 11, 99]) == expected


def test_segments_merge_as_they_pile_up_within_a_size_limit(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(adding, "COMMIT_ROWS", 1)
    images = save_drawings(tmp_path / "images", range(20))
    lookalike.build(images, tmp_path / "a", model="none")
    assert lookalike.status(tmp_path / "a").segments <= 5
    monkeypatch.setattr(merging, "LARGEST_SEGMENT_BYTES", 100_000)
    lookalike.build(images, tmp_path / "b", model="none")
    assert lookalike.compact(tmp_path / "b").segments > 1
    assert max(p.stat().st_size for p in (tmp_path / "b" / "data").glob("*.arrays")) < 100_000
    assert results(tmp_path / "a", [3]) == results(tmp_path / "b", [3])


def test_a_growing_index_retrains_at_an_amortised_cost(tmp_path, index, decoded):
    images, retrained = tmp_path / "images", []
    for count in range(3, 25):
        new = range(count) if count == 3 else [count - 1]
        if lookalike.build(save_drawings(images, new), index, model="none").retrained:
            retrained.append(count)
    assert retrained == [6, 12, 24]
    assert len(decoded) < 3 * 24
    lookalike.build(images, tmp_path / "at once", model="none")
    assert results(index, [2, 23]) == results(tmp_path / "at once", [2, 23])


def test_retraining_waits_for_offline_sources(folder, index, tmp_path):
    fingerprint = lookalike.status(index).fingerprint
    away = folder.rename(tmp_path / "unplugged")
    more = save_drawings(tmp_path / "more", range(10, 20))
    report = lookalike.build(more, index)
    assert (report.added, report.retrained) == (10, False)
    assert "retraining waits" in report.notes[0]
    assert lookalike.status(index).fingerprint == fingerprint
    assert matches_of(index, 1) == [str(folder / "1.png")]
    away.rename(folder)
    assert lookalike.build(more, index).retrained
    assert matches_of(index, 1) == [str(folder / "1.png")]


@pytest.mark.parametrize("model", ["dinov2-small", "none"])
@pytest.mark.parametrize("count", [1, 3])
def test_tiny_collections(tmp_path, index, decoded, model, count):
    images = save_drawings(tmp_path / "images", range(count))
    lookalike.build(images, index, model=model)
    assert matches_of(index, 0) == [str(images / "0.png")]
    assert len(results(index, [50])) == count


@pytest.mark.parametrize("model", ["dinov2-small", "none"])
def test_blank_pages_index_and_do_not_stunt_the_vocabulary(tmp_path, index, decoded, model):
    (images := tmp_path / "images").mkdir()
    for shade in range(250, 256):
        Image.new("L", (300, 400), shade).save(images / f"blank{shade}.png")
    assert lookalike.build(images, index, model=model).added == 6
    with lookalike.open(index) as opened:
        hits = opened.search(images / "blank253.png")
    assert hits[0].path == str(images / "blank253.png")
    assert [hit.verdict for hit in hits] == ["similar"] * 6
    assert lookalike.build(save_drawings(images, [1]), index).retrained
    assert matches_of(index, 1) == [str(images / "1.png")]


def test_a_sample_smaller_than_the_collection(tmp_path, index, decoded, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_IMAGES", 4)
    # The number of words goes by an estimate of how many files can be read.
    monkeypatch.setattr(sampling, "vocabulary_size", lambda keypoints: 256)
    images = save_drawings(tmp_path / "images", range(10))
    lookalike.build(images, tmp_path / "clean", model="none")
    assert len(decoded) == 10
    for number in range(6):
        (images / f"bad{number}.jpg").write_bytes(b"x" * number)
    assert counts(lookalike.build(images, index, model="none")) == {"added": 10, "failed": 6}
    assert lookalike.status(index).fingerprint == lookalike.status(tmp_path / "clean").fingerprint


def test_a_stray_file_on_a_bare_mount_point_is_no_new_collection(folder, index):
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "folder.jpg").touch()
    with pytest.raises(lookalike.SourceOfflineError):
        lookalike.build(folder, index)
    report = lookalike.build(save_drawings(folder, range(10, 14)), index)
    assert counts(report) == {"added": 4, "removed": 8, "failed": 1}


@needs_posix
def test_a_folder_that_leaves_a_link_behind_is_not_indexed_twice(folder, index, tmp_path, decoded):
    folder.symlink_to(folder.rename(tmp_path / "new"))
    assert counts(lookalike.build(folder, index)) == {"unchanged": 8}
    assert matches_of(index, 1) == [str(tmp_path / "new" / "1.png")]


def test_a_few_copies_do_not_take_images_from_an_offline_folder(folder, index, tmp_path):
    shutil.rmtree(folder)
    assert counts(lookalike.build(save_drawings(tmp_path / "copies", [1, 2]), index)) == {
        "added": 2
    }
    assert len(matches_of(index, 1)) == 2


@needs_posix
def test_a_linked_file_stays_while_offline_and_goes_when_deleted(folder, index, tmp_path):
    drive = save_drawings(tmp_path / "drive", [9, 10])
    (folder / "link.png").symlink_to(drive / "9.png")
    lookalike.build(folder, index)
    away = drive.rename(tmp_path / "away")
    assert lookalike.build(folder, index).images == 9
    (away.rename(drive) / "9.png").unlink()
    assert lookalike.build(folder, index).images == 8


def test_changed_files_count_towards_retraining(folder, index):
    for seed in range(8):
        drawing(seed + 50).save(folder / f"{seed}.png")
    assert lookalike.build(folder, index).retrained


def test_files_that_keep_failing_do_not_keep_retraining(folder, index):
    for number in range(9):
        (folder / f"bad{number}.jpg").touch()
    lookalike.build(folder, index)
    assert not lookalike.build(folder, index, retry_failed=True).retrained


def test_a_backup_in_the_index_folder_is_someone_elses_file(folder, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "lookalike.sqlite.bak").write_text("precious")
    with pytest.raises(lookalike.InputError, match="not a Lookalike index"):
        lookalike.build(folder, tmp_path / "other", model="none")


def test_an_index_from_windows_is_relocated(folder, index):
    with open_writer(IndexFolder(index)) as writer:
        files = {}
        for image in writer.catalog.all_images():
            name = os.path.basename(image.file.path)
            files[image.id] = image.file._replace(path=f"Q:\\Scans\\images\\{name}")
        writer.catalog.repoint_images(files)
        writer.catalog.forget_sources(str(folder))
        writer.catalog.add_sources(["Q:\\Scans\\images"])
        writer.commit()
    assert lookalike.relocate("Q:\\Scans", folder.parent, index) == 8
    assert counts(lookalike.build([], index)) == {"unchanged": 8}


def test_training_beside_extraction_depends_on_neither_names_nor_workers(
    tmp_path, decoded, monkeypatch
):
    monkeypatch.setattr(sampling, "FEWEST_EARLY", 4)
    images = save_drawings(tmp_path / "images", range(24))
    files = [SourceFile(str(path), Stamp.of(path.stat())) for path in images.iterdir()]
    assert 12 <= len(sampling.early_files(files)) < 24
    lookalike.build(images, tmp_path / "one", model="none", workers=1)
    assert len(decoded) == 24
    for path in list(images.iterdir()):
        path.rename(images / f"renamed-{path.name}")
    lookalike.build(images, tmp_path / "other", model="none", workers=3)
    one, other = (lookalike.status(tmp_path / name) for name in ("one", "other"))
    assert (one.fingerprint, one.images) == (other.fingerprint, 24)
