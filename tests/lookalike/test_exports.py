"""What other programs take from an index: tables, embeddings and pictures."""

import base64
import csv
import io
import re

import numpy as np
import pytest
from PIL import Image

import lookalike

from pictures import as_bytes, drawing, photo, save_archive, save_drawings, trimmed
from support import json_lines, run


def test_a_folder_of_queries_into_a_table(folder, index, tmp_path):
    with lookalike.writer(index) as writer:
        writer.put("=cmd()", drawing(20), {"title": "+1 item", "score": 5})
    queries = save_drawings(tmp_path / "queries" / "deep", [3, 20, 40]).parent
    (queries / "notes.txt").write_text("no picture")
    shard = save_archive(tmp_path / "more.zip", {"q.png": as_bytes(trimmed(drawing(5)))})
    outputs = ["--csv", table := tmp_path / "hits.csv", "--html", tmp_path / "hits.html"]
    lines = json_lines("search", queries, shard, "--index", index, "--matches", *outputs)
    names = [*(str(queries / "deep" / f"{seed}.png") for seed in (20, 3, 40)), str(shard / "q.png")]
    assert [line["query"] for line in lines] == names
    rows = list(csv.DictReader(io.StringIO(table.read_text("utf-8-sig"))))
    paths = ["key:=cmd()", str(folder / "3.png"), "", str(folder / "5.png")]
    assert [(row["query"], row["path"]) for row in rows] == list(zip(names, paths, strict=True))
    assert [rows[0][name] for name in ("key", "title", "score (label)")] == [
        "'=cmd()",
        "'+1 item",
        "5",
    ]
    assert "file not available" not in (tmp_path / "hits.html").read_text()

    with lookalike.open(index) as opened:
        assert [hits.query for hits in opened.search_many(queries, 1)] == names[:3]
    table.write_text("my own table")
    assert run("search", queries, "--index", index, "--csv", table).returncode == 1
    assert table.read_text() == "my own table"


def test_the_embeddings(own_photo_index, tmp_path, photos):
    with lookalike.writer(own_photo_index) as writer:
        writer.put("cat", trimmed(photo("chelsea.png")))
    with lookalike.open(own_photo_index) as opened:
        found = opened.vectors()
        assert [opened.image(id_).path for id_ in found.ids] == found.paths
    assert (found.vectors.shape, found.vectors.dtype) == ((11, 384), np.float32)
    assert found.keys == [None] * 10 + ["cat"]
    cosines = found.vectors @ found.vectors[-1]
    assert cosines[-1] == pytest.approx(1)
    assert found.paths[cosines[:-1].argmax()] == str(photos / "chelsea.jpg")
    for _ in range(2):
        assert json_lines("vectors", tmp_path / "v.npz", "--index", own_photo_index) == [
            {"rows": 11}
        ]
    with np.load(tmp_path / "v.npz") as saved:
        assert np.array_equal(saved["vectors"], found.vectors)
        assert (saved["paths"].tolist(), saved["keys"].tolist()) == (
            found.paths,
            [""] * 10 + ["cat"],
        )
    np.savez(tmp_path / "mine.npz", vectors=[1])
    with pytest.raises(lookalike.InputError, match="not an earlier output"):
        lookalike.vectors(tmp_path / "mine.npz", own_photo_index)


def test_no_model_gives_no_embeddings(folder, index, tmp_path):
    with pytest.raises(lookalike.InputError, match="--model none"):
        lookalike.vectors(tmp_path / "v.npz", index)


def test_hits_show_as_pictures_in_a_notebook(folder, index):
    with lookalike.writer(index) as writer:
        writer.put('"><script>', drawing(20), {"title": "<i>"})
    with lookalike.open(index) as opened:
        hits = opened.search(trimmed(drawing(20)), 3)
    for shown, count in ((hits, 3), (hits[:2], 2), (hits[0], 1)):
        markup = shown._repr_html_()
        jpegs = re.findall(r'base64,([^"]+)', markup)
        assert [Image.open(io.BytesIO(base64.b64decode(j))).size for j in jpegs] == [
            (200, 150)
        ] * count
        assert ("<script" in markup, "<i>" in markup, "&lt;script" in markup) == (
            False,
            False,
            True,
        )
