"""Which copy is kept, and which are spare."""

import csv
import io
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from PIL.PngImagePlugin import PngInfo

import lookalike
from indexer.media.formats import prepare_pillow
from indexer.media.images import encoded
from search.verify.second_look import stills

from pictures import camera_exif, drawing, invoice, photo, save_video, sky, watermark, write
from support import COMMAND, contents, json_lines, needs_posix, run

prepare_pillow()


def grouped(images, index, **options):
    """For each group's kept file, the relation and spareness of the others."""
    lookalike.build(images, index, model="none")
    groups = lookalike.duplicates(index, **options).groups
    assert all([file.path for file in group.files] == group.paths for group in groups)
    return sorted(
        (Path(g.keep).name, sorted((Path(f.path).name, f.relation, f.spare) for f in g.files[1:]))
        for g in groups
    )


@pytest.fixture
def images(tmp_path, decoded):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


def captioned(image):
    write(ImageDraw.Draw(image), (60, 150), "SAMPLE", 60, fill="white")
    return image


# The copy's name, how it is made and saved, its relation, and whether it is spare.
COPIES = {
    "half.jpg": (lambda i: i.reduce(2), {"quality": 95}, "same-picture", True),
    "enlarged.jpg": (lambda i: i.resize((1200, 800)), {"quality": 95}, "same-picture", True),
    "saved-finer.jpg": (lambda i: i, {"quality": 98}, "same-picture", True),
    "saved-coarser.jpg": (lambda i: i, {"quality": 60}, "same-picture", True),
    "decoded.png": (lambda i: i, {}, "identical", True),
    "converted.webp": (lambda i: i, {"quality": 90}, "same-picture", True),
    "turned.jpg": (lambda i: i.rotate(90, expand=True), {"quality": 95}, "edited", False),
    "brighter.png": (lambda i: i.point(lambda level: level * 1.15), {}, "edited", False),
    "enlarged-crop.png": (
        lambda i: i.crop((150, 90, 450, 290)).resize((900, 600)),
        {},
        "edited",
        False,
    ),
    "grey.png": (ImageOps.grayscale, {}, "edited", False),
    "captioned.png": (captioned, {}, "edited", False),
    "cropped.png": (lambda i: i.crop((100, 50, 450, 350)), {}, "edited", False),
    "framed.png": (lambda i: ImageOps.expand(i, 60, "white"), {}, "edited", False),
}


@pytest.mark.parametrize("name", COPIES)
def test_the_original_is_kept_though_it_is_newer_and_has_no_metadata(images, index, name):
    change, how, relation, is_spare = COPIES[name]
    original = encoded(photo("coffee.png"), "JPEG", quality=85)
    change(Image.open(io.BytesIO(original))).save(images / name, **how)
    (images / "z-original.jpg").write_bytes(original)
    assert grouped(images, index) == [("z-original.jpg", [(name, relation, is_spare)])]


def test_metadata_is_never_lost(images, index):
    photo("coffee.png").save(images / "shot.heic", quality=80, exif=camera_exif().tobytes())
    shot = Image.open(images / "shot.heic").convert("RGB")
    shot.save(images / "export.jpg", quality=95, exif=b"")
    shot.reduce(2).save(images / "titled.jpg", exif=camera_exif(ImageDescription="Breakfast"))
    others = [("export.jpg", "same-picture", True), ("titled.jpg", "same-picture", False)]
    assert grouped(images, index) == [("shot.heic", others)]


def test_what_is_not_decoded_or_not_opaque_is_never_lost(images, index):
    grey = np.asarray(photo("camera.png").convert("L").reduce(2))
    for name, low_bits in (("deep1.png", 1), ("deep2.png", 2)):
        Image.fromarray(grey.astype(np.uint16) * 256 + low_bits).save(images / name)
    flat, opacity = Image.new("RGB", (400, 300), "white"), Image.new("L", (400, 300))
    flat.paste(drawing(5), (70, 50))
    opacity.paste(255, (70, 50, 326, 242))
    flat.save(images / "flat.png")
    Image.merge("RGBA", [*flat.split(), opacity]).reduce(2).save(images / "cut-out.png")
    found = [others for _, others in grouped(images, index)]
    assert [[is_spare for *_, is_spare in others] for others in found] == [[False], [False]]


def deep_png(image, low_bits):
    return cv2.imencode(".png", np.asarray(image)[..., ::-1].astype(np.uint16) * 256 + low_bits)[1]


def with_text(image, text):
    notes = PngInfo()
    notes.add_text("Description", text)
    return encoded(image, "PNG", pnginfo=notes)


