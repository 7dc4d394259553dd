"""Learning, and what becomes of labels as the index lives on."""

import csv
import itertools
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import lookalike
from indexer.labels.train import fields as training
from indexer.labels.train.methods import ATTRIBUTES, METHODS

from pictures import drawing, photo, save_swatches, swatch, swatch_labels
from support import contents, labels_of, needs_posix, taught_rows, write_table


def share_right(index, field):
    predicted = {p: v[field] for p, v in labels_of(index, "predicted").items() if field in v}
    return sum(value == swatch_labels(p)[field] for p, value in predicted.items()) / len(predicted)


def test_categories_are_learned_and_the_rest_is_stored(learned):
    kinds = {
        "category": "category",
        "colour": "category",
        "price": "number",
        "title": "text",
        "made": "date",
    }
    assert lookalike.status(learned).fields == kinds
    predicted = labels_of(learned, "predicted")
    assert len(predicted) == 18
    assert all(labels == swatch_labels(path) for path, labels in predicted.items())


@pytest.mark.parametrize("method", sorted(set(METHODS) - {ATTRIBUTES, "eigenfaces", "fisherfaces"}))
def test_every_method_learns(method, shop, index, tmp_path):
    report = lookalike.learn(
        write_table(tmp_path / "t.csv", taught_rows(shop)), index, method=method
    )
    field = max(report.fields, key=lambda name: report.fields[name].accuracy)
    assert share_right(index, field) >= 0.85
    with lookalike.open(index) as opened:
        hits = opened.search(swatch("dots", "Red", 77), 45)
    # The labels that are predicted for a new query lift the images that share them.
    term, wanted = ("category", "dots") if field == "category" else ("attribute", "Red")
    lift = {True: [], False: []}
    for hit in hits:
        lift[swatch_labels(hit.path)[field] == wanted].append(getattr(hit.explanation, term))
    assert np.mean(lift[True]) > 1.5 * np.mean(lift[False])


@pytest.mark.parametrize("method", ["eigenfaces", "fisherfaces"])
def test_the_methods_on_pixels_learn_aligned_crops(method, tmp_path, index, decoded):
    (images := tmp_path / "images").mkdir()
    for person, shot in itertools.product(range(4), range(5)):
        face, clutter = (drawing(seed, (64, 64)) for seed in (person, 10 + 5 * person + shot))
        Image.blend(face, clutter, 0.5).save(images / f"{person}-{shot}.png")
    lookalike.build(images, index, model="none")
    rows = [{"path": path, "person": path.name[0]} for path in images.glob("*-[012].png")]
    lookalike.learn(write_table(tmp_path / "t.csv", rows), index, method=method)
    assert [v["person"] for v in labels_of(index, "predicted").values()] == list("00112233")


def test_labels_work_with_no_model_and_wait_for_offline_files(tmp_path, index):
    images = save_swatches(tmp_path / "images", range(5))
    lookalike.build(images, index, model="none")
    report = lookalike.learn(write_table(tmp_path / "t.csv", taught_rows(images)), index)
    assert report.fields["category"].method.endswith("pyramid")
    lookalike.build(save_swatches(images, [5]), index)
    assert len(labels_of(index, "predicted")) == 27
    assert min(share_right(index, "category"), share_right(index, "colour")) > 0.9
    (images / "dots" / "Red-0.png").unlink()
    with pytest.raises(lookalike.InputError, match=r"Red-0\.png is offline"):
        lookalike.learn(index=index)


def test_given_labels_win_and_outlive_every_change(shop, index, tmp_path, decoded):
    rows = taught_rows(shop)
    rows[0]["colour"] = "Red"  # The picture is blue.
    lookalike.learn(write_table(tmp_path / "t.csv", rows), index, method="logistic")
    given = labels_of(index, "given")
    first, moved = str(tmp_path / rows[0]["path"]), str(shop / "moved.png")
    assert given[first]["colour"] == "Red"
    os.rename(first, tmp_path / "away.png")
    lookalike.build(shop, index)
    assert first not in labels_of(index)
    os.rename(tmp_path / "away.png", first)
    lookalike.build(shop, index)
    os.rename(first, moved)
    given[moved] = given.pop(first)
    swatch("dots", "Green", 40).save(shop / "dots" / "Green-0.png")
    assert lookalike.build(save_swatches(shop, range(5, 11)), index).retrained
    lookalike.compact(index)
    assert labels_of(index, "given") == given
    assert len(labels_of(index, "predicted")) == 72
    assert share_right(index, "category") > 0.95
    with lookalike.open(index) as opened:
        assert moved in [hit.path for hit in opened.search(top=99, where="colour=Red")]


