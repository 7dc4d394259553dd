"""What the benchmarks share: their arguments, running the command, and printing tables."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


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