def animation(image, pace):
    return encoded(image, "GIF", save_all=True, append_images=[drawing(2)], duration=pace)


@pytest.mark.parametrize(
    ("suffix", "make"),
    [
        ("png", deep_png),
        ("png", lambda image, n: with_text(image, f"note {n}")),
        ("jpg", lambda image, n: encoded(image, "JPEG", comment=f"note {n}")),
        ("jpg", lambda image, n: encoded(image, "JPEG") + b"ftypmp42" + bytes([n]) * 9000),
        ("png", lambda image, n: encoded(image, "PNG", icc_profile=b"wide gamut %d" % n)),
        ("gif", lambda image, n: animation(image, 100 * n)),
    ],
    ids=["16 bits", "PNG text", "JPEG comment", "appended clip", "profile", "pace"],
)
def test_equal_pixels_are_not_enough(images, index, suffix, make):
    for number in (1, 2):
        (images / f"{number}.{suffix}").write_bytes(make(drawing(1), number))
    [(_, [(_, _, is_spare)])] = grouped(images, index)
    assert not is_spare


@pytest.mark.parametrize("zoom", [1, 0.7, 0.5])
def test_one_digit_is_enough_to_keep_a_file(images, index, zoom):
    invoice(1, total="1836.50").save(images / "one.png")
    other = ImageOps.scale(invoice(1, total="1886.50"), zoom, Image.Resampling.LANCZOS)
    other.save(images / "other.jpg", quality=85)
    assert not any(is_spare for _, others in grouped(images, index) for *_, is_spare in others)


def test_a_soft_original_is_not_taken_for_an_enlargement(images, index):
    soft = photo("coffee.png").resize((900, 600)).filter(ImageFilter.GaussianBlur(1.5))
    soft.save(images / "full.jpg", quality=90)
    soft.reduce(2).save(images / "half.jpg", quality=80, exif=camera_exif())
    assert grouped(images, index) == [("full.jpg", [("half.jpg", "same-picture", False)])]


def test_pages_count(images, index):
    for name, seeds in (("a.tif", (1, 2, 3)), ("b.tif", (1, 2, 4)), ("a.gif", (7, 8))):
        first, *rest = map(drawing, seeds)
        first.save(images / name, save_all=True, append_images=rest)
    drawing(1).resize((512, 384)).save(images / "cover.png")
    drawing(7).save(images / "poster.png")
    cover, poster = [("cover.png", "edited", False)], [("poster.png", "edited", False)]
    assert grouped(images, index) == [("a.gif", poster), ("a.tif", cover), ("b.tif", cover)]


def test_a_blank_form_and_a_thumbnail_join_no_invoices(images, index):
    for seed in (None, 1, 2):
        invoice(seed).save(images / f"{seed}.png")
    invoice(1).resize((24, 32)).save(images / "tiny.png")
    lookalike.build(images, index, model="none")
    groups = lookalike.duplicates(index).groups
    assert groups
    assert not any({str(images / "1.png"), str(images / "2.png")} <= set(g.paths) for g in groups)
    assert {Path(f.path).name for g in groups for f in g.files if f.spare} <= {"tiny.png"}


def test_pictures_without_texture(images, index):
    for seed in range(3):
        sky(seed).save(images / f"sky{seed}.png")
    sky(1).reduce(2).save(images / "half.jpg", quality=90)
    photo("chelsea.png").save(images / "cat.png")
    photo("chelsea.png").resize((32, 32), Image.Resampling.NEAREST).save(images / "32.png")
    assert grouped(images, index) == [
        ("cat.png", [("32.png", "same-picture", True)]),
        ("sky1.png", [("half.jpg", "same-picture", True)]),
    ]


@pytest.mark.parametrize("fate", ["gone", "changed"])
def test_the_kept_file_is_on_disk_and_a_lost_one_spares_nothing(images, index, fate):
    for name, factor in (("large.png", 1), ("medium.png", 2), ("small.png", 3)):
        photo("coffee.png").reduce(factor).save(images / name)
    shutil.copy(images / "large.png", images / "twin.png")
    lookalike.build(images, index, model="none")
    for name in ("large.png", "twin.png"):
        (images / name).unlink() if fate == "gone" else drawing(1).save(images / name)
    [group] = lookalike.duplicates(index).groups
    assert group.keep == str(images / "medium.png")
    assert {Path(f.path).stem: (f.spare, f.confirmed) for f in group.files[1:]} == {
        "small": (True, True),
        "large": (False, False),
        "twin": (False, False),
    }


