"""A failure at every step of a commit, a merge and a retrain."""

import errno
import itertools
import os
import shutil
import subprocess

import pytest

import lookalike

from pictures import drawing, save_drawings
from support import labels_of, matches_of, needs_posix, results, taught_rows, write_table


def first_build(images, index):
    shutil.rmtree(index)
    return lambda target: lookalike.build(images, target, model="none")


def commit(images, index):
    drawing(9).save(images / "1.png")
    return lambda target: lookalike.build(images, target)


def merge(images, index):
    lookalike.build(save_drawings(images, [9]), index)
    return lookalike.compact


def retrain(images, index):
    save_drawings(images, [9, 10])
    return lambda target: lookalike.build(images, target)


@pytest.fixture(params=[first_build, commit, merge, retrain])
def scenario(request, tmp_path, index, decoded):
    """An operation, and a check that an index it was interrupted on is whole and can finish."""
    images = save_drawings(tmp_path / "images", range(2))
    lookalike.build(images, index, model="none")
    operation = request.param(images, index)
    if index.exists():
        shutil.copytree(index, tmp_path / "undisturbed")
    operation(tmp_path / "undisturbed")
    expected = results(tmp_path / "undisturbed", [0, 9])

    def recover(broken):
        if (broken / "lookalike.sqlite").exists():
            assert lookalike.check(broken).ok
        if request.param is not first_build:
            assert matches_of(broken, 0) == [str(images / "0.png")]
        operation(broken)
        assert results(broken, [0, 9]) == expected
        assert len(os.listdir(broken / "data")) + 1 == lookalike.check(broken).files
        assert not (broken / "staging").exists()

    return operation, recover


@needs_posix
def test_a_kill_at_every_step(scenario, steps, index, tmp_path):
    operation, recover = scenario
    remains = []

    def keep_what_a_kill_would_leave():
        remains.append(tmp_path / f"killed{len(remains)}")
        subprocess.run(["cp", "-R", index, remains[-1]], check=True)

    steps.append(keep_what_a_kill_would_leave)
    operation(index)
    steps.clear()
    assert len(remains) >= 16
    for broken in remains:
        recover(broken)


def test_a_kill_during_learn_leaves_all_of_it_or_none(shop, steps, index, tmp_path):
    lookalike.learn(shop, index, method="lda")
    before, remains = labels_of(index), []
    steps.append(lambda: remains.append(shutil.copytree(index, tmp_path / f"k{len(remains)}")))
    lookalike.learn(write_table(tmp_path / "t.csv", taught_rows(shop)), index, method="lda")
    steps.clear()
    states = [labels_of(broken) for broken in remains]
    assert states[0] == before != states[-1] == labels_of(index)
    assert all(state in (states[0], states[-1]) for state in states)
    assert all(lookalike.check(broken).ok for broken in remains)


@pytest.mark.parametrize("full_disk", [True, False], ids=["full disk", "ctrl-c"])
def test_an_error_at_every_step(scenario, steps, index, tmp_path, full_disk):
    operation, recover = scenario
    for failing in itertools.count():
        broken = tmp_path / f"failed{failing}"
        if index.exists():
            shutil.copytree(index, broken)
        counter = itertools.count()

        def fail(counter=counter, failing=failing):
            if next(counter) == failing:
                raise OSError(errno.ENOSPC, "No space left") if full_disk else KeyboardInterrupt

        steps.append(fail)
        try:
            operation(broken)
        except (lookalike.StorageError, KeyboardInterrupt) as error:
            assert isinstance(error, lookalike.StorageError) == full_disk
        steps.clear()
        recover(broken)
        if next(counter) <= failing:
            break
    assert failing >= 16
