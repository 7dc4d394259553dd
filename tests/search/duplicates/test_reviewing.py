"""Any run of decisions leaves groups that are safe to act on; and where two copies differ."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw, ImageEnhance, ImageOps

import lookalike
from indexer.media.pages import load_picture
from indexer.progress import silent
from indexer.store.decisions import Decision
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from search.duplicates.comparing import comparison
from search.duplicates.decisions import set_apart, to_keep
from search.duplicates.finding import find_duplicates
from search.duplicates.options import DuplicateOptions
from search.duplicates.reviewing import groups_in
from search.verify.second_look.regions import differing_regions

from pictures import drawing, photo, printed_page, save_drawings, trimmed, write


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    home = tmp_path_factory.mktemp("family")
    images = save_drawings(home / "images", range(4))
    shutil.copy(images / "0.png", images / "twin.png")
    drawing(0).resize((192, 144)).save(images / "small.png")
    shutil.copy(images / "small.png", images / "small twin.png")
    trimmed(drawing(0)).save(images / "crop.png")
    lookalike.build(images, home / "index", model="none")
    snapshot = Snapshot.open(IndexFolder(home / "index"))
    return snapshot, find_duplicates(snapshot, DuplicateOptions(), map, silent)


@given(st.lists(st.tuples(st.sampled_from(["keep", "one", "all"]), st.integers(0, 99)), max_size=4))
def test_no_run_of_decisions_loses_a_file_or_is_passed_over(family, steps):
    (snapshot, review), stored, apart = family, [], set()
    groups = found = groups_in(review.with_decisions(snapshot, [], map))
    assert [len(group.paths) for group in found] == [5]
    for number, (kind, pick) in enumerate(steps, 1):
        if not groups:
            break
        images = [file.image for file in groups[pick % len(groups)].files]
        chosen = images if kind == "all" else [images[pick % len(images)]]
        if kind == "keep":
            stored.append(Decision(number, "keep", tuple(to_keep(images, chosen[0].id))))
        else:
            files = set_apart(images, [image.id for image in chosen])
            stored.append(Decision(number, "apart", tuple(files)))
            apart |= {frozenset((a.id, b.id)) for a in chosen for b in images if a != b}
        groups = groups_in(review.with_decisions(snapshot, stored, map))
        kept = {group.keep for group in groups}
        assert kind != "keep" or chosen[0].file.path in kept
        for keep, *others in (group.files for group in groups):
            assert not any(frozenset((keep.image.id, f.image.id)) in apart for f in others)
            assert all(f.path not in kept and f.size <= keep.size for f in others if f.spare)
    assert groups_in(review.with_decisions(snapshot, [], map)) == found


def retouched(image):
    image = image.copy()
    ImageDraw.Draw(image).ellipse((300, 100, 340, 140), fill="teal")
    return image


@pytest.mark.parametrize(
    ("edit", "spots"),
    [
        (lambda image: image.resize((400, 267)), []),
        (lambda image: ImageEnhance.Brightness(image).enhance(1.15), []),
        (lambda image: ImageOps.mirror(ImageOps.grayscale(image)), []),
        (retouched, [(320, 120)]),
        (lambda image: ImageOps.mirror(retouched(image).crop((60, 20, 600, 380))), [(280, 100)]),
    ],
)
def test_only_what_was_changed_in_one_place_is_marked(folder, index, edit, spots):
    photo("coffee.png").save(folder / "original.jpg", quality=95)
    edit(photo("coffee.png")).save(folder / "edit.jpg", quality=85)
    lookalike.build(folder, index)
    with lookalike.open(index) as opened, opened._comparing() as (snapshot, _):
        ids = [opened.image(folder / name).id for name in ("original.jpg", "edit.jpg")]
        regions = comparison(snapshot, *snapshot.positions_of(ids).tolist()).differences
    assert len(regions) == len(spots)
    for region, spot in zip(regions, spots, strict=True):
        assert np.mean(region, axis=0) == pytest.approx(spot, abs=6)
        assert np.ptp(region, axis=0).max() < 80


def test_one_digit_on_a_large_page_is_marked():
    pages = [printed_page([], (3600, 5000)) for _ in range(2)]
    for page, digit in zip(pages, "38", strict=True):
        write(ImageDraw.Draw(page), (3450, 2500), f"{digit}05", 18, fill="black")
    [region] = differing_regions(*(load_picture(page, 5000) for page in pages), np.eye(3))
    assert region.mean(axis=0) == pytest.approx((3455, 2510), abs=15)
