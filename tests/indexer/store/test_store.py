"""Snapshots, damage and the format."""

import errno
import gc
import io
import mmap
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import lookalike
from indexer.encoding.signatures import Signatures
from indexer.ingest.jobs import stage_file
from indexer.settings import FeatureSettings
from indexer.store import snapshot
from indexer.store.array_file import read_arrays, read_file, write_arrays, write_file
from indexer.store.files import FORMAT_VERSION, IndexFolder
from indexer.store.postings import Entries, Postings, write_postings
from indexer.store.records import SourceFile, Stamp
from indexer.store.staging import Staging

from pictures import drawing, save_drawings, trimmed
from support import contents, matches_of, results


def mapped(data):
    memory = mmap.mmap(-1, len(data))
    memory[:] = data
    return memory


@given(arrays.arrays(arrays.integer_dtypes(), arrays.array_shapes(min_side=0)))
def test_arrays_survive_the_round_trip(array):
    data = bytearray()
    write_arrays(data.extend, {"twice": [array, array], "after": [np.arange(3)]})
    back = read_arrays(mapped(data))
    assert np.array_equal(back["twice"], np.concatenate([array, array]))
    assert back["after"].tolist() == [0, 1, 2]


def test_a_pickle_in_an_index_file_is_never_loaded(tmp_path):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "bomb.npy", np.array([Bomb()], object))
    with pytest.raises(ValueError, match="OBJECT"):
        read_arrays(mapped((tmp_path / "bomb.npy").read_bytes()))
    assert not (tmp_path / "ran").exists()


def test_threads_read_arrays_while_the_collector_runs_python_code(tmp_path):
    """That code lets another thread in, halfway through the parsing of an array's header."""
    folder = IndexFolder(tmp_path)
    file = write_file(folder, "arrays", {"numbers": np.arange(3)})

    def read(number):
        return int(read_file(folder, file, "chunk")["numbers"][1])

    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: time.sleep(0))
    gc.set_threshold(20)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(read, range(200))) == [1] * 200
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()


def test_a_full_disk_passes_through_faiss():
    def write(block):
        raise OSError(errno.ENOSPC, "No space left")

    rows = np.zeros(100_000, np.int64)
    with pytest.raises(OSError, match="No space"):
        write_postings(write, 4, 128, [Entries(rows, rows, np.zeros((len(rows), 16), np.uint8))])


