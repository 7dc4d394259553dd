"""The HTTP API of a real server on loopback."""

import io
import os
import socket
from pathlib import Path

import httpx
import pytest
from PIL import Image, ImageOps

import lookalike
from indexer.media import previews
from lookalike.web.guard import MOST_UPLOAD_BYTES

from pictures import drawing, save_dng, save_drawings, save_pages, swatch, trimmed
from support import json_lines, needs_posix, run, serving


@pytest.fixture(scope="module")
def client(learned):
    with serving(learned) as address, httpx.Client(base_url=address, trust_env=False) as client:
        yield client


def png(image):
    image.save(buffer := io.BytesIO(), "PNG")
    return {"image": ("q.png", buffer.getvalue())}


def test_the_api_answers_as_the_command_line_does(client, learned, tmp_path):
    (query := swatch("dots", "Red", 9)).save(tmp_path / "q.png")
    options = {
        "top": 7,
        "box": "2,2,120,120",
        "where": "colour!=Blue",
        "prefer": "category=stripes",
    }
    arguments = [part for name, value in options.items() for part in (f"--{name}", value)]
    [line] = json_lines("search", tmp_path / "q.png", "--index", learned, *arguments)
    for how in ("data", "params"):
        answer = client.post("/api/search", files=png(query), **{how: options}).json()
        assert answer == {"query": "q.png", "hits": line["hits"]}
    assert "/api/search" in client.get("/openapi.json").json()["paths"]


def test_browsing_facets_and_ids(client):
    page = client.get("/api/images", params={"where": "category=dots", "offset": 10}).json()
    assert (page["total"], [i["path"][-9:-6] for i in page["images"]]) == (15, ["Red"] * 5)
    facets = client.get("/api/facets", params={"where": "category=dots"}).json()
    assert facets["colour"] == {"Blue": 5, "Green": 5, "Red": 5}
    assert facets["category"] == {"dots": 15, "squares": 15, "stripes": 15}
    image = page["images"][0]
    assert (
        client.post("/api/search", data={"id": image["id"]}).json()["hits"][0]["id"] == image["id"]
    )


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"files": {"image": ("a.jpg", b"words")}}, 400, "not an image"),
        ({"files": {"image": ("a.mp4", b"#EXTM3U\n")}}, 400, "damaged"),
        ({"data": {"top": 3}}, 400, "nothing to search"),
        ({"data": {"where": "color=Red"}}, 400, "Did you mean"),
        ({"data": {"id": 1, "box": "1,2"}}, 400, "four numbers"),
        ({"data": {"id": 999}}, 404, "no image 999"),
        ({"data": {"id": 1, "top": 0}}, 422, "top"),
        ({"data": {"image": "images/dots/Red-0.png"}}, 422, "image"),
        ({"data": {"like": "images/dots/Red-0.png"}}, 422, "like"),
    ],
)
def test_bad_requests(client, request_, status, words):
    answer = client.post("/api/search", **request_)
    assert (answer.status_code, words in answer.text) == (status, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_hosts_and_sites_are_refused(client, headers):
    assert client.post("/api/search", data={"id": 1}, headers=headers).status_code == 403
    assert client.get("/api/images/1/thumbnail", headers=headers).status_code == 403


def test_a_large_upload_is_refused_before_it_is_sent(client):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        head = f"POST /api/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_so_is_one_that_does_not_say_its_length(client):
    head = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a.png"\r\n\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    body = iter([head, bytes(MOST_UPLOAD_BYTES - len(head)), b"\0"])
    assert client.post("/api/search", content=body, headers=kind).status_code == 413


def test_a_token(learned):
    done = run("serve", "--index", learned, "--host", "0.0.0.0", "--port", 0)
    assert (done.returncode, "--token" in done.stderr) == (1, True)
    with (
        serving(learned, "--token", "a;b c") as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        for path in ("/", "/?token=wrong", "/api/status", "/openapi.json", "/static/main.js"):
            assert client.get(path).status_code == 401
        assert client.get("/api/status", headers={"Authorization": "Bearer a;b c"}).is_success
        assert client.get("/", params={"token": "a;b c", "id": 3}).headers["location"] == "/?id=3"
        assert client.get("/api/status").json()["images"] == 45


@needs_posix
def test_new_commits_odd_formats_and_missing_files(folder, index):
    with serving(index) as address, httpx.Client(base_url=address, trust_env=False) as client:

        def found(seed):
            answer = client.post(
                "/api/search", files=png(trimmed(drawing(seed))), data={"matches": 1}
            )
            return answer.json()["hits"]

        assert found(20) == []
        drawing(20).convert("CMYK").save(path := folder / os.fsdecode(b"caf\xe9.tif"))
        lookalike.build(save_drawings(folder, range(30, 40)), index)
        [hit] = found(20)
        assert hit["path"] == str(path)
        pictures = [client.get(f"/api/images/{hit['id']}/thumbnail?side=64")]
        path.unlink()
        pictures.append(client.get(pictures[0].url))
    assert [Image.open(io.BytesIO(p.content)).size for p in pictures] == [(64, 48)] * 2
    assert pictures[0].content != pictures[1].content


def test_the_thumbnail_cache_is_bounded(folder, index, monkeypatch):
    monkeypatch.setattr(previews, "CACHE_BYTES", 40_000)
    cache = previews.Previews()
    with lookalike.open(index) as opened:
        images = opened.browse().images
    made = [cache.of(image.file, image.size, 256, None) for image in images]
    assert cache.of(images[-1].file, (256, 192), 256, None) is made[-1]
    assert cache.of(images[0].file, (256, 192), 256, None) is not made[0]


def test_pages_raw_files_and_thorough_searches(folder, index, tmp_path):
    book = save_pages(folder / "book.pdf", [drawing(20), drawing(21, (300, 200))])
    drawing(21, (300, 200)).save(folder / "leaf.png")
    lookalike.build(folder, index)
    with (
        serving(index) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):

        def found(**request):
            hits = client.post("/api/search", params={"matches": True}, **request).json()["hits"]
            return [(os.path.basename(hit["path"]), hit["page"]) for hit in hits]

        both = [("book.pdf", 2), ("leaf.png", None)]
        [image] = (i for i in client.get("/api/images").json()["images"] if i["path"] == book)
        assert found(data={"id": image["id"], "page": 2}) == both
        assert found(files={"image": ("b.pdf", Path(book).read_bytes())}, data={"page": 2}) == both
        second = client.get(f"/api/images/{image['id']}/thumbnail", params={"page": 2})
        assert second.headers["X-Image-Size"] == "300,200"
        assert client.get(f"/api/images/{image['id']}/thumbnail?page=3").status_code == 400
        raw = Path(save_dng(tmp_path / "a.dng", drawing(5).resize((768, 576))))
        assert found(files={"image": ("a.DNG", raw.read_bytes())}) == [("5.png", None)]
        negative = png(ImageOps.invert(drawing(6)))
        assert found(files=negative) == []
        assert found(files=negative, data={"thorough": True}) == [("6.png", None)]
