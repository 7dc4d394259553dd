import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import lookalike
from indexer.errors import ModelError
from indexer.features.embeddings import pretrained, siglip
from indexer.features.embeddings.dinov2 import DINOV2, GRAPH, Dinov2

from pictures import drawing, photo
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


def test_a_spoilt_cache_is_rebuilt_from_a_named_folder(tmp_path, monkeypatch):
    folder = DINOV2.download(pretrained.WEIGHTS_FILE).parent
    monkeypatch.setattr(pretrained.Pretrained, "download", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    DINOV2.cached(GRAPH).write_bytes(b"half a graph")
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
        catalog.execute(change, [f"$.{setting}"])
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
