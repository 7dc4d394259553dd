"""Each kernel of verification beside a plain statement of it."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.encoding.keypoints import Keypoints
from indexer.media.colour import to_grey
from search.duplicates.glances import _squared_distances
from search.verify.agreement import agreements, lay_over
from search.verify.correspondences import Correspondences, correspond
from search.verify.geometry import Fit, fit_transform, is_exact, jacobians, near, project
from search.verify.overlap import overlap_polygon
from search.verify.second_look.planes import distance_to
from search.verify.voting import vote

from pictures import photo

seeds = st.integers(0, 9999)


def poses(random, count):
    return random.uniform((0, 0, 2, 0), (512, 384, 20, 2 * np.pi), (count, 4)).astype(np.float32)


def similar_pairs(random, inliers, outliers, noise=0.5):
    source, zoom, angle = (
        poses(random, inliers + outliers),
        random.uniform(0.5, 2),
        random.uniform(0, 6),
    )
    turn = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    target = np.column_stack(
        [source[:, :2] @ turn.T + 1300, source[:, 2] * zoom, source[:, 3] + angle]
    )
    target += random.normal(0, noise, target.shape) * [1, 1, 0.1, 0.2]
    target[inliers:] = poses(random, outliers)
    order = random.permutation(len(source))
    return Correspondences(
        source[order], target[order].astype("f4"), random.random(len(order)) < 0.6
    )


@given(seeds, st.integers(2, 420), st.integers(2, 420), st.sampled_from([8, 16]))
def test_pairing(seed, asked, stored, width):
    random = np.random.default_rng(seed)
    query = Keypoints(poses(random, asked), random.integers(0, 256, (asked, width), np.uint8))
    flips = np.packbits(
        random.random((stored, 8 * width)) < random.uniform(0, 0.5, (stored, 1)), axis=1
    )
    image = Keypoints(
        poses(random, stored), query.codes[random.integers(asked, size=stored)] ^ flips
    )

    distances = np.bitwise_count(image.codes[:, None] ^ query.codes).sum(axis=2)
    nearest, (least, second) = distances.argmin(axis=1), np.sort(distances, axis=1)[:, :2].T
    taken = {}
    for number in np.argsort(least, kind="stable"):
        if least[number] <= 0.315 * 8 * width:
            taken.setdefault(nearest[number], number)
    ratios = (least + 1) / (second + 1)
    kept = sorted(taken.values(), key=lambda number: (ratios[number], nearest[number]))

    pairs = correspond(query, image)
    assert np.array_equal(pairs.source, query.poses[nearest[kept]])
    assert np.array_equal(pairs.target, image.poses[kept])
    assert np.array_equal(pairs.distinctive, ratios[kept] < 0.88)


@given(seeds, st.integers(0, 60), st.integers(0, 200))
def test_voting(seed, inliers, outliers):
    pairs = similar_pairs(np.random.default_rng(seed), inliers, outliers, noise=2)
    source, target = (
        side[:, 0] + 1j * side[:, 1].astype(float) for side in (pairs.source, pairs.target)
    )
    factor = (
        pairs.target[:, 2]
        / pairs.source[:, 2]
        * np.exp(1j * (pairs.target[:, 3] - pairs.source[:, 3]))
    )
    proposers = np.flatnonzero(pairs.distinctive)[:96, None]
    expected, stray = (
        (source - source[proposers]) * factor[proposers],
        np.log(factor / factor[proposers]),
    )
    agree = np.abs(target - target[proposers] - expected) < 8 + 0.25 * np.abs(expected)
    agree &= (np.abs(stray.real) < np.log(1.7)) & (np.abs(stray.imag) < 0.5)
    tallies = agree @ np.where(pairs.distinctive, 10, 4)
    winners = np.flatnonzero(agree[tallies.argmax()]).tolist() if len(proposers) > 1 else []
    assert vote(pairs.source, pairs.target, pairs.distinctive, 8, 1.7, 0.5).tolist() == winners


@given(seeds, st.integers(15, 80))
def test_an_affine_fit_is_the_least_squares_of_the_pairs_that_agree_with_it(seed, count):
    pairs = similar_pairs(np.random.default_rng(seed), count, 100, noise=0.2)
    fit = fit_transform(pairs)
    if fit.transform[2, :2].any():  # By chance, a homography explained these better.
        return
    misses = np.hypot(*(project(fit.transform, pairs.source[:, :2]) - pairs.target[:, :2]).T)
    agreeing = pairs[misses < 2]
    design = np.column_stack([agreeing.source[:, :2], np.ones(count)])
    assert fit.transform[:2] == pytest.approx(
        np.linalg.lstsq(design, agreeing.target[:, :2])[0].T, abs=1e-4
    )
    for side in ("source", "target"):
        first = np.unique(getattr(agreeing, side)[:, :2] // 2, axis=0, return_index=True)[1]
        agreeing = agreeing[np.sort(first)]
    assert np.array_equal(fit.inliers.source, agreeing.source)


@given(seeds)
def test_a_homography_is_that_of_opencv(seed):
    random = np.random.default_rng(seed)
    planted = np.array([[1.1, 0.1, 20], [-0.1, 0.9, 60], [5e-4, random.uniform(-4e-4, 4e-4), 1]])
    source = poses(random, 80)
    target = source.copy()
    target[:, :2] = project(planted, source[:, :2]) + random.normal(0, 0.4, (80, 2))
    target[:, 2] *= np.sqrt(np.linalg.det(jacobians(planted, source[:, :2])))
    fit = fit_transform(Correspondences(source, target, np.ones(80, bool)))
    theirs = cv2.findHomography(fit.inliers.source[:, :2].copy(), fit.inliers.target[:, :2].copy())[
        0
    ]
    assert len(fit.inliers) >= 77
    assert (
        np.abs(project(fit.transform, source[:, :2]) - project(theirs, source[:, :2])).max() < 0.2
    )


@pytest.mark.parametrize(
    ("linear", "noise", "exact"),
    [
        ([[0.6, -0.8], [0.8, 0.6]], 0.3, True),
        ([[0.6, -0.8], [0.8, 0.6]], 0.8, False),
        ([[1.3, 0], [0, 0.8]], 0.3, True),
        ([[1, 0.05], [0, 1]], 0, False),
        ([[4, 0], [0, 4]], 0.8, True),
    ],
)
def test_only_a_turn_or_a_resize_is_exact(linear, noise, exact):
    source = poses(random := np.random.default_rng(0), 200)
    target = source.copy()
    target[:, :2] = source[:, :2] @ np.transpose(linear) + random.normal(30, noise, (200, 2))
    assert is_exact(Fit(np.eye(3), Correspondences(source, target, np.ones(200, bool)))) == exact


@given(seeds, st.integers(0, 60), st.integers(0, 60))
def test_nearness(seed, count, others):
    one, other = poses(random := np.random.default_rng(seed), count), poses(random, others)
    expected = (np.abs(one[:, None, :2] - other[:, :2]).max(axis=2) < 40).any(axis=1)
    assert np.array_equal(near(one, other, 40), expected)


@given(seeds)
def test_the_overlap_holds_just_the_points_that_both_images_show(seed):
    random = np.random.default_rng(seed)
    transform = np.eye(3) + random.uniform(-1, 1, (3, 3)) * [
        [0.6, 0.6, 60],
        [0.6, 0.6, 60],
        [0.01, 0.01, 0],
    ]
    polygon = overlap_polygon(transform, (100, 80), (120, 90)).astype(np.float32)
    for point in random.uniform(-10, 130, (40, 2)):
        *back, depth = np.linalg.solve(transform, [*point, 1])
        places = np.array([point, np.divide(back, depth)]) + 0.5
        shown = depth > 0 and ((places > 0) & (places < [[120, 90], [100, 80]])).all()
        assert (len(polygon) > 2 and cv2.pointPolygonTest(polygon, point, False) > 0) == shown


@given(seeds, st.integers(0, 40))
def test_agreement(seed, inliers):
    random = np.random.default_rng(seed)
    grey = to_grey(np.asarray(photo("astronaut.png").resize((90, 70))))
    stored = to_grey(np.asarray(photo("astronaut.png").resize((64, 64))))
    spread = np.array([[0.03, 0.03, 3], [0.03, 0.03, 3], [1e-3, 1e-3, 0]])
    back = np.diag([90 / 64, 70 / 64, 1]) + random.uniform(-1, 1, (3, 3)) * spread
    planes, points = lay_over(grey, back, stored), random.uniform(-2, 66, (inliers, 2)).astype("f4")

    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(
        np.dstack([grey, np.ones_like(grey)]).astype("f4"), back, (64, 64), flags=flags
    )
    mask = planes[2] > 0
    assert np.count_nonzero(mask != (warped[..., 1] > 0.99)) < 20 < np.count_nonzero(mask)
    assert np.abs(planes[0] - warped[..., 0])[mask].mean() < 0.5
    assert np.array_equal(planes[1], stored)

    def smooth(plane, sigma):
        masked = (np.float64(each * mask) for each in (plane, mask))
        top, bottom = (
            cv2.GaussianBlur(m, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT) for m in masked
        )
        return top / (bottom + 1e-6)

    one, other = (smooth(plane, 0.7) - smooth(plane, 2) for plane in planes[:2])
    own, theirs, both = (smooth(p, 2.5) for p in (one * one, other * other, one * other))
    correlation = both / np.sqrt((own + 0.3) * (theirs + 0.3))
    far = distance_to(points, (64, 64)) > 7
    bell = np.exp(-(((np.indices((64, 64)) - 31.5) / 22) ** 2).sum(axis=0))
    means, disagreeing = agreements(planes, points, 60, 0.6, 7)
    for row, variance in zip(means, (np.maximum(own, theirs), own, theirs), strict=True):
        weights = bell * (variance > 60) * mask
        shares = [np.average(p, weights=weights) for p in (correlation, correlation > 0.6, far)]
        assert row == pytest.approx([np.count_nonzero(weights), *shares], rel=2e-3, abs=2e-3)
    expected = (np.maximum(own, theirs) > 60) & (correlation < 0.6)
    assert np.count_nonzero((disagreeing != expected) & mask) <= 2


def test_glances():
    points = np.random.default_rng(0).integers(0, 256, (50, 48), np.uint8)
    expected = np.square(points.astype(int) - points[3]).sum(axis=1)
    assert np.array_equal(_squared_distances(points, points[3]), expected)
