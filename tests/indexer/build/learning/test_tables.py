"""Tables as people really save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike
from indexer.build.learning.tables import read_attributes, tidy
from indexer.values import read_column
from lookalike.export import as_text

from support import labels_of

CLEAN = "path,title,price\nimages/0.png,Café,1.5\nimages/1.png,Mill,20\n"
SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "capital": CLEAN.replace("path", "Path"),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "empty rows and cells": CLEAN.replace("\n", ",\n\n,,,\n") + "images/2.png,,\n",
    "title": "Spring catalogue,,\n\n" + CLEAN,
    "backslashes": CLEAN.replace("images/", ".\\images\\"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "repeated row": CLEAN + "images/1.png,Mill,20\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_result(spelling, folder, index, tmp_path):
    (tmp_path / "t.csv").write_bytes(SPELLINGS[spelling].encode())
    assert lookalike.learn(tmp_path / "t.csv", index).unknown == []
    assert labels_of(index) == {
        str(folder / "0.png"): {"title": "Café", "price": "1.5"},
        str(folder / "1.png"): {"title": "Mill", "price": "20"},
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no header"),
        (b"name,title\nimages/0.png,a\n", "'path' column"),
        (b"path,title\n", "no rows"),
        (b"path,title\nimages/0.png,Caf\xe9\n", "not UTF-8"),
        (b'path,title\nimages/0.png,"open\nimages/1.png,b\n', "Line 2 .* quote"),
        (b"path,title\nimages/0.png,a,b\n", "Line 2 .* no heading"),
        (b"path,title\nimages/0.png,a\nimages/0.png,b\n", "Line 3 .* earlier line"),
        (b"path,title,Title\nimages/0.png,a,b\n", "two columns"),
        (b"path,title\n0.png,a\n", "None of the 1 rows"),
        (b"path,made\nimages/0.png,01/02/1921\n", "two ways"),
    ],
)
def test_what_cannot_be_read_is_named(content, words, folder, index, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(lookalike.InputError, match=words):
        lookalike.learn(tmp_path / "t.csv", index)


@pytest.mark.parametrize(
    ("texts", "kind", "meanings"),
    [
        (["$1,234.50", "(3)", "7"], "number", [1234.5, -3, 7]),
        (["1.234,5 €", "0,25"], "number", [1234.5, 0.25]),
        (["13/02/1921", "01/02/1921"], "date", [19210213, 19210201]),
        (["4 March 1921", "1922-05", "1923"], "date", [19210304, 19220501, 19230101]),
        (["Mill", "7"], None, []),
    ],
)
def test_numbers_and_dates(texts, kind, meanings):
    found, meaning = read_column("x", texts, comma_separated=False)
    assert (found, list(meaning.values())) == (kind, meanings)


def test_attributes_may_be_numbers_ticks_or_words(tmp_path):
    (tmp_path / "a.csv").write_text("animal;legs;flies;coat\ncat;4;;fur\nhen;2;Yes;feathers\n")
    table = read_attributes(tmp_path / "a.csv")
    assert table.attributes == ["legs", "flies", "coat::fur", "coat::feathers"]
    assert table.values == [[4, 0, 1, 0], [2, 1, 0, 1]]


@given(st.text("'=+-@1a", min_size=1, max_size=5))
def test_guarding_a_cell_can_be_undone(cell):
    assert tidy(as_text(cell)) == cell
    assert as_text(cell)[0] not in "=+@"
