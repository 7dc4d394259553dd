"""Each kernel of the extractor beside a plain statement of it, and the whole beside OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from indexer.features.extractors.extrema import find_extrema, octaves
from indexer.features.extractors.patches import describe, main_directions
from indexer.features.extractors.sift import extract_sift
from indexer.features.local import DESCRIPTOR_NORM, LocalFeatures
from indexer.media.colour import to_grey
from search.verify.geometry import project

from pictures import photo


@pytest.fixture(scope="module")
def levels():
    return next(
        octaves(to_grey(np.asarray(photo("astronaut.png")))[250:400, 100:301].astype("f4"), 0.5)
    )


def plain_extrema(levels):
    differences = np.diff(levels, axis=0)
    peaks = (differences == ndimage.maximum_filter(differences, 3)) & (differences > 0.425)
    pits = (differences == ndimage.minimum_filter(differences, 3)) & (differences < -0.425)
    inner = np.pad(np.ones(np.subtract(differences.shape, (2, 10, 10)), bool), [[1], [5], [5]])
    for at in np.argwhere((peaks | pits) & inner):
        for _ in range(5):
            cube = differences[tuple(slice(n - 1, n + 2) for n in at)].astype(float)
            slopes = np.gradient(cube)
            slope = np.array([each[1, 1, 1] for each in slopes])
            bends = np.array([[each[1, 1, 1] for each in np.gradient(s)] for s in slopes])
            lines = cube[:, 1, 1], cube[1, :, 1], cube[1, 1]
            np.fill_diagonal(bends, [np.diff(line, 2)[0] for line in lines])
            step = np.linalg.solve(bends, -slope)
            if np.abs(step).max() <= 0.6:
                contrast, flat = abs(cube[1, 1, 1] + slope @ step / 2), bends[1:, 1:]
                if contrast >= 0.85 and np.trace(flat) ** 2 * 10 < 121 * np.linalg.det(flat):
                    yield [*(at + step)[::-1], contrast]
                break
            at = at + np.rint(step).astype(int)
            if (at < 0).any() or (at >= inner.shape).any() or not inner[tuple(at)]:
                break


def plain_gradients(level, place, shape, side, step):
    """The strength, the angle and the offsets of each inner sample."""
    v, u = (np.indices((side, side)) - (side - 1) / 2) * step
    x, y = place[:2, None, None] + np.tensordot(shape, [u, v], 1)
    patch = ndimage.map_coordinates(level.astype(float), [y, x], order=1, cval=np.nan)
    down, across = (2 * slope[1:-1, 1:-1] for slope in np.gradient(patch))
    strength, angle = map(np.nan_to_num, (np.hypot(across, down), np.arctan2(down, across)))
    return strength, angle, u[1:-1, 1:-1], v[1:-1, 1:-1]


def plain_descriptor(level, place, shape):
    strength, angle, u, v = plain_gradients(level, place, shape, 18, 15 / 16)
    strength = strength * np.exp(-(u**2 + v**2) / 72)
    columns, rows = ((1 - np.abs(w[..., None] / 3 - np.arange(4) + 1.5)).clip(0) for w in (u, v))
    apart = (-angle[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    bins = np.einsum("yx,yxr,yxc,yxd->rcd", strength, rows, columns, (1 - np.abs(apart)).clip(0))
    bins = np.minimum(bins, 0.2 * np.linalg.norm(bins)).ravel()
    return np.sqrt(bins / bins.sum()) * DESCRIPTOR_NORM


def plain_directions(level, place, shape):
    strength, angle, u, v = plain_gradients(level, place, shape, 15, 0.6)
    bins = np.rint(angle * 18 / np.pi).astype(int) % 36
    votes = np.bincount(bins.ravel(), (strength * np.exp(-(u**2 + v**2) / 4.5)).ravel(), 36)
    votes = ndimage.convolve1d(votes, [1, 4, 6, 4, 1], mode="wrap")
    before, after = np.roll(votes, 1), np.roll(votes, -1)
    peaks = (votes > before) & (votes >= after) & (votes >= 0.8 * votes.max())
    tops = np.arange(36) + (before - after) / (2 * (before - 2 * votes + after) - 1e-12)
    return tops[peaks][:4] * np.pi / 18 % (2 * np.pi)


def random_frames(levels, count):
    """Turned, stretched and sheared, and some reaching off the image."""
    random = np.random.default_rng(0)
    places = random.uniform((0, 0, 1), (200, 149, 4), (count, 3))
    places[:, 2] = places[:, 2].astype(int)
    return places.astype("f4"), random.uniform(-2, 2, (count, 2, 2)).astype("f4")


def test_extrema(levels):
    found, expected = find_extrema(levels), np.array(list(plain_extrema(levels)))
    assert len(found) == len(expected) > 100
    assert np.abs(found[:, None] - expected).max(axis=2).min(axis=0).max() < 0.01


def test_descriptors(levels):
    places, shapes = random_frames(levels, 60)
    expected = [
        plain_descriptor(levels[int(p[2])], p, s) for p, s in zip(places, shapes, strict=True)
    ]
    gaps = describe(levels, places, shapes, DESCRIPTOR_NORM) - np.clip(expected, 0, 255)
    assert np.linalg.norm(gaps, axis=1).max() < 0.015 * DESCRIPTOR_NORM


def test_directions(levels):
    """A gradient at the very edge of a bin may fall either way."""
    places, shapes = random_frames(levels, 200)
    owners, angles = main_directions(levels, places, shapes)
    agreeing = 0
    for number, (place, shape) in enumerate(zip(places, shapes, strict=True)):
        ours, plain = (
            angles[owners == number],
            plain_directions(levels[int(place[2])], place, shape),
        )
        agreeing += len(ours) == len(plain) and bool((np.cos(ours - plain) > np.cos(0.05)).all())
    assert agreeing >= 194


def test_a_shape_undoes_a_stretch(levels):
    stretch = np.array([[1.8, 0.4], [0, 1]], np.float32)
    stretched = np.stack(
        [cv2.warpAffine(x, np.pad(stretch, [(0, 0), (0, 1)]), (430, 150)) for x in levels]
    )
    places = np.array([[x, y, 2] for x in (50, 100, 150) for y in (40, 75, 110)], np.float32)
    moved, round_ = places.copy(), np.tile(2 * np.eye(2, dtype="f4"), (len(places), 1, 1))
    moved[:, :2] = places[:, :2] @ stretch.T
    original = describe(levels, places, round_, DESCRIPTOR_NORM).astype(float)
    shaped, unshaped = (
        np.linalg.norm(describe(stretched, moved, shapes, DESCRIPTOR_NORM) - original, axis=1)
        for shapes in (stretch @ round_, round_)
    )
    assert shaped.max() < 0.1 * DESCRIPTOR_NORM < unshaped.min()


def opencv_sift(pixels):
    detector = cv2.SIFT.create(900, 3, 0.01, 10, 1.6, cv2.CV_8U, True)
    points, raw = detector.detectAndCompute(to_grey(pixels), None)
    poses = np.array([(*point.pt, point.size, np.deg2rad(point.angle)) for point in points])
    return LocalFeatures(poses, np.sqrt(raw / raw.sum(axis=1, keepdims=True)) * DESCRIPTOR_NORM)


def our_sift(pixels):
    return extract_sift(pixels, 900, 512)


def right_pairs(one, other, transform):
    matcher = cv2.BFMatcher()
    nearest = [
        m.trainIdx for m in matcher.match(*(f.descriptors.astype("f4") for f in (one, other)))
    ]
    misses = project(transform, one.poses[:, :2]) - other.poses[nearest, :2]
    return np.count_nonzero(np.hypot(*misses.T) < 2)


@pytest.mark.parametrize(
    ("degrees", "zoom", "tilt"),
    [(0, 0.8, 0), (37, 1, 0), (200, 0.55, 0), (-70, 1.7, 0), (10, 1, 8e-4)],
)
def test_planted_transforms_are_matched_as_well_as_by_opencv(degrees, zoom, tilt):
    """The mixed count stands for a new query in an index that OpenCV's features fill."""
    transform = np.vstack([cv2.getRotationMatrix2D((200, 200), degrees, zoom), [tilt, 0, 1]])
    ours = theirs = mixed = 0
    for name in ("astronaut.png", "coffee.png", "china.jpg", "camera.png"):
        pixels = np.asarray(photo(name).resize((512, 400)))
        smooth = cv2.GaussianBlur(pixels, (0, 0), 0.6) if zoom < 1 else pixels
        moved = cv2.warpPerspective(smooth, transform, (512, 400), flags=cv2.INTER_CUBIC)
        ours += right_pairs(our_sift(pixels), our_sift(moved), transform)
        theirs += right_pairs(opencv_sift(pixels), opencv_sift(moved), transform)
        mixed += right_pairs(opencv_sift(pixels), our_sift(moved), transform)
    assert ours > 0.8 * theirs > 300
    assert mixed > 0.65 * theirs


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from(["noise", "flat", "checks"]))
def test_any_image_gives_features_that_lie_on_it(width, height, kind):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    if kind != "noise":
        pixels[:] = (
            (np.indices((height, width, 3))[:2] // 2).sum(axis=0) % 2 * 255 * (kind == "checks")
        )
    found = extract_sift(pixels, 50, 512)
    assert len(found.descriptors) == len(found) <= 50
    assert ((found.poses >= 0) & (found.poses <= [width, height, 99, 2 * np.pi + 1e-6])).all()
