"""Single files and archives as sources."""

import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookalike
from indexer.access import archives
from indexer.access.names import PathSet
from indexer.ingest import adding
from indexer.sources import members
from indexer.sources.discover import list_files

from pictures import (
    as_bytes,
    drawing,
    drawn_members,
    invoice,
    packed,
    rescan,
    save_archive,
    save_drawings,
    save_video,
    slides,
)
from support import contents, counts, labels_of, matches_of, needs_posix, results, run, write_table

KINDS = ["shard.zip", "shard.tar", "shard.tar.gz"]

pytestmark = pytest.mark.usefixtures("decoded")


def build(source, index, **options):
    return lookalike.build(source, index, model="none", **options)


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_gives_what_its_folder_gives(name, folder, index, tmp_path):
    shard = save_archive(tmp_path / "data" / name, drawn_members(range(8), "./a/"))
    before = contents(shard.parent)
    other = tmp_path / "other"
    assert counts(build(shard, other)) == {"added": 8}
    assert results(other, [0, 5]) == results(index, [0, 5])
    assert contents(shard.parent) == before
    with lookalike.open(other) as opened:
        [hit] = opened.search(member := str(shard / "a" / "3.png"), 1)
    assert (hit.path, hit.relation, hit.confirmed) == (member, "identical", True)
    assert hit.read() == (folder / "3.png").read_bytes()


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_is_followed(name, tmp_path, index, decoded, monkeypatch):
    shard = save_archive(
        tmp_path / name, drawn_members(range(6)) | {"0.cls": b"7", "bad.jpg": b"x"}
    )
    build(shard, index)
    with monkeypatch.context() as patch:
        patch.setattr(members, "list_archive", lambda *_: pytest.fail("it was opened"))
        assert counts(lookalike.build(index=index)) == {"unchanged": 6, "skipped": 1, "failed": 1}
    changed = drawn_members([9, 3, 2, 1]) | {"moved/4.png": as_bytes(drawing(4))}
    save_archive(shard, changed | {"1.png": as_bytes(drawing(11))})
    decoded.clear()
    expected = {"added": 1, "updated": 1, "moved": 1, "removed": 2, "unchanged": 2}
    assert (counts(lookalike.build(index=index)), len(decoded)) == (expected, 2)
    with lookalike.open(index) as opened:
        assert {hit.read() for hit in opened.browse().images} == {
            as_bytes(drawing(seed)) for seed in (9, 3, 2, 11, 4)
        }
    lookalike.remove(shard / "2.png", index)
    assert counts(lookalike.build(index=index)) == {"added": 1, "unchanged": 4}


@pytest.mark.parametrize("name", KINDS)
def test_a_member_is_never_read_from_the_place_of_another(name, tmp_path, index):
    build(shard := save_archive(tmp_path / name, drawn_members([1])), index)
    save_archive(shard, drawn_members([0, 1]))
    with lookalike.open(index) as opened, pytest.raises(lookalike.ImageError, match="has changed"):
        opened.image(1).read()


def test_a_stopped_build_goes_on(tmp_path, index, decoded, monkeypatch):
    build(save_drawings(tmp_path / "first", range(20, 30)), index)
    shard = save_archive(tmp_path / "shard.tar", drawn_members(range(6)))
    monkeypatch.setattr(adding, "COMMIT_ROWS", 2)
    decoded.clear()

    def stop(progress):
        if progress.stage == "Indexing" and progress.done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(shard, index, progress=stop)
    assert counts(build(shard, index)) == {"added": 4, "unchanged": 2}


