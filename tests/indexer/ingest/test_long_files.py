"""A long file goes on from where it was stopped, and is not taken to have hung."""

import shutil

import pytest

import lookalike
from indexer.features.extract import FeatureExtractor
from indexer.store import journal

from pictures import drawing, save_pages, save_video, slides
from support import json_lines, results, with_startup_code

SEEDS = range(20, 26)  # too few to outgrow the vocabulary


def save_long(folder, suffix):
    if suffix == ".mp4":
        return save_video(folder / "long.mp4", slides(SEEDS))
    return save_pages(folder / f"long{suffix}", list(map(drawing, SEEDS)))


@pytest.mark.parametrize("suffix", [".pdf", ".tif", ".gif", ".mp4"])
@pytest.mark.parametrize("torn", [False, True])
def test_a_stopped_file_goes_on_and_ends_the_same(suffix, torn, folder, index, monkeypatch):
    save_long(folder, suffix)
    unbroken = shutil.copytree(index, index.with_name("unbroken"))
    lookalike.build(folder, unbroken)
    extract, seen = FeatureExtractor.of_page, []

    def stopping(self, picture):
        seen.append(picture.part.page_or_time)
        if len(seen) == 5:
            raise KeyboardInterrupt
        return extract(self, picture)

    monkeypatch.setattr(journal, "_SECONDS", 0)
    monkeypatch.setattr(FeatureExtractor, "of_page", stopping)
    with pytest.raises(KeyboardInterrupt):
        lookalike.build(folder, index)
    if torn:
        [kept] = index.glob("staging/*.parts")
        kept.write_bytes(kept.read_bytes()[:-100])
    assert lookalike.build(folder, index).added == 1
    assert seen[5] == seen[3 if torn else 4] and len(seen) == 7 + torn
    assert results(index, SEEDS) == results(unbroken, SEEDS)
    assert not (index / "staging").exists()


def test_a_file_that_failed_late_goes_on_when_it_is_tried_again(folder, index, monkeypatch):
    save_long(folder, ".pdf")
    extract, seen = FeatureExtractor.of_page, []

    def failing_once(self, picture):
        seen.append(picture.part.page)
        if len(seen) == 5:
            raise lookalike.ImageError("it took too long")
        return extract(self, picture)

    monkeypatch.setattr(journal, "_SECONDS", 0)
    monkeypatch.setattr(FeatureExtractor, "of_page", failing_once)
    assert len(lookalike.build(folder, index).failed) == 1
    assert lookalike.build(folder, index, retry_failed=True).added == 1
    assert seen == [1, 2, 3, 4, 5, 5, 6]


def test_what_was_kept_of_a_file_is_not_used_once_it_has_changed(folder, index, monkeypatch):
    path = save_long(folder, ".pdf")
    monkeypatch.setattr(journal, "_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("indexer.store.writer.Writer.add_images", lambda *_: 1 / 0)
        lookalike.build(folder, index)
    assert list(index.glob("staging/*.parts"))
    save_pages(folder / "long.pdf", [drawing(30), drawing(31)])
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        assert [(hit.path, hit.page) for hit in opened.search(drawing(31), matches=True)] == [
            (path, 2)
        ]
        assert not opened.search(drawing(21), matches=True)


SLOW_PAGES = """
import time
from indexer.features.extract import FeatureExtractor
extract = FeatureExtractor.of_page
FeatureExtractor.of_page = lambda *both: time.sleep(1) or extract(*both)
"""


def test_the_timeout_is_for_each_page(folder, index, tmp_path):
    save_long(folder, ".pdf")
    slowly = with_startup_code(tmp_path / "startup", SLOW_PAGES)
    options = "--index", index, "--timeout", 4, "--workers", 1
    # Away from the checkout, so that the startup code and the command import one copy.
    [report] = json_lines("index", *options, env=slowly, cwd=tmp_path)
    assert (report["added"], report["failed"]) == (1, [])
