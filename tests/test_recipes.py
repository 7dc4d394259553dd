"""Runs the manual's recipes as they are written."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np

from pictures import as_bytes, drawing, save_archive, save_drawings, swatch, trimmed
from support import ROOT, run, write_table


def blocks(page, language):
    recipe = (ROOT / "docs" / page).read_text("utf-8").split("\n## A recipe")[1].split("\n## ")[0]
    [code] = re.findall(rf"```{language}\n(.*?)```", recipe, re.DOTALL)
    return code


def rows(name):
    with open(name, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_shops_recipe(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_drawings(tmp_path, range(8))
    products = [
        {"sku": f"sku-{n // 2}", "view": ("front", "back")[n % 2], "photo": f"{n}.png"}
        | {"price": 30 - 3 * n, "tags": "new sale" if n > 1 else "new"}
        for n in range(8)
    ]
    write_table("products.csv", products)
    trimmed(drawing(2)).save("snap.jpg")
    exec(blocks("by-key.md", "python"), names := {})
    first, *others = capsys.readouterr().out.splitlines()
    assert (first, sorted(line[:5] for line in others)) == (
        "sku-1/front match 8",
        ["sku-2", "sku-3"],
    )
    assert sorted(hit.labels["sku"].value for hit in names["related"]) == [
        "sku-0",
        "sku-2",
        "sku-3",
    ]


def test_the_data_sets_recipe(swatches, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    images = swatches / "images"
    train = {p.relative_to(images).as_posix(): p.read_bytes() for p in images.glob("*/*-[012].png")}
    train["stripes/wrong.png"] = as_bytes(swatch("dots", "Green", 7))
    save_archive(tmp_path / "train.tar", train)
    test = {"leak.png": train["dots/Red-0.png"], "own.png": as_bytes(drawing(0))}
    save_archive(tmp_path / "test.zip", test)
    for line in blocks("data-sets.md", "sh").splitlines():
        done = run(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stderr
    assert [Path(row["path"]).name for row in rows("leaks.csv")] == ["leak.png", "Red-0.png"]
    assert rows("suspects.csv")[0]["path"] == str(tmp_path / "train.tar" / "stripes" / "wrong.png")
    assert [row["verdict"] for row in rows("nearest.csv")] == ["match", "similar"]
    assert np.load("train.npz")["vectors"].shape == (28, 384)
    exec(blocks("data-sets.md", "python"), names := {})
    names["index"].close()
    assert capsys.readouterr().out == "stripes dots (28, 384)\n"
