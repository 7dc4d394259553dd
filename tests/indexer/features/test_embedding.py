import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import lookalike
from indexer.cache import cached
from indexer.cores import lending_cores
from indexer.errors import ModelError
from indexer.features.embeddings import pretrained, siglip
from indexer.features.embeddings.dinov2 import DINOV2, Dinov2
from indexer.features.embeddings.scales import on_common_scale, on_own_scale
from indexer.store import checksums

from pictures import drawing, photo, trimmed
from support import FIXTURES, json_lines, run


def cosine(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_agrees_with_the_models_own_implementation(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))  # so that today's builder is tested
    embedder = Dinov2(None)
    reference = json.loads((FIXTURES / "dinov2-reference.json").read_text())
    for name, expected in reference.items():
        assert cosine(embedder.embed(np.asarray(photo(name))), expected) > 0.98


def test_the_larger_model_agrees_too_and_builds_an_index(tmp_path, index, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    reference = json.loads((FIXTURES / "dinov2-base-reference.json").read_text())
    with lookalike.writer(index, model="dinov2-base") as writer:
        for name in reference:
            writer.put(name, photo(name))
    with lookalike.open(index) as opened:
        found = opened.vectors()
        [hit] = opened.search(trimmed(photo("coffee.png")), matches=True)
    assert all(
        cosine(v, reference[key]) > 0.97 for key, v in zip(found.keys, found.vectors, strict=True)
    )
    assert (hit.key, found.vectors.shape) == ("coffee.png", (3, 768))


def test_thresholds_go_with_the_model():
    cosines = np.linspace(-1, 1, 21)
    assert on_common_scale(cosines, "dinov2-small") is cosines
    assert on_own_scale(0.3, "dinov2-base") < 0.3
    common = on_common_scale(cosines, "dinov2-base")
    assert [on_own_scale(each, "dinov2-base") for each in common] == pytest.approx(cosines)


def test_a_spoilt_cache_is_rebuilt_from_a_named_folder(tmp_path, monkeypatch):
    folder = DINOV2.download(pretrained.WEIGHTS_FILE).parent
    monkeypatch.setattr(pretrained.Pretrained, "download", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    cached(Dinov2(None).graph).write_bytes(b"half a graph")
    assert Dinov2(folder).embed(np.zeros((9, 9, 3), np.uint8)).shape == (384,)


def test_other_weights_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(ModelError, match=r"model\.safetensors.*--model none"):
        Dinov2(tmp_path).load()
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(ModelError, match="checksum"):
        Dinov2(tmp_path).load()


def test_both_towers_agree_with_siglips_own_implementation():
    images, texts = siglip.ImageTower(), siglip.TextTower()
    for name, expected in json.loads((FIXTURES / "siglip-reference.json").read_text()).items():
        found = images.embed(np.asarray(photo(name))) if ".png" in name else texts.embed(name)
        assert cosine(found, expected) > 0.95, name


@pytest.mark.parametrize("setting", ["model", "extractor"])
def test_an_unknown_name_in_an_index_is_an_error(folder, index, setting):
    with closing(sqlite3.connect(index / "lookalike.sqlite")) as catalog, catalog:
        change = "UPDATE settings SET value = json_set(value, ?, 'newer') WHERE name = 'features'"
        checksums.add_functions(catalog)
        catalog.execute(change, [f"$.{setting}"])
        catalog.execute("UPDATE settings SET checksum = checksum_of(name, value)")
    for use in (lookalike.open, lambda at: lookalike.build(folder, at)):
        with pytest.raises(ModelError, match=f"{setting} 'newer'.*Upgrade"):
            use(index)


def test_the_model_is_loaded_only_when_something_needs_it(photos, photo_index, tmp_path):
    no_model = {"LOOKALIKE_CACHE": tmp_path, "LOOKALIKE_MODEL_DIR": tmp_path}
    for arguments in (("duplicates",), ("pairs",), ("search", "--where", "width>1")):
        json_lines(*arguments, "--index", photo_index, env=no_model)
    drawing(0).save(tmp_path / "other.png")
    for arguments in (
        ("search", *sorted(photos.iterdir())[:2]),
        ("duplicates", "--against", tmp_path),
    ):
        done = run(*arguments, "--index", photo_index, env=no_model)
        assert (done.returncode, done.stderr.count("model.safetensors:")) == (1, 1)


def test_a_spoilt_download_is_replaced_and_no_token_is_sent(tmp_path):
    weights, revision, tokens = b"weights", "0" * 40, []
    checksum = hashlib.sha256(weights).hexdigest()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(200)
            headers = {"X-Repo-Commit": revision, "ETag": checksum, "Content-Length": len(weights)}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights)

    model = pretrained.Pretrained("owner/model", revision, {"file": checksum}, "", "do without")
    code = f"from {pretrained.__name__} import Pretrained; print({model!r}.fetch('file', None))"
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "expired"}
        environment |= {"HF_HUB_CACHE": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        for _ in range(2):
            said = subprocess.check_output(
                [sys.executable, "-c", code], env=os.environ | environment
            )
            fetched = Path(os.fsdecode(said.strip()))
            assert fetched.read_bytes() == weights
            fetched.write_bytes(b"wEights")
        hub.shutdown()
    assert set(tokens) == {None}


@pytest.mark.parametrize("side", [224, 168])
def test_an_embedding_is_the_same_on_any_number_of_threads(side):
    model, pixels = Dinov2(None, side), np.asarray(photo("coffee.png"))
    alone = model.embed(pixels)
    for threads in (2, 3, 6):
        with lending_cores(threads):
            assert np.array_equal(model.embed(pixels), alone)


def test_an_indexed_file_is_searched_for_without_the_model(photos, photo_index, monkeypatch):
    with lookalike.open(photo_index) as opened:
        copy = opened.search((photos / "coffee.jpg").read_bytes() + b" ")
        monkeypatch.setattr(Dinov2, "embed", None)
        own = opened.search(photos / "coffee.jpg")
    assert own[0].relation == "identical"
    assert [hit.path for hit in own] == [hit.path for hit in copy]