def test_videos(images, index):
    def film(*seeds):
        scenes = [
            photo("china.jpg") if seed is None else drawing(seed, (400, 240)) for seed in seeds
        ]
        return [scene.crop((4 * n, 0, 4 * n + 256, 192)) for scene in scenes for n in range(12)]

    save_video(images / "film.mp4", film(None, 1, 2))
    save_video(images / "other-box.mkv", film(None, 1, 2))
    save_video(images / "small.avi", [frame.reduce(2) for frame in film(None, 1, 2)])
    save_video(images / "trimmed.mp4", film(None, 1, 2)[15:33])
    save_video(images / "same-intro.mp4", film(None, 3, 4))
    [(kept, others)] = grouped(images, index)
    [twin] = {"film.mp4", "other-box.mkv"} - {kept}
    assert [(name, is_spare) for name, _, is_spare in others if name != twin] == [
        ("small.avi", False),
        ("trimmed.mp4", False),
    ]
    assert [relation for _, relation, _ in others][1:] == ["same-picture", "edited"]

    (checked := images.parent / "checked").mkdir()
    save_video(checked / "cut.mp4", film(None, 3, 4)[13:30])
    [leak] = lookalike.duplicates(index, against=checked).groups
    assert (leak.keep, leak.files[0].relation) == (str(images / "same-intro.mp4"), "edited")


@pytest.fixture
def family(images, index):
    (images / "album").mkdir()
    cup = photo("coffee.png")
    cup.save(images / "cup.png")
    shutil.copy(images / "cup.png", images / "=cup again.png")
    cup.reduce(2).save(images / "album" / "small.jpg", exif=camera_exif())
    cup.reduce(3).save(images / "smaller.jpg")
    watermark(cup).save(images / "marked.jpg")
    lookalike.build(images, index, model="none")
    return images


def test_only_and_keep_in(family, index):
    def names(**options):
        return [[name for name, *_ in others] for _, others in grouped(family, index, **options)]

    assert names(only="identical") == [["=cup again.png"]]
    assert names(only="same-picture") == [["=cup again.png", "small.jpg", "smaller.jpg"]]
    [(kept, others)] = grouped(family, index, keep_in=family / "album")
    assert (kept, [name for name, _, is_spare in others if is_spare]) == (
        "small.jpg",
        ["smaller.jpg"],
    )
    for wrong in ({"only": "edited"}, {"keep_in": family / "nowhere"}):
        with pytest.raises(lookalike.InputError):
            lookalike.duplicates(index, **wrong)


@needs_posix
def test_the_spare_list_and_the_reports(family, index, tmp_path):
    before, spare = contents(family), [str(family / "=cup again.png"), str(family / "smaller.jpg")]
    outputs = "--csv", tmp_path / "d.csv", "--html", tmp_path / "d.html"
    assert run("duplicates", "--index", index, "--spare", *outputs).stdout.splitlines() == spare
    with open(tmp_path / "d.csv", encoding="utf-8-sig") as file:
        rows = {Path(row["path"]).name: row for row in csv.DictReader(file)}
    small = [rows["small.jpg"][name] for name in ("relation", "spare", "width", "bytes", "taken")]
    size = str((family / "album" / "small.jpg").stat().st_size)
    assert small == ["same-picture", "no", "300", size, "2021-06-01T10:00:00"]
    assert rows["cup.png"]["reason"][1:] in (tmp_path / "d.html").read_text()
    [line] = json_lines("duplicates", "--index", index)
    assert {"path", "relation", "spare", "reason", "size", "bytes", "taken"} <= set(
        line["files"][0]
    )
    assert contents(family) == before

    (family / "smaller.jpg").rename(odd := family / os.fsdecode(b"cup.png\n\xff.jpg"))
    lookalike.build(family, index)
    refused = run("duplicates", "--index", index, "--spare")
    assert (refused.returncode, refused.stdout, "--null" in refused.stderr) == (1, "", True)
    arguments = [*COMMAND, "duplicates", "--index", index, "--spare", "--null"]
    listed = subprocess.run(arguments, capture_output=True, check=True).stdout
    assert listed == b"".join(os.fsencode(path) + b"\0" for path in (spare[0], odd))