@pytest.mark.parametrize(("count", "words", "bits"), [(0, 4, 64), (9, 500, 64), (4000, 50, 128)])
def test_postings_are_read_as_faiss_itself_reads_them(count, words, bits, tmp_path):
    """FAISS writes sparse and full sets of lists in different ways."""
    random = np.random.default_rng(0)
    codes = random.integers(0, 256, (count, bits // 8), np.uint8)
    written = Entries(random.integers(0, words, count), random.permutation(count), codes)
    stored = io.BytesIO()
    write_postings(stored.write, words, bits, [written])
    postings = Postings(mapped(stored.getvalue()), words)
    order = np.argsort(written.words, kind="stable")
    for parsed, expected in zip(postings.entries(), written, strict=True):
        assert np.array_equal(parsed, expected[order])

    asked = Signatures(np.arange(words), random.integers(0, 256, (words, bits // 8), np.uint8))
    weights, by_distance = (random.random(n, np.float32) for n in (words, bits // 2 + 4))
    postings.add_votes(asked, weights, by_distance, scores := np.zeros(count, np.float32))
    theirs = faiss.deserialize_index_binary(np.frombuffer(stored.getvalue(), np.uint8))
    ends, distances, rows = theirs.range_search_preassigned(
        asked.codes, len(by_distance), asked.words[:, None], None
    )
    votes = np.repeat(weights, np.diff(ends.astype(int))) * by_distance[distances.astype(int)]
    assert scores == pytest.approx(np.bincount(rows, votes, count))
    if count:
        with pytest.raises(ValueError, match="row"):
            postings.add_votes(asked, weights, by_distance, scores[:1])


def test_a_staged_file_that_was_cut_or_blanked_counts_as_missing(tmp_path):
    staging = Staging(tmp_path / "staging", FeatureSettings.of("none"))
    source = SourceFile(str(save_drawings(tmp_path, [0]) / "0.png"), Stamp(0, 0, 0))
    keypoints = stage_file(staging, source).keypoints
    assert len(staging.load(source).parts[0].local) == keypoints > 0
    [path] = staging.folder.iterdir()
    whole = path.read_bytes()
    for spoilt in (b"", bytes(4), bytes(len(whole)), whole[:-1], whole[:-9] + bytes(9)):
        path.write_bytes(spoilt)
        assert staging.load(source) is None


def test_a_reader_keeps_its_snapshot_until_it_refreshes(folder, index):
    query = trimmed(drawing(1))
    with lookalike.open(index) as untouched, lookalike.open(index) as reader:
        before = reader.search(query)
        (folder / "1.png").unlink()
        (folder / "2.png").rename(folder / "two.png")
        assert lookalike.build(save_drawings(folder, range(10, 20)), index).retrained
        lookalike.compact(index)
        assert before[0].confirmed
        before[0] = replace(before[0], confirmed=False)  # Its file is gone, and cannot be read.
        assert reader.search(query) == untouched.search(query) == before
        reader.refresh()
        assert (len(reader), reader.search(query, matches=True)) == (17, [])
    assert not (index / "lookalike.sqlite-wal").exists()


def test_threads_search_and_refresh_while_a_writer_works(folder, index):
    def write():
        for seed in range(10, 20):
            lookalike.build(save_drawings(folder, [seed]), index)
            lookalike.compact(index)

    def read(reader):
        while True:
            reader.refresh()
            assert lookalike.check(index).ok
            assert reader.search(trimmed(drawing(1)))[0].path == str(folder / "1.png")
            if writing.done():
                return

    with lookalike.open(index) as reader, ThreadPoolExecutor(3) as threads:
        writing = threads.submit(write)
        list(threads.map(read, [reader, reader]))
        writing.result()


def test_opening_survives_a_merge_that_deletes_the_files_it_listed(folder, index, monkeypatch):
    lookalike.build(save_drawings(folder, [9]), index)
    read_encoder = snapshot.read_encoder

    def merge_first(*arguments):
        lookalike.compact(index)
        return read_encoder(*arguments)

    monkeypatch.setattr(snapshot, "read_encoder", merge_first)
    assert matches_of(index, 9) == [str(folder / "9.png")]


def test_a_read_only_index_is_searched_without_a_write(folder, index, monkeypatch):
    expected, before = results(index, [1]), contents(index)
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write anywhere.
    with lookalike.open(index):
        assert contents(index) == before
    assert results(index, [1]) == expected
    assert lookalike.check(index).ok


def spoil(path, how):
    data = bytearray(path.read_bytes())
    if how == "missing":
        return path.unlink()
    data[len(data) // 2] ^= 0xFF * (how == "flipped")
    path.write_bytes(data[: {"empty": 0, "half": len(data) // 2, "short": -1}.get(how)])


@pytest.mark.parametrize("how", ["missing", "empty", "half", "short", "flipped"])
@pytest.mark.parametrize("kind", ["model", "arrays", "faiss"])
def test_damage_is_named_and_repaired(folder, index, kind, how):
    expected = results(index, [1])
    [path] = (index / "data").glob(f"*.{kind}")
    spoil(path, how)
    [damage] = lookalike.check(index).damage
    assert damage.path == str(path)
    assert "--repair" in damage.repair
    if how != "flipped":
        for use in (lookalike.open, lookalike.compact, lambda at: lookalike.build(folder, at)):
            with pytest.raises(lookalike.IndexDamagedError, match=path.name):
                use(index)
    lookalike.build([], index, repair=True)
    assert lookalike.check(index).ok
    assert results(index, [1]) == expected


def test_a_repair_with_sources_offline_says_what_is_still_missing(folder, index, tmp_path):
    spoil(next((index / "data").glob("*.faiss")), "missing")
    folder.rename(tmp_path / "unplugged")
    report = lookalike.build(save_drawings(tmp_path / "more", [9]), index, repair=True)
    assert "8 images" in report.notes[0]
    assert "8 images" in lookalike.check(index).damage[0].problem


def test_a_merge_does_not_launder_damage(folder, index):
    spoil(next((index / "data").glob("*.arrays")), "flipped")
    lookalike.build(save_drawings(folder, [9]), index)
    with pytest.raises(lookalike.IndexDamagedError, match="checksum"):
        lookalike.compact(index)


@pytest.mark.parametrize("how", ["missing", "empty", "half", "short"])
def test_a_damaged_catalog_is_named_and_nothing_is_cleared(folder, index, how):
    before = contents(index / "data")
    spoil(index / "lookalike.sqlite", how)
    assert [damage.path for damage in lookalike.check(index).damage] == [
        str(index / "lookalike.sqlite")
    ]
    for use in (lookalike.open, lookalike.status, lambda at: lookalike.build(folder, at)):
        with pytest.raises(lookalike.IndexDamagedError, match="catalog"):
            use(index)
    assert contents(index / "data") == before


def test_a_newer_format_is_refused(folder, index):
    with closing(sqlite3.connect(index / "lookalike.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = contents(index)
    for use in (lookalike.open, lookalike.check, lambda at: lookalike.build(folder, at)):
        with pytest.raises(lookalike.IndexVersionError, match="Upgrade"):
            use(index)
    assert contents(index) == before
