"""What moves in a video: its map, and a search for it."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import lookalike

from pictures import drawing, photo, save_video
from support import json_lines, run

SIZE, SUBJECT = (480, 320), (150, 100)


def place_at(step):
    return 250 - 3 * step, 170 + step


def passing(steps, pan=2):
    """A cat crosses a panning view, in which a larger cup stands still."""
    ground = photo("gravel.png").resize((600, 400))
    ground.paste(photo("coffee.png").resize((220, 150)), (90, 30))
    for step in steps:
        frame = ground.crop((pan * step, 20, pan * step + SIZE[0], 20 + SIZE[1]))
        frame.paste(photo("chelsea.png").resize(SUBJECT), place_at(step))
        yield frame


def share_on_the_cat(found, step):
    (x, y), marked = place_at(step), found > 127
    inside = marked[y : y + SUBJECT[1], x : x + SUBJECT[0]]
    assert inside.mean() > 0.4
    return inside.sum() / marked.sum()


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("motion") / "cat.mp4", list(passing(range(21))), 20)


@pytest.mark.parametrize("method", ["motion", None])
@pytest.mark.parametrize(("at", "step"), [(None, 10), (0, 0), (0.2, 4), (1.05, 20)])
def test_what_moves_is_marked_though_the_camera_pans(clip, method, at, step):
    assert share_on_the_cat(lookalike.saliency(clip, method, at=at), step) > 0.8


@pytest.mark.parametrize("at", [-1, float("nan"), "0:01"])
def test_a_time_is_a_number_of_seconds(clip, at):
    with pytest.raises(lookalike.InputError, match="give the seconds"):
        lookalike.saliency(clip, "motion", at=at)


def test_a_single_frame_is_misled_by_the_cup(clip):
    found = lookalike.saliency(clip, "patches")
    assert found[40:130, 110:250].mean() > 100


@pytest.mark.parametrize(("repeats", "rate"), [(3, 30), (1, 1), (1, 240)])
def test_any_frame_rate(tmp_path, repeats, rate):
    frames = list(passing(np.repeat(range(5), 8 if rate > 100 else repeats).tolist()))
    found = lookalike.saliency(save_video(tmp_path / "a.mp4", frames, rate), "motion")
    assert share_on_the_cat(found, 2) > 0.8


@pytest.mark.parametrize("count", [1, 8])
def test_where_nothing_moves_appearance_decides(tmp_path, count):
    scene, random = np.asarray(next(passing([0])), float), np.random.default_rng(0)
    noisy = (scene + random.normal(0, 5, scene.shape) for _ in range(count))
    still = save_video(
        tmp_path / "a.mp4", [Image.fromarray(f.clip(0, 255).astype("u1")) for f in noisy]
    )
    assert lookalike.saliency(still, "motion").mean() < 5
    assert np.array_equal(lookalike.saliency(still), lookalike.saliency(still, "patches"))


@pytest.mark.parametrize("method", ["motion", None])
def test_black_bars_are_no_part_of_the_picture(tmp_path, method):
    frames = [ImageOps.expand(frame, (200, 0)) for frame in passing(range(5))]
    found = lookalike.saliency(save_video(tmp_path / "a.mp4", frames), method)
    assert share_on_the_cat(found[:, 200:], 2) > 0.8
    assert not found[:, :195].any()


def test_the_dark_around_a_thing_is_no_bar(tmp_path):
    frames = [Image.new("RGB", SIZE) for _ in range(5)]
    for step, frame in enumerate(frames):
        frame.paste(photo("chelsea.png").resize(SUBJECT), place_at(step))
    assert share_on_the_cat(lookalike.saliency(save_video(tmp_path / "a.mp4", frames)), 2) > 0.8


def test_a_cut_is_no_motion(tmp_path):
    shots = [photo(name).resize(SIZE) for name in ("coffee.png", "chelsea.png") for _ in range(4)]
    assert not lookalike.saliency(save_video(tmp_path / "a.mp4", shots), "motion").any()


def test_the_command_takes_videos_beside_stills(clip, tmp_path):
    drawing(1).save(tmp_path / "still.png")
    save_video(tmp_path / "tiny.mp4", [drawing(n).resize((16, 8)) for n in range(3)])
    json_lines(
        "saliency", clip, "still.png", "tiny.mp4", "--at", 0.2, "--out", "maps", cwd=tmp_path
    )
    assert np.array_equal(Image.open(tmp_path / "maps/cat.png"), lookalike.saliency(clip, at=0.2))
    for arguments, words in [
        (("still.png", "--method", "motion"), "needs a video"),
        ((clip, "--at", 9), "ends after 1.05 seconds"),
    ]:
        done = run("saliency", *arguments, "--out", "maps", cwd=tmp_path)
        assert (done.returncode, words in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("model", ["dinov2-small", "none"])
def test_focus_on_a_clip_proves_its_moving_subject_among_stills(clip, photos, index, model):
    lookalike.build(
        [photos / f"{n}.jpg" for n in ("chelsea", "coffee", "astronaut")], index, model=model
    )
    with lookalike.open(index) as opened:
        assert opened.search(clip) == []  # By its motion, it finds only videos.
        for at, step in ((None, 10), (0.9, 18)):
            [hit] = opened.search(clip, focus=True, at=at, matches=True)
            corner = np.array(hit.homography) @ [*place_at(step), 1]
            assert Path(hit.path).stem == "chelsea"
            assert corner[:2] / corner[2] == pytest.approx((0, 0), abs=8)
        assert opened.search(clip, box=opened.subject(clip))[0].path == hit.path
        assert len(opened.search(clip, at=0.5, matches=True)) == 2
        with pytest.raises(lookalike.InputError, match="Only a video has times"):
            opened.search(photos / "coffee.jpg", at=1)


def test_real_clips(data):
    curves = []
    for path in sorted(data.glob("moving/*.mp4")):
        found, mask = (
            lookalike.saliency(path),
            np.asarray(Image.open(path.with_suffix(".mask.png"))),
        )
        marked = found >= np.arange(64, 192, 8)[:, None, None]
        right = (marked & mask).sum(axis=(1, 2))
        curves.append([right / marked.sum(axis=(1, 2)), right / mask.sum()])
    precision, recall = np.mean(curves, axis=0)
    assert (1.3 * precision * recall / (0.3 * precision + recall)).max() >= 0.86