@needs_posix
def test_against_names_the_sides_and_lists_near_misses_apart(images, index, tmp_path):
    (checked := tmp_path / "checked").mkdir()
    for name in ("coffee.png", "chelsea.png", "motorcycle_left.png"):
        photo(name).save(images / name)
    invoice(1).save(images / "invoice.png")
    photo("coffee.png").reduce(2).save(checked / "cup.jpg")
    (checked / "link.png").symlink_to(images / "chelsea.png")
    photo("motorcycle_right.png").save(checked / "right.png")
    invoice(2).save(checked / "next.png")
    lookalike.build(images, index, model="none")
    report = lookalike.duplicates(index, against=checked)

    def firsts(groups):
        assert all([file.side for file in g.files] == ["checked", "indexed"] for g in groups)
        return [(Path(g.paths[0]).name, g.files[0].relation, g.files[0].spare) for g in groups]

    assert firsts(report.groups) == [
        ("cup.jpg", "same-picture", True),
        ("link.png", "identical", False),
    ]
    assert firsts(report.near_misses) == [
        ("next.png", "same-template", False),
        ("right.png", "other-shot", False),
    ]
    lines = json_lines("duplicates", "--index", index, "--against", checked, "--near-misses")
    assert [line["paths"] for line in lines] == [group.paths for group in report.near_misses]


def test_a_file_is_read_a_few_times_even_with_no_room_to_remember_it(images, index, monkeypatch):
    for number in range(60):
        drawing(3).resize((256 - number, 192)).save(images / f"{number}.jpg", quality=90)
    lookalike.build(images, index, model="none")
    reads, load = Counter(), stills.load_picture
    monkeypatch.setattr(stills, "_CACHE_BYTES", 8 * 256 * 192 * 3)
    monkeypatch.setattr(stills, "load_picture", lambda *a: reads.update([a[0]]) or load(*a))
    [group] = lookalike.duplicates(index, workers=1).groups
    assert len(group.paths) == 60
    assert reads.total() <= 6 * 60


# A file is a scene or two side by side, some edits, a reduction and a format.
FILES = st.tuples(
    st.sampled_from([("coffee.png",), ("chelsea.png",), ("coffee.png", "chelsea.png")]),
    st.frozensets(st.sampled_from(["speck", "blurred spot", "crop", "grey", "page"]), max_size=2),
    st.sampled_from([1, 1, 2]),
    st.sampled_from(["png", "jpg"]),
)


def save_file(path, scenes, edits, reduction, suffix):
    image = Image.new("RGB", (300 * len(scenes), 200))
    for number, name in enumerate(scenes):
        image.paste(photo(name).resize((300, 200)), (300 * number, 0))
    if "speck" in edits:
        image.paste("white", (150, 150, 156, 156))
    if "blurred spot" in edits:
        image.paste(image.filter(ImageFilter.BoxBlur(9)).crop((90, 40, 210, 120)), (90, 40))
    image = image.crop((20, 0, image.width, 200)) if "crop" in edits else image
    image = (image.convert("L") if "grey" in edits else image).reduce(reduction)
    if "page" in edits:
        return image.save(path.with_suffix(".tif"), save_all=True, append_images=[drawing(1)])
    return image.save(path.with_suffix(f".{suffix}"), quality=90)


@settings(max_examples=12)
@given(
    st.lists(FILES, min_size=6, max_size=14), st.booleans(), st.sets(st.integers(0, 13), max_size=2)
)
def test_deleting_every_spare_file_loses_no_picture(decoded, files, keep_in, lost):
    lost &= set(range(len(files)))
    files = files + 2 * [(("rocket.jpg",), frozenset(), 1, "png")]
    with tempfile.TemporaryDirectory() as scratch:
        images, index = Path(scratch, "images"), Path(scratch, "index")
        for number, recipe in enumerate(files):
            (folder := images / str(number % 2)).mkdir(parents=True, exist_ok=True)
            save_file(folder / str(number), *recipe)
        lookalike.build(images, index, model="none")
        for path in images.glob("*/*"):
            if int(path.stem) in lost:
                path.unlink()
        report = lookalike.duplicates(index, keep_in=images / "1" if keep_in else None)
        spare = {int(Path(file.path).stem) for file in report.spare}
    left = [recipe for number, recipe in enumerate(files) if number not in spare | lost]
    assert not spare & lost
    for scenes, edits, reduction, _ in (files[number] for number in spare):
        assert any((s, e) == (scenes, edits) and r <= reduction for s, e, r, _ in left)
    # The last two files are twins that nothing else resembles, so there is always one to delete.
    assert len(spare & {len(files) - 2, len(files) - 1}) == 1


@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png"])
def test_a_brightened_jpeg_does_not_pass_for_the_cameras_original(images, index, name):
    saved_before = Image.open(io.BytesIO(encoded(photo(name), "JPEG", quality=90)))
    saved_before.save(images / "original.jpg", quality=95, exif=camera_exif())
    with Image.open(images / "original.jpg") as original:
        original.point(lambda level: level * 1.2).save(images / "bright.jpg", quality=88)
    assert grouped(images, index) == [("original.jpg", [("bright.jpg", "edited", False)])]
