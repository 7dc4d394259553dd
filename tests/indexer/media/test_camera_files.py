"""Camera RAW and JPEG XL."""

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookalike
from indexer.errors import ImageError
from indexer.media import formats, jpeg_xl
from indexer.media.pages import load_picture

from pictures import camera_exif, drawing, photo, save_dng

TURNS = {1: 0, 3: 180, 6: -90, 8: 90}


def likeness(pixels, image):
    return np.corrcoef(pixels.ravel(), np.ravel(image.resize(pixels.shape[1::-1])))[0, 1]


@pytest.mark.parametrize("orientation", TURNS)
@pytest.mark.parametrize("preview_side", [150, 900])
def test_a_raw_file_is_its_large_preview_or_else_its_sensor_and_is_upright(
    orientation, preview_side, tmp_path
):
    scene, preview = photo("coffee.png").resize((1200, 800)), photo("chelsea.png")
    path = tmp_path / "shot.dng"
    save_dng(path, scene, preview.resize((preview_side, preview_side * 2 // 3)), orientation)
    shown = (preview if preview_side == 900 else scene).rotate(TURNS[orientation], expand=True)
    for source in (path, path.read_bytes()):
        picture = load_picture(source, 2000)
        assert picture.size == ((800, 1200) if orientation > 4 else (1200, 800))
        assert picture.taken == "2021-06-01T10:00:00" and likeness(picture.pixels, shown) > 0.95


def test_a_box_in_a_raw_file_is_in_the_pixels_of_its_sensor(tmp_path):
    scene = photo("coffee.png").resize((1800, 1200))
    path = save_dng(tmp_path / "shot.dng", scene, scene.resize((900, 600)))
    picture = load_picture(path, 512, (900, 300, 600, 400))
    assert picture.part.box == (900, 300, 600, 400)
    assert likeness(picture.pixels, scene.crop((900, 300, 1500, 700))) > 0.99


@pytest.mark.parametrize("has_preview", [True, False])
def test_a_raw_file_is_kept_beside_its_jpeg_and_neither_is_spare(has_preview, folder, index):
    scene = photo("astronaut.png").resize((1200, 1200))
    raw = save_dng(folder / "shot.dng", scene, scene if has_preview else None)
    scene.save(folder / "shot.jpg", quality=95, exif=camera_exif())
    scene.resize((600, 600)).save(folder / "small.jpg", quality=95)
    lookalike.build(folder, index)
    report = lookalike.duplicates(index)
    [group] = report.groups
    assert (group.keep, len(group.paths), report.spare) == (raw, 3, [])


def test_a_broken_raw_file_is_reported(tmp_path):
    path = tmp_path / "shot.dng"
    save_dng(path, photo("coffee.png"))
    for broken in (path.read_bytes()[:30_000], b"\x01\x02" * 4000):
        path.write_bytes(broken)
        with pytest.raises(ImageError, match="damaged"):
            load_picture(path, 512)


def test_real_raw_and_jpeg_xl_files_are_read_by_name_and_by_content(data):
    paths = [*data.glob("more-formats/raw/*"), *data.glob("more-formats/jxl/*.jxl")]
    pictures = {path.name: load_picture(path, 256) for path in paths}
    for path in paths:
        assert np.array_equal(
            load_picture(path.read_bytes(), 256).pixels, pictures[path.name].pixels
        )
        assert pictures[path.name].pixels.std() > 10
    assert pictures["CRW_0113.CRW"].taken == "2021-03-26T21:14:52"
    assert pictures["P003913.KDC"].size == (1301, 976)  # Its sensor's pixels are not square.
    assert pictures["bench_oriented_brg.jxl"].size == (606, 500)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_a_jpeg_xl_of_any_depth_shows_its_picture(mode, scale):
    image = drawing(0).convert(mode)
    data = imagecodecs.jpegxl_encode(np.asarray(image) * scale, lossless=True, effort=1)
    assert np.array_equal(load_picture(data, 256).pixels, image.convert("RGB"))


def test_a_jpeg_xl_keeps_the_date_and_the_turn_of_the_jpeg_that_it_holds(tmp_path):
    drawing(0).save(tmp_path / "shot.jpg", exif=camera_exif(Orientation=6))
    data = imagecodecs.jpegxl_encode_jpeg((tmp_path / "shot.jpg").read_bytes())
    picture, original = load_picture(data, 256), load_picture(tmp_path / "shot.jpg", 256)
    assert (picture.size, picture.taken) == ((192, 256), "2021-06-01T10:00:00")
    assert likeness(picture.pixels, Image.fromarray(original.pixels)) > 0.99


@given(st.integers(1, 700), st.sampled_from([1, 1.2, 1.5, 2, 0.37]), st.sampled_from([1, 8]))
def test_the_size_of_a_jpeg_xl_is_known_from_its_header(height, aspect, step):
    size = max(1, int(height * aspect)) * step, height * step
    size = size if max(size) < 1500 else (size[0] // 64 + 8, size[1] // 64 + 8)
    data = imagecodecs.jpegxl_encode(np.zeros(size[::-1], np.uint8), effort=1, usecontainer=False)
    assert jpeg_xl._size(memoryview(data)) == size


def test_a_jpeg_xl_that_is_too_large_or_cut_short_is_refused(monkeypatch):
    data = imagecodecs.jpegxl_encode(np.asarray(drawing(0)), usecontainer=True)
    with pytest.raises(ImageError, match="truncated or damaged"):
        load_picture(data[: len(data) // 2], 256)
    monkeypatch.setattr(formats, "MAX_PIXELS", 1000)
    with pytest.raises(ImageError, match="256x192 pixels is larger"):
        load_picture(data, 256)
