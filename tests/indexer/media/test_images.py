import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from indexer.errors import ImageError, InputError
from indexer.media.formats import IMAGE_SUFFIXES, prepare_pillow
from indexer.media.pages import load_later_pages, load_picture
from indexer.media.traits import read_traits
from search.verify.geometry import project

from pictures import drawing, photo

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def saved(image, kind, **options):
    prepare_pillow()
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(picture, expected):
    return np.abs(picture.pixels - np.asarray(expected.convert("RGB"), float)).mean()


@pytest.fixture(scope="module")
def cat():
    return photo("chelsea.png").resize((150, 100))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_comes_out_upright(cat, kind, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "image"
    path.write_bytes(saved(cat.transpose(STORED_AS[orientation]), kind, exif=exif.tobytes()))
    picture = load_picture(path, 640)
    assert picture.size == cat.size
    assert difference(picture, cat) < 6
    part = load_picture(path, 640, (100, 10, 40, 30))
    assert difference(part, cat.crop((100, 10, 140, 40))) < 8


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("P", "GIF")]
)
def test_colour_spaces(cat, mode, kind):
    stored = cat.quantize() if mode == "P" else cat.convert(mode)
    assert difference(load_picture(saved(stored, kind), 640), cat) < 6


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [
        ("<u2", 65535, "PNG"),
        ("<u2", 4095, "PNG"),
        (">u2", 4095, "TIFF"),
        ("<u2", 1023, "TIFF"),
        ("<i4", 65535, "TIFF"),
        ("<f4", 1, "TIFF"),
    ],
)
def test_deep_grey_keeps_its_tones(cat, dtype, white, kind):
    grey = cat.convert("L")
    values = (np.asarray(grey) / 255 * white).astype(dtype)
    values[0, 0] = 65535  # a hot pixel
    deep = Image.fromarray(values)
    assert difference(load_picture(saved(deep, kind), 640), grey) < 1


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP", "PNG"])
def test_the_first_of_many_frames_is_read(cat, kind):
    data = saved(cat, kind, save_all=True, append_images=[drawing(1, cat.size)])
    assert difference(load_picture(data, 640), cat) < 6


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_a_drawing_in_the_alpha_channel_shows(ink, paper):
    mask = drawing(3).convert("L").point(lambda value: 255 * (value > 150))
    image = Image.new("RGBA", mask.size, ink)
    image.putalpha(mask)
    flat = Image.composite(
        Image.new("RGB", mask.size, ink), Image.new("RGB", mask.size, paper), mask
    )
    assert difference(load_picture(saved(image, "PNG"), 640), flat) == 0


@given(st.integers(700, 3000), st.integers(700, 3000), st.floats(0.2, 0.8), st.booleans())
def test_coordinates_map_back_to_the_full_image(width, height, where, boxed):
    x, y = int(width * where), int(height * where)
    image = Image.new("L", (width, height))
    image.paste(255, (x - 30, y - 30, x + 31, y + 31))
    box = (x - 100, y - 70, 220, 200) if boxed else None
    picture = load_picture(saved(image, "JPEG", quality=95), 160, box)
    weights = picture.pixels[..., 0] * (picture.pixels[..., 0] > 20.0)
    centre = [(axis * weights).sum() / weights.sum() for axis in np.indices(weights.shape)[::-1]]
    tolerance = 0.15 * picture.to_full[0, 0]
    assert project(picture.to_full, np.array([centre]))[0] == pytest.approx((x, y), abs=tolerance)


def test_the_exif_date_is_read(cat):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2019:07:04 10:20:30"
    assert load_picture(saved(cat, "JPEG", exif=exif), 64).taken == "2019-07-04T10:20:30"


def test_a_callers_image_is_left_as_it_was():
    image = Image.open(io.BytesIO(saved(photo("china.jpg"), "JPEG")))
    load_picture(image, 32)
    assert image.size == (640, 427)


