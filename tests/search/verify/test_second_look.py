"""How two images are related, where only their files can tell."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

import lookalike
from indexer.media.images import encoded
from search.verify import confirming
from search.verify.second_look import sameness, stills
from search.verify.thresholds import LOOK

from pictures import (
    camera_exif,
    drawing,
    invoice,
    pack,
    photo,
    rescan,
    save_pages,
    sky,
    watermark,
    write,
)


def with_a_cat(left):
    scene = photo("china.jpg")
    scene.paste(photo("chelsea.png").resize((170, 130)), (left, 250))
    return scene


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("look")
    (images := home / "images").mkdir()
    for seed in range(3):
        invoice(seed).save(images / f"invoice{seed}.png")
        sky(seed).save(images / f"sky{seed}.png")
    pack("red", "coffee.png").save(images / "red.png")
    pack("green", "flower.jpg").save(images / "green.png")
    with_a_cat(60).save(images / "cat.jpg", quality=92)
    photo("rocket.jpg").save(images / "rocket.jpg", quality=92, exif=camera_exif())
    photo("ihc.png").save(images / "cells.png")
    Image.new("RGB", (90, 90), "white").save(images / "blank.png")
    drawing(1).save(images / "pages.tif", save_all=True, append_images=[drawing(2), drawing(3)])
    lookalike.build(images, home / "index")
    return home


@pytest.fixture(scope="module")
def opened(home):
    with lookalike.open(home / "index") as index:
        yield index


def related(index, query, **options):
    hits = index.search(query, 20, **options)
    assert all(h.copy == (h.relation in ("identical", "same-picture", "edited")) for h in hits)
    assert all(hit.relation for hit in hits if hit.verdict == "match")
    return {Path(h.path).stem: (h.verdict, h.relation, h.confirmed) for h in hits if h.relation}


def pages(*seeds):
    first, *rest = map(drawing, seeds)
    return encoded(first, "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")


def stamped(page):
    write(ImageDraw.Draw(page), (150, 330), "PAID", 90, fill="red")
    return page


def rocket_at(time):
    return encoded(photo("rocket.jpg"), "JPEG", quality=85, exif=camera_exif(time))


CASES = {
    "other bytes": (lambda: photo("ihc.png"), "cells", "match", "identical"),
    "recompressed": (lambda: encoded(photo("ihc.png"), "WEBP"), "cells", "match", "same-picture"),
    "squeezed": (lambda: photo("ihc.png").resize((32, 40)), "cells", "match", "same-picture"),
    "a sky": (lambda: sky(1).reduce(2), "sky1", "match", "same-picture"),
    "a blank": (lambda: Image.new("RGB", (90, 90), "white"), "blank", "similar", "identical"),
    "watermarked": (lambda: watermark(photo("ihc.png")), "cells", "match", "edited"),
    "the cat moved": (lambda: with_a_cat(300), "cat", "match", "other-shot"),
    "a second later": (lambda: rocket_at("2021:06:01 10:00:01"), "rocket", "match", "other-shot"),
    "date mended": (lambda: rocket_at("2021:06:01 17:00:00"), "rocket", "match", "same-picture"),
    "all pages": (lambda: pages(1, 2, 3), "pages", "match", "identical"),
    "some pages": (lambda: pages(1, 3), "pages", "match", "edited"),
    "one page": (lambda: drawing(1), "pages", "match", "edited"),
    "other pages": (lambda: pages(1, 2, 4), "pages", "match", "edited"),
}


@pytest.mark.parametrize("case", CASES)
def test_relations(opened, case):
    query, name, verdict, relation = CASES[case]
    assert related(opened, query()) == {name: (verdict, relation, True)}


@pytest.mark.parametrize("change", [rescan, stamped, lambda page: rescan(stamped(page))])
def test_only_the_invoice_itself_matches(opened, change):
    other = "similar", "same-template", True
    found = related(opened, change(invoice(1)))
    assert found == {"invoice0": other, "invoice1": ("match", "edited", True), "invoice2": other}


@pytest.mark.parametrize("query", [invoice(9), rescan(invoice(9)), invoice(1, total="1234567")])
def test_an_invoice_that_is_not_there(opened, query):
    assert set(related(opened, query).values()) == {("similar", "same-template", True)}


def test_one_digit_makes_another_invoice(tmp_path, index, decoded):
    (images := tmp_path / "images").mkdir()
    invoice(1, total="1836.50").save(images / "bill.png")
    lookalike.build(images, index, model="none")
    with lookalike.open(index) as opened:
        found = related(opened, invoice(1, total="1886.50"))
    assert found == {"bill": ("similar", "same-template", True)}


def test_a_box_on_the_letterhead_finds_every_invoice(opened):
    hits = opened.search(rescan(invoice(9)), box=(20, 10, 480, 100), matches=True)
    assert sorted(Path(hit.path).stem for hit in hits) == ["invoice0", "invoice1", "invoice2"]


def test_another_colour_is_no_match(opened):
    assert related(opened, pack("blue", "coffee.png"))["red"] == ("similar", "same-template", True)


@pytest.mark.parametrize(("name", "flavour"), [("red", "coffee.png"), ("green", "flower.jpg")])
def test_what_differs_decides_between_rivals(opened, name, flavour):
    shop = photo("brick.png").resize((600, 600))
    held = pack(name, flavour).crop((90, 30, 310, 470)).convert("RGBA").resize((210, 470))
    held = held.rotate(12, Image.Resampling.BICUBIC, expand=True)
    shop.paste(held, (150, 40), held)
    hits = opened.search(shop)
    assert [Path(hit.path).stem for hit in hits if hit.verdict == "match"] == [name]
    assert hits[1].relation == "same-template"


@pytest.mark.parametrize("fate", ["gone", "changed"])
def test_without_its_file_a_hit_claims_only_what_is_stored(home, tmp_path, index, fate):
    shutil.copytree(home / "index", index)
    images = shutil.copytree(home / "images", tmp_path / "images")
    lookalike.relocate(home / "images", images, index)
    for path in images.iterdir():
        path.unlink() if fate == "gone" else invoice(9).save(path)
    with lookalike.open(index) as opened:
        assert related(opened, photo("ihc.png")) == {"cells": ("match", "same-picture", False)}
        assert related(opened, home / "images" / "sky0.png") == {
            "sky0": ("match", "identical", False)
        }
        assert related(opened, invoice(9)) == {}
        assert opened.duplicates() == []


def test_a_plain_photograph_needs_no_file_and_pages_stay_in_budget(opened, monkeypatch):
    read, load = [], stills.load_picture
    monkeypatch.setattr(stills, "load_picture", lambda *a: read.append(a[0]) or load(*a))
    query = ImageOps.grayscale(photo("ihc.png")).crop((0, 0, 300, 300))
    assert (related(opened, query), read) == ({"cells": ("match", "edited", False)}, [])
    monkeypatch.setattr(confirming, "_BUDGET_PIXELS", 1)
    monkeypatch.setattr(confirming, "_MOST_BUDGETS", 1)
    assert related(opened, rescan(invoice(2))) == {"invoice2": ("match", "edited", True)}
    assert len({source for source in read if isinstance(source, str)}) == 1


def test_the_budget_is_renewed_while_looks_confirm_matches(folder, index, monkeypatch):
    monkeypatch.setattr(confirming, "_BUDGET_PIXELS", 1)
    save_pages(
        folder / "forms.tif", [invoice(2).rotate(n / 2, fillcolor="white") for n in range(4)]
    )
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        [hit] = opened.search(rescan(invoice(2)), 1, matches=True)
    assert sorted([hit.page, *hit.pages]) == [1, 2, 3, 4]


@given(st.integers(0, 99), st.integers(0, 252), st.integers(0, 188), st.integers(50, 95))
def test_no_compression_hides_a_speck_or_passes_for_one(seed, x, y, quality):
    def left(image):
        saved = Image.open(io.BytesIO(encoded(image, "JPEG", quality=quality)))
        return sameness.residue(np.asarray(original), np.asarray(saved))

    original = photo("coffee.png").crop((seed, seed, seed + 256, seed + 192))
    marked = original.copy()
    is_dark = np.mean(original.crop((x, y, x + 4, y + 4))) < 128
    marked.paste("white" if is_dark else "black", (x, y, x + 4, y + 4))
    assert left(original).spot <= LOOK.same_spot < left(marked).spot
