"""What the benchmarks share: their arguments, running the command, and printing tables."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds the benchmark sets")
    return arguments


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "lookalike", *map(str, arguments)]


def run(*arguments: object) -> Any:
    """Run a Lookalike command, and return the first line of its JSON."""
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[0])


def run_watched(*arguments: object) -> tuple[float, int]:
    """Run a command, and return its seconds and the peak resident bytes of all its processes."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(True))))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"Failed: {' '.join(command(*arguments))}")
    return time.perf_counter() - began, peak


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
