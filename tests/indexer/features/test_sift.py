import numpy as np

from indexer.features.extractors.sift import extract_sift
from indexer.features.local import DESCRIPTOR_NORM
from indexer.features.thumbnail import THUMBNAIL_BYTES, decode_thumbnail, encode_thumbnail

from pictures import photo


def test_mirrored_features_are_those_of_the_mirrored_image():
    pixels = np.asarray(photo("astronaut.png"))[:257, :257]
    derived = extract_sift(pixels, 200, 512).mirrored(257)
    real = extract_sift(pixels[:, ::-1].copy(), 300, 512)
    gaps = np.linalg.norm(derived.descriptors[:, None] - real.descriptors.astype(float), axis=2)
    twins = real.poses[gaps.argmin(axis=1)]
    assert np.median(gaps.min(axis=1)) < 0.05 * DESCRIPTOR_NORM
    assert np.median(np.abs(twins - derived.poses), axis=0).max() < 0.1


def test_a_smaller_limit_keeps_the_head_of_a_larger_one():
    pixels = np.asarray(photo("coffee.png"))
    assert np.array_equal(
        extract_sift(pixels, 50, 512).poses, extract_sift(pixels, 500, 512).poses[:50]
    )


def test_a_thumbnail_of_noise_fits_its_slot():
    noise = np.random.default_rng(0).choice([0, 255], (64, 64, 3)).astype(np.uint8)
    data = encode_thumbnail(noise)
    assert len(data) <= THUMBNAIL_BYTES
    assert decode_thumbnail(data.ljust(THUMBNAIL_BYTES, b"\0")).shape == (64, 64, 3)
