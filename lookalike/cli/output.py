"""Results go to stdout; progress and messages go to stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.cells import cell_len

from indexer.progress import OnProgress, Progress
from indexer.store.records import Problem
from lookalike.output.text import plain, printable

_LOG_SECONDS = 5.0


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def say_failed(problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(f"Failed: {problem.path}: {problem.reason}")


def show(line: str = "") -> None:
    print(printable(line), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, default=plain, allow_nan=False), flush=True)


def show_result(as_json: bool, value: object, line: str) -> None:
    return show_json(value) if as_json else show(line)


def show_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Aligned columns that never wrap or cut a path, so that it can be copied."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        show(indent + "  ".join(padded).rstrip())


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@contextmanager
def progress_display() -> Iterator[OnProgress]:
    """A live bar on a terminal; in a log, a line every few seconds."""
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    bar = Bar(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)
    starts: dict[tuple[str, int | None], tuple[float, int]] = {}
    logged = time.monotonic()

    def update(progress: Progress) -> None:
        nonlocal logged
        now = time.monotonic()
        began, done_then = starts.setdefault((progress.stage, progress.total), (now, progress.done))
        if console.is_terminal:
            line = _describe(progress, progress.done - done_then, now - began)
            total = progress.total or 1e18
            bar.update(task, description=line, completed=progress.done, total=total)
            bar.start()
        elif now - logged >= _LOG_SECONDS:
            say(_describe(progress, progress.done - done_then, now - began))
            logged = now

    try:
        yield update
    finally:
        if console.is_terminal:
            bar.stop()


def _describe(progress: Progress, count: int, seconds: float) -> str:
    if progress.total is None:
        return progress.stage + (f": {progress.done:,}" if progress.done else "")
    line = f"{progress.stage}: {progress.done:,} of {progress.total:,}"
    if count <= 0 or seconds <= 0:
        return line
    left = timedelta(seconds=round((progress.total - progress.done) * seconds / count))
    return f"{line}, {count / seconds:,.1f}/s, {left} left"