def test_broken_files_are_named_for_what_they_are():
    whole = saved(photo("china.jpg"), "JPEG")
    half = whole[: len(whole) // 2]
    for data, reason in [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "HTML"),
        (half, "truncated"),
        (half.ljust(len(whole), b"\0"), "truncated"),
        (b"just some words", "not an image"),
    ]:
        with pytest.raises(ImageError, match=reason):
            load_picture(data, 640)
    assert load_picture(whole + b"trailer\xff\xda" + bytes(4096), 640).size == (640, 427)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    small = saved(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(ImageError, match="300 megapixels"):
        load_picture(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:], 640)


@pytest.mark.parametrize(
    "box", [(200, 0, 10, 10), (100, 50, 100, 20), (-20, 0, 50, 50), (0, 0, 0, 5), (0, 0, np.nan, 5)]
)
def test_a_box_must_lie_in_the_image(cat, box):
    with pytest.raises(InputError, match="box"):
        load_picture(cat, 640, box)


def test_real_samples_of_one_picture_agree(data):
    formats = data / "formats"
    hopper = Image.open(formats / "mixed/pillow/hopper.png")
    for path in formats.glob("mixed/pillow/**/hopper*"):
        expected = hopper.convert("L") if path.suffix == ".pgm" else hopper
        assert difference(load_picture(path, 640), expected) < 12, path
    upright = Image.fromarray(load_picture(formats / "orientation/Landscape_1.jpg", 200).pixels)
    for path in formats.glob("orientation/*.jpg"):
        assert difference(load_picture(path, 200), upright) < 4, path
    assert sum(path.suffix.lower() in IMAGE_SUFFIXES for path in formats.rglob("*")) == 225


