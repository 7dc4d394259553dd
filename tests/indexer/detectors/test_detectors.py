"""Detectors, on a drawn sign among drawn clutter."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike
from indexer.detectors.boxes import chances, overlaps
from indexer.detectors.hog import CELL, hog_map
from indexer.detectors.sliding import merge
from indexer.detectors.train import boosting
from indexer.detectors.train.odds import fit_odds
from indexer.detectors.windows import HogClassifier

from pictures import drawing, save_drawings, save_pages, save_video, sign, slides, trimmed
from support import json_lines, run, with_startup_code, write_table

PLACES = {0: (30, 40, 72, 48), 1: (100, 70, 135, 90)}


def scene(seed, box):
    image = drawing(seed)
    image.paste(sign(seed, box[2:]), box[:2])
    return image


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    home = tmp_path_factory.mktemp("examples")
    (home / "positive").mkdir()
    for seed in range(100, 140):
        sign(seed).save(home / "positive" / f"{seed}.png")
    save_drawings(home / "negative", range(200, 220))
    for method in ("hog", "haar"):
        folders = {name: home / name for name in ("positive", "negative")}
        lookalike.train_detector(method, home / "index", method=method, **folders)
    return home


@pytest.fixture
def scenes(examples, tmp_path, index, decoded):
    shutil.copytree(examples / "index", index)
    images = save_drawings(tmp_path / "images", range(6))
    for seed, box in PLACES.items():
        scene(seed, box).save(images / f"{seed}.png")
    lookalike.build(images, index, model="none")
    return images


def assert_finds_the_signs(name, index):
    found, failed = lookalike.run_detector(name, index)
    boxes = {int(Path(image.path).stem): image.boxes for image in found}
    assert (failed, [len(own) for own in boxes.values()]) == ([], [1, 1, 0, 0, 0, 0])
    for seed, box in PLACES.items():
        assert overlaps(np.array(box), np.array(boxes[seed]))[0] > 0.65


@pytest.mark.parametrize("method", ["hog", "haar"])
def test_it_finds_the_thing_at_any_place_and_size(scenes, index, method):
    assert_finds_the_signs(method, index)


def test_boxes_in_a_table_teach_it_too(scenes, index, tmp_path):
    rows = [{"Path": "plain.png", "x": "", "y": "", "w": "", "h": ""}]
    drawing(299).save(tmp_path / "plain.png")
    for seed in range(300, 325):
        box = (seed % 7 * 20, seed % 5 * 20, 90, 60)
        scene(seed, box).save(tmp_path / f"{seed}.png")
        rows.append(dict(zip(rows[0], (f"{seed}.png", *box), strict=True)))
    table = write_table(tmp_path / "boxes.csv", rows)
    [report] = json_lines("detector", "train", "sign", "--boxes", table, "--index", index, words=2)
    assert (report["positives"], report["method"]) == (25, "hog")  # The index has no model.
    assert_finds_the_signs("sign", index)


def test_the_filter_follows_the_index(scenes, index):
    def containing():
        with lookalike.open(index) as opened:
            hits = opened.search(where="contains=HOG")
            assert opened.facets() == {"contains": {"hog": len(hits)}}
            assert len(hits) + len(opened.search(where="contains!=hog")) == len(opened)
        assert all(len(hit.boxes["hog"][0]) == 5 for hit in hits)
        return sorted(Path(hit.path).stem for hit in hits)

    with pytest.raises(lookalike.InputError, match="detector run"):
        containing()
    lookalike.run_detector("hog", index)
    assert containing() == ["0", "1"]
    drawing(0).save(scenes / "0.png")
    (scenes / "1.png").rename(scenes / "moved.png")
    scene(9, (150, 20, 90, 60)).save(scenes / "new.png")
    lookalike.build(scenes, index)
    assert containing() == ["moved", "new"]
    lookalike.remove_detector("hog", index)
    assert lookalike.status(index).detectors == ["haar"]


def test_pages_and_frames_are_scanned_and_a_hit_leads_to_the_one_with_the_thing(scenes, index):
    small = scene(7, (50, 60, 90, 60))
    save_pages(scenes / "book.tif", [drawing(10), small.resize((512, 384)), drawing(11), small])
    save_video(scenes / "film.mp4", [small] * 5 + slides([12, 13, 14], 5))
    lookalike.run_detector("hog", index)
    lookalike.build(scenes, index)
    found = {Path(f.path).stem: f for f in lookalike.run_detector("hog", index)[0]}
    assert [each.page for each in found["book"].appearances] == [2, 4]
    assert [each.time for each in found["film"].appearances] == [found["film"].time] == [0]
    assert (found["0"].page, found["0"].time, found["0"].appearances) == (None, None, [])
    on_large_page = np.array(found["book"].appearances[0].boxes)
    assert overlaps(np.array([100, 120, 180, 120]), on_large_page)[0] > 0.65
    with lookalike.open(index) as opened:
        for hits in (
            opened.search(where="contains=hog"),
            opened.browse(where="contains=hog").images,
        ):
            book, film = (next(h for h in hits if name in h.path) for name in ("book", "film"))
            assert (book.page, book.boxes) == (found["book"].page, {"hog": found["book"].boxes})
            assert book.size == {2: (512, 384), 4: (256, 192)}[book.page]
            assert (film.time, film.boxes) == (0, {"hog": found["film"].boxes})
        elsewhere, *similar = opened.search(trimmed(drawing(11)), where="contains=hog")
    assert [len(hit.boxes) for hit in similar] == [1, 1, 1]
    assert (elsewhere.page, elsewhere.boxes) == (3, {})
    assert "film.mp4 at 0:00.0  " in run("detector", "run", "hog", "--index", index).stdout


def test_odds_follow_the_boxes_and_fall_back_on_the_usual_ones():
    random, usual = np.random.default_rng(0), np.array([4.0, -1.0])
    cues = random.normal(size=(4000, 1))
    right = random.random(4000) < chances(cues, np.array([1.5, -2.0]))
    assert fit_odds(cues, right, usual) == pytest.approx([1.5, -2], abs=0.2)
    assert fit_odds(np.array([[2.0]]), np.array([True]), usual) == pytest.approx(usual, abs=0.01)


def test_bad_input(scenes, index, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "b.csv").write_text("path,x,y,width,height\nimages/0.png,1,2,,4\n")
    for arguments, words in [
        (("train", "a", "--positive", scenes), "--negative"),
        (("train", "a", "--positive", "empty", "--negative", scenes), "no readable images"),
        (("train", "a", "--boxes", "b.csv"), "Line 2"),
        (("train", "../a", "--boxes", "b.csv"), "cannot name"),
        (("train", "a", "--boxes", "b.csv", "--method", "part"), "parts, hog"),
        (("draw", "hgo", "a.png", "b.png", "--out", "drawn"), "Did you mean 'hog'"),
        (("run", "hgo"), "Did you mean 'hog'"),
    ]:
        done = run("detector", *arguments, "--index", index, cwd=tmp_path)
        assert (done.returncode, words in done.stderr, done.stderr.count("\n")) == (1, True, 1)


def test_one_map_scores_as_window_by_window_does():
    grey, random = np.asarray(drawing(1).convert("L"))[:60, :80], np.random.default_rng(0)
    hog = HogClassifier(random.normal(size=(4, 6, 36)).astype("f4"), np.zeros(1, "f4"))
    scores = hog.scores(grey)
    alone = [
        (hog_map(grey[y * CELL : (y + 6) * CELL, x * CELL : (x + 8) * CELL]) * hog.weights).sum()
        for y, x in np.ndindex(scores.shape)
    ]
    assert np.corrcoef(scores.ravel(), alone)[0, 1] > 0.99  # The outermost gradients differ.

    patches = np.stack(
        [grey[y : y + 12, x : x + 16] for y in range(0, 49, 2) for x in range(0, 65, 2)]
    )
    bright = patches[:, :6].mean(axis=(1, 2)) > patches[:, 6:].mean(axis=(1, 2)) + 10
    scores = boosting.fit_haar(patches, bright).scores(grey).ravel()
    assert scores[bright].min() > scores[~bright].max()


@given(st.lists(st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(5, 40)] * 2), max_size=20))
def test_merging_keeps_the_best_and_covers_every_window(boxes):
    windows = np.column_stack([np.reshape(boxes, (-1, 4)), -np.arange(len(boxes))]).astype(float)
    merged = merge(windows)
    assert merged[:1, 4].tolist() == windows[:1, 4].tolist()
    assert all(overlaps(window, merged)[1].max() > 0 for window in windows)


def test_bad_examples_are_refused_before_any_slow_import(tmp_path):
    (tmp_path / "b.csv").write_text("path,x,y,width,height\nimages/0.png,1,2,,4\n")
    forbidden = with_startup_code(tmp_path / "site", "import sys; sys.modules['sklearn'] = None")
    done = run("detector", "train", "a", "--boxes", "b.csv", cwd=tmp_path, env=forbidden)
    assert done.stderr.startswith("Line 2")


@pytest.mark.parametrize("written", ["car.", "Cars", ""])
def test_a_slip_in_a_boxs_class_does_not_make_a_negative(tmp_path, written):
    lines = [f"{n}.png,1,2,30,40,{name}" for n, name in enumerate(["car", "cat", written])]
    (tmp_path / "b.csv").write_text("\n".join(["path,x,y,width,height,label", *lines]))
    with pytest.raises(lookalike.InputError, match=r"line 4 .* no car"):
        lookalike.train_detector("car", tmp_path / "index", boxes=tmp_path / "b.csv")
