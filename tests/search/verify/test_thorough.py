"""Steep views, scenes with depth, small overlaps and negatives."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import lookalike
from indexer.features.extractors.affine import (
    FramedFeatures,
    hessian_affine_features,
    round_features,
    tilted_features,
    tilts,
)
from indexer.features.extractors.extrema import octaves
from indexer.features.extractors.patches import adapted_shapes
from indexer.media.colour import to_grey
from search.verify.geometry import project
from search.verify.thorough import pairing
from search.verify.thorough.fits import fit_depth, fit_plane
from search.verify.thorough.pairing import FramedPairs, supported, tentative_pairs

from pictures import banner, colour_chart, drawing, invoice, pack, photo, rescan, watermark
from support import json_lines, run


def squeezed(picture, tilt):
    """As seen from far to one side, and the map to there."""
    turn = cv2.getRotationMatrix2D((picture.width / 2, picture.height / 2), 25, 1)
    transform = np.diag([1 / tilt, 1, 1]) @ np.vstack([turn, [0, 0, 1]])
    turned = picture.rotate(25, Image.Resampling.BICUBIC, fillcolor="grey")
    return turned.resize((round(picture.width / tilt), picture.height)), transform


def test_a_shape_adapts_to_an_oblong_blob_and_an_edge_gets_none():
    y, x = np.mgrid[-40:40, -40:40].astype(np.float32)
    along, across = (x + y) / 2**0.5, (x - y) / 2**0.5
    blob, edge = 200 * np.exp(-((along / 9) ** 2 + (across / 3) ** 2) / 2), 100 * np.tanh(x)
    place, shape = np.float32([[40, 40, 0]]), np.float32([3 * np.eye(2)])
    [found], [none] = (adapted_shapes(next(octaves(g, 0.5)), place, shape) for g in (blob, edge))
    directions, lengths, _ = np.linalg.svd(found)
    assert lengths[0] / lengths[1] == pytest.approx(3, rel=0.15)
    assert lengths.prod() == pytest.approx(9, rel=0.01) and np.isnan(none).all()
    assert abs(directions[:, 0] @ [1, 1]) == pytest.approx(2**0.5, abs=0.01)


def test_affine_features_and_tilts_each_pair_what_round_ones_cannot():
    picture = photo("astronaut.png").resize((800, 800))
    steep, transform = squeezed(picture, 4)
    greys = [to_grey(np.asarray(each)) for each in (picture, steep)]

    def right(extract):
        pairs = tentative_pairs(*map(extract, greys))
        return (
            np.hypot(*(project(transform, pairs.source[:, :2]) - pairs.target[:, :2]).T) < 3
        ).sum()

    def tilted(grey):
        views = [tilted_features(grey, 500, tilt) for tilt in tilts([4])]
        return FramedFeatures.joined([round_features(grey, 1500), *views])

    plain = right(lambda grey: round_features(grey, 1500))
    assert plain < 15
    assert right(lambda grey: hessian_affine_features(grey, 1500)) > 2 * plain + 10
    assert right(tilted) > 150


def test_the_nearest_and_its_rival_elsewhere_are_those_of_a_plain_search():
    random = np.random.default_rng(0)
    products, lengths = (random.integers(0, 9999, shape).astype("f4") for shape in ((9, 70), 70))
    places = random.uniform(0, 30, (2, 70)).astype("f4")
    nearest, least, second = pairing._two_nearest(products, lengths, *places, 10.0)
    distances = lengths - 2 * products
    assert nearest.tolist() == distances.argmin(axis=1).tolist()
    far = np.linalg.norm(places[:, None] - places[:, nearest, None], axis=0) > 10
    assert [*least, *second] == [*distances.min(1), *np.where(far, distances, np.inf).min(1)]


def planted(targets, maps, points):
    poses = (
        np.column_stack([each, np.ones((len(each), 2))]).astype("f4") for each in (points, targets)
    )
    return FramedPairs(
        *poses, np.ascontiguousarray(np.broadcast_to(maps, (len(points), 2, 2)), "f4")
    )


def test_planted_planes_and_scenes_are_found_among_chance_pairs():
    random = np.random.default_rng(0)
    points, linear = random.uniform(0, 600, (80, 2)), np.array([[0.2, 0.1], [-0.1, 1.0]])
    chance = planted(
        *(random.uniform(0, 600, (300, 2)), np.eye(2), random.uniform(0, 600, (300, 2)))
    )
    assert len(supported(chance, 2)) < len(chance) / 3 and fit_plane(supported(chance, 1)) is None
    flat = fit_plane(supported(planted(points @ linear.T, linear, points) + chance, 1))
    assert len(flat.inliers) >= 75
    assert project(flat.transform, points) == pytest.approx(points @ linear.T, abs=0.5)
    # The camera moved sideways, so nearer points moved further.
    deep = supported(
        planted(points + random.uniform(0, 30, (80, 1)) * [1, 0], np.eye(2), points) + chance, 2
    )
    assert len(fit_plane(deep).inliers) < 45 < 70 < len(fit_depth(deep).inliers)


def wide():
    return photo("gravel.png").resize((1500, 600))


@pytest.fixture(scope="module")
def hard(photos, tmp_path_factory):
    root = tmp_path_factory.mktemp("hard")
    (images := root / "images").mkdir()
    wide().crop((0, 0, 800, 600)).save(images / "left.png")
    for mark in (watermark, banner, colour_chart):
        mark(drawing(2 + len(mark.__name__))).save(images / f"{mark.__name__}.png")
    for seed in range(3):
        invoice(seed).save(images / f"invoice{seed}.png")
    lookalike.build([photos, images], root / "index")
    with lookalike.open(root / "index") as opened:
        yield opened


def only_thorough(opened, query):
    assert not opened.search(query, matches=True)
    [hit] = opened.search(query, matches=True, thorough=True)
    return hit


def test_a_steep_view_is_proven(hard):
    steep, transform = squeezed(photo("astronaut.png"), 5)
    hit = only_thorough(hard, steep)
    assert hit.path.endswith("astronaut.jpg") and hit.confirmed
    points = np.array([[200.0, 200], [320, 300]])
    assert project(np.array(hit.homography), project(transform, points)) == pytest.approx(
        points, abs=4
    )


def test_views_that_share_a_strip_are_proven(hard):
    hit = only_thorough(hard, wide().crop((640, 0, 1440, 600)))
    assert hit.path.endswith("left.png")
    assert np.min(hit.polygon, axis=0) == pytest.approx((640, 0), abs=3)


def test_a_colour_negative_finds_its_print(hard):
    film = np.asarray(ImageOps.invert(photo("coffee.png"))) * [0.6, 0.5, 0.35] + [90, 45, 20]
    hit = only_thorough(hard, film.astype(np.uint8))
    assert hit.path.endswith("coffee.jpg") and (hit.relation, hit.copy) == ("edited", True)


def test_a_negative_of_a_page_finds_that_page_and_not_its_template(hard):
    assert only_thorough(hard, ImageOps.invert(rescan(invoice(1)))).path.endswith("invoice1.png")


def mirrored_chart(image):
    """The chart is at the other edge, so that the two overlap on nothing else."""
    return Image.fromarray(np.roll(colour_chart(image), 185, axis=1))


@pytest.mark.parametrize("mark", [watermark, banner, colour_chart, mirrored_chart])
def test_a_shared_mark_is_still_no_match(mark, hard):
    assert not hard.search(mark(drawing(40)), matches=True, thorough=True)


def test_another_invoice_and_a_blank_are_still_no_match(hard):
    for query in (
        rescan(invoice(7)),
        Image.new("RGB", (300, 200), "white"),
        Image.new("RGB", (900, 1)),
    ):
        assert not hard.search(query, matches=True, thorough=True)


def test_of_several_flavours_only_the_right_one_is_proven(folder, index):
    flavours = {"coffee.png": "darkred", "chelsea.png": "green", "rocket.jpg": "navy"}
    for flavour, colour in flavours.items():
        pack(colour, flavour).save(folder / f"{colour}.png")
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        steep = squeezed(pack("green", "chelsea.png").resize((800, 1000)), 2.2)[0]
        hits = opened.search(steep, matches=True, thorough=True)
    assert [hit.path for hit in hits] == [str(folder / "green.png")]


def test_no_match_suggests_it_and_search_and_eval_take_it(folder, index, tmp_path):
    ImageOps.invert(drawing(3)).save(query := tmp_path / "negative.png")
    (truth := tmp_path / "truth.jsonl").write_text(
        '{"query": "negative.png", "relevant": ["images/3.png"]}'
    )
    assert "--thorough" in run("search", query, "--index", index).stdout
    shown = run("search", query, "--index", index, "--thorough").stdout
    assert "1 match" in shown and "--thorough" not in shown
    assert json_lines("eval", truth, "--index", index, "--thorough")[0]["proven"] == 100
