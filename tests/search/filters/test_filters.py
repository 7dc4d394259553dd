"""Conditions, and the counts of facets."""

import pytest
from PIL import ExifTags, Image

import lookalike

from pictures import drawing, swatch
from support import taught_rows, write_table


@pytest.fixture(scope="module")
def opened(learned):
    with lookalike.open(learned) as index:
        yield index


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
        ("colour", "not a condition"),
        ("colour>3", "holds words"),
        ("price=cheap", "a number such as"),
        ("price=9..3", "backwards"),
        ("made=03/04/1921", "a date such as"),
    ],
)
def test_a_wrong_condition_is_explained(opened, where, words):
    with pytest.raises(lookalike.InputError, match=words):
        opened.search(where=where)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("colour=Rde", "Did you mean 'Red'"),
        ("colour=Mauve", "There are: Blue, Green, Red"),
        ("folder=strips", "Did you mean 'stripes'"),
        ("title=x' OR 1=1 --", "No title is"),
    ],
)
def test_a_value_that_nothing_has_is_noted(opened, where, words):
    hits = opened.search(where=where)
    assert (hits, words in hits.notes[0]) == ([], True)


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


def test_a_field_may_have_any_name(shop, index, tmp_path):
    rows = [{"path": row["path"], "paths": row["category"]} for row in taught_rows(shop)]
    lookalike.learn(write_table(tmp_path / "t.csv", rows), index, method="lda")
    with lookalike.open(index) as opened:
        assert opened.browse().total == 45
        assert opened.facets() == {"paths": {"dots": 15, "squares": 15, "stripes": 15}}
