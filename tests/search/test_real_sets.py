"""The engine's promises on the photos set. scripts/bench_accuracy.py measures all the sets."""

import json
import subprocess
import sys

import pytest
from PIL import Image

import lookalike
from search.evaluation import measure, read_truth, summarise

from support import ROOT


@pytest.fixture(scope="module")
def opened(data, tmp_path_factory):
    index = tmp_path_factory.mktemp("real")
    lookalike.build(data / "photos" / "images", index)
    with lookalike.open(index) as index:
        yield index


def test_copies(opened, data):
    result = opened.evaluate(data / "photos" / "copies.jsonl")
    assert result.map >= 99
    assert result.proven >= 97
    assert result.homography_within_8px >= 95


def test_covers(opened, data):
    result = opened.evaluate(data / "photos" / "covers.jsonl")
    assert result.map >= 99.5
    assert result.proven >= 98


def test_absent_photos(opened, data):
    kinds = opened.evaluate(data / "photos" / "absent.jsonl").kinds
    assert kinds["plain"].false_matches <= 1
    assert kinds["watermarked"].false_matches <= 1


@pytest.mark.parametrize("size", [(235, 90), (280, 130)])
def test_a_box_on_the_watermark_finds_all_its_bearers(opened, data, size):
    query = Image.open(data / "photos" / "queries" / "absent108.jpg")
    box = (query.width - size[0], query.height - size[1], *size)
    found = sorted(hit.path[-7:-4] for hit in opened.search(query, 100, box=box, matches=True))
    assert found == [str(number) for number in range(360, 400)]


def test_the_scale_benchmark_runs_small(data):
    arguments = [sys.executable, ROOT / "scripts" / "bench_scale.py", data, "--quick"]
    done = subprocess.run([*arguments, "--images", "9000"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    small, large = json.loads(done.stdout.splitlines()[-1]).values()
    assert large["words"] > small["words"]
    assert large["KB an image"] <= 24
    assert large["top-1 covers"] == small["top-1 covers"] == 100


def test_receipts_of_one_shop_are_told_apart(data, index):
    receipts = data / "receipts"
    lookalike.build(receipts / "images", index)
    with lookalike.open(index) as opened:
        assert opened.duplicates() == []
        assert opened.evaluate(receipts / "others.jsonl").false_matches == 0
        truths = read_truth(receipts / "rescans.jsonl")
        for truth, hits in zip(
            truths, opened.search_many([t.query for t in truths], matches=True), strict=True
        ):
            assert [(hit.path, hit.copy, hit.confirmed) for hit in hits] == [
                (*truth.relevant, True, True)
            ]


def test_another_flavour_is_no_match(data, index):
    lookalike.build(data / "groceries" / "images", index)
    with lookalike.open(index) as opened:
        result = opened.evaluate(data / "groceries" / "queries.jsonl")
    assert result.false_matches <= 8
    assert result.precision_at_1 >= 89
    assert result.proven >= 61


def test_a_masthead_does_not_match_other_headings(data, index):
    forms = data / "cases" / "forms"
    lookalike.build(forms / "images", index)
    with lookalike.open(index) as opened:
        assert (
            opened.search(forms / "queries" / "newspaper.jpg", box=(0, 0, 1050, 120), matches=True)
            == []
        )


def test_small_pictures_on_scanned_pages(data, tmp_path):
    maker = data.parent / "tools" / "make_scans.py"
    if not maker.exists():
        pytest.skip("needs the maker of the scans, in tools/ beside the benchmark sets")
    subprocess.run([sys.executable, maker, data / "photos", tmp_path, "2"], check=True)
    lookalike.build(tmp_path / "images", tmp_path / "index")
    status = lookalike.status(tmp_path / "index")
    assert (status.bytes - status.model_bytes) / status.images <= 400_000
    with lookalike.open(tmp_path / "index") as index:
        present, absent = (index.evaluate(tmp_path / f"{n}.jsonl") for n in ("details", "absent"))
    assert present.proven >= 95 and min(kind.proven for kind in present.kinds.values()) >= 85
    assert present.homography_within_8px == 100
    assert present.false_matches == absent.false_matches == 0


def test_a_thorough_search_proves_steep_views_and_streets(data, tmp_path):
    truths = read_truth(data / "views" / "queries.jsonl")
    tilts, streets = ([t for t in truths if t.kind == kind] for kind in ("tilt", "street"))
    truths = tilts + streets[1::5]
    lookalike.build(data / "views" / "images", tmp_path)
    with lookalike.open(tmp_path) as index:
        found = index.search_many([truth.query for truth in truths], thorough=True)
        result = summarise(truths, list(map(measure, truths, found)))
    assert result.kinds["tilt"].proven >= 50 and result.kinds["street"].proven >= 70
    assert result.false_matches <= 1


def test_pairs_stay_within_their_scenes(data, index):
    lookalike.build(data / "geometry", index)
    with lookalike.open(index) as scenes:
        pairs = [[name.partition("/")[0] for name in pair] for pair in scenes.pairs()]
    assert [one == other for one, other in pairs] == [True] * 60
