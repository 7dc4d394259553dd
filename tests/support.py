"""Helpers that many tests share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import lookalike

from pictures import drawing, trimmed

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "lookalike"]


def run(*arguments, env=None, **options):
    environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, env=environment, **options
    )


def json_lines(*arguments, **options):
    done = run(arguments[0], "--json", *arguments[1:], **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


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
