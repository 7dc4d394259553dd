"""Real worker processes, and real signals."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import lookalike

from pictures import save_drawings
from support import (
    COMMAND,
    json_lines,
    limited,
    matches_of,
    needs_posix,
    results,
    run,
    wait_until,
    with_startup_code,
)

# Logs each image that a worker opens, and misbehaves on some, as a faulty decoder would.
FAULTY_DECODER = """
import os, re, sys

def on_event(event, arguments):
    if event == "open" and "-c" in sys.orig_argv and str(arguments[0]).endswith(".png"):
        name = os.path.basename(arguments[0])
        with open(os.environ["OPENED"], "a") as log:
            print(name, file=log)
        if name == os.environ.get("CRASH"):
            os.kill(os.getpid(), 11)
        if name == os.environ.get("HANG"):
            re.match("(a*)*b", "a" * 99)  # holds the GIL

sys.addaudithook(on_event)
"""
SMALL_BATCHES = """
from indexer.ingest import adding, sampling
from lookalike.cli import main
adding.COMMIT_ROWS, sampling.SAMPLE_IMAGES = 4, 8
main()
"""


@pytest.fixture
def watched(tmp_path):
    (tmp_path / "opened").touch()
    return {
        **with_startup_code(tmp_path / "site", FAULTY_DECODER),
        "OPENED": str(tmp_path / "opened"),
    }


def opened_so_far(watched):
    return Path(watched["OPENED"]).read_text().split()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_one_worker_or_two_give_the_same_index(photos, photo_index, tmp_path):
    found = []
    for workers in (1, 2):
        lookalike.build(photos, index := tmp_path / str(workers), workers=workers)
        with lookalike.open(index, workers=workers) as opened:
            found.append(
                [opened.search(query, box=(50, 50, 250, 200)) for query in photos.iterdir()]
            )
        assert lookalike.status(index).fingerprint == lookalike.status(photo_index).fingerprint
    assert found[0] == found[1]


def test_a_crash_or_a_hang_costs_that_file_only(tmp_path, index, watched):
    images = save_drawings(tmp_path / "images", range(8))
    arguments = ("index", images, "--index", index, "--model", "none", "--timeout", 4)
    [report] = json_lines(*arguments, env={**watched, "CRASH": "2.png", "HANG": "5.png"})
    assert report["added"] == 6
    crash, hang = report["failed"]
    assert (crash["path"], hang["path"]) == (str(images / "2.png"), str(images / "5.png"))
    assert "crashed" in crash["reason"]
    assert "--timeout" in hang["reason"]
    assert json_lines(*arguments, "--retry-failed")[0]["added"] == 2


@needs_posix
@pytest.mark.parametrize("sent", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_no_worker_outlives_its_parent(tmp_path, index, watched, sent):
    images = save_drawings(tmp_path / "images", range(3))
    parent = psutil.Popen(
        [*COMMAND, "index", images, "--index", index, "--model", "none"],
        env={**os.environ, **watched, "HANG": "1.png"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: "1.png" in opened_so_far(watched))
    workers = parent.children()
    second = run("compact", "--index", index)
    assert (second.returncode, "already writing" in second.stderr) == (1, True)
    parent.send_signal(getattr(signal, sent))
    assert b"Traceback" not in parent.communicate(timeout=60)[1]
    assert workers
    wait_until(lambda: not any(map(alive, workers)))


def test_a_build_killed_again_and_again_goes_on_where_it_was(tmp_path, index, watched):
    (script := tmp_path / "small_batches.py").write_text(SMALL_BATCHES)
    images = save_drawings(tmp_path / "images", range(12))

    def start(target):
        arguments = ["index", images, "--index", target, "--model", "none", "--workers", "2"]
        return subprocess.Popen([sys.executable, script, *arguments], env={**os.environ, **watched})

    def kill_after(count):
        wanted, build = len(opened_so_far(watched)) + count, start(index)
        wait_until(lambda: len(opened_so_far(watched)) >= wanted)
        build.kill()
        build.wait()
        assert lookalike.check(index).ok

    kill_after(5)  # while staging the first sample
    assert start(index).wait() == 0
    assert len(opened_so_far(watched)) <= 12 + 2
    save_drawings(images, range(12, 90))
    Path(watched["OPENED"]).write_text("")
    for count in (4, 9, 20, 20):  # while retraining, then while adding
        kill_after(count)
        assert matches_of(index, 3) == [str(images / "3.png")]
    assert start(index).wait() == 0
    assert len(opened_so_far(watched)) <= 90 + 40
    assert start(tmp_path / "undisturbed").wait() == 0
    assert results(index, [3, 70]) == results(tmp_path / "undisturbed", [3, 70])


@needs_posix
@pytest.mark.parametrize("limit", [10_000, 36_000])
def test_a_disk_that_refuses_writes_gets_a_message(tmp_path, index, limit):
    images = save_drawings(tmp_path / "images", range(12))
    lookalike.build(images, index, model="none")
    save_drawings(images, range(12, 20))
    done = run("index", images, "--index", index, **limited("FSIZE", limit))
    assert done.returncode == 1
    assert "free space" in done.stderr
    assert "Traceback" not in done.stderr
    assert (lookalike.status(index).images, lookalike.check(index).ok) == (12, True)
    assert lookalike.build(images, index).added == 8


def test_build_works_in_a_script_with_no_main_guard(tmp_path):
    save_drawings(tmp_path / "images", range(2))
    script = "import lookalike\nprint(lookalike.build(['images'], 'index', model='none').added)\n"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path).strip() == b"2"


@needs_posix
def test_a_launcher_that_holds_the_workers_pipes_open(tmp_path, index, monkeypatch):
    """As the python.exe of a Windows virtual environment does."""
    (launcher := tmp_path / "python").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    images = save_drawings(tmp_path / "images", range(2))
    assert lookalike.build(images, index, model="none").added == 2
