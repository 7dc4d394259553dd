import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_info

import lookalike

from pictures import drawing, trimmed
from support import ROOT


def test_a_query_can_be_a_path_bytes_an_image_or_an_array(folder, index, tmp_path):
    trimmed(drawing(1)).save(path := tmp_path / "query.png")
    image = Image.open(io.BytesIO(path.read_bytes()))
    with lookalike.open(index) as opened:
        expected = opened.search(path)
        assert expected[0].path == str(folder / "1.png")
        for query in (str(path), path.read_bytes(), image, np.asarray(image)):
            assert opened.search(query) == expected
        for bad in (np.zeros((4, 4, 3)), np.zeros((0, 4, 3), np.uint8), None, b"", tmp_path):
            with pytest.raises(lookalike.ImageError):
                opened.search(bad)
        with pytest.raises(lookalike.InputError, match="top"):
            opened.search(path, top=0)
    with pytest.raises(lookalike.InputError, match="closed"):
        opened.search(path)


def test_an_indexed_query_comes_first_even_among_its_duplicates(folder, index):
    shutil.copy(folder / "1.png", folder / "0 copy.png")
    lookalike.build(folder, index)
    with lookalike.open(index) as opened:
        for name in ("1.png", "0 copy.png"):
            hits = opened.search(folder / name, matches=True)
            assert (len(hits), hits[0].path) == (2, str(folder / name))
            assert hits[0].homography == np.eye(3).tolist()


def test_searching_works_while_the_images_are_away(folder, index):
    shutil.rmtree(folder)
    with lookalike.open(index) as opened:
        assert opened.search(trimmed(drawing(1)))[0].verdict == "match"


def test_threads_and_batches_get_the_same_hits(photos, photo_index):
    queries = [trimmed(Image.open(path)) for path in sorted(photos.iterdir())[:4]]
    settings = cv2.getNumThreads(), threadpool_info()
    with lookalike.open(photo_index) as opened, ThreadPoolExecutor(4) as threads:
        expected = [opened.search(query) for query in queries]
        assert list(threads.map(opened.search, queries)) == expected
        error, *rest = opened.search_many([b"broken", *queries])
    assert isinstance(error, lookalike.ImageError)
    assert rest == expected
    assert (cv2.getNumThreads(), threadpool_info()) == settings


@pytest.mark.parametrize("options", [{}, {"prefer": "width>100"}])
def test_none_among_many_queries_is_an_error_of_its_own(folder, index, options):
    with lookalike.open(index) as opened:
        error, hits = opened.search_many([None, folder / "1.png"], **options)
    assert isinstance(error, lookalike.ImageError)
    assert hits[0].path == str(folder / "1.png")


def test_the_model_of_an_index_is_never_switched(folder, index):
    with pytest.raises(lookalike.InputError, match="built with --model none"):
        lookalike.build(folder, index, model="dinov2-small")


@pytest.mark.parametrize("name", ["search", "indexer"])
def test_a_users_module_that_hides_ours_is_explained(name, tmp_path):
    (tmp_path / f"{name}.py").write_text("import lookalike")
    done = subprocess.run(
        [sys.executable, f"{name}.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"{name}.py hides Lookalike's own" in done.stderr.splitlines()[-1]


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "python.md").read_text()
    methods = [name for name in vars(lookalike.Index) if not name.startswith("_")]
    assert [name for name in (*lookalike.__all__, *methods) if name not in page] == []
