"""The files and names that people really have."""

import ctypes
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

import lookalike
from indexer.ingest import adding
from indexer.sources.discover import list_images
from indexer.sources.system import reason_to_hide

from pictures import drawing, photo, save_drawings
from support import (
    COMMAND,
    counts,
    json_lines,
    limited,
    matches_of,
    needs_linux,
    needs_posix,
    results,
)


def reasons(problems):
    return {Path(problem.path).name: problem.reason for problem in problems}


@needs_posix
def test_every_file_is_accounted_for_and_bad_ones_shift_nothing(folder, index, tmp_path):
    photo("china.jpg").save(folder / "half.jpg")
    os.truncate(folder / "half.jpg", (folder / "half.jpg").stat().st_size // 2)
    (folder / "empty.jpg").touch()
    (folder / "page.jpg").write_text("<!DOCTYPE html><html>404</html>")
    (folder / "notes.txt").write_text("BMW service dates, and other notes")
    drawing(20).save(folder / "shot.NEF", "TIFF")
    (folder / "logo.svg").write_text("<svg/>")
    shutil.copy(folder / "0.png", folder / ".hidden.png")
    (folder / "._0.png").write_bytes(b"\0\5\26\7")
    os.mkfifo(folder / "pipe.jpg")
    inside = folder / "index"
    for _ in range(2):
        report = lookalike.build(folder, inside, model="none")
        for seen in (report, lookalike.status(inside)):
            failed, skipped = reasons(seen.failed), reasons(seen.skipped)
            assert (len(failed), len(skipped), seen.images) == (4, 5, 8)
            assert "truncated" in failed["half.jpg"]
            assert "empty" in failed["empty.jpg"]
            assert "HTML" in failed["page.jpg"]
            assert "from a camera that is unknown" in failed["shot.NEF"]
            assert ".svg files are unsupported" in skipped["logo.svg"]
    assert results(inside, [1, 5]) == results(index, [1, 5])


def test_content_counts_not_the_suffix(folder, index):
    names = ["jpeg.png", "jpeg.HEIC", "no suffix", "jpeg.download"]
    for name in names:
        drawing(20).save(folder / name, "JPEG")
    lookalike.build(folder, index)
    assert matches_of(index, 20) == sorted(str(folder / name) for name in names)


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_alpha_drawings_stay_distinct_and_match_flattened(tmp_path, index, decoded, ink, paper):
    (images := tmp_path / "images").mkdir()
    flattened = []
    for seed in range(3):
        image = Image.new("RGBA", (256, 192), ink)
        image.putalpha(drawing(seed).convert("L").point(lambda value: 255 * (value > 140)))
        image.save(images / f"{seed}.png")
        flattened.append(Image.alpha_composite(Image.new("RGBA", image.size, paper), image))
    lookalike.build(images, index)
    with lookalike.open(index) as opened:
        for seed, flat in enumerate(flattened):
            for query in (flat.convert("RGB"), images / f"{seed}.png"):
                found = [hit.path for hit in opened.search(query, matches=True)]
                assert found == [str(images / f"{seed}.png")]


@needs_posix
def test_awkward_names_for_images_and_index(tmp_path):
    names = ["a b", "café", "写真", 'it\'s "x"', "-dash", "[red]%_?#", "new\nline"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"caf\xe9"))
    (images := tmp_path / "".join(names)).mkdir()
    for seed, name in enumerate(names):
        drawing(seed).save(images / f"{name}.png")
    (images / f"{names[-1]}.jpg").touch()
    (images / "link.png").symlink_to(f"{names[-1]}.png")
    index = ["--index", tmp_path / f"index {''.join(names)}"]
    [report] = json_lines("index", images, *index, "--model", "none")
    assert (report["added"], report["failed"][0]["path"]) == (
        len(names),
        f"{images}/{names[-1]}.jpg",
    )
    queries = [f"{name}.png" for name in names]
    lines = json_lines("search", *index, "--html", tmp_path / "r.html", "--", *queries, cwd=images)
    assert [line["hits"][0]["path"] for line in lines] == [str(images / name) for name in queries]
    assert json_lines("index", *index)[0]["unchanged"] == len(names)
    assert json_lines("remove", *index, "--", *queries, cwd=images) == [{"removed": len(names)}]


@needs_posix
def test_links_and_overlapping_roots_index_nothing_twice(folder, index, tmp_path):
    save_drawings(folder / "sub", [10])
    outside = save_drawings(tmp_path / "outside", [11])
    (folder / "sub" / "loop").symlink_to(folder)
    (folder / "up").symlink_to(tmp_path)
    (folder / "self").symlink_to("self")
    (folder / "!first.png").symlink_to(folder / "1.png")
    (folder / "out").symlink_to(outside)
    (folder / "out again").symlink_to(outside)
    (tmp_path / "alias").symlink_to(folder)
    assert lookalike.build([folder, folder / "sub", tmp_path / "alias", folder], index).added == 2
    assert counts(lookalike.build(outside, index)) == {"skipped": 1}
    assert lookalike.build([], index).images == 10
    assert matches_of(index, 1) == [str(folder / "1.png")]
    assert len(matches_of(index, 11)) == 1


def test_a_hidden_folder_once_named_stays_when_its_parent_is_indexed(folder, index):
    lookalike.build(save_drawings(folder / ".album", [10]), index)
    assert counts(lookalike.build(folder, index)) == {"unchanged": 9}


