from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike
from indexer.arrays import unit
from indexer.features.embeddings.dinov2 import Dinov2
from indexer.features.extract import FeatureExtractor
from indexer.features.extractors.sift import extract_sift
from indexer.media.reading import read_parts
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from search.candidates.best import best, best_allowed
from search.candidates.embedding import code_likeness, cosines, nearest_by_code
from search.candidates.local import feature_scores, signature_scores

from pictures import drawing, photo, save_drawings, trimmed


def naive_signatures(encoder, descriptors, assignments):
    sums = {}
    for descriptor in descriptors:
        for word in encoder.vocabulary.assign(descriptor[None], assignments)[0]:
            residual = descriptor - encoder.vocabulary.anchors(np.array([word]))[0]
            sums[word] = sums.get(word, 0) + residual
    hasher = encoder.residual_hash
    return {word: total @ hasher.projection > hasher.thresholds for word, total in sums.items()}


def naive_asmk(encoder, query, image):
    total = 0
    for word in query.keys() & image.keys():
        distance = int((query[word] != image[word]).sum())
        if distance <= 52:
            total += float(encoder.idf[word]) ** 2 * (1 - distance / 64) ** 3
    own = [sum(float(encoder.idf[word]) ** 2 for word in side) ** 0.5 for side in (query, image)]
    return total / own[0] / max(own[1], encoder.idf.mean() * 50**0.5)


def test_the_fast_scorer_equals_the_formula(folder, index):
    lookalike.build(save_drawings(folder, [20, 21]), index)
    local = extract_sift(np.asarray(trimmed(drawing(20))), 1000, 640)
    with closing(Snapshot.open(IndexFolder(index))) as snapshot:
        assert len(snapshot.segments) == 2
        encoder = snapshot.encoder
        query = naive_signatures(encoder, local.descriptors, 3)
        expected = [
            naive_asmk(encoder, query, naive_signatures(encoder, features.local.descriptors, 1))
            for path in snapshot.paths(range(10))
            for features in read_parts(
                path, 640, FeatureExtractor(snapshot.settings).of_picture
            ).parts
        ]
        assert min(expected) > 0
        assert feature_scores(snapshot, local) == pytest.approx(expected, rel=1e-5)


def test_the_hamming_scan_keeps_the_nearest_by_cosine(photo_index, monkeypatch):

    monkeypatch.setattr("search.candidates.embedding._REFINED", 1)
    vector = Dinov2(None).embed(np.asarray(trimmed(photo("chelsea.png"))))
    with closing(Snapshot.open(IndexFolder(photo_index))) as snapshot:
        nearest = nearest_by_code(snapshot, vector, snapshot.live, 1)
        assert len(nearest) == 4
        assert snapshot.paths(nearest)[0].endswith("chelsea.jpg")
        assert cosines(snapshot, vector, nearest)[0] > 0.9


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.integers(1, 40))
def test_best_is_the_head_of_a_full_sort(scores, count):
    keys = np.random.default_rng(0).permutation(len(scores))
    expected = sorted(range(len(scores)), key=lambda i: (-scores[i], keys[i]))[:count]
    assert best(np.array(scores), np.arange(len(scores)), keys, count).tolist() == expected


@given(st.integers(0, 99), st.integers(1, 30), st.floats(0, 1))
def test_the_running_floor_loses_none_of_the_best(seed, count, share):
    random = np.random.default_rng(seed)
    scores, keys = random.integers(0, 400, 3000), random.permutation(3000)
    allowed = random.random(3000) < share
    expected = sorted(np.flatnonzero(allowed), key=lambda i: (-scores[i], keys[i]))[:count]
    assert best_allowed(scores, allowed, keys, count).tolist() == expected


def test_codes_and_vectors_are_compared_as_numpy_would(photo_index):
    with closing(Snapshot.open(IndexFolder(photo_index))) as snapshot:
        everyone = np.arange(len(snapshot.live))
        vectors = snapshot.vectors(everyone)
        codes, units = snapshot.encoder.vector_hash.encode(vectors), unit(vectors)
        assert cosines(snapshot, vectors[1], everyone) == pytest.approx(units @ units[1], abs=1e-5)
        equal_bits = np.bitwise_count(~(codes ^ codes[1])).sum(axis=1)
        assert np.array_equal(code_likeness(snapshot, codes[1]), equal_bits)


def test_a_budget_leaves_out_the_longest_lists_and_still_finds_the_image(folder, index):
    local = extract_sift(np.asarray(trimmed(drawing(3))), 1000, 640)
    with closing(Snapshot.open(IndexFolder(index))) as snapshot:
        signatures = snapshot.encoder.signatures(local, 3)
        lengths = snapshot.list_lengths[signatures.words]
        short = np.flatnonzero(lengths <= np.median(lengths))
        assert 0 < len(short) < len(lengths)
        cut = signature_scores(snapshot, signatures, lengths[short].sum())
        only_short = signature_scores(snapshot, signatures[short], 10**9)
        assert cut / cut.max() == pytest.approx(only_short / only_short.max(), rel=1e-4)
        assert snapshot.paths([cut.argmax()])[0].endswith("3.png")


def test_any_number_of_hits_can_be_asked_for(folder, index):
    trimmed(drawing(2)).save(folder / "crop.png")
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        assert len(opened.search(trimmed(drawing(1)), 10**30)) == 9
        assert list(opened.pairs(10**30)) == [("2.png", "crop.png")]
