"""Saliency maps, and searches that focus on the subject."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import lookalike
from indexer.choices import SALIENCY_METHODS

from pictures import drawing, photo
from support import contents, json_lines, run

UNTRAINED = SALIENCY_METHODS[:3]


def planted(left, top, name="coffee.png", ground="grass.png"):
    """An off-centre subject on a texture, and its mask."""
    image, mask = photo(ground).resize((400, 300)), Image.new("L", (400, 300))
    ImageDraw.Draw(mask).ellipse((left, top, left + 150, top + 120), 255)
    image.paste(
        photo(name).resize((150, 120)), (left, top), mask.crop((left, top, left + 150, top + 120))
    )
    return image, mask


def contrast(found, mask):
    inside = np.asarray(mask) > 0
    return found[inside].mean() - found[~inside].mean()


@pytest.mark.parametrize("method", UNTRAINED)
def test_each_method_finds_an_off_centre_subject(method):
    image, mask = planted(220, 40)
    assert contrast(lookalike.saliency(image, method), mask) > 90


@pytest.mark.parametrize("method", UNTRAINED)
@pytest.mark.parametrize("size", [(1, 1), (900, 3), (40, 30)])
def test_any_image_gets_a_map_of_its_size(method, size):
    assert lookalike.saliency(drawing(1).resize(size), method).shape == size[::-1]
    assert not lookalike.saliency(Image.new("RGB", size, "red"), method).any()


@pytest.mark.parametrize("inverted", [False, True])
def test_the_learned_method_follows_its_masks(tmp_path, inverted):
    (folder := tmp_path / "masks").mkdir()
    for number, ground in enumerate(["brick.png", "gravel.png", "moon.png"]):
        image, mask = planted(30 + 90 * number, 150 - 60 * number, "chelsea.png", ground)
        image.save(folder / f"{number}.jpg")
        (ImageOps.invert(mask) if inverted else mask).save(folder / f"{number}.mask.png")
    assert lookalike.train_saliency(folder, tmp_path / "w.npz") == 3
    image, mask = planted(220, 40)
    assert (
        contrast(lookalike.saliency(image, weights=tmp_path / "w.npz"), mask)
        * (-1 if inverted else 1)
        > 120
    )


def test_the_command_never_replaces_an_image(tmp_path):
    for name in ("a.png", "b.jpg", "b.bmp"):
        drawing(1).save(tmp_path / name)
    before, region = contents(tmp_path), ("--method", "region")
    for arguments, words in [
        (("a.png", "--out", ".", *region), "is not a saliency map"),
        (("b.jpg", "b.bmp", "--out", "maps", *region), "both be written"),
        (("a.png", "--out", "maps", "--method", "learned"), "--train"),
        (("a.png", "--out", "maps", "--weights", "b.jpg"), "no saliency weights"),
        (("--train", ".", "--weights", "a.png"), "ending in .npz"),
        (("--train", ".", "--weights", "w.npz"), "NAME.mask.png"),
    ]:
        done = run("saliency", *arguments, cwd=tmp_path)
        assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert contents(tmp_path) == before
    for _ in range(2):
        json_lines("saliency", "a.png", "b.jpg", "--out", "maps", *region, cwd=tmp_path)
    with Image.open(tmp_path / "maps" / "b.png") as written:
        assert (written.mode, written.size) == ("L", (256, 192))


def test_focus_searches_for_the_subject(photo_index):
    query = photo("gravel.png").resize((900, 700))
    query.paste(photo("chelsea.png").resize((300, 200)).filter(ImageFilter.BLUR), (520, 120))
    with lookalike.open(photo_index) as index:
        x, y, width, height = index.subject(query)
        plain, focused = (index.search(query, focus=focus) for focus in (False, True))
    assert (x + width / 2, y + height / 2) == pytest.approx((670, 220), abs=50)
    assert width * height < 0.25 * 900 * 700
    cat = [next(h for h in hits if Path(h.path).stem == "chelsea") for hits in (plain, focused)]
    assert cat[1] is focused[0]
    assert cat[1].explanation.embedding > cat[0].explanation.embedding + 0.1