@pytest.mark.parametrize("name", KINDS)
def test_a_cut_or_missing_archive_deletes_nothing(name, tmp_path, index):
    build(shard := save_archive(tmp_path / name, drawn_members(range(6))), index)
    whole = shard.read_bytes()
    shard.write_bytes(whole[: len(whole) // 1024 * 512])
    [problem] = (report := lookalike.build(index=index)).failed
    assert (problem.path, report.images) == (str(shard), 6)
    assert "truncated or damaged" in problem.reason
    shard.unlink()
    with pytest.raises(lookalike.SourceOfflineError, match="is missing"):
        lookalike.build(index=index)
    (tmp_path / f"new-{name}").write_bytes(whole)
    assert lookalike.relocate(shard, tmp_path / f"new-{name}", index) == 6
    assert counts(lookalike.build(index=index)) == {"unchanged": 6}
    assert matches_of(index, 2) == [str(tmp_path / f"new-{name}" / "2.png")]


def test_a_tar_that_is_cut_between_members_is_noticed(tmp_path, index):
    build(shard := save_archive(tmp_path / "shard.tar", drawn_members(range(3))), index)
    [*_, last] = list_files(str(shard))[0]
    shard.write_bytes(shard.read_bytes()[: last.place.steps[0].offset - 512])
    assert counts(lookalike.build(index=index)) == {"unchanged": 2, "failed": 1}


def test_shards_in_a_folder_are_read_and_a_backup_among_pictures_is_not(folder, index, tmp_path):
    backup = save_archive(folder / "backup.zip", drawn_members([20]))
    assert "name it" in lookalike.build(folder, index).skipped[0].reason
    assert counts(lookalike.build(backup, index)) == {"added": 1}
    assert counts(lookalike.build(folder, index)) == {"unchanged": 9}

    for seed in (30, 31):
        save_archive(tmp_path / "shards" / f"{seed}.tar", drawn_members([seed]))
    assert counts(lookalike.build(tmp_path / "shards", index)) == {"added": 2}
    save_drawings(tmp_path / "shards", [33])
    save_archive(tmp_path / "shards" / "32.tar", drawn_members([32]))
    (tmp_path / "shards" / "30.tar").unlink()
    report = lookalike.build(tmp_path / "shards", index)
    assert counts(report) == {"added": 2, "removed": 1, "unchanged": 1}


@pytest.mark.parametrize("outer", KINDS)
def test_archives_nest_two_deep(outer, tmp_path):
    inner = {name: packed(name, drawn_members([n])) for n, name in enumerate(KINDS)}
    inner["deep.zip"] = packed(".zip", {"deeper.zip": packed(".zip", drawn_members([5]))})
    shard = save_archive(tmp_path / outer, inner | {"broken.zip": b"PK\3\4 and no more"})
    files, failed = list_files(str(shard))
    assert {file.path: file.source.open().read() for file in files} == {
        str(shard / name / f"{n}.png"): as_bytes(drawing(n)) for n, name in enumerate(KINDS)
    }
    assert [problem.path for problem in failed] == [
        str(shard / "broken.zip"),
        str(shard / "deep.zip" / "deeper.zip"),
    ]


def test_odd_members_are_reported(tmp_path, index, monkeypatch):
    picture = as_bytes(drawing(0))
    monkeypatch.setattr(archives, "MOST_MEMBER_BYTES", 2 * len(picture))
    odd = {"../out.png": picture, "__MACOSX/._a.png": b"x", "big.png": 3 * picture}
    shard = save_archive(tmp_path / "shard.zip", odd | {"/é 1.png": picture, "bare": picture})
    with zipfile.ZipFile(shard, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("other.png", picture)
    report = build(shard, index)
    assert matches_of(index, 0) == [str(shard / "bare"), str(shard / "é 1.png")]
    reasons = " ".join(problem.reason for problem in report.failed + report.skipped)
    for words in ("leads out", "system folder", "over the limit", "other than deflate"):
        assert words in reasons


@pytest.mark.parametrize("name", ["bomb.zip", "bomb.tar.gz"])
def test_an_archive_that_grows_too_much_is_refused(name, tmp_path, index, monkeypatch):
    monkeypatch.setattr(archives, "_FREE_GROWTH_BYTES", 0)
    shard = save_archive(tmp_path / name, {"a.png": bytes(5_000_000)})
    with pytest.raises(lookalike.InputError, match="would unpack to over 100 times its size"):
        build(shard, index)


def test_the_second_look_videos_and_labels_work_in_an_archive(tmp_path, index):
    save_video(tmp_path / "clip.mp4", slides([1, 2]))
    held = {f"bills/{seed}.png": as_bytes(invoice(seed)) for seed in range(3)}
    shard = save_archive(
        tmp_path / "s.zip", held | {"clips/c.mp4": (tmp_path / "clip.mp4").read_bytes()}
    )
    build(shard, index)
    with lookalike.open(index) as opened:
        [hit] = opened.search(rescan(invoice(1)), matches=True)
        assert (hit.path, hit.confirmed) == (str(shard / "bills" / "1.png"), True)
        assert opened.search(drawing(2), 1)[0].time == pytest.approx(1, abs=0.6)
        assert opened.browse(where="folder=clips").total == 1
    rows = [{"path": "s.zip/bills/0.png", "note": "a"}, {"path": "bills/1.png", "note": "b"}]
    lookalike.learn(write_table(tmp_path / "labels.csv", rows), index)
    assert sorted(own["note"] for own in labels_of(index).values()) == ["a", "b"]


def test_leaks_are_found_in_an_archive_and_no_member_is_spare(folder, index, tmp_path):
    shard = save_archive(tmp_path / "test" / "0.tar", drawn_members([3, 40]))
    save_drawings(shard.parent, [41])
    [group] = lookalike.duplicates(index, against=shard.parent).groups
    assert group.paths == [str(shard / "3.png"), str(folder / "3.png")]
    lookalike.build(shard, index)
    report = lookalike.duplicates(index)
    assert ([group.keep for group in report.groups], report.spare) == ([str(folder / "3.png")], [])
    lookalike.write_duplicates(tmp_path / "page.html", report.groups)
    assert (tmp_path / "page.html").read_text().count("data:image/jpeg") == 2


def test_a_check_for_leaks_names_a_shard_that_is_cut_short(folder, index, tmp_path):
    shard = save_archive(tmp_path / "test" / "cut.zip", drawn_members([3, 4]))
    shard.write_bytes(shard.read_bytes()[:-200])
    with pytest.raises(lookalike.InputError, match=r"cut\.zip: the archive is truncated"):
        lookalike.duplicates(index, against=shard)
    save_archive(shard.with_name("whole.zip"), drawn_members([30]))
    said = run("duplicates", "--index", index, "--against", shard.parent).stderr
    assert "Not checked, so there may be more: 1 file." in said


def test_single_files(tmp_path, index):
    images = save_drawings(tmp_path / "images", range(4))
    assert counts(build([images / "0.png", images / "1.png"], index)) == {"added": 2}
    (images / "0.png").unlink()
    Image.open(images / "2.png").rotate(180).save(images / "1.png")
    assert counts(lookalike.build(index=index)) == {"updated": 1, "removed": 1}
    assert lookalike.status(index).sources == [str(images / "1.png")]
    assert counts(lookalike.build(images, index)) == {"added": 2, "unchanged": 1}
    images.rename(tmp_path / "away")
    with pytest.raises(lookalike.SourceOfflineError):
        lookalike.build(index=index)


@needs_posix
def test_a_link_tells_the_kind_of_a_file_with_no_suffix(tmp_path, index):
    (tmp_path / "blob").write_bytes(packed(".zip", drawn_members([0])))
    os.symlink("blob", tmp_path / "data.zip")
    build(tmp_path / "data.zip", index)
    assert counts(lookalike.build(index=index)) == {"unchanged": 1}
    assert matches_of(index, 0) == [str(tmp_path / "data.zip" / "0.png")]


PATHS = st.lists(st.sampled_from(["a", "b", "ab"]), max_size=3).map(lambda n: "/" + "/".join(n))


@given(st.lists(PATHS, max_size=4), PATHS, st.sampled_from(["", "s3://bucket"]))
def test_a_path_lies_in_the_folders_that_it_begins_with(folders, path, store):
    folders, path = [store + folder for folder in folders], store + path
    expected = {f for f in folders if (path + "/").startswith(f.rstrip("/") + "/")}
    assert set(PathSet(folders).around(path)) == expected
