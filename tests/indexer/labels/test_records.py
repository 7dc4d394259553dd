"""Labels from a program's own objects, and cells with several tags."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike
from indexer.tags import cell_of_tags, tags_in
from indexer.values import fold

from pictures import drawing, photo
from support import json_lines, labels_of, run, write_table

FORMS = {
    "mapping": lambda rows: {row.pop("path"): row for row in rows},
    "rows": iter,
    "columns": lambda rows: {name: [row.get(name) for row in rows] for name in rows[0]},
    "frame": pd.DataFrame,
    "indexed frame": lambda rows: pd.DataFrame(rows).set_index("path").rename_axis(None),
    "typed frame": lambda rows: pd.DataFrame(rows).astype({"price": "f4", "made": "M8[s]"}),
    "tuples": lambda rows: pd.DataFrame(rows).itertuples(index=False),
}


def found(index, *where):
    with lookalike.open(index) as opened:
        return sorted(hit.path[-5] for hit in opened.browse(where=where).images)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(form, folder, index):
    rows = [
        {
            "path": folder / "0.png",
            "price": 9.9,
            "stock": 3,
            "made": date(1921, 3, 4),
            "use": ["a", "b, c"],
        },
        {"path": str(folder / "1.png"), "price": None, "use": np.array(["a"])},
    ]
    report = lookalike.learn(FORMS[form](rows), index)
    assert labels_of(index) == {
        str(folder / "0.png"): {
            "price": "9.9",
            "stock": "3",
            "made": "1921-03-04",
            "use": "a; b, c",
        },
        str(folder / "1.png"): {"use": "a"},
    }
    assert [field.kind for field in report.fields.values()] == ["number", "number", "date", "tags"]
    assert (found(index, "use=a"), found(index, "use=b, c")) == (["0", "1"], ["0"])


def test_rows_name_images_by_key_or_id_and_an_export_reads_back(folder, index, tmp_path):
    with lookalike.writer(index) as writer:
        writer.put("0.png", drawing(20))
        writer.put("=7", drawing(21))
    lookalike.learn(write_table(tmp_path / "t.csv", [{"key": "0.png", "note": "csv"}]), index)
    lookalike.learn({"=7": {"note": "mapping"}}, index)
    with lookalike.open(index) as opened:
        rows = [
            {"id": opened.image(str(folder / "3.png")).id, "note": "id"},
            {"id": 99, "note": "x"},
        ]
    assert lookalike.learn(rows, index).unknown == ["id:99"]
    notes = {"key:0.png": "csv", "key:=7": "mapping", str(folder / "3.png"): "id"}
    assert labels_of(index) == (expected := {path: {"note": note} for path, note in notes.items()})
    lookalike.export_labels(tmp_path / "out.csv", index)
    lookalike.unlearn("note", index)
    lookalike.learn(tmp_path / "out.csv", index)
    assert labels_of(index) == expected


@pytest.mark.parametrize(
    "labels", [[], {}, [("a.png", "x")], [{"colour": "Red"}], 7, {"path": ["a"], "b": []}]
)
def test_unusable_records_are_explained(labels, folder, index):
    with pytest.raises(lookalike.InputError, match=r"Write it like|Give "):
        lookalike.learn(labels, index)


@pytest.mark.parametrize(
    ("column", "both", "options"),
    [
        ("tags", "red, sale", {}),
        ("colour", "red|sale", {}),
        ("use", "Red; sale;", {}),
        ("use", "['red', 'sale']", {}),
        ("use", "red, sale", {"tags": "use"}),
    ],
)
def test_a_cell_holds_several_tags(column, both, options, folder, index, tmp_path):
    rows = [{"path": f"{n}.png", column: cell} for n, cell in enumerate(["red", both, "reddish"])]
    lookalike.learn(write_table(tmp_path / "labels.csv", rows), index, **options)
    assert [
        found(index, f"{column}{test}") for test in ("=RED", "=sale", "!=red", "=sale,reddish")
    ] == [
        ["0", "1"],
        ["1"],
        ["2"],
        ["1", "2"],
    ]
    with lookalike.open(index) as opened:
        assert opened.facets() == {column: {"red": 2, "sale": 1, "reddish": 1}}
        label = opened.image(str(folder / "1.png")).to_json()["labels"][column]
    assert list(map(fold, label["tags"])) == ["red", "sale"]


def test_sentences_are_not_tags(folder, index):
    lookalike.learn({"0.png": {"title": "Bridge; north side", "maker": "Mill, Old"}}, index)
    assert lookalike.status(index).fields == {"title": "text", "maker": "text"}


@given(
    st.lists(
        st.text("ab ,;|[]'\"\\é", min_size=1, max_size=5).map(str.strip).filter(len), unique_by=fold
    )
)
def test_any_tags_survive_their_cell(tags):
    assert tags_in(cell_of_tags(tags)) == tags


def test_a_value_that_nothing_has_gives_no_hits_and_a_note(folder, index):
    lookalike.learn({"0.png": {"colour": "Red", "sku": "007"}, "1.png": {"sku": "12"}}, index)
    for where in ("colour=Rde", "sku=7", "sku=A-1", "folder=nowhere"):
        assert found(index, where) == []
    assert found(index, "sku=5..9") == ["0"]
    done = run("search", folder / "0.png", "--where", "colour=Rde", "--index", index, "--json")
    assert (done.returncode, '"hits": []' in done.stdout) == (0, True)
    assert done.stderr == "No colour is 'Rde'. Did you mean 'Red'?\n"
    with pytest.raises(lookalike.InputError, match="no field 'color'"):
        found(index, "color=Red")


def test_suspects_are_the_swapped_labels(shop, index, tmp_path):
    rows = {str(path): {"category": path.parent.name} for path in sorted(shop.glob("*/*"))}
    lookalike.learn({path: {"note": path} for path in rows}, index)
    with pytest.raises(lookalike.InputError, match="No field can be checked"):
        lookalike.suspects(index=index)
    rows[swapped := str(shop / "dots" / "Red-1.png")] = {"category": "stripes"}
    with lookalike.writer(index) as writer:
        for path, labels in rows.items():
            writer.set_labels(path, labels)
        writer.put("stray", photo("astronaut.png"), {"category": "dots"})
    first, second = lookalike.suspects(index=index)[:2]
    assert (first.path, first.given, first.suggested) == (swapped, "stripes", "dots")
    assert (first.reason, second.key) == ("disputed", "stray")
    lines = json_lines(
        "labels", shop / "dots", "--suspects", "--csv", tmp_path / "s.csv", "--index", index
    )
    assert lines == [vars(first)]
    assert f"{swapped},category,stripes,dots" in (tmp_path / "s.csv").read_text("utf-8")
