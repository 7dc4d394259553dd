"""Tables as people really save them."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike
from indexer.labels.descriptions import read_attributes
from indexer.tables import tidy
from indexer.values import read_column
from lookalike.output.tables import as_text

from support import json_lines, labels_of, limited, needs_linux, run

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
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "bare names": CLEAN.replace("images/", ""),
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
        (b"path,title\nother/0.png,a\n", "None of the 1 rows"),
        (b"path,date\nimages/0.png,44197\n", "count of days"),
        (b"path,date\nimages/0.png,7754\nimages/1.png,10973\n", "count of days"),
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
    _, table = read_attributes(tmp_path / "a.csv")
    assert table.attributes == ["legs", "flies", "coat::fur", "coat::feathers"]
    assert table.values == [[4, 0, 1, 0], [2, 1, 0, 1]]


@given(st.text("'=+-@1a", min_size=1, max_size=5))
def test_guarding_a_cell_can_be_undone(cell):
    assert tidy(as_text(cell)) == cell
    assert as_text(cell)[0] not in "=+@"


def learn(tmp_path, index, header, *cells, first=0, delimiter=",", **options):
    lines = [f"images/{n}.png{delimiter}{cell}" for n, cell in enumerate(cells, first)]
    (tmp_path / "t.csv").write_text("\n".join([f"path{delimiter}{header}", *lines]))
    return lookalike.learn(tmp_path / "t.csv", index, method="eigenfaces", **options).fields


def found(index, where):
    with lookalike.open(index) as opened:
        return sorted(int(hit.path[-5]) for hit in opened.search(where=where))


@pytest.mark.parametrize(
    ("header", "cells", "kind"),
    [
        ("transaction_date", ["2020-01-01", "2020-01-02", "2020-01-03"], "date"),
        ("subject", [f"A view of mill {n}" for n in range(4)], "text"),
        ("class_id", ["1", "2", "3"], "category"),
        ("sku", ["a1", "a1", "b2", "b2"], "text"),
        ("price", ["5", "5", "n/a", "NA", "7", "7"], "number"),
        ("articleType", ["boot", "hat"], "category"),
    ],
)
def test_the_kind_of_a_column(header, cells, kind, folder, index, tmp_path):
    assert learn(tmp_path, index, header, *cells)[header].kind == kind


def test_a_field_keeps_its_kind_unless_told_otherwise(folder, index, tmp_path):
    learn(tmp_path, index, "price,brand", "1,a", "2,a", "3,b", "4,b")
    fields = learn(tmp_path, index, "price,brand", "70,c", "ask,d", "ask,e", first=4)
    assert (found(index, "price>50"), fields["brand"].kind) == ([4], "category")
    assert lookalike.learn(index=index, stored="brand").fields["brand"].method is None
    with pytest.raises(lookalike.InputError, match="several ways"):
        found(index, "price=1,200")


def test_an_export_means_the_same_in_another_index(folder, index, tmp_path):
    other = shutil.copytree(index, tmp_path / "other")
    rows = "03/04/1921;1,50;a", "25/04/1921;2,5;b"
    learn(tmp_path, index, "date;price;type", *rows, delimiter=";")
    learn(tmp_path, index, "date,price", "04/26/1921,9.99", first=2)
    lookalike.export_labels(tmp_path / "out.csv", index, predicted=True)
    for target in (index, other):
        fields = lookalike.learn(tmp_path / "out.csv", target, method="eigenfaces").fields
        assert list(fields) == ["date", "price", "type"]
        assert found(target, ["date=1921-04", "price=1.5..10"]) == [0, 1, 2]


def test_identical_files_each_get_their_own_labels_back(folder, index, tmp_path):
    for number in (1, 2):
        shutil.copy(folder / "0.png", folder / f"{number}.png")
    lookalike.build(folder, index)
    learn(tmp_path, index, "title", "a", "b", "c")
    before = labels_of(index)
    lookalike.remove(folder, index)
    lookalike.build(folder, index)
    assert labels_of(index) == before


def test_a_title_and_a_gap_in_an_attribute_table(tmp_path):
    (tmp_path / "a.csv").write_text("My birds, 2020\ncategory,legs\nhen,2\ncat,4\n")
    assert read_attributes(tmp_path / "a.csv")[1].categories == ["hen", "cat"]
    (tmp_path / "a.csv").write_text("category,legs\nhen,2\ncat,4\neel,\n")
    with pytest.raises(lookalike.InputError, match="'eel' has no 'legs'"):
        read_attributes(tmp_path / "a.csv")


def test_the_categories_may_be_in_any_column_but_a_number_may_not_be_a_word(tmp_path):
    (tmp_path / "a.csv").write_text("legs,category\n2,hen\n\uff14,cat\n4,cow\n", encoding="utf-8")
    assert read_attributes(tmp_path / "a.csv")[1].values == [[2], [4], [4]]
    (tmp_path / "a.csv").write_text("category,legs\nhen,2\ncat,4\neel,none\n")
    with pytest.raises(lookalike.InputError, match="holds 'none'"):
        read_attributes(tmp_path / "a.csv")


def test_a_column_named_category_is_an_attribute_of_finer_names(tmp_path):
    (tmp_path / "a.csv").write_text("animal,category\ncat,mammal\ncow,mammal\nhen,bird\n")
    heading, table = read_attributes(tmp_path / "a.csv")
    assert (heading, table.categories) == ("animal", ["cat", "cow", "hen"])
    assert table.attributes == ["category::mammal", "category::bird"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("name", ["Nan", "null", "None", "NA", "two  spaces"]),
        ("shelf", ["12-03-10", "12-03-11", "01-02-03"]),
        ("shelf", ["C1922", "C12", "C13"]),
        ("id", ["12345678901234567890", "12345678901234567891"]),
        ("date", ["1921-03-04", "c. 1922", "n.d.", "March 1921", "[1930]"]),
    ],
)
@pytest.mark.parametrize("stored", [False, True])
def test_cells_stay_as_typed_and_are_exported_so(header, cells, stored, folder, index, tmp_path):
    learn(tmp_path, index, header, *cells, stored=[header] * stored)
    assert [labels[header] for labels in labels_of(index).values()] == cells
    assert [found(index, f"{header}={cell}") for cell in cells[:3]] == [[0], [1], [2]][: len(cells)]
    lookalike.export_labels(tmp_path / "out.csv", index)
    lines = (tmp_path / "out.csv").read_text("utf-8").splitlines()[1:]
    assert [line.split(",")[1] for line in lines] == cells


def test_codes_that_pass_for_unclear_dates_can_be_stored(folder, index, tmp_path):
    with pytest.raises(lookalike.InputError, match="--stored box"):
        learn(tmp_path, index, "box", "01-02-1003", "02-02-1003")
    assert learn(tmp_path, index, "box", "01-02-1003", stored="box")["box"].kind == "text"


@pytest.mark.parametrize("header", ["year", "date", "made"])
@pytest.mark.parametrize("first", ["1921", "1921-03-04"])
def test_uncertain_and_missing_years_leave_a_column_filterable(
    header, first, folder, index, tmp_path
):
    learn(tmp_path, index, header, first, "c. 1922", "n.d.", "n.d.", "1950")
    assert found(index, f"{header}=1920..1929") == [0, 1]
    assert found(index, f"{header}>1922") == [4]


def test_a_bare_name_must_be_unique_and_mean_no_other_file(folder, index, tmp_path):
    (folder / "sub").mkdir()
    shutil.copy(folder / "5.png", folder / "sub" / "1.png")
    shutil.copy(folder / "5.png", tmp_path / "2.png")
    lookalike.build(folder, index)
    (tmp_path / "t.csv").write_text("file,title\n0.png,a\n1.png,b\n2.png,c\n")
    report = lookalike.learn(tmp_path / "t.csv", index)
    assert (report.unknown, list(labels_of(index))) == (["1.png", "2.png"], [str(folder / "0.png")])
    assert "Several indexed images are named '1.png'" in report.notes[0]


@needs_linux
def test_a_large_table_takes_little_memory_and_a_larger_one_is_refused(folder, index, tmp_path):
    cells = ",a caption" * 40
    with open(table := tmp_path / "t.csv", "w") as file:
        print("path", *(f"note{n}" for n in range(40)), sep=",", file=file)
        file.writelines(f"images/{number}.png{cells}\n" for number in range(360_000))
    assert table.stat().st_size > 150e6
    [report] = json_lines("learn", table, "--index", index, **limited("DATA", 700 << 20))
    assert (report["labelled"], len(report["unknown"])) == (8, 100_000)
    assert "359,992 rows" in report["notes"][0]
    os.truncate(table, 500_000_001)
    assert "larger than 500 MB" in run("learn", table, "--index", index).stderr


def test_a_code_equals_only_itself_and_a_word_differs_from_any_number(folder, index, tmp_path):
    rows = "007,12,1921", "7,14,n.d.", "1922.1,Hall,N.D.", "1922.10,12.0,n.d", "1,1,1930"
    learn(tmp_path, index, "sku,room,year", *rows)
    assert [found(index, f"sku={row.split(',')[0]}") for row in rows] == [[0], [1], [2], [3], [4]]
    assert (found(index, "room!=12"), found(index, "year<1925")) == ([1, 2, 4], [0])


def test_an_export_that_is_read_back_leaves_the_cells_as_typed(folder, index, tmp_path):
    learn(
        tmp_path, index, "date;price", "03/04/1921 14:30;$1,299.00", "25/04/1921;5", delimiter=";"
    )
    before = labels_of(index)
    lookalike.export_labels(tmp_path / "out.csv", index)
    assert "1921-04-03 14:30,1299" in (tmp_path / "out.csv").read_text("utf-8")
    lookalike.learn(tmp_path / "out.csv", index)
    assert labels_of(index) == before


def test_a_heading_that_only_holds_a_word_for_a_kind_earns_no_trust(folder, index, tmp_path):
    fields = learn(tmp_path, index, "licence type,species", "CC0,hen", "CC0,owl", "MIT,tit")
    assert [bool(field.method) for field in fields.values()] == [False, True]
