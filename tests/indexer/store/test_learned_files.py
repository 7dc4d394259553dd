"""Predictors and detectors mean what they meant when they were stored.

The fixture was written by release 0.1.0, from the swatches and signs of pictures.py. Between them,
its predictors use every stored array, and it has a detector of each method.
"""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

import lookalike
from indexer.detectors.detector import boxes_in, detector_of
from indexer.labels.prediction import predict_picture
from indexer.media.pages import load_picture
from indexer.store.detector_files import read_detector, write_detector
from indexer.store.files import IndexFolder
from indexer.store.predictors import read_predictors, write_predictors
from indexer.store.snapshot import Snapshot

from pictures import drawing, sign, swatch
from support import FIXTURES

LEARNED = FIXTURES / "format-1-learned"


@pytest.fixture(params=["as released", "written again"])
def learned_things(request, index):
    shutil.copytree(LEARNED / "index", index)
    folder = IndexFolder(index)
    with closing(Snapshot.open(folder)) as snapshot, snapshot.catalog() as catalog:
        predictors, files = snapshot.predictors, catalog.files()
        detectors = {
            r.name: read_detector(folder, files[r.file]) for r in catalog.detectors.records()
        }
    if request.param == "written again":
        predictors = read_predictors(folder, write_predictors(folder, predictors))
        detectors = {
            n: read_detector(folder, write_detector(folder, d)) for n, d in detectors.items()
        }
    return predictors, detectors


def expected(name):
    """What the release itself computed from the same files."""
    return json.loads((LEARNED / "expected.json").read_text())[name]


def test_compaction_rewrites_an_older_segment_and_frees_no_negative_space(index):
    shutil.copytree(LEARNED / "index", index)
    before = set((index / "data").glob("*.faiss"))
    assert lookalike.compact(index) == lookalike.CompactReport(1, 1, 0)
    assert before.isdisjoint((index / "data").glob("*.faiss"))


def test_predictors(learned_things):
    predictors = learned_things[0]
    each = predictors.by_field.values()
    assert any(p.context for p in each) and any(p.attributes for p in each)
    assert any(p.scorer.gamma for p in each) and any(p.scorer.projection.size for p in each)
    pixels = np.asarray(swatch("dots", "Red", 9))
    guesses = predict_picture(predictors, pixels, np.zeros(0, np.int8), None)
    assert guesses.keys() == expected("guesses").keys()
    for field, (classes, probabilities) in expected("guesses").items():
        assert guesses[field].classes[0, 0] == classes[0]
        assert guesses[field].probabilities[0] == pytest.approx(probabilities, abs=0.01)


@pytest.mark.parametrize("method", ["hog", "haar"])
def test_detectors(learned_things, method):
    scene = drawing(0)
    scene.paste(sign(0), (30, 40))
    detector = detector_of(*learned_things[1][method])
    assert boxes_in(detector, load_picture(scene, 640))[0] == pytest.approx(
        expected(method), abs=0.11
    )