def test_additions_are_labelled_and_their_chunks_merge(shop, index, decoded):
    lookalike.learn(shop, index, method="lda")
    for seed in range(10):
        swatch("dots", "Red", 50 + seed).save(shop / "dots" / f"Red-{50 + seed % 8}.png")
        lookalike.build(shop, index)
    assert list(labels_of(index, "predicted").values()) == [{"category": "dots"}] * 8
    assert len(list((index / "data").glob("*.arrays"))) <= lookalike.status(index).segments + 6


def test_a_stranger_gets_low_confidence_and_filters_pass_over_it(shop, index, decoded):
    lookalike.learn(shop, index)
    photo("chelsea.png").save(cat := shop / "cat.png")
    lookalike.build(shop, index)
    guess = next(lookalike.labels(cat, index)).labels["category"]
    assert guess.confidence < 0.2
    with lookalike.open(index) as opened:
        wanted = {"category": guess.value}
        assert len(opened.search(top=99, where=wanted)) == 15
        assert opened.search(top=99, where=wanted, min_confidence=0)[-1].path == str(cat)


def test_damaged_predictors_are_trained_again(shop, index, tmp_path, decoded):
    models = set((index / "data").iterdir())
    lookalike.learn(write_table(tmp_path / "t.csv", taught_rows(shop)), index, method="lda")
    before = labels_of(index)
    for suffix in (".model", ".arrays"):
        path = next(p for p in set((index / "data").iterdir()) - models if p.suffix == suffix)
        path.write_bytes(path.read_bytes()[:-70])
        with pytest.raises(lookalike.IndexDamagedError):
            lookalike.open(index)
        lookalike.build(index=index, repair=True)
        assert labels_of(index) == before


def test_a_described_category_needs_no_images(shop, index, tmp_path):
    def name(path):
        return "{colour} {category}".format(**swatch_labels(path))

    rows = [{"path": row["path"], "kind": name(row["path"])} for row in taught_rows(shop)]
    unseen = ["Red dots", "Blue stripes"]
    described = [
        {"kind": name(path), **swatch_labels(path), "plain": "no"}
        for path in shop.glob("*/*-0.png")
    ]
    table = write_table(tmp_path / "t.csv", [row for row in rows if row["kind"] not in unseen])
    attributes = write_table(tmp_path / "a.csv", described)
    (tmp_path / "among.txt").write_text("Red dots\r\nblue stripes\r\n\r\n")
    lookalike.learn(table, index, attributes=attributes, among=tmp_path / "among.txt")
    predicted = labels_of(index, "predicted")
    assert {labels["kind"] for labels in predicted.values()} == set(unseen)
    assert all(v["kind"] == name(p) for p, v in predicted.items() if name(p) in unseen)
    lookalike.learn(table, index)  # The descriptions stay; the list does not.
    assert len({labels["kind"] for labels in labels_of(index, "predicted").values()}) > 2
    with lookalike.open(index) as opened:
        assert {name(hit.path) for hit in opened.search(top=3, prefer="kind=Red dots")} == {
            unseen[0]
        }
        green = opened.search(top=9, where="colour=green")
        assert [swatch_labels(hit.path)["colour"] for hit in green] == ["Green"] * 9


def test_a_failed_learn_changes_nothing(shop, index, tmp_path):
    table = write_table(tmp_path / "t.csv", taught_rows(shop))
    lookalike.learn(shop, index, method="lda")
    before = contents(index)
    (tmp_path / "among.txt").write_text("dost\n")
    (tmp_path / "a.csv").write_text("animal,legs\ncat,4\nhen,2\n")
    for options, words in [
        ({"among": tmp_path / "among.txt"}, "Did you mean 'dots'"),
        ({"attributes": tmp_path / "a.csv"}, "'cat', are not the values of any field"),
        ({"method": "attributes"}, "--attributes"),
        ({"method": "magic"}, "fisherfaces"),
        ({"categorical": "color"}, "Did you mean 'colour'"),
    ]:
        with pytest.raises(lookalike.InputError, match=words):
            lookalike.learn(table, index, **options)
    assert contents(index) == before


