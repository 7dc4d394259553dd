"""Preferences, feedback, words and re-ranking."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lookalike
from indexer.arrays import unit
from indexer.features.embeddings.dinov2 import Dinov2
from indexer.features.extract import working_picture
from search.weights import WEIGHTS

from pictures import drawing, photo, swatch, swatch_labels, trimmed
from support import write_table


@pytest.fixture(scope="module")
def opened(learned):
    with lookalike.open(learned) as index:
        yield index


def kinds(hits):
    return ["{colour} {category}".format(**swatch_labels(hit.path)) for hit in hits]


@pytest.fixture
def short_shortlist(monkeypatch):
    """As if the index were far larger than a shortlist."""
    monkeypatch.setattr("search.candidates.embedding._REFINED", 1)
    monkeypatch.setattr("search.finding.depth_for", lambda top, thorough: top)


def test_filters_and_preferences_reach_beyond_the_shortlist(opened, short_shortlist):
    query = swatch("dots", "Blue", 9)
    assert (
        kinds(opened.search(query, 3, where=["category=stripes", "colour=Red"]))
        == ["Red stripes"] * 3
    )
    striped = opened.search(swatch("stripes", "Blue", 9), 4, prefer="colour=Red")
    assert {*kinds(hit for hit in striped if hit.verdict == "similar")} == {"Red stripes"}


def test_steering_excludes_nothing(opened):
    hits = opened.search(top=99, prefer="colour=Red", avoid="category=dots")
    assert len(hits) == 45
    assert set(kinds(hits[:10])) == {"Red stripes", "Red squares"}
    assert set(kinds(hits[-10:])) == {"Green dots", "Blue dots"}


def test_nothing_lifts_a_similar_image_over_a_match(photos, own_photo_index, tmp_path):
    rows = [{"path": path, "category": path.stem == "coffee"} for path in photos.iterdir()]
    lookalike.learn(write_table(tmp_path / "t.csv", rows), own_photo_index)
    against = {"prefer": "category=False", "avoid": "category=True", "like": photos / "coins.jpg"}
    with lookalike.open(own_photo_index) as opened:
        first, *rest = opened.search(trimmed(photo("coffee.png")), **against)
    assert (Path(first.path).stem, first.verdict) == ("coffee", "match")
    assert first.explanation.preference < 0 < rest[0].explanation.feedback


def test_each_term_of_a_score_is_what_the_manual_says(opened, swatches):
    query = swatch("stripes", "Green", 9)
    hits = opened.search(query, 45, prefer="price<3")
    plain = {hit.path: hit for hit in opened.search(query, 45, rerank=False)}
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        terms, cheap = (
            hit.explanation,
            "price" in hit.labels and float(hit.labels["price"].value) < 3,
        )
        assert terms.preference == pytest.approx(0.8 * cheap)
        assert (terms.category > 0.5) == ("stripes" in hit.path)
        assert (terms.attribute > 0.075) == ("Green" in hit.path)
        added = 0.8 * cheap + terms.category + terms.attribute
        assert hit.score == pytest.approx(plain[hit.path].score + added, abs=1e-5)


def test_a_score_follows_the_published_formula(photos, photo_index):
    query, embedding = trimmed(photo("coffee.png")).resize((400, 268)), Dinov2(None)

    def vector(image):
        return unit(embedding.embed(working_picture(image, 512).pixels))

    with lookalike.open(photo_index) as opened:
        match, *others = opened.search(query)
    assert match.explanation.geometry == pytest.approx(20 + 0.2 * np.log(match.inliers / 6))
    expanded = unit(vector(query) + 0.5 * vector(match.path))
    for hit in (match, *others):
        rest = hit.explanation.local + hit.explanation.geometry
        assert hit.score == pytest.approx(expanded @ vector(hit.path) + rest, abs=0.005)


def test_matches_come_first_whatever_they_score(photos, photo_index, monkeypatch):
    monkeypatch.setattr("search.rerank.likeness.WEIGHTS", replace(WEIGHTS, match=-50))
    with lookalike.open(photo_index) as opened:
        for top in (1, 10):
            first, *rest = opened.search(trimmed(photo("coffee.png")), top)
            assert (Path(first.path).stem, first.verdict, first.score < 0) == (
                "coffee",
                "match",
                True,
            )
            assert all(hit.score > first.score for hit in rest)


def test_feedback(opened, swatches):
    dots, stripes = (swatches / "images" / name / "Red-4.png" for name in ("dots", "stripes"))
    assert all("dots" in kind for kind in kinds(opened.search(like=dots)))
    assert all("squares" in kind for kind in kinds(opened.search(unlike=[dots, stripes])))
    hits = opened.search(top=99, like=[dots], unlike=stripes)
    assert (len(hits), hits[0].path, "stripes" in hits[-1].path) == (44, str(dots), True)


def test_feedback_with_no_model(folder, index):
    with lookalike.open(index) as opened:
        hits = opened.search(like=trimmed(drawing(3)), unlike=trimmed(drawing(5)))
    assert [Path(hit.path).stem for hit in (hits[0], hits[-1])] == ["3", "5"]


def test_words(photos, own_photo_index, tmp_path):
    def first(*query, **options):
        with lookalike.open(own_photo_index) as opened:
            return Path(opened.search(*query, **options)[0].path).stem

    with pytest.raises(lookalike.InputError, match="index --text"):
        first(text="a cat")
    lookalike.build(index=own_photo_index, text=True)
    (tmp_path / "later").mkdir()
    photo("horse.png").save(tmp_path / "later" / "horse.png")
    lookalike.build(tmp_path / "later", own_photo_index)
    with lookalike.open(own_photo_index) as opened:
        for words, name in [("A cat!", "chelsea"), ("a rocket", "rocket"), ("horse", "horse")]:
            assert Path(opened.search(text=words)[0].path).stem == name
        assert opened.search(text="horse", where="folder!=later")[0].explanation.text < 0.3
        assert Path(opened.search(drawing(1), text="espresso")[0].path).stem == "coffee"
    lookalike.build(index=own_photo_index, text=False)
    assert not lookalike.status(own_photo_index).text_search