@needs_linux
def test_extreme_sizes_under_a_memory_cap(tmp_path, index):
    (images := tmp_path / "images").mkdir()
    Image.new("RGB", (1, 1), "red").save(images / "dot.png")
    drawing(1).resize((20000, 8)).save(images / "strip.png")
    scan = drawing(2).convert("L").resize((16400, 12300), Image.Resampling.NEAREST)
    scan.save(images / "scan.tif", compression="packbits")
    Image.new("1", (20000, 16000)).save(images / "beyond.png")
    arguments = ("--index", index, "--model", "none", "--workers", 1)
    [report] = json_lines("index", images, *arguments, **limited("DATA", 1500 << 20))
    assert report["added"] == 3
    assert ["300 megapixels" in failure["reason"] for failure in report["failed"]] == [True]
    assert matches_of(index, 2) == [str(images / "scan.tif")]


def test_forty_thousand_files_come_and_go_in_one_call(folder, index, tmp_path, monkeypatch):
    (many := tmp_path / "many").mkdir()
    Image.new("L", (1, 1)).save(many / "0.png")
    dot = (many / "0.png").read_bytes()
    for number in range(40_000):
        (many / f"{number}.png").write_bytes(dot)
    # The catalog is under test here, so the one picture is encoded only once.
    encode, encoded = adding.encode_file, []
    monkeypatch.setattr(
        adding, "encode_file", lambda *job: (encoded or encoded.append(encode(*job)) or encoded)[0]
    )
    folder.rename(tmp_path / "offline, so that nothing is retrained")
    assert lookalike.build(many, index).added == 40_000
    assert lookalike.build(many.rename(moved := tmp_path / "moved"), index).moved == 40_000
    assert lookalike.remove(list(moved.iterdir()), index) == 40_000
    assert (lookalike.status(index).images, lookalike.check(index).ok) == (8, True)


def test_all_the_sample_formats_index(data, index):
    report = lookalike.build(data / "formats", index)
    files = sum(path.is_file() for path in (data / "formats").rglob("*"))
    stills, videos = 225, 3
    assert counts(report) == {"added": stills + videos, "skipped": files - stills - videos}


def test_bins_and_servers_thumbnails_are_not_the_collection(folder, index):
    names = [
        "$RECYCLE.BIN",
        "$Recycle.Bin/S-1-5",
        "System Volume Information",
        "@eaDir",
        "#recycle",
    ]
    for number, name in enumerate(names):
        (binned := folder / str(number) / name).mkdir(parents=True)
        shutil.copy(folder / "0.png", binned)
    report = lookalike.build(folder, index)
    assert [problem.reason for problem in report.skipped] == ["a system folder"] * 5
    assert (report.images, lookalike.duplicates(index).groups) == (8, [])


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ({"st_file_attributes": stat.FILE_ATTRIBUTE_HIDDEN}, "hidden"),
        ({"st_file_attributes": stat.FILE_ATTRIBUTE_ARCHIVE}, None),
        ({"st_flags": stat.UF_HIDDEN}, "hidden"),
    ],
)
def test_the_hidden_flags_of_windows_and_macos(status, reason):
    entry = SimpleNamespace(name="a.jpg", stat=lambda follow_symlinks: SimpleNamespace(**status))
    assert reason_to_hide(entry) == reason


@needs_linux
def test_an_unmounted_bind_mount_is_offline(folder, index, tmp_path):
    drive = save_drawings(tmp_path / "drive", range(10, 13))
    (point := folder / "mount point").mkdir()
    # In a namespace of its own, so that the mount ends with the command.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && "$@"', "-"]
    if not shutil.which("unshare") or subprocess.call([*mounted, drive, point, "true"]):
        pytest.skip("needs the right to mount")
    subprocess.run([*mounted, drive, point, *COMMAND, "index", "--index", index], check=True)
    with pytest.raises(lookalike.SourceOfflineError, match="mount point"):
        lookalike.build(folder, index)
    assert lookalike.status(index).images == 11


@needs_linux
def test_listing_a_folder_keeps_the_locks_on_an_index_in_it(folder, index, tmp_path):
    def locks():
        files = [f":{path.stat().st_ino} " for path in index.glob("lookalike.sqlite*")]
        lines = Path("/proc/locks").read_text().splitlines()
        return sum(any(file in line for file in files) for line in lines)

    with lookalike.open(index):
        before = locks()
        assert len(list_images(str(tmp_path))) == 8
        assert locks() == before > 0


@needs_linux
def test_a_lack_of_memory_is_not_called_damage_and_is_tried_again(folder, index):
    drawing(20).resize((9000, 9000), Image.Resampling.NEAREST).save(folder / "a.webp", method=0)
    [report] = json_lines("index", "--index", index, **limited("DATA", 600 << 20))
    assert "not enough memory" in report["failed"][0]["reason"]
    assert lookalike.build(folder, index).added == 1


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_windows_hides_files_and_has_long_and_network_style_paths(folder, tmp_path):
    ctypes.windll.kernel32.SetFileAttributesW(str(folder / "3.png"), stat.FILE_ATTRIBUTE_HIDDEN)
    index = f"\\\\?\\{tmp_path}\\other"  # As a URI, this has a host, like a server's share.
    report = lookalike.build(folder, index, model="none")
    assert (reasons(report.skipped), lookalike.status(index).images) == ({"3.png": "hidden"}, 7)
