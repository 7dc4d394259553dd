"""Filters, preferences, feedback, words and re-ranking."""

from pathlib import Path

import pytest
from PIL import ExifTags, Image

import lookalike

from pictures import drawing, photo, swatch, swatch_labels, trimmed
from support import write_table


@pytest.fixture(scope="module")
def opened(learned):
    with lookalike.open(learned) as index:
        yield index


def kinds(hits):
    return ["{colour} {category}".format(**swatch_labels(hit.path)) for hit in hits]


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("colour=Red", 15),
        ({"colour": ["red", "BLUE"]}, 30),
        ("colour=Red,Blue", 30),
        (["colour != Red", "category=dots"], 10),
        ("price<3", 3),
        ("price<=2.50", 3),
        (["price>=10", "price<20"], 10),
        ("price=10..20", 10),
        ("price=25..", 2),
        ("price!=0.5", 26),
        ("made=1903", 1),
        ("made=1900..1909", 10),
        ("made>1925", 1),
        ("made<1901-06-01", 1),
        ("title~NO. 2", 8),
        ("folder=stripes", 15),
        ("folder!=stripes", 30),
        (["width=128", "size<1MB"], 45),
        ("height>128", 0),
        ("date>1900", 0),
    ],
)
def test_where(opened, where, count):
    assert len(opened.search(top=99, where=where)) == count
    assert len(opened.search(swatch("dots", "Red", 9), 99, where=where)) == count


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("colur=Red", "Did you mean 'colour'"),
        ("colour=Rde", "Did you mean 'Red'"),
        ("colour=Mauve", "There are: Blue, Green, Red"),
        ("folder=strips", "Did you mean 'stripes'"),
        ("colour", "not a condition"),
        ("colour>3", "holds words"),
        ("price=cheap", "a number such as"),
        ("price=9..3", "backwards"),
        ("made=03/04/1921", "a date such as"),
        ("title=x' OR 1=1 --", "No title is"),
    ],
)
def test_a_wrong_condition_is_explained(opened, where, words):
    with pytest.raises(lookalike.InputError, match=words):
        opened.search(where=where)


def test_the_exif_date_filters(folder, index):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2019:07:31 23:10:00"
    drawing(20).save(folder / "dated.jpg", exif=exif)
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        found = [
            len(opened.search(where=w)) for w in ("date=2019-07", "taken<=2019", "date>2019-07")
        ]
    assert found == [1, 1, 0]


@pytest.fixture
def short_shortlist(monkeypatch):
    """As if the index were far larger than a shortlist."""
    monkeypatch.setattr("search.candidates.embedding._REFINED", 1)
    monkeypatch.setattr("search.pipeline.depth_for", lambda top: top)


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


def test_a_score_is_the_sum_of_its_terms(opened):
    query = swatch("stripes", "Green", 9)
    hits, plain = opened.search(query, 45), opened.search(query, 45, rerank=False)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    score_of = {hit.path: hit.score for hit in plain}
    for hit in hits:
        terms = hit.explanation
        assert hit.score == pytest.approx(sum(vars(terms).values()), abs=1e-5)
        assert hit.score - terms.category - terms.attribute == pytest.approx(
            score_of[hit.path], abs=1e-5
        )
        assert (terms.category > 0.5) == ("stripes" in hit.path)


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
