from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.keypoints import Keypoints, pack_poses, unpack_poses
from indexer.encoding.train.kmeans import train_vocabulary
from indexer.encoding.train.projections import learn_itq, learn_mirrorable, random_rotation
from indexer.encoding.vocabulary import Vocabulary
from indexer.features.extractors.sift import extract_sift
from indexer.features.local import MIRRORED_BINS

from pictures import PHOTOS, photo


def test_the_tree_finds_nearly_the_nearest_word_on_any_number_of_threads():
    points = np.concatenate(
        [extract_sift(np.asarray(photo(n)), 600, 512).descriptors for n in PHOTOS[:5]]
    )
    vocabulary = train_vocabulary(points, 256, map)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(vocabulary.words, train_vocabulary(points, 256, pool.map).words)
    assert len(vocabulary) == 256
    gaps = np.linalg.norm(points[:500, None] - vocabulary.words.astype(float), axis=2)
    assert (vocabulary.assign(points[:500])[:, 0] == gaps.argmin(axis=1)).mean() > 0.9


@given(st.integers(0, 40), st.integers(1, 64), st.booleans())
def test_any_sample_gives_a_usable_vocabulary(count, words, identical):
    points = np.random.default_rng(count).integers(0, 90, (count, 128)).astype(np.uint8)
    vocabulary = train_vocabulary(points * (not identical), words, map)
    nearest = vocabulary.assign(np.full((1, 128), 45, np.uint8), 3)[0]
    assert 0 <= nearest[0] < len(vocabulary)


def test_itq_keeps_neighbours_better_than_random_projections():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1500, 96)) * 0.95 ** np.arange(96) @ random_rotation(96, 5) * 40

    def recall(hasher):
        bits = np.unpackbits(hasher.encode(vectors), axis=1).astype(int) * 2 - 1
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        true = np.argsort(-unit[:100] @ unit.T)[:, :10]
        found = np.argsort(-bits[:100] @ bits.T, kind="stable")[:, :30]
        return np.mean([np.isin(a, b).mean() for a, b in zip(true, found, strict=True)])

    blind = ProjectionHash(random_rotation(96)[:, :32].astype(np.float32), np.zeros(32, np.float32))
    assert recall(learn_itq(vectors, 32)) > recall(blind) + 0.05


@given(st.floats(0, 639), st.floats(0, 479), st.floats(1.5, 180), st.floats(0, 6.2831))
def test_packing_a_frame_loses_at_most_half_a_step(x, y, size, angle):
    poses = np.array([[x, y, size, angle]], np.float32)
    back = unpack_poses(pack_poses(poses, (640, 480)), (640, 480))[0]
    assert np.abs(back[:2] - (x, y)).max() <= 640 / 1024 / 2 + 1e-3
    assert abs(np.log2(back[2] / size)) <= 1 / 9 / 2 + 1e-4
    assert np.cos(back[3] - angle) >= np.cos(np.pi / 64) - 1e-6


def test_a_mirror_swaps_the_halves_of_a_keypoint_code():
    local = extract_sift(np.asarray(photo("camera.png")), 2000, 512)
    for sample in (local.descriptors, local.descriptors[:3]):
        hasher = learn_mirrorable(sample, MIRRORED_BINS, 64, 0.5)
        stored = Keypoints(local.poses, hasher.encode(local.descriptors))
        assert np.array_equal(
            stored.mirrored(512).codes, hasher.encode(local.mirrored(512).descriptors)
        )


@given(st.integers(0, 99), st.integers(1, 9), st.integers(0, 600), st.integers(1, 4))
def test_words_are_the_nearest_in_the_three_nearest_cells(seed, cells, count, wanted):
    random = np.random.default_rng(seed)
    cell_of_word = np.sort(np.r_[:cells, random.integers(cells, size=seed % 30)])
    centres, words, points = (
        random.integers(0, 256, (n, 128), np.uint8) for n in (cells, len(cell_of_word), count)
    )
    found = Vocabulary(centres, words, cell_of_word).assign(points, wanted)
    assert found.shape == (count, wanted)
    for point, nearest in zip(points.astype(int), found.tolist(), strict=True):
        probed = np.argsort(((centres - point) ** 2).sum(axis=1), kind="stable")[:3]
        ranked = np.argsort(((words - point) ** 2).sum(axis=1), kind="stable")
        assert nearest == [*ranked[np.isin(cell_of_word[ranked], probed)], -1, -1, -1][:wanted]
