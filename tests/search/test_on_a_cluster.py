"""Searches of shards that a real Dask scheduler's workers hold open."""

import shutil

import httpx
import numpy as np
import psutil
import pytest

import lookalike
from search.cluster import remote

from pictures import as_bytes, invoice, rescan, swatch, trimmed
from servers import BLIND
from support import json_lines, run, serving


@pytest.fixture(scope="module")
def shards(learned, photo_index, tmp_path_factory):
    home = tmp_path_factory.mktemp("shards")
    paths = [shutil.copytree(learned, home / "west"), shutil.copytree(photo_index, home / "east")]
    with lookalike.writer(paths[1]) as writer:
        for seed in range(2):
            writer.put(f"bill/{seed}", invoice(seed), {"colour": "White"})
    return paths


def holders(dask, path):
    """The workers that have the index's files mapped."""
    maps = {
        worker: psutil.Process(worker.pid).memory_maps()
        for worker in dask.workers
        if worker.poll() is None
    }
    return [worker for worker, own in maps.items() if any(str(path) in m.path for m in own)]


def start(dask, *codes):
    from distributed import Client

    for code in codes:
        dask.add_worker(code)
    with Client(dask.address, set_as_default=False) as client:
        client.wait_for_workers(len(codes))


def test_the_hits_are_the_local_ones_though_a_worker_is_killed(dask, shards, photos, monkeypatch):
    start(dask, None, None)
    cat = photos / "chelsea.jpg"
    searches = [
        {"query": cat},
        {"query": cat, "box": (100, 50, 250, 200), "thorough": True},
        {"query": trimmed(swatch("dots", "Red", 1)), "prefer": "colour=Blue", "group_by": "colour"},
        {"query": np.asarray(rescan(invoice(1))), "top": 30},
        {"query": "bill/0", "unlike": [cat]},
        {"like": "id:3@0", "where": "colour!=Red"},
        {"where": "colour=Pink"},
    ]
    with lookalike.open(shards) as local, lookalike.open(shards, scheduler=dask.address) as far:
        expected = [local.search(**options) for options in searches]
        assert [far.search(**options) for options in searches] == expected
        assert (expected[3][0].key, expected[3][0].confirmed) == ("bill/1", True)
        assert list(far.search_many([cat, cat])) == expected[:1] * 2
        assert (len(far), far.facets(), far.browse(40, 9)) == (
            len(local),
            local.facets(),
            local.browse(40, 9),
        )
        with pytest.raises(lookalike.InputError, match="no field 'color'"):
            far.search(cat, where="color=Red")

        [west], [east] = (holders(dask, path) for path in shards)
        assert west is not east
        hits = remote._Found.hits
        with monkeypatch.context() as patch:  # between the two steps of a search
            patch.setattr(remote._Found, "hits", lambda *each: east.kill() or hits(*each))
            assert far.search(cat) == expected[0]
        assert holders(dask, shards[1]) == [west]

        west.kill()
        monkeypatch.setattr(remote, "PATIENCE_SECONDS", 0.2)
        with pytest.raises(lookalike.WorkerError, match=f"shard {shards[0]} cannot be reached"):
            far.search(cat)
        dask.scheduler.kill()
        with pytest.raises(lookalike.WorkerError, match=f"shard {shards[0]} cannot be reached"):
            far.search(cat)


def test_commands_use_the_workers_that_see_each_shard(dask, shards, photos, monkeypatch):
    start(dask, BLIND.format(word="/west"), BLIND.format(word="/east"))
    query, both = photos / "coffee.jpg", ["--index", shards[0], "--index", shards[1]]
    far = [*both, "--scheduler", dask.address]
    [line] = json_lines("search", query, *far)
    assert [line] == json_lines("search", query, *both)
    assert [holders(dask, path) for path in shards] == [dask.workers[1:], dask.workers[:1]]

    with (
        serving(*map(str, far[1:])) as address,
        httpx.Client(base_url=address, trust_env=False) as web,
    ):
        assert (
            web.post("/api/search", files={"image": query.read_bytes()}).json()["hits"]
            == line["hits"]
        )
        name = "{id}@{shard}".format(**line["hits"][0])
        assert web.post("/api/search", data={"id": name}).json()["hits"] == line["hits"]
        assert web.get(f"/api/images/{name}/thumbnail").headers["x-image-size"] == "600,400"
        count = web.get("/api/status").json()["images"]
        with lookalike.writer(shards[1]) as writer:
            writer.put("later", as_bytes(swatch("dots", "Red", 8)))
        assert web.get("/api/images").json()["total"] == count + 1

        dask.workers[0].kill()
        done = run("search", query, *far, "--json")
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
        assert f"The shard {shards[1]} cannot be reached" in done.stderr
        answer = web.post("/api/search", data={"where": "width>0"}, timeout=60)
        assert (answer.status_code, str(shards[1]) in answer.json()["detail"]) == (503, True)
