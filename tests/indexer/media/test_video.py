"""Videos: finding a frame, following the folder, and naming the action."""

import io
import shutil
import threading
from pathlib import Path
from time import sleep

import av
import numpy as np
import pytest
from PIL import Image

import lookalike
from indexer.cores import lending_cores
from indexer.media.reading import read_parts
from indexer.media.video import load_frame

from pictures import acting, drawing, save_drawings, save_video, slides, trimmed
from support import counts, labels_of, write_table


def first(index, query, **options):
    with lookalike.open(index) as opened:
        return opened.search(query, **options)[0]


def test_a_still_finds_its_video_once_with_every_moment(folder, index):
    save_video(folder / "talk.mp4", slides([20, 21, 22, 21, 23]))
    assert counts(lookalike.build(folder, index)) == {"added": 1, "unchanged": 8}
    assert (lookalike.status(index).images, lookalike.status(index).rows) == (9, 13)
    with lookalike.open(index) as opened:
        hit, *others = opened.search(trimmed(drawing(21)), 50)
        assert (len(opened), len(opened.search(top=50, where="width>0")), len(others)) == (9, 9, 8)
    assert (Path(hit.path).name, hit.verdict, hit.copy) == ("talk.mp4", "match", True)
    assert sorted([hit.time, *hit.moments]) == [each.time for each in hit.appearances] == [1, 3]
    assert {other.time for other in others} == {None}


