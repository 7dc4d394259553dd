"""A real Dask scheduler and real worker processes, on loopback."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import lookalike
from indexer.clusters import software
from indexer.workers import cluster

from pictures import save_drawings
from servers import BLIND
from support import COMMAND, counts, results, run, wait_until

OTHER_VERSION = """
import importlib.metadata as metadata
real = metadata.version
metadata.version = lambda name: "0.1" if name == {library!r} else real(name)
"""
# Holds a worker at one image until the test lets go, so that the kill lands mid-build.
STALLING = """
import os, sys, time
def on_event(event, arguments):
    if event == "open" and "-c" in sys.orig_argv and str(arguments[0]).endswith(".png"):
        open({flag!r}, "w").close()
        time.sleep(1000)
sys.addaudithook(on_event)
"""


def test_a_cluster_builds_the_same_index_though_a_worker_is_killed(dask, tmp_path, index):
    images = save_drawings(tmp_path / "images", range(24))
    (images / "bad.jpg").write_text("not a picture")
    doomed = dask.add_worker(STALLING.format(flag=str(tmp_path / "reached")))
    with ThreadPoolExecutor() as threads:
        building = threads.submit(lookalike.build, images, index, scheduler=dask.address)
        wait_until((tmp_path / "reached").exists)
        dask.add_worker()
        dask.add_worker()
        doomed.kill()
        assert counts(building.result()) == {"added": 24, "failed": 1}
    lookalike.build(images, local := tmp_path / "local")
    assert lookalike.status(index).fingerprint == lookalike.status(local).fingerprint
    assert results(index, [0, 7]) == results(local, [0, 7])
    assert sorted(os.listdir(index)) == sorted(os.listdir(local))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (BLIND.format(word="/images/"), r"cannot see .*images/\d\.png"),
        (BLIND.format(word="/staging/"), "cannot see the index"),
        (OTHER_VERSION.format(library="av"), r"another version of av \(0\.1"),
        ("import sys; sys.modules['indexer'] = None", "cannot import Lookalike"),
    ],
    ids=["images", "index", "version", "missing"],
)
def test_an_unfit_worker_is_named(dask, folder, index, code, words):
    dask.add_worker(code)
    with pytest.raises(lookalike.WorkerError, match=f"worker tcp://127.0.0.1:.*{words}"):
        lookalike.build(save_drawings(folder, [9]), index, scheduler=dask.address)
    status = lookalike.status(index)
    assert (status.images, status.failed) == (8, [])


def test_a_cluster_without_workers(dask, folder, index, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with pytest.raises(lookalike.WorkerError, match="no workers"):
        lookalike.build(save_drawings(folder, [9]), index, scheduler=dask.address)


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(tmp_path, index, listens):
    images = save_drawings(tmp_path / "images", [0])
    with socket.socket() as silent:  # ours, and never answering
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = run("index", images, "--index", index, "--model", "none", "--scheduler", address)
    assert (done.returncode, len(done.stderr.splitlines()), index.exists()) == (1, 1, False)
    assert f"Cannot reach a Dask scheduler at {address}" in done.stderr


def test_a_killed_coordinator_leaves_no_process_on_a_worker(dask, tmp_path, index):
    images = save_drawings(tmp_path / "images", range(200))
    worker = psutil.Process(dask.add_worker().pid)

    def ours():
        return [child for child in worker.children(recursive=True) if "-P" in child.cmdline()]

    arguments = ["index", images, "--index", index, "--model", "none", "--scheduler", dask.address]
    with subprocess.Popen([*COMMAND, *arguments]) as coordinator:
        left = wait_until(ours)
        coordinator.kill()
    wait_until(lambda: not any(child.is_running() for child in left))
    assert ours() == []


def test_the_decoders_must_be_the_same_everywhere():
    assert {"av", "onnxruntime", "pillow", "pillow-heif"} <= set(software())
