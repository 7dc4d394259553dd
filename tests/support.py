"""Helpers that many tests share."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import lookalike

from pictures import drawing, swatch_labels, trimmed

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "lookalike"]

needs_posix = pytest.mark.skipif(
    os.name != "posix", reason="needs links, signals, limits or names that Windows lacks"
)
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses what only Linux has")


def run(*arguments, env=None, **options):
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=environment,
        **options,
    )


def json_lines(*arguments, words=1, **options):
    """`words` is how many of the arguments name the command."""
    done = run(*arguments[:words], "--json", *arguments[words:], **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def limited(name, size):
    """Options for `run`, that hold a resource such as DATA or FSIZE to a size."""
    import resource

    return {
        "preexec_fn": lambda: resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (size, size)),
        "env": {"OPENBLAS_NUM_THREADS": 1, "OMP_NUM_THREADS": 1},  # Each thread reserves memory.
    }


def counts(report):
    """The non-zero counts of a build report."""
    found = {n: getattr(report, n) for n in ("added", "updated", "moved", "removed", "unchanged")}
    found |= {"failed": len(report.failed), "skipped": len(report.skipped)}
    return {name: count for name, count in found.items() if count}


def matches_of(index, seed):
    """The paths that are proven to hold a drawing."""
    with lookalike.open(index, workers=1) as opened:
        return sorted(hit.path for hit in opened.search(trimmed(drawing(seed)), 50, matches=True))


def results(index, seeds):
    """All that searches return, but for ids and folders."""
    with lookalike.open(index, workers=1) as opened:
        return [
            {**hit.to_json(), "id": None, "path": Path(hit.path).name}
            for seed in seeds
            for hit in opened.search(trimmed(drawing(seed)), 50)
        ]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return value


def with_startup_code(folder, code):
    """An environment in which every Python process, workers included, first runs `code`."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder)}


def taught_rows(images, seeds="012"):
    paths = sorted(images.glob(f"*/*-[{seeds}].png"))
    return [{"path": str(path.relative_to(images.parent)), **swatch_labels(path)} for path in paths]


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def labels_of(index, source=None):
    """Each image's label values; with a `source`, only those and only where there are some."""
    found = {
        image.path: {k: v.value for k, v in image.labels.items() if source in (None, v.source)}
        for image in lookalike.labels(index=index)
    }
    return {path: labels for path, labels in found.items() if labels}


@contextmanager
def serving(index, *options, command=COMMAND):
    """The address of a real server, on a free port of the loopback."""
    arguments = [*command, "serve", "--index", str(index), "--port", "0", *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
        finally:
            server.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            log = server.communicate()[1]
    assert "Traceback" not in log, log
