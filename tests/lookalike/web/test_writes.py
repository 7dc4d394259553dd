"""Changes by key, on a real server on loopback."""

import json
import sys

import httpx
import pytest

import lookalike
from lookalike.web.keys import MOST_IMAGES

from pictures import as_bytes, drawing, trimmed
from support import run, serving, wait_until

TOKEN = "a-long-secret"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("writes") / "index"


@pytest.fixture(scope="module")
def client(home):
    sooner = "import lookalike.web.writes as writes; writes.RETRAINED_AT_ONCE = 16"
    program = [sys.executable, "-c", f"{sooner}; from lookalike.cli import main; main()"]
    with (
        serving(
            home, "--writable", "--token", TOKEN, "--model", "none", command=program
        ) as address,
        httpx.Client(base_url=f"{address}/api", trust_env=False, timeout=120) as client,
    ):
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


def keys_of(client, seed, **options):
    image = {"image": as_bytes(trimmed(drawing(seed)))}
    answer = client.post("/search", files=image, data={"matches": True, **options})
    return [hit["key"] for hit in answer.json()["hits"]]


def test_put_relabel_and_delete(client):
    assert keys_of(client, 0) == []
    labels = {"labels": json.dumps({"sku": "1", "tags": ["new", "sale"]})}
    answer = client.put("/keys/sku 1/é", files={"image": as_bytes(drawing(0))}, data=labels)
    assert (answer.json()["added"], keys_of(client, 0, where="tags=sale")) == (1, ["sku 1/é"])
    assert client.put("/keys/sku 1/é", content=as_bytes(drawing(1))).json()["updated"] == 1
    assert (keys_of(client, 0), keys_of(client, 1)) == ([], ["sku 1/é"])

    assert client.patch("/keys/sku 1/é", json={"price": 8, "tags": None}).status_code == 200
    image = client.get("/keys/sku 1/é").json()
    assert {name: label["value"] for name, label in image["labels"].items()} == {
        "sku": "1",
        "price": "8",
    }
    assert client.get(f"/images/{image['id']}/thumbnail").headers["cache-control"] != "no-store"
    for asked in ({"key": "sku 1/é"}, {"like": "key:sku 1/é", "group_by": "sku"}):
        assert client.post("/search", data=asked).json()["hits"][0]["id"] == image["id"]
    answer = client.post("/search", data={"where": "sku=2"}).json()
    assert (answer["hits"], answer["notes"][0][:13]) == ([], "No sku is '2'")

    assert [client.delete("/keys/sku 1/é").json()["removed"] for _ in range(2)] == [1, 0]
    assert client.get("/keys/sku 1/é").status_code == 404
    assert client.patch("/keys/sku 1/é", json={"price": 1}).status_code == 404


def test_labels_in_the_address_are_never_dropped(client):
    image, labels = {"image": as_bytes(drawing(2))}, {"labels": '{"sku": "9"}'}
    client.put("/keys/a", files=image, params=labels).raise_for_status()
    assert client.get("/keys/a").json()["labels"]["sku"]["value"] == "9"
    assert client.put("/keys/a", files=image, params=labels, data=labels).status_code == 400
    assert client.post("/keys", files=image, params=labels, data={"key": "a"}).status_code == 400
    client.delete("/keys/a")


def test_a_batch_is_one_commit_and_retraining_follows_it(client, home):
    def send(seeds, *more):
        files = [("image", as_bytes(drawing(seed))) for seed in seeds] + [
            ("image", m) for m in more
        ]
        keys = [f"b/{n}" for n in (*seeds, *more)]
        return client.post("/keys", files=files, data={"key": keys})

    answer = send([10, 11], b"no picture")
    assert (answer.status_code, keys_of(client, 10)) == (400, [])
    assert send(range(10, 30)).json()["added"] == 20
    first = lookalike.status(home).fingerprint
    for seed in range(30, 50, 4):
        assert send(range(seed, seed + 4)).json()["retrained"] is False
    wait_until(lambda: lookalike.status(home).fingerprint != first)
    assert keys_of(client, 49) == ["b/49"]


def test_guards_and_limits(client, tmp_path):
    picture = as_bytes(drawing(0))
    (tmp_path / "private.png").write_bytes(picture)
    before = client.get("/status").json()["images"]
    refused = [
        client.put("/keys/a", content=picture, headers={"Authorization": "Bearer no"}),
        client.put("/keys/a", content=picture, headers={"Origin": "http://other.invalid"}),
        client.put("/keys/a", content=picture, params={"labels": "[1]"}),
        client.put("/keys/a", files={"image": picture}, data={"labels": " " * 70_000}),
        client.put("/keys/a", files={"image": picture}, data={"sku": "1"}),
        client.put("/keys/" + "k" * 1025, content=picture),
        client.put("/keys/a", files={"image": (None, str(tmp_path / "private.png"))}),
        client.post("/keys", files=[("image", b"x")] * (MOST_IMAGES + 1)),
        client.post("/search", data={"key": str(tmp_path / "private.png")}),
        client.post("/search", data={"like": str(tmp_path / "private.png")}),
    ]
    assert [answer.status_code for answer in refused] == [
        401,
        403,
        400,
        413,
        400,
        400,
        400,
        400,
        404,
        422,
    ]
    assert client.get("/status").json()["images"] == before


def test_writing_needs_the_flag_and_a_token(folder, index, tmp_path):
    done = run("serve", "--index", tmp_path / "new", "--writable", env={"LOOKALIKE_TOKEN": ""})
    assert (done.returncode, "--token" in done.stderr, (tmp_path / "new").exists()) == (
        1,
        True,
        False,
    )
    with serving(index) as address:
        answer = httpx.put(f"{address}/api/keys/a", content=as_bytes(drawing(0)), trust_env=False)
    assert (answer.status_code, "--writable" in answer.json()["detail"]) == (403, True)
