"""What is a match and what is not, on real photos."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

import lookalike
from search.verify.geometry import project

import pictures
from pictures import PHOTOS, photo


@pytest.fixture(scope="module")
def opened(photo_index):
    with lookalike.open(photo_index) as index:
        yield index


def proven(hits):
    return [Path(hit.path).stem for hit in hits if hit.verdict == "match"]


def pasted(image):
    host = photo("retina.jpg").resize((800, 700))
    host.paste(image.resize((300, 200)), (400, 100))
    return host


# Each edit of the 600x400 photo, and a point of the result that came from (300, 200).
EDITS = {
    "crop": (lambda i: i.crop((200, 120, 400, 280)).resize((400, 320)), (200.5, 160.5)),
    "mirror": (lambda i: ImageOps.mirror(i.crop((100, 0, 600, 400))), (299, 200)),
    "upside down": (lambda i: i.rotate(180), (299, 199)),
    "quarter turn": (lambda i: i.rotate(90, expand=True), (200, 299)),
    "pasted": (pasted, (549.75, 199.75)),
    "huge": (lambda i: i.resize((3000, 2000)), (1502, 1002)),
    "small and soft": (lambda i: i.reduce(4).filter(ImageFilter.SMOOTH).convert("L"), (74.6, 49.6)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_proven_with_its_homography(opened, edit):
    change, point = EDITS[edit]
    hits = opened.search(change(photo("coffee.png")))
    assert proven(hits) == ["coffee"]
    assert hits[0].mirrored == (edit == "mirror")
    assert project(np.array(hits[0].homography), np.array([point]))[0] == pytest.approx(
        (300, 200), abs=1
    )
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(hit.homography is hit.polygon is None for hit in hits[1:])


def test_the_polygon_outlines_a_box(opened):
    hit = opened.search(photo("coffee.png").resize((1200, 800)), box=(400, 200, 400, 300))[0]
    assert np.min(hit.polygon, axis=0) == pytest.approx((200, 100), abs=1.5)
    assert np.max(hit.polygon, axis=0) == pytest.approx((400, 250), abs=1.5)


def test_another_viewpoint_is_a_match(opened):
    assert proven(opened.search(photo("motorcycle_right.png"))) == ["motorcycle_left"]


@pytest.mark.parametrize("query", [photo("grass.png"), Image.new("RGB", (300, 200), "white")])
def test_a_stranger_or_a_blank_gets_only_similar_images(opened, query):
    hits = opened.search(query, 100)
    assert len(hits) == len(PHOTOS)
    assert proven(hits) == []
    assert np.isfinite([hit.score for hit in hits]).all()
    assert opened.search(query, matches=True) == []


@pytest.mark.parametrize("model", ["dinov2-small", "none"])
@pytest.mark.parametrize("overlay", ["watermark", "caption", "colour_chart", "banner"])
def test_a_shared_overlay_is_no_match(overlay, model, tmp_path, index, decoded):
    stamp = getattr(pictures, overlay)
    (tmp_path / "in").mkdir()
    for name in PHOTOS[:6]:
        stamp(photo(name)).save(tmp_path / "in" / f"{Path(name).stem}.jpg", quality=90)
    lookalike.build(tmp_path / "in", index, model=model)
    with lookalike.open(index) as opened:
        for stranger in ("flower.jpg", "rocket.jpg"):
            assert proven(opened.search(stamp(photo(stranger)))) == []
        assert proven(opened.search(photo("china.jpg"))) == ["china"]
        restamped = stamp(photo("astronaut.png").crop((100, 0, 460, 300)))
        assert proven(opened.search(restamped)) == ["astronaut"]
        if overlay == "watermark":
            marked = opened.search(stamp(photo("flower.jpg")), box=pictures.WATERMARK_BOX)
            assert len(proven(marked)) == 6
