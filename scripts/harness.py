"""What the benchmarks share: their arguments, running the command, and printing tables."""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    beside = Path(__file__).resolve().parent.parent.parent / "shared" / "data"
    arguments.add_argument(
        "data",
        type=Path,
        nargs="?",
        default=Path(os.environ.get("LOOKALIKE_DATA", beside)),
        help="the folder that holds the benchmark sets; default: LOOKALIKE_DATA",
    )
    return arguments


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "lookalike", *map(str, arguments)]


def run(*arguments: object) -> Any:
    """Run a Lookalike command, and return the first line of its JSON."""
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[0])


def cache_inverted_files(index: Path) -> None:
    """Read them once, as a busy server will have. The rest may stay on disk."""
    for path in index.glob("data/*.faiss"):
        with open(path, "rb") as file:
            while file.read(1 << 24):
                pass


class PeakMemory:
    """Samples the bytes that a process and its children hold, while the `with` block lasts."""

    def __init__(self, process: psutil.Process) -> None:
        self.resident = 0
        self.private = 0  # less the mapped files, which the system may drop at any time
        self._process, self._done = process, threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(0.2):
            with suppress(psutil.Error):
                held = [p.memory_info() for p in (self._process, *self._process.children(True))]
                self.resident = max(self.resident, sum(info.rss for info in held))
                private = sum(info.rss - getattr(info, "shared", 0) for info in held)
                self.private = max(self.private, private)


def run_watched(*arguments: object) -> tuple[float, int]:
    """Run a command, and return its seconds and the peak resident bytes of all its processes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    with PeakMemory(psutil.Process(process.pid)) as memory:
        if process.wait():
            sys.exit(f"Failed: {' '.join(command(*arguments))}")
        seconds = time.perf_counter() - began
    return seconds, memory.resident


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""

    def print_row(cells: Sequence[object]) -> None:
        texts = (f"{c:.1f}" if isinstance(c, float) else "" if c is None else c for c in cells)
        print("| " + " | ".join(map(str, texts)) + " |", flush=True)

    print_row(header)
    print("|" + "---|" * len(header))
    for row in rows:
        print_row(row)
    print()