def tiff_of(*pages):
    """Each page is its samples and tifffile's options for them."""
    with tifffile.TiffWriter(
        buffer := io.BytesIO(), byteorder=pages[0][1].pop("order", "<")
    ) as tif:
        for values, options in pages:
            tif.write(values, metadata=None, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("white", [65535, 4095, 1.0])
@pytest.mark.parametrize("layout", ["rgb", "planar", "rgba", "turned", "negative", "grey-alpha"])
def test_deep_tiffs_show_what_a_viewer_shows(cat, layout, white, compression, order):
    shown = cat.convert("L") if layout in ("negative", "grey-alpha") else cat
    values = np.asarray(shown.transpose(STORED_AS[6]) if layout == "turned" else shown) / 255
    options = {"compression": compression, "order": order, "photometric": "rgb"}
    if layout in ("rgba", "grey-alpha"):
        values = np.dstack([values, np.ones(values.shape[:2])])
        options |= {"extrasamples": [2], "photometric": "rgb" if layout == "rgba" else "minisblack"}
    elif layout == "planar":
        values, options["planarconfig"] = np.moveaxis(values, 2, 0), "separate"
    elif layout == "negative":
        values, options["photometric"] = 1 - values, "miniswhite"
    elif layout == "turned":
        options["extratags"] = [(274, "H", 1, 6, True)]
    data = tiff_of(((values * white).astype("f4" if white == 1 else "u2"), options))
    assert difference(load_picture(data, 640), shown) < 1
    assert read_traits(data).holds_more


@pytest.mark.parametrize("white", [65535, 4095, 1023])
def test_deep_colour_pngs_keep_their_tones(cat, white):
    data = imagecodecs.png_encode((np.asarray(cat) / 255 * white).astype("u2"))
    assert difference(load_picture(bytes(data), 640), cat) < 1


@pytest.mark.parametrize("nested", [False, True])
def test_a_tiffs_preview_is_not_its_picture_and_not_a_page(cat, nested):
    dated = {"subfiletype": 1, "datetime": "1999:01:02 03:04:05", "subifds": int(nested) or None}
    small = np.asarray(cat.reduce(5))
    data = tiff_of((small, dated), (np.asarray(cat), {}), (small, {"subfiletype": 1}))
    picture = load_picture(data, 640)
    assert (difference(picture, cat), picture.taken) == (0, "1999-01-02T03:04:05")
    assert (read_traits(data).pages, list(load_later_pages(data, 640))) == (1, [])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_part_of_its_picture(options):
    whole = saved(photo("china.jpg"), "JPEG", **options)
    for side in (64, 640):
        expected = load_picture(whole, side).pixels
        for data in (whole[:-2], whole[:-1], whole[:-2] + bytes(900)):
            assert np.array_equal(load_picture(data, side).pixels, expected)
        for cut in range(len(whole) // 10, len(whole) - 200, len(whole) // 10):
            with pytest.raises(ImageError, match="truncated"):
                load_picture(whole[:cut], side)


def test_pcx_and_a_png_with_a_long_history_are_read(cat):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<rdf:li/>" * 1_000_000, zip=True)
    for data in (saved(cat, "PCX"), saved(cat, "PNG", pnginfo=text)):
        assert difference(load_picture(data, 640), cat) == 0


@pytest.mark.parametrize("mode", ["P", "1", "RGBA", "LAB", "I;16"])
def test_a_large_image_is_the_same_though_it_is_reduced_in_bands(mode):
    large = photo("china.jpg").resize((2999, 2003))
    if mode == "I;16":
        stored = Image.fromarray(np.asarray(large := large.convert("L")) * np.uint16(257))
    else:
        stored = large.convert(mode)
        large = large if mode == "LAB" else stored.convert("RGB")
    picture = load_picture(stored, 128)
    assert difference(picture, large.resize(picture.grid, Image.Resampling.BICUBIC)) < 1.5


@pytest.mark.parametrize(
    ("dates", "year"),
    [
        (("2001:01:01 10:00:00", "2002:01:01 10:00:00", "2003:01:01 10:00:00"), "2001"),
        ((None, "2002:01:01 10:00:00", "2003:01:01 10:00:00"), "2002"),
        (("0000:00:00 00:00:00", "2002:01:01 10:00:00", None), "2002"),
        (("2001:02:30 10:00:00", "    :  :     :  :  ", "2003:01:01 10:00:00"), "2003"),
        (("2001:13:01 10:00:00", None, None), None),
    ],
)
def test_the_date_taken_is_the_first_valid_one(cat, dates, year):
    exif = Image.Exif()
    for tag, date in zip((0x9003, 0x9004, 0x132), dates, strict=True):
        if date:
            (exif if tag == 0x132 else exif.get_ifd(0x8769))[tag] = date
    taken = load_picture(saved(cat, "JPEG", exif=exif), 64).taken
    assert taken == (year and f"{year}-01-01T10:00:00")


def test_the_awkward_samples_show_their_reference(data):
    reference = Image.open(data / "more-formats" / "awkward" / "reference.png")
    paths = list((data / "more-formats" / "awkward").iterdir())
    assert len(paths) == 8
    for path in paths:
        expected = reference.convert("L") if "white-is-zero" in path.name else reference
        assert difference(load_picture(path, 640), expected) < 4, path


def test_a_dark_photograph_in_16_bits_stays_dark(cat):
    dark = cat.point(lambda level: level // 4)
    values = np.asarray(dark, "u2") * 257
    planar = np.moveaxis(values, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}
    for data in (bytes(imagecodecs.png_encode(values)), tiff_of((values, {})), tiff_of(planar)):
        assert difference(load_picture(data, 640), dark) < 1


@pytest.mark.parametrize(
    ("dtype", "white"), [("f4", 1), ("i2", 32767), ("i4", 2**31 - 1), ("u4", 2**32 - 1)]
)
def test_compressed_big_endian_samples_of_other_types(cat, dtype, white):
    values = (np.asarray(cat.convert("L")) / 255 * white).astype(dtype)
    data = tiff_of((values, {"order": ">", "compression": "lzw"}))
    assert difference(load_picture(data, 640), cat.convert("L")) < 1


def test_a_preview_counts_if_it_is_all_and_may_lead_to_any_kind_of_page(cat):
    for alone in (cat.quantize(), cat.convert("1")):
        assert difference(load_picture(saved(alone, "TIFF", tiffinfo={254: 1}), 640), alone) == 0
    floats = (np.asarray(cat) / 255).astype("f4"), {"photometric": "rgb"}
    data = tiff_of((np.asarray(cat.reduce(5)), {"subfiletype": 1}), floats)
    assert difference(load_picture(data, 640), cat) < 1
