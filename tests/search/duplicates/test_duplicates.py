"""Copies, leaks and pairs, from stored features."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import lookalike
from search.duplicates import finding

from pictures import drawing, photo, save_drawings, trimmed, watermark, write
from support import contents, json_lines, needs_posix, run


def stems(groups):
    return sorted(sorted(Path(path).stem for path in group.paths) for group in groups)


@pytest.fixture(scope="module", params=["dinov2-small", "none"])
def collection(request, photos, tmp_path_factory):
    """Real photos and edits of them, indexed. The files are then taken away."""
    home = tmp_path_factory.mktemp("copies")
    images = shutil.copytree(photos, home / "images")
    man, cup, cat = photo("astronaut.png"), photo("coffee.png"), photo("chelsea.png")
    collage = Image.new("RGB", (900, 340), "white")
    collage.paste(cup.resize((450, 300)), (10, 20))
    collage.paste(cat.resize((420, 280)), (470, 30))
    for name, image in {
        "small": man.resize((300, 300)),
        "mirror": ImageOps.mirror(ImageEnhance.Brightness(man).enhance(0.8)),
        "left": man.crop((10, 20, 250, 330)),
        "right": man.crop((260, 150, 505, 500)),
        "collage": collage,
        "other-view": photo("motorcycle_right.png"),
        "marked-brick": watermark(photo("brick.png")),
        "marked-grass": watermark(photo("grass.png")),
    }.items():
        image.save(images / f"{name}.jpg", quality=80)
    lookalike.build(images, home / "index", model=request.param)
    images.rename(home / "away")
    return home


def test_groups_hold_copies_and_nothing_else(collection):
    groups = lookalike.duplicates(collection / "index").groups
    assert stems(groups) == [
        ["astronaut", "left", "mirror", "right", "small"],
        ["chelsea", "collage"],
        ["coffee", "collage"],
    ]
    assert sorted(Path(group.keep).stem for group in groups) == ["astronaut", "chelsea", "coffee"]


def test_a_hit_says_whether_it_is_a_copy(collection):
    with lookalike.open(collection / "index") as index:
        hits = index.search(trimmed(photo("motorcycle_left.png")), matches=True)
    assert {Path(h.path).stem: h.copy for h in hits} == {
        "motorcycle_left": True,
        "other-view": False,
    }


def test_pairs_go_into_colmap(collection, tmp_path):
    lines = run("pairs", "--top", 1, "--index", collection / "index").stdout.splitlines()
    assert "motorcycle_left.jpg other-view.jpg" in lines
    assert len({frozenset(line.split()) for line in lines}) == len(lines)
    paired = {Path(name).stem for line in lines for name in line.split()}
    if lookalike.status(collection / "index").model == "none":
        paired.add("mirror")  # No fit is tried in a mirror, so only chance could pair it.
    assert paired == {
        *"astronaut small mirror left right chelsea coffee collage".split(),
        "motorcycle_left",
        "other-view",
    }
    pycolmap = pytest.importorskip("pycolmap")
    (tmp_path / "pairs.txt").write_text("\n".join(lines) + "\n")
    with pycolmap.Database.open(tmp_path / "colmap.db"):
        pycolmap.import_images(tmp_path / "colmap.db", collection / "away")
    with pycolmap.Database.open(tmp_path / "colmap.db") as database:
        options = pycolmap.ImportedPairingOptions(match_list_path=tmp_path / "pairs.txt")
        name_of = {image.image_id: image.name for image in database.read_all_images()}
        imported = pycolmap.ImportedPairGenerator(options, database).all_pairs()
    assert [f"{name_of[a]} {name_of[b]}" for a, b in imported] == lines


def test_a_name_that_a_pairs_file_cannot_hold(folder, index):
    trimmed(drawing(1)).save(folder / "one two.png")
    lookalike.build(folder, index)
    done = run("pairs", "--index", index)
    assert (done.returncode, done.stdout, "'one two.png'" in done.stderr) == (1, "", True)
    [line] = json_lines("pairs", "--index", index)
    assert (line["pair"], line["score"] > 0) == (["1.png", "one two.png"], True)


def test_verified_pairs_are_proven_and_queries_are_paired_with_the_index(collection, tmp_path):
    (queries := tmp_path / "queries" / "night").mkdir(parents=True)
    trimmed(photo("motorcycle_left.png")).save(queries / "q.png")
    drawing(0).save(queries / "unrelated.png")
    with lookalike.open(collection / "index") as index:
        related, proven = ({p: p.score for p in index.pairs(verified=v)} for v in (False, True))
        assert proven.items() <= related.items()
        assert {("astronaut.jpg", "left.jpg"), ("chelsea.jpg", "collage.jpg")} <= proven.keys()
        assert (
            not {("left.jpg", "right.jpg"), ("marked-brick.jpg", "marked-grass.jpg")}
            & proven.keys()
        )
        expected = [("night/q.png", "motorcycle_left.jpg"), ("night/q.png", "other-view.jpg")]
        assert list(index.pairs(queries=queries.parent)) == expected
        assert list(index.pairs(1, queries=queries.parent, verified=True)) == expected[:1]
        shutil.copy(queries / "q.png", queries.parent / "other-view.jpg")
        assert ("queries/other-view.jpg", "other-view.jpg") in index.pairs(queries=queries.parent)


@needs_posix
def test_links_are_not_duplicates_but_equal_bytes_are(folder, index, tmp_path):
    os.link(folder / "1.png", folder / "hard.png")
    (folder / "soft.png").symlink_to(folder / "2.png")
    Image.new("RGB", (50, 50)).save(folder / "=blank.png")
    shutil.copy(folder / "=blank.png", folder / "<b>blank.png")
    lookalike.build(folder, index)
    before = contents(folder)
    outputs = ("--csv", folder / "d.csv", "--html", tmp_path / "d.html")
    [line] = json_lines("duplicates", "--index", index, *outputs)
    assert sorted(line["paths"]) == [str(folder / "<b>blank.png"), str(folder / "=blank.png")]
    with open(folder / "d.csv", encoding="utf-8-sig") as file:
        assert sorted(row["path"] for row in csv.DictReader(file)) == [
            "./=blank.png",
            "<b>blank.png",
        ]
    assert "<b>blank" not in (tmp_path / "d.html").read_text()
    assert contents(folder).items() >= before.items()


def test_against_reports_only_that_folder(folder, index, tmp_path):
    shutil.copy(folder / "1.png", folder / "twin.png")
    test = save_drawings(tmp_path / "test", [50])
    trimmed(drawing(50)).save(test / "50-again.png")
    ImageOps.mirror(trimmed(drawing(3))).save(test / "leak.png")
    os.link(folder / "4.png", test / "hard.png")
    (test / "bad.png").write_text("words")
    for indexed in ([folder], [folder, test]):
        lookalike.build(indexed, index)
        report = lookalike.duplicates(index, against=test)
        assert [group.paths for group in report.groups] == [
            [str(test / "hard.png"), str(folder / "4.png")],
            [str(test / "leak.png"), str(folder / "3.png")],
        ]
        assert [problem.path for problem in report.failed] == [str(test / "bad.png")]
    with pytest.raises(lookalike.InputError, match="nothing is left"):
        lookalike.duplicates(index, against=tmp_path)


def test_tiles_slides_and_frames(tmp_path, index):
    (images := tmp_path / "images").mkdir()
    both = Image.new("RGB", (1000, 400))
    for left, name in ((0, "coffee.png"), (500, "chelsea.png")):
        photo(name).save(images / name)
        both.paste(photo(name).resize((500, 400)), (left, 0))
    both.save(images / "both.jpg", quality=92)
    photo("ihc.png").save(images / "ihc.png")
    ImageOps.expand(photo("ihc.png"), 20, "white").save(images / "framed.jpg", quality=40)
    words = "mill river county record budget growth sales north plan team market value".split()
    for number in range(3):
        slide, random = Image.new("RGB", (800, 450), "white"), np.random.default_rng(number)
        slide.paste(photo("china.jpg").resize((800, 110)))
        slide.paste(photo("rocket.jpg").resize((150, 340)), (0, 110))
        for top in range(130, 420, 58):
            write(
                ImageDraw.Draw(slide),
                (190, top),
                " ".join(random.choice(words, 5)),
                26,
                fill="black",
            )
        slide.save(images / f"slide{number}.png")
    lookalike.build(images, index)
    groups = lookalike.duplicates(index).groups
    assert stems(groups) == [["both", "chelsea"], ["both", "coffee"], ["framed", "ihc"]]
    assert str(images / "ihc.png") in [group.keep for group in groups]


def test_another_table_is_not_replaced(folder, index, tmp_path):
    (tmp_path / "labels.csv").write_text("path,title\n")
    with pytest.raises(lookalike.InputError, match="not an earlier output"):
        lookalike.write_duplicates(tmp_path / "labels.csv", [])
    for _ in range(2):
        lookalike.write_duplicates(tmp_path / "copies.csv", [])


def test_many_copies_take_about_one_comparison_each(folder, index, monkeypatch):
    original = drawing(77)
    for number in range(300):
        original.crop((number % 10, number // 10 % 10, 256, 192)).save(
            folder / f"c{number}.jpg", quality=60 + number // 10
        )
    lookalike.build(folder, index)
    compared, link = [], finding.link
    monkeypatch.setattr(finding, "link", lambda *pair: compared.append(pair) or link(*pair))
    [group] = lookalike.duplicates(index).groups
    assert len(group.paths) == 300
    assert len(compared) < 2 * 300