@needs_posix
def test_an_export_stays_text_and_is_read_back_as_it_was(swatches, shop, index, tmp_path, decoded):
    odd = [shop / name for name in ("=1+1.png", os.fsdecode(b"caf\xe9.png"))]
    for number, path in enumerate(odd):
        (shop / "dots" / f"Red-{number}.png").rename(path)
    lookalike.build(shop, index)
    other = shutil.copytree(index, tmp_path / "other")
    values = ["=1+1", "@home", "'=x", "-5", 'say "hi", é']
    paths = [odd[0].name, odd[1].as_uri(), *(f"dots/Blue-{n}.png" for n in range(3))]
    rows = [{"path": p, "note": v} for p, v in zip(paths, values, strict=True)]
    rows[2]["note"] = "''=x"
    lookalike.learn(write_table(shop / "t.csv", rows), index)
    assert sorted(v["note"] for v in labels_of(index).values()) == sorted(values)
    assert lookalike.export_labels(shop / "out.csv", index) == 5
    with open(shop / "out.csv", encoding="utf-8-sig", newline="") as file:
        assert [c for row in csv.reader(file) for c in row if c[0] in "=+-@"] == ["-5"]
    lookalike.learn(shop / "out.csv", other)
    assert labels_of(other) == labels_of(index)
    with pytest.raises(lookalike.InputError, match=r"ending in \.csv"):
        lookalike.export_labels(odd[0], index)


def test_unlearn(shop, index, tmp_path):
    lookalike.learn(write_table(tmp_path / "t.csv", taught_rows(shop)), index, method="lda")
    assert lookalike.unlearn("Colour", index, paths=shop / "dots").fields["colour"].labelled == 18
    assert list(lookalike.unlearn("colour", index).fields) == ["category"]
    lookalike.unlearn("category", index)
    assert labels_of(index) == {}


def test_one_value_or_one_image_a_class_is_no_error(shop, index, tmp_path):
    rows = [row | {"group": "all"} for row in taught_rows(shop, "0")[::4]]
    fields = lookalike.learn(write_table(tmp_path / "t.csv", rows), index).fields
    assert (fields["group"].method, fields["category"].accuracy) == (None, None)
    assert share_right(index, "category") > 0.6


@pytest.mark.parametrize(("count", "seed"), [(10, 0), (10, 1), (10, 2), (30, 3)])
def test_a_field_that_pictures_do_not_tell_is_only_stored(shop, index, tmp_path, count, seed):
    random = np.random.default_rng(seed)
    paths = random.permutation(sorted(shop.glob("*/*.png")))[:count]
    donors = itertools.cycle(["Council", "Estate", "Council", "Library", "Estate"])
    rows = [{"path": path, "donor": next(donors)} for path in paths]
    report = lookalike.learn(write_table(tmp_path / "t.csv", rows), index)
    assert (report.fields["donor"].method, report.predicted) == (None, 0)
    assert "pictures" in report.fields["donor"].note
    with lookalike.open(index) as opened:
        hits = opened.search(top=99, where="donor=Council", min_confidence=0)
        assert opened.facets()["donor"]["Council"] == 0.4 * count
    assert {hit.path for hit in hits} == {str(r["path"]) for r in rows if r["donor"] == "Council"}


def test_copies_do_not_make_a_field_seem_predictable(shop, index, tmp_path, decoded):
    originals = np.random.default_rng(0).permutation(sorted(shop.glob("*/*.png")))[:16]
    rows = [
        {"path": shutil.copy(path, shop / f"{number}-{copy}.png"), "donor": "ab"[number % 2]}
        for number, path in enumerate(originals)
        for copy in range(2)
    ]
    lookalike.build(shop, index)
    report = lookalike.learn(write_table(tmp_path / "t.csv", rows), index)
    assert report.fields["donor"].method is None


def test_only_what_changed_is_trained(shop, index, tmp_path, monkeypatch):
    trained, train = [], training.train_predictor
    monkeypatch.setattr(
        training,
        "train_predictor",
        lambda data, *rest: trained.append(data.name) or train(data, *rest),
    )

    def learn(**change):
        trained.clear()
        rows[0] |= change
        return lookalike.learn(write_table(tmp_path / "t.csv", rows), index)

    rows = [row | {"price": number} for number, row in enumerate(taught_rows(shop))]
    first, files = learn(), contents(index / "data")
    assert (learn(price=99), trained, contents(index / "data")) == (first, [], files)
    assert labels_of(index)[str(tmp_path / rows[0]["path"])]["price"] == "99"
    report, labels = learn(colour="Red"), list(lookalike.labels(index=index))
    assert trained == ["colour"]
    assert (lookalike.learn(index=index), list(lookalike.labels(index=index))) == (report, labels)
    assert trained == ["colour", "category", "colour"]


def test_a_field_may_be_named_as_anything_that_is_remembered(shop, index, tmp_path):
    rows = [{"path": row["path"], "paths": row["colour"]} for row in taught_rows(shop)]
    lookalike.learn(write_table(tmp_path / "t.csv", rows), index, method="logistic")
    with lookalike.open(index) as opened:
        assert opened.browse().total == sum(opened.facets()["paths"].values()) == 45
