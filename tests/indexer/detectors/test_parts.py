"""Detecting by parts: on a photo of a cat that is stretched and slanted, and on real people."""

import csv
import shutil
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookalike
from indexer.detectors.boxes import are_right, overlaps
from indexer.detectors.detector import boxes_in
from indexer.detectors.train import parts as training
from indexer.ingest.detecting import load
from indexer.media.pages import load_picture
from indexer.store.files import IndexFolder

from pictures import drawing, photo, sign, with_cats
from support import contents, json_lines, run, write_table


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """An index that did not exist before, with the detector `cat` from four scenes."""
    home, rows = tmp_path_factory.mktemp("parts"), []
    for seed in range(4):
        box = [20 + 50 * seed, 130 - 30 * seed, 170 - 20 * seed, 110 + 10 * seed]
        with_cats(seed, [box]).save(home / f"{seed}.png")
        rows.append(dict(zip(("path", *"xywh"), (f"{seed}.png", *box), strict=True)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_CROPS", 12)
        boxes = write_table(home / "boxes.csv", rows)
        report = lookalike.train_detector("cat", home / "index", boxes=boxes)
    assert (report.method, report.positives) == ("parts", 4)
    return home / "index"


def test_it_finds_each_instance_at_any_size_and_nothing_else(taught, index, tmp_path):
    truth = {
        "large": [[40, 20, 300, 250]],
        "overlapping": [[50, 60, 150, 130], [175, 100, 150, 130]],
        "small": [[300, 40, 42, 36], [60, 200, 48, 40]],
        "none": [],
    }
    (images := tmp_path / "images").mkdir()
    for seed, (name, boxes) in enumerate(truth.items(), 10):
        with_cats(seed, boxes).save(images / f"{name}.png")
    for name in ("astronaut", "coffee"):
        photo(f"{name}.png").save(images / f"{name}.png")
    Image.new("RGB", (1, 1)).save(images / "dot.png")
    drawing(1).resize((3000, 2)).save(images / "thread.png")
    lookalike.build(images, shutil.copytree(taught, index), model="none")
    found = json_lines("detector", "run", "cat", "--index", index, words=2)
    assert len(found) == 8
    for image in found:
        wanted = np.reshape(truth.get(image["path"][len(str(images)) + 1 : -4], []), (-1, 4))
        assert are_right(np.array(image["boxes"]), wanted).tolist() == [True] * len(wanted), image


def test_small_examples_make_it_look_closer_everywhere(index, tmp_path, monkeypatch):
    def scene(seed):
        image, box = (
            drawing(seed, (640, 480)),
            [60 + 97 * seed % 500, 40 + 131 * seed % 380, 48, 32],
        )
        image.paste(sign(seed, box[2:]), box[:2])
        image.save(tmp_path / f"{seed}.png")
        return dict(zip(("path", *"xywh"), (f"{seed}.png", *box), strict=True))

    monkeypatch.setattr(training, "_CROPS", 12)
    lookalike.train_detector(
        "sign", index, boxes=write_table(tmp_path / "b.csv", list(map(scene, range(6))))
    )
    detector = load(IndexFolder(index), "sign", None)
    for name, *box in (scene(seed).values() for seed in range(10, 14)):
        found = boxes_in(detector, load_picture(tmp_path / name, 640))
        assert are_right(found[found[:, 4] >= 0.5], np.array([box])).tolist() == [True]


def test_a_drawing_marks_the_voters_and_replaces_no_image(taught, tmp_path):
    (scene := with_cats(20, [[200, 120, 160, 140]])).save(tmp_path / "a.png")
    before, command = contents(tmp_path), ("detector", "draw", "cat", "a.png", "--index", taught)
    assert "is not a detector's drawing" in run(*command, "--out", ".", cwd=tmp_path).stderr
    assert contents(tmp_path) == before
    [line] = json_lines(*command, "--out", "drawn", words=2, cwd=tmp_path)
    drawn = np.asarray(Image.open(line["drawing"]))
    assert np.array_equal(drawn, lookalike.draw_detector("cat", scene, taught))
    y, x = np.nonzero((drawn != scene.resize(drawn.shape[1::-1])).any(axis=2))
    marked = np.array([x.min(), y.min(), np.ptp(x), np.ptp(y)]) * scene.width / drawn.shape[1]
    assert overlaps(marked, np.array([[200, 120, 160, 140]]))[0] > 0.7
    colours = set(map(tuple, drawn[y, x].tolist()))
    assert {(230, 159, 0), (86, 180, 233), (0, 158, 115), (213, 94, 0)} <= colours


def test_a_missing_model_is_named_once(taught, index, tmp_path):
    drawing(1).save(tmp_path / "a.png")
    lookalike.build(tmp_path / "a.png", shutil.copytree(taught, index), model="none")
    command = "detector", "run", "cat", "--index", index, "--model-dir", tmp_path
    done = run(*command, env={"LOOKALIKE_CACHE": str(tmp_path / "cache")})
    assert (done.returncode, done.stderr.count("model.safetensors: No such file")) == (1, 1)
    assert "--method hog" in done.stderr


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(5, 20)] * 2), max_size=8))
def test_a_true_box_is_found_only_once(boxes):
    truth = np.reshape(boxes, (-1, 4)).astype(float)
    assert are_right(np.vstack([truth, truth]), truth).tolist() == [True] * len(truth) + [
        False
    ] * len(truth)


@pytest.mark.parametrize(("photos", "least"), [(85, 90), (10, 75)])
def test_pedestrians(data, index, tmp_path, photos, least):
    def boxes_by_path(name):
        found = defaultdict(list)
        for row in csv.DictReader((data / "pedestrians" / name).read_text().splitlines()):
            found[str(data / "pedestrians" / row.pop("path"))].append(row)
        return found

    chosen = list(boxes_by_path("train.csv").items())[:photos]
    table = write_table(tmp_path / "b.csv", [{"path": p, **r} for p, own in chosen for r in own])
    lookalike.build(data / "pedestrians" / "images", index, model="none", preset="compact")
    lookalike.train_detector("person", index, boxes=table, method="parts")
    truth, judged = boxes_by_path("boxes.csv"), []
    for image in lookalike.run_detector("person", index, min_score=0)[0]:
        wanted = np.array([list(row.values()) for row in truth[image.path]], float)
        right = are_right(np.array(image.boxes), wanted)
        judged += zip((box[4] for box in image.boxes), right, strict=True)
    score, right = np.transpose(sorted(judged, key=lambda pair: -pair[0]))
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    assert 100 * precision @ right / sum(map(len, truth.values())) >= least
    assert right[score >= 0.5].mean() > 0.75
    assert right[score < 0.5].mean() < 0.25