def test_each_appearance_is_listed_once_though_one_fills_the_shortlist(folder, index):
    wide = drawing(20, (512, 384))
    pan = [wide.crop((n, n // 2, n + 380, n // 2 + 300)) for n in range(0, 120, 3)]
    small = drawing(23, (380, 300))
    small.paste(wide.resize((280, 210)), (50, 45))
    away = [drawing(seed, (380, 300)) for seed in (21, 22, 24, 25)]
    frames = [*pan[:20], away[0], *pan[20:], *away, small, small, *away, *pan[:3]]
    save_video(folder / "pan.mp4", frames, 2)
    lookalike.build(folder, index)
    hit = first(index, wide)
    one, other, last = (each.time for each in hit.appearances)
    assert one <= 20  # The one frame that lacks it does not part that stretch.
    assert other == 22.5
    assert last >= 25.5
    assert hit.time in (one, other, last)
    assert np.allclose(np.min(hit.appearances[1].polygon, axis=0), (50, 45), atol=3)


def test_close_appearances_in_a_long_video_are_told_apart(folder, index, monkeypatch):
    monkeypatch.setattr("search.verify.appearances._STRETCHES", 2)  # as if it were far longer
    save_video(folder / "long.mp4", slides([30, 20, 31, 32, 33, 20, *range(34, 44)], 1), 2)
    lookalike.build(folder, index)
    assert [each.time for each in first(index, trimmed(drawing(20))).appearances] == [0.5, 2.5]


def test_a_title_that_is_not_utf_8(folder, index):
    with av.open(str(path := folder / "old.avi"), "w") as container:
        container.metadata["title"] = "cafe au lait"
        stream = container.add_stream("mpeg4", 10)
        stream.cctx.width, stream.cctx.height = drawing(20).size
        for frame in [*map(av.VideoFrame.from_image, slides([20, 21], 5)), None]:
            container.mux(stream.encode(frame))
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    shutil.copy(path, folder / "twin.avi")
    assert counts(lookalike.build(folder, index)) == {"added": 2, "unchanged": 8}
    assert [len(group.paths) for group in lookalike.duplicates(index).groups] == [2]


def test_one_long_video_does_not_crowd_out_the_rest(folder, index, monkeypatch):
    monkeypatch.setattr("search.finding.depth_for", lambda top, thorough: top)
    wide = drawing(5, (256, 192)).resize((512, 384))
    save_video(folder / "pan.mp4", [wide.crop((4 * n, 0, 4 * n + 380, 384)) for n in range(30)], 2)
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        hits = opened.search(trimmed(wide), 4)
    assert len({hit.path for hit in hits}) == 4
    assert {Path(hit.path).name for hit in hits[:2]} == {"pan.mp4", "5.png"}


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotation_metadata_is_honoured(folder, index, rotation):
    stored = drawing(20).rotate(-rotation, expand=True)
    save_video(folder / "phone.mp4", [stored] * 5, rotation=rotation)
    lookalike.build(folder, index)
    hit = first(index, drawing(20))
    assert hit.size == (256, 192)
    assert [hit.homography[0][0], hit.homography[1][1]] == pytest.approx([1, 1], abs=0.02)


def test_videos_follow_the_folder(tmp_path, index, decoded):
    (folder := tmp_path / "videos").mkdir()
    for number in range(3):
        save_video(folder / f"{number}.mp4", slides([10 * number, 10 * number + 1], 5))
    lookalike.build(folder, index, model="none")
    (folder / "0.mp4").unlink()
    (folder / "1.mp4").rename(folder / "moved.mp4")
    save_video(folder / "2.mp4", slides([30, 31, 32], 5))
    assert counts(lookalike.build(folder, index)) == {"removed": 1, "moved": 1, "updated": 1}
    for step in (
        lambda: None,
        lambda: lookalike.compact(index),
        lambda: lookalike.build(save_drawings(folder, range(50, 56)), index),
    ):
        step()
        found = [first(index, trimmed(drawing(seed))) for seed in (1, 11, 21, 32)]
        proven = [(Path(hit.path).name, hit.time) for hit in found if hit.verdict == "match"]
        assert proven == [("moved.mp4", 0.5), ("2.mp4", 1)]
        assert lookalike.check(index).ok


def test_broken_videos_are_reported(folder, index, tmp_path):
    for suffix in ("mp4", "avi", "mkv"):
        whole = save_video(tmp_path / f"whole.{suffix}", slides(range(20, 28))).read_bytes()
        (folder / f"half.{suffix}").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.mov").touch()
    shutil.copy(tmp_path / "whole.mp4", folder / ".hidden.mp4")
    (folder / "list.mp4").write_text("ffconcat version 1.0\nfile .hidden.mp4\n")
    report = lookalike.build(folder, index)
    assert (report.added, len(report.failed)) == (0, 5)
    assert all("truncated or damaged" in problem.reason for problem in report.failed)


def test_a_long_video_keeps_a_bounded_number_of_frames(tmp_path):
    path = save_video(tmp_path / "long.mp4", slides(range(40), 1), rate=1)
    times = sorted(read_parts(path, 64, lambda picture: picture.part.time, sample=10).parts)
    assert times == list(range(0, 40, 4))
    assert abs(load_frame(path, 256, 33).pixels - np.asarray(drawing(33), int)).mean() < 8


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mts"])
def test_seeking_gives_the_very_frame(tmp_path, suffix):
    path = save_video(tmp_path / f"fade.{suffix}", fading(range(0, 240, 4)), rate=2)
    for seconds in (0, 1.5, 11.5, 22.5, 29.5, 99):
        assert load_frame(path, 64, seconds).pixels.mean() == pytest.approx(
            min(8 * seconds, 236), abs=2.5
        )


def test_motion_names_actions_and_finds_like_clips(tmp_path, index, decoded):
    (folder := tmp_path / "clips").mkdir()
    actions = ("bounce", "spin", "sway")
    for seed in range(12):
        save_video(folder / f"{actions[seed % 3]}-{seed}.mp4", acting(actions[seed % 3], seed))
    lookalike.build(folder, index, model="none", preset="compact")
    with lookalike.open(index) as opened:
        hits = opened.search(save_video(tmp_path / "query.mp4", acting("sway", 99)), 4)
    assert [Path(hit.path).stem[:4] for hit in hits] == ["sway"] * 4
    rows = [
        {"path": folder / f"{actions[n % 3]}-{n}.mp4", "action": actions[n % 3]} for n in range(9)
    ]
    assert (
        "motion"
        in lookalike.learn(write_table(tmp_path / "t.csv", rows), index).fields["action"].method
    )
    lookalike.compact(index)
    assert [labels["action"] for labels in labels_of(index, "predicted").values()] == list(actions)


def test_real_videos(data, index):
    lookalike.build(data / "formats" / "video", index)
    with lookalike.open(index) as opened:
        for video in opened.browse().images:
            frame = Image.fromarray(load_frame(video.path, 4000, 3.2).pixels)
            width, height = frame.size
            frame.crop((width // 10, height // 10, width, height)).save(
                query := io.BytesIO(), "JPEG", quality=50
            )
            hit = opened.search(query.getvalue())[0]
            assert hit.path == video.path
            assert "biking" not in hit.path or abs(hit.time - 3.2) <= 1


def fading(levels):
    return [Image.new("RGB", (64, 48), (level,) * 3) for level in levels]


def levels_by_time(path):
    parts = read_parts(path, 64, lambda picture: (picture.part.time, picture.pixels.mean())).parts
    return {time: round(level / 20) * 20 for time, level in sorted(parts)}


STEPS = {number / 2: 20 * number for number in range(12)}


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "mts", "wmv"])
@pytest.mark.parametrize("start", [2, 1000])
def test_a_clock_that_starts_late(tmp_path, suffix, start):
    path = save_video(tmp_path / f"late.{suffix}", fading(STEPS.values()), 2, start=start)
    assert levels_by_time(path) == STEPS
    assert load_frame(path, 64).part.time == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("starts", [(0, 0), (100, 0), (0, 5000)])
def test_joined_recordings_play_one_after_the_other(tmp_path, starts):
    levels = [level for level in STEPS.values() for _ in range(5)]
    halves = (
        save_video(tmp_path / "half.mts", fading(part), start=start).read_bytes()
        for part, start in zip((levels[:30], levels[30:]), starts, strict=True)
    )
    (path := tmp_path / "joined.mts").write_bytes(b"".join(halves))
    assert levels_by_time(path) == STEPS
    for time, level in {**STEPS, 99: 220}.items():
        assert load_frame(path, 64, time).pixels.mean() == pytest.approx(level, abs=3)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, rotation):
    shown = drawing(20)
    stored = shown.transpose(Image.Transpose.FLIP_LEFT_RIGHT).rotate(-rotation, expand=True)
    path = save_video(tmp_path / "selfie.mp4", [stored] * 5, rotation=rotation, mirrored=True)
    assert abs(load_frame(path, 256).pixels - np.asarray(shown, int)).mean() < 8


@pytest.mark.parametrize("name", ["one-bad-packet.mp4", "two-recordings-joined.mts", "starts-*"])
def test_the_awkward_samples_keep_their_frames(data, name):
    paths = list((data / "more-formats" / "video").glob(name))
    assert paths
    for path in paths:
        times = sorted(read_parts(path, 64, lambda picture: picture.part.time).parts)
        assert times == [n / 2 for n in range(10 if "starts" in name else 20)]
        assert load_frame(path, 64, times[-2]).part.time == times[-2]


def test_a_lone_video_is_read_the_same_on_several_cores(tmp_path):
    save_video(tmp_path / "talk.mp4", slides(range(7)))
    threads = set()

    def use(picture):
        threads.add(threading.get_ident())
        sleep(0.05 * (picture.part.time < 2))  # Later frames overtake these.
        return picture.part, picture.pixels.tobytes()

    with lending_cores(3):
        shared = read_parts(tmp_path / "talk.mp4", 200, use)
    assert len(threads) > 1
    assert shared == read_parts(tmp_path / "talk.mp4", 200, use)
    assert len(shared.parts) == 7
