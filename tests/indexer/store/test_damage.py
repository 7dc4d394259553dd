"""Flipped bits, and disks that take no writes."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import lookalike

from pictures import drawing, trimmed
from support import contents, json_lines, labels_of, limited, needs_posix, run, write_table

FLIPS = 80


@pytest.fixture
def priced(folder, index, tmp_path):
    rows = [{"path": folder / f"{n}.png", "price": f"4711.{n}5"} for n in range(8)]
    lookalike.learn(write_table(tmp_path / "t.csv", rows), index)
    return index / "lookalike.sqlite"


def flip(path, at, bit):
    with open(path, "r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1 << bit]))


@pytest.mark.parametrize(("text", "last"), [(b"4711.35", b"4711.34"), (b"3.png", b"3.pnf")])
def test_a_changed_label_or_path_is_caught_even_where_sqlite_agrees(priced, index, text, last):
    priced.write_bytes(priced.read_bytes().replace(text, last))  # in its table and its index
    assert "wrong checksum" in lookalike.check(index).damage[0].problem
    with pytest.raises(lookalike.IndexDamagedError, match="checksum"):
        labels_of(index)
    with lookalike.open(index) as opened, pytest.raises(lookalike.IndexDamagedError):
        opened.search(trimmed(drawing(3)))


def test_a_flipped_id_names_no_other_file(folder, index):
    [path] = (index / "data").glob("*.arrays")
    flip(path, path.read_bytes().index(np.arange(1, 9).tobytes()) + 8, 0)  # 2 becomes 3
    with lookalike.open(index) as opened:
        for query in (trimmed(drawing(1)), folder / "1.png"):
            with pytest.raises(lookalike.IndexDamagedError):
                opened.search(query, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pattern", ["lookalike.sqlite", "data/*.arrays", "data/*.faiss"])
def test_a_flipped_bit_gives_the_right_answer_or_names_the_damage(priced, index, pattern, tmp_path):
    [path], draw, labels = index.glob(pattern), random.Random(0), labels_of(index)
    # Zeros are unused space, and the first bytes of a data file say how to read all the others.
    places = np.flatnonzero(np.fromfile(path, np.uint8)[: None if path == priced else 4096])
    refused = 0
    for number in range(FLIPS):
        broken = shutil.copytree(index, tmp_path / str(number))
        flip(broken / path.relative_to(index), int(draw.choice(places)), draw.randrange(8))
        try:
            lookalike.status(broken)
            with lookalike.open(broken, workers=1) as opened:
                hits = opened.search(trimmed(drawing(number % 8)), matches=True)
            assert {Path(hit.path).stem for hit in hits} <= {str(number % 8)}
            assert labels_of(broken) == labels or not lookalike.check(broken).ok
        except lookalike.IndexDamagedError:
            refused += 1
            assert not lookalike.check(broken).ok
    assert refused


@needs_posix
def test_a_full_disk_stops_no_reading(priced, folder, index):
    full = limited("FSIZE", 0)
    assert json_lines("status", "--index", index, **full)[0]["images"] == 8
    assert json_lines("check", "--index", index, **full)[0]["ok"]
    [line] = json_lines("search", folder / "1.png", "--index", index, **full)
    assert line["hits"][0]["labels"]["price"]["value"] == "4711.15"
    assert "4711.75" in run("labels", "--csv", "/dev/stdout", "--index", index, **full).stdout


@needs_posix
@pytest.mark.parametrize("read_only", [False, True])
def test_a_log_is_read_where_its_index_cannot_be_made(priced, folder, index, tmp_path, read_only):
    with lookalike.open(index):  # A reader keeps the commit in the log.
        lookalike.remove(folder / "0.png", index)
        copy = shutil.copytree(index, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    before = contents(copy)
    assert before[copy / "lookalike.sqlite-wal"]
    if read_only:  # Root may write anywhere, but not through a link that leads nowhere.
        (copy / "lookalike.sqlite-shm").symlink_to(tmp_path / "nowhere" / "shm")
    options = {} if read_only else limited("FSIZE", 0)
    assert json_lines("status", "--index", copy, **options)[0]["images"] == 7
    assert before.items() <= contents(copy).items()
