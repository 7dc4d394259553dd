import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import Connection

import lookalike
from indexer.ingest import jobs, update
from indexer.media.resampling import resized
from indexer.store.files import IndexFolder
from indexer.store.staging import Staging
from indexer.workers.worker import attempt

from pictures import PHOTOS, photo, save_drawings, save_swatches
from servers import Cluster, ObjectStore
from support import ROOT, taught_rows, write_table

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Here and for commands, which may be another copy, so that no test meets the message."""
    program = "from indexer.media.resampling import *; resized(np.zeros((2, 2), 'u1'), (1, 1))"
    subprocess.run([sys.executable, "-c", program], check=True)
    resized(np.zeros((2, 2), np.uint8), (1, 1))


@pytest.fixture(autouse=True)
def no_index_from_the_environment(monkeypatch):
    monkeypatch.delenv("LOOKALIKE_INDEX", raising=False)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("LOOKALIKE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the benchmark sets; set LOOKALIKE_DATA to their folder")
    return folder.resolve()


class InlinePool:
    """Runs the real jobs in this process, for tests that build too often to start workers."""

    def __init__(self, size, timeout):
        pass

    def start(self, files):
        pass

    def run(self, job, files):
        return ([(file, attempt(job, file))] for file in files)

    def close(self):
        jobs._encoder.cache_clear()  # Its file is mapped, and so on Windows could not be deleted.


@pytest.fixture
def decoded(monkeypatch):
    """Builds run inline, and this list gathers the paths that they decode."""
    paths, read = [], jobs.read_with_motion

    def counting(path, *rest):
        paths.append(path)
        return read(path, *rest)

    monkeypatch.setattr(update, "WorkerPool", InlinePool)
    monkeypatch.setattr(jobs, "read_with_motion", counting)
    return paths


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def folder(tmp_path, index, decoded):
    """Eight drawings, already in `index`."""
    images = save_drawings(tmp_path / "images", range(8))
    lookalike.build(images, index, model="none")
    decoded.clear()
    return images


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    images = tmp_path_factory.mktemp("photos")
    for name in PHOTOS:
        photo(name).save(images / f"{Path(name).stem}.jpg", quality=92)
    return images


@pytest.fixture(scope="session")
def photo_index(photos, tmp_path_factory):
    """Real photos, indexed by real workers with the real model. Not to be changed."""
    path = tmp_path_factory.mktemp("photo-index")
    lookalike.build(photos, path)
    return path


@pytest.fixture
def own_photo_index(photo_index, index):
    return shutil.copytree(photo_index, index)


@pytest.fixture(scope="session")
def swatches(tmp_path_factory):
    """Five swatches of each pattern and colour in `images`, and their unlabelled `index`."""
    home = tmp_path_factory.mktemp("swatches")
    lookalike.build(save_swatches(home / "images", range(5)), home / "index")
    return home


@pytest.fixture
def shop(swatches, tmp_path, index):
    """A private copy of the swatches, in `index`."""
    shutil.copytree(swatches / "index", index)
    images = shutil.copytree(swatches / "images", tmp_path / "images")
    lookalike.relocate(swatches / "images", images, index)
    return images


@pytest.fixture(scope="session")
def learned(swatches):
    """The swatches, with seeds 0 to 2 labelled. Not to be changed."""
    index = shutil.copytree(swatches / "index", swatches / "learned")
    rows = taught_rows(swatches / "images")
    for number, row in enumerate(rows):
        row |= {
            "price": f"{number}.50",
            "title": f"Cloth no. {number}",
            "made": f"{1900 + number}-06-01",
        }
    lookalike.learn(write_table(swatches / "labels.csv", rows), index)
    return index


@pytest.fixture
def dask(tmp_path_factory):
    running = Cluster(tmp_path_factory.mktemp("dask"))
    yield running
    running.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not shutil.which("minio"):
        pytest.skip("needs the S3 server minio on the PATH")
    store = ObjectStore(tmp_path_factory.mktemp("s3"))
    yield store
    store.stop()


@pytest.fixture
def bucket(s3, monkeypatch):
    """The URL of an empty bucket, with its credentials in the environment."""
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_bucket()


@pytest.fixture
def steps(monkeypatch):
    """Calls the functions in this list before and after everything that changes the disk."""
    hooks = []

    def stepping(function):
        def wrapper(*arguments, **options):
            for hook in hooks:
                hook()
            result = function(*arguments, **options)
            for hook in hooks:
                hook()
            return result

        return wrapper

    for owner, name in [(os, "fsync"), (Connection, "commit"), (Path, "unlink"), (Path, "replace")]:
        monkeypatch.setattr(owner, name, stepping(getattr(owner, name)))
    monkeypatch.setattr(Staging, "save", stepping(Staging.save))
    write = IndexFolder.write
    monkeypatch.setattr(
        IndexFolder, "write", lambda self, suffix, produce: write(self, suffix, stepping(produce))
    )
    return hooks
