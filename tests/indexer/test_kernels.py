"""How kernels are compiled and kept, and what each command imports."""

import ast
import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import lookalike
from indexer import choices, kernels
from indexer.features.embeddings import EMBEDDINGS
from indexer.labels.train.methods import METHODS
from search.verify.correspondences import _pair

from pictures import drawing, save_drawings, trimmed
from support import ROOT, run, with_startup_code

PACKAGES = ("lookalike", "search", "indexer")
LIST_MODULES = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules)), file=sys.stderr))
"""


def compiled_functions():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        tree = ast.parse(path.read_text("utf-8"))
        for node in tree.body:
            if {"kernel", "helper"} & set(map(ast.unparse, getattr(node, "decorator_list", ()))):
                yield ".".join(path.relative_to(ROOT).with_suffix("").parts), tree, node


def test_every_module_with_kernels_is_listed():
    assert {module for module, *_ in compiled_functions()} == set(kernels.MODULES)


def test_no_kernel_uses_what_could_change_without_its_file_changing():
    for module, tree, function in compiled_functions():
        imports = (n for n in tree.body if isinstance(n, ast.ImportFrom))
        ours = {a.name for n in imports if n.module.startswith(PACKAGES) for a in n.names}
        for constant in (n for n in tree.body if isinstance(n, ast.Assign)):
            if ours & {n.id for n in ast.walk(constant.value) if isinstance(n, ast.Name)}:
                ours |= {n.id for n in ast.walk(constant.targets[0]) if isinstance(n, ast.Name)}
        used = {n.id for line in function.body for n in ast.walk(line) if isinstance(n, ast.Name)}
        assert used & ours <= {"bit_count", "prefetch"}, (module, function.name)


def test_a_kernel_lets_other_threads_run():
    codes, ran = np.zeros((20_000, 8), np.uint8), threading.Event()
    _pair(codes[:2], codes[:2], 20)
    go = threading.Event()
    threading.Thread(target=lambda: go.wait() and ran.set()).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # Now only a call that lets go of the GIL gives the thread a turn.
    try:
        go.set()
        _pair(codes, codes, 20)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)


def test_a_read_only_installation_compiles_once_and_on_no_files_time(tmp_path):
    """Files stand where Numba would make its folders, which stops even an administrator."""
    for package in PACKAGES:
        copy = tmp_path / "installed" / package
        shutil.copytree(ROOT / package, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for source in list(copy.rglob("__init__.py")):
            source.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], home)
    env |= {"LOOKALIKE_CACHE": tmp_path / "cache", "LOOKALIKE_INDEX": tmp_path / "index"}
    env |= {"NUMBA_CACHE_DIR": ""}
    options = {"env": env, "cwd": tmp_path / "installed"}
    images = save_drawings(tmp_path / "images", range(4))
    trimmed(drawing(2)).save(tmp_path / "query.png")

    built = run("index", images, "--model", "none", "--workers", 2, "--timeout", 5, **options)
    assert built.stdout.startswith("4 added. "), built.stderr
    assert built.stderr.count(kernels.COMPILING) == 1
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nbc")}
    assert kept or os.name == "nt"  # Windows names the user's folders itself.

    found = run("search", tmp_path / "query.png", **options)
    assert ("1 match" in found.stdout, found.stderr) == (True, "")
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.nbc")} == kept


def imported_by(tmp_path, *arguments):
    done = run(*arguments, env=with_startup_code(tmp_path / "site", LIST_MODULES))
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stderr.splitlines()[-1]))


@pytest.mark.parametrize("command", ["--help", "search --help", "status", "status --json", "check"])
def test_small_commands_import_no_numerical_library(command, photo_index, tmp_path):
    where = [] if "--help" in command else ["--index", photo_index]
    modules = imported_by(tmp_path, *command.split(), *where)
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "cv2", "faiss", "scipy", "onnxruntime", "PIL"}


def test_a_search_imports_nothing_that_only_builds(photo_index, tmp_path):
    trimmed(drawing(1)).save(tmp_path / "query.png")
    modules = imported_by(tmp_path, "search", tmp_path / "query.png", "--index", photo_index)
    assert {"numba", "onnxruntime"} <= modules
    assert not modules & {"faiss", "sklearn", "scipy.linalg", "onnx", "av", "jinja2"}
    assert not modules & {"indexer.ingest", "indexer.workers", "indexer.store.writer"}
    assert not [name for name in modules if name.startswith("indexer") and ".train" in name]


def test_an_index_with_nothing_to_do_starts_no_kernel(photos, own_photo_index, tmp_path):
    assert "numba" not in imported_by(tmp_path, "index", photos, "--index", own_photo_index)


def test_the_names_that_help_lists_are_those_that_exist():
    assert (tuple(EMBEDDINGS), tuple(METHODS)) == (choices.MODELS, choices.LEARNING_METHODS)


def test_every_public_name_loads_and_no_other():
    assert all(getattr(lookalike, name).__name__ == name for name in lookalike.__all__)
    assert set(lookalike.__all__) <= set(dir(lookalike))
    assert not hasattr(lookalike, "bulid")


def test_numba_still_has_linear_algebra_for_the_programs_own_code():
    program = """
import numba, numpy as np
from indexer.media.resampling import resized
resized(np.zeros((4, 4), np.uint8), (2, 2))
print(numba.njit(lambda a: np.dot(a, a) + np.convolve(a, a)[1])(np.ones(2)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "4.0\n", done.stderr


def test_a_spoilt_copy_of_a_kernel_is_compiled_again(tmp_path):
    program = """
import numpy as np
from indexer import kernels
from indexer.media.resampling import resized
kernels.MODULES = ()
print(resized(np.full((4, 4), 7, np.uint8), (1, 1)))
"""

    def messages():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, env=env
        )
        assert done.stdout == "[[7]]\n", done.stderr
        return done.stderr.count(kernels.COMPILING)

    assert messages() == 1
    for suffix, length in ((".nbi", 0), (".nbc", 99)):
        [path] = tmp_path.rglob(f"*{suffix}")
        os.truncate(path, length)
        assert (messages(), messages()) == (1, 0)
