import json

import numpy as np
import pytest

from indexer.errors import ModelError
from indexer.features.embeddings import pretrained as weights
from indexer.features.embeddings import siglip
from indexer.features.embeddings.dinov2 import DINOV2, GRAPH, load_embedder

from pictures import photo
from support import FIXTURES


def cosine(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_agrees_with_the_models_own_implementation(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))  # so that today's builder is tested
    embedder = load_embedder("dinov2-small")
    reference = json.loads((FIXTURES / "dinov2-reference.json").read_text())
    for name, expected in reference.items():
        assert cosine(embedder.embed(np.asarray(photo(name))), expected) > 0.98


def test_a_spoilt_cache_is_rebuilt_from_a_named_folder(tmp_path, monkeypatch):
    folder = DINOV2.download(weights.WEIGHTS).parent
    monkeypatch.setattr(weights.Pretrained, "download", lambda *_: pytest.fail("downloaded"))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    weights.cached(GRAPH).write_bytes(b"half a graph")
    assert load_embedder("dinov2-small", folder).embed(np.zeros((9, 9, 3), np.uint8)).shape == (
        384,
    )


def test_other_weights_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(ModelError, match=r"model\.safetensors.*--model none"):
        load_embedder("dinov2-small", tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(ModelError, match="checksum"):
        load_embedder("dinov2-small", tmp_path)


def test_both_towers_agree_with_siglips_own_implementation():
    images, texts = siglip.load_image_tower(), siglip.load_text_tower()
    for name, expected in json.loads((FIXTURES / "siglip-reference.json").read_text()).items():
        found = images.embed(np.asarray(photo(name))) if ".png" in name else texts.embed(name)
        assert cosine(found, expected) > 0.95, name
