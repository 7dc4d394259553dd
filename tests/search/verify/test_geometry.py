import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from indexer.encoding.keypoints import Keypoints
from search.verify.correspondences import Correspondences, correspond
from search.verify.geometry import fit_transform, jacobians, project
from search.verify.overlap import overlap_polygon, share_covered

CORNERS = np.array([[100.0, 100], [500, 100], [500, 400], [100, 400]])


def random_poses(random, count):
    return random.uniform((0, 0, 2, 0), (640, 480, 20, 2 * np.pi), (count, 4))


def carried(transform, poses, random):
    """The poses as SIFT would find them after the transform, with its usual noise."""
    local = jacobians(transform, poses[:, :2])
    zoom = np.sqrt(np.linalg.det(local))
    gradients = np.stack([np.cos(poses[:, 3]), np.sin(poses[:, 3])], axis=1)
    across, down = np.einsum("nji,nj->in", np.linalg.inv(local), gradients)
    noise = random.normal(0, (0.4, 0.4, 0.05, 0.05), poses.shape)
    return np.column_stack(
        [
            project(transform, poses[:, :2]) + noise[:, :2],
            poses[:, 2] * zoom * np.exp(noise[:, 2]),
            (np.arctan2(down, across) + noise[:, 3]) % (2 * np.pi),
        ]
    )


def pairs_of(source, target, random, outliers=0):
    order = random.permutation(len(source) + outliers)
    sides = (np.vstack([side, random_poses(random, outliers)])[order] for side in (source, target))
    return Correspondences(*(side.astype(np.float32) for side in sides), np.ones(len(order), bool))


@given(st.floats(-180, 180), st.floats(0.3, 3), st.floats(-5e-4, 5e-4), st.integers(0, 99))
@example(180, 1, 0, 0)
@example(-179.5, 1, 0, 1)
@example(179.5, 2, 3e-4, 2)
@example(0, 1, 0, 3)
def test_a_planted_transform_is_recovered_among_outliers(degrees, zoom, tilt, seed):
    random = np.random.default_rng(seed)
    a, b = zoom * np.cos(np.deg2rad(degrees)), zoom * np.sin(np.deg2rad(degrees))
    perspective = np.array([[1, 0, 0], [0, 1, 0], [tilt, -tilt / 2, 1]])
    planted = np.array([[a, -b, 900], [b, a, 700], [0, 0, 1]]) @ perspective
    source = random_poses(random, 60)
    fit = fit_transform(pairs_of(source, carried(planted, source, random), random, outliers=200))
    assert 54 <= len(fit.inliers) <= 61
    assert np.abs(project(fit.transform, CORNERS) - project(planted, CORNERS)).max() < 3


@given(st.integers(0, 400), st.integers(0, 99))
def test_chance_pairs_fit_nothing(count, seed):
    nothing = np.zeros((0, 4))
    assert fit_transform(pairs_of(nothing, nothing, np.random.default_rng(seed), count)) is None


@pytest.mark.parametrize("strays", [0, 2])
@pytest.mark.parametrize("slope", [0, 0.6])
def test_collinear_pairs_are_rejected(slope, strays):
    random = np.random.default_rng(0)
    source = random_poses(random, 60)
    source[strays:, 1] = 50 + slope * source[strays:, 0]
    assert fit_transform(pairs_of(source, carried(np.eye(3), source, random), random)) is None


@pytest.mark.parametrize("places", [1, 4])
def test_many_to_one_pairs_are_rejected(places):
    random = np.random.default_rng(0)
    few = np.tile(random_poses(random, places), (60 // places, 1))
    for other in (random_poses(random, 60), carried(np.eye(3), few, random)):
        assert fit_transform(pairs_of(other, few, random)) is None
        assert fit_transform(pairs_of(few, other, random)) is None


def test_a_query_feature_is_paired_once():
    random = np.random.default_rng(0)
    codes = random.integers(0, 256, (30, 16), dtype=np.uint8)
    query = Keypoints(random_poses(random, 30).astype(np.float32), codes)
    image = Keypoints(random_poses(random, 90).astype(np.float32), np.tile(codes, (3, 1)))
    assert len(correspond(query, image)) == 30


def test_the_overlap_is_cut_to_the_image_even_past_a_horizon():
    shift = np.array([[1.0, 0, 50], [0, 1, -25], [0, 0, 1]])
    assert share_covered(overlap_polygon(shift, (100, 100), (100, 100)), (100, 100)) == 0.375
    assert len(overlap_polygon(shift, (100, 100), (40, 40))) == 0
    horizon = np.array([[1.0, 0, 0], [0, 1, 0], [0, -0.02, 1]])
    polygon = overlap_polygon(horizon, (100, 100), (200, 200))
    assert polygon.min() > -0.51
    assert polygon.max() < 199.51
    assert share_covered(polygon, (200, 200)) > 0.8
