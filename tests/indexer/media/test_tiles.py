"""Which pages get tiles, where those lie, and how features are shared between them."""

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from indexer.features.extract import FeatureExtractor
from indexer.features.quotas import CELL, in_turns, tile_quotas
from indexer.media.images import encoded
from indexer.media.reading import read_parts
from indexer.media.tiles import TILE_PIXELS, tile_boxes
from indexer.settings import FeatureSettings

from pictures import PHOTOS, camera_exif, photo, printed_page


def first_page(data, detail="auto"):
    return read_parts(data, 512, lambda picture: picture, detail=detail).parts[0]


@given(st.integers(1, 30_000), st.integers(1, 10_000), st.integers(0, 160))
def test_tiles_cover_the_page_overlap_and_stay_within_their_number(width, height, most):
    boxes = np.array(tile_boxes((width, height), most)).reshape(-1, 4)
    assert len(boxes) <= most and len(boxes) != 1
    for axis, length in enumerate((width, height) if len(boxes) else ()):
        starts, [span] = np.unique(boxes[:, axis]), np.unique(boxes[:, 2 + axis])
        assert (starts[0], starts[-1] + span) == (0, length)
        assert (np.diff(starts) <= span * 5 / 6 + 1).all()


def album():
    page = Image.new("RGB", (1500, 2000), (40, 38, 36))
    for name, corner in (("chelsea.png", (100, 150)), ("china.jpg", (700, 1200))):
        page.paste(photo(name).point(lambda level: 90 + level * 0.6), corner)
    return page


SHOT = camera_exif(FNumber=2.8)
KINDS = {
    "print": (lambda: printed_page([]), {}, True),
    "print, photographed": (lambda: printed_page([]), {"exif": SHOT}, True),
    "album": (album, {}, True),
    "strip": (lambda: photo("coffee.png").resize((400, 3000)), {}, True),
    "panorama": (lambda: photo("china.jpg").resize((5000, 1200)), {"exif": SHOT}, True),
    "scanned photo": (lambda: photo("china.jpg").resize((2000, 1400)), {"dpi": (600, 600)}, True),
    "camera photo": (
        lambda: photo("china.jpg").resize((2000, 1400)),
        {"dpi": (300, 300), "exif": SHOT},
        False,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_detail_says_which_large_images_get_tiles(kind):
    make, options, wanted = KINDS[kind]
    data = encoded(make(), "JPEG", **options)
    found = [bool(first_page(data, detail).tiles) for detail in ("low", "auto", "high")]
    assert found == [False, wanted, True]


@pytest.mark.parametrize("name", PHOTOS)
def test_a_large_photo_with_no_metadata_is_not_taken_for_a_page(name):
    assert not first_page(encoded(photo(name).resize((2000, 1500)), "JPEG")).tiles


def test_a_small_page_never_gets_tiles():
    assert not first_page(encoded(printed_page([], (1200, 1600)), "JPEG"), "high").tiles


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_tile_shows_its_box_of_the_upright_page(kind, orientation):
    page, exif = photo("astronaut.png").resize((1500, 2100)), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = page.transpose(Image.Transpose.ROTATE_90) if orientation == 6 else page
    whole = first_page(encoded(stored, kind, exif=exif, compress_level=1), "high")
    assert whole.size == page.size and len(whole.tiles) == 12
    for tile in whole.tiles:
        x, y, width, height = tile.part.box
        assert tile.size == page.size and abs(max(tile.grid) - TILE_PIXELS) <= 1
        expected = page.resize(tile.grid, box=(x, y, min(x + width, 1500), min(y + height, 2100)))
        assert np.abs(tile.pixels - np.asarray(expected, float)).mean() < 2


def test_the_tiles_of_twelve_bit_colour_are_as_bright_as_the_whole():
    values = np.asarray(photo("astronaut.png").resize((1500, 1500))).astype(np.uint16) * 16
    whole = first_page(imagecodecs.png_encode(values, level=1), "high")
    assert np.mean([t.pixels.mean() for t in whole.tiles]) == pytest.approx(
        whole.pixels.mean(), abs=10
    )


def test_a_picture_among_print_gets_more_than_its_share_of_features_and_blank_tiles_go():
    page = printed_page([(photo("chelsea.png"), (200, 200, 240, 180))])
    page.paste(page.getpixel((0, 0)), (0, 1700, 2000, 2800))
    whole, extractor = (
        first_page(encoded(page, "JPEG")),
        FeatureExtractor(FeatureSettings.of("none")),
    )
    _, corner, *others = extractor.of_page(whole)
    assert len(others) + 1 < len(whole.tiles)
    places = corner.local.poses[:, :2] * corner.part.box[2] / corner.working_size[0]
    within = ((places > 200) & (places < (440, 380))).all(axis=1).mean()
    assert within > 2 * 240 * 180 / np.prod(corner.part.box[2:])
    quotas = tile_quotas(whole.tiles, 500)
    assert sum(own.sum() for own in quotas) <= 500 * len(quotas)
    assert quotas[0].shape == (TILE_PIXELS // CELL,) * 2


def test_cells_take_turns_in_proportion_to_their_quotas():
    places = np.random.default_rng(0).uniform(size=(600, 2))
    first = places[in_turns(places, np.array([[30, 10], [0, 20]], np.float32))[:60]]
    assert np.histogram2d(*first.T[::-1], 2, [(0, 1)] * 2)[0].tolist() == [[30, 10], [0, 20]]
