"""An open index in a forked child, as under gunicorn and multiprocessing."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import lookalike
from indexer.saliency import methods

from pictures import drawing, photo, save_drawings, trimmed
from support import needs_posix

pytestmark = [needs_posix, pytest.mark.filterwarnings("ignore:.*fork")]


def in_child(work):
    """Starts at once, and gives a function that waits for the result."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(work(theirs)), daemon=True)
    child.start()

    return partial(answer, ours, theirs)


def answer(ours, _kept_open):
    ours.send("go on")
    assert ours.poll(120), "the child hangs, or has died"
    return ours.recv()


def test_an_index_that_has_searched_works_in_a_child_and_goes_on_in_the_parent(photo_index):
    query = trimmed(photo("coffee.png"))
    with lookalike.open(photo_index, workers=2) as opened:

        def everything(_=None):
            return opened.search(query), list(opened.search_many([query] * 3)), opened.browse()

        expected = everything()
        results = [in_child(everything) for _ in range(2)]
        assert [result() for result in results] == [expected] * 2
        assert everything() == expected


def test_a_child_outlives_the_parents_index_and_sees_later_commits(folder, index):
    def later(pipe):
        before = len(opened)
        pipe.send(before)
        pipe.recv()
        pipe.recv()
        return opened.refresh(), opened.search(trimmed(drawing(9)))[0].path

    with lookalike.open(index) as opened:
        opened.refresh()
        result = in_child(later)
        assert result() == 8
    lookalike.build(save_drawings(folder, [9]), index)
    assert result() == (True, str(folder / "9.png"))


def test_a_fork_while_other_threads_search(folder, index):
    query, stop = trimmed(drawing(1)), []

    def search_on():
        while not stop:
            opened.search(query)

    with lookalike.open(index, workers=2) as opened, ThreadPoolExecutor() as threads:
        busy = [threads.submit(search_on) for _ in range(2)]
        try:
            found = [in_child(lambda _: opened.search(query)[0].path)() for _ in range(8)]
        finally:
            stop.append(True)
    assert (found, [each.result() for each in busy]) == ([str(folder / "1.png")] * 8, [None] * 2)


def test_a_model_that_ran_on_several_cores_can_be_used_and_dropped_in_a_child():
    def again(_):
        found = lookalike.saliency(photo("coffee.png")).tobytes()
        methods._patch_features.cache_clear()
        gc.collect()
        return found

    expected = lookalike.saliency(photo("coffee.png")).tobytes()
    assert in_child(again)() == expected
