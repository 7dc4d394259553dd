"""Speed beside an earlier release, in one run. Both take turns, so that noise falls on both.

For the earlier one, name a checkout of it, as made by `git worktree add`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from harness import cache_inverted_files, command, parser, print_table

from search.evaluation import read_truth

WARMING = 5  # queries, which are not timed again
# Answers each path on its input with the seconds that the search took.
SEARCHER = """
import sys, time, lookalike
with lookalike.open(sys.argv[1]) as index:
    for line in sys.stdin:
        began = time.perf_counter()
        index.search(line.strip())
        print(time.perf_counter() - began, flush=True)
"""
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def seconds(checkout: Path, *arguments: object) -> float:
    """Python looks for the package in the working folder first."""
    began = time.perf_counter()
    subprocess.run(command(*arguments), cwd=checkout, check=True, capture_output=True)
    return time.perf_counter() - began


def in_turns(
    checkouts: Sequence[Path], calls: Sequence[Sequence[object]], turns: int
) -> list[float]:
    times = [
        [seconds(c, *call) for c, call in zip(checkouts, calls, strict=True)] for _ in range(turns)
    ]
    return list(map(statistics.median, zip(*times, strict=True)))


def query_ms(
    checkouts: Sequence[Path], indexes: Sequence[Path], queries: Sequence[object]
) -> list[float]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    times: list[list[float]] = [[] for _ in checkouts]
    with ExitStack() as stack:
        searchers = [
            stack.enter_context(
                subprocess.Popen([sys.executable, "-c", SEARCHER, index], cwd=checkout, **pipes)
            )
            for checkout, index in zip(checkouts, indexes, strict=True)
        ]
        for query in queries:
            for searcher, own in zip(searchers, times, strict=True):
                print(query, file=searcher.stdin, flush=True)
                own.append(1000 * float(searcher.stdout.readline()))
    return [statistics.median(own[WARMING:]) for own in times]


def as_new_files(paths: Sequence[str], folder: Path) -> list[Path]:
    """The same pictures in other bytes, so that no index knows them."""
    folder.mkdir()
    for path in map(Path, paths):
        (folder / path.name).write_bytes(path.read_bytes() + b" ")
    return sorted(folder.iterdir())


def rows(
    checkouts: Sequence[Path], data: Path, work: Path, real: Sequence[Path], large: Sequence[Path]
) -> Iterator[list[object]]:
    def indexes(name: str) -> list[Path]:
        return [work / f"{name}-{side}" for side in ("earlier", "now")]

    def build(name: str) -> list[float]:
        return in_turns(
            checkouts, [("index", data / name / "images", "--index", at) for at in indexes(name)], 1
        )

    photos = [
        t.query
        for name in ("copies", "covers", "absent")
        for t in read_truth(data / "photos" / f"{name}.jsonl")
    ]
    landmarks = [truth.query for truth in read_truth(data / "landmarks" / "queries.jsonl")]
    build("photos")  # First, since it also compiles the kernels and converts the models.
    seconds(
        checkouts[1], "index", data / "geometry", "--index", work / "ready", "--preset", "compact"
    )

    earlier, now = build("landmarks")
    yield ["Build of landmarks, s", earlier, now]
    compact = (
        "index",
        data / "landmarks" / "images",
        "--index",
        work / "compact",
        "--preset",
        "compact",
    )
    yield ["The same, now with the compact preset", earlier, seconds(checkouts[1], *compact)]
    yield ["Query on landmarks, ms", *query_ms(checkouts, indexes("landmarks"), landmarks)]
    renewed = as_new_files(landmarks, work / "renewed")
    yield ["The same, as new files", *query_ms(checkouts, indexes("landmarks"), renewed)]
    yield ["Query on photos, ms", *query_ms(checkouts, indexes("photos"), photos[::4])]
    for (
        index
    ) in large:  # Each has queries of its own, or the second would find its pages in memory.
        cache_inverted_files(index)
        times = [query_ms([c], [index], photos[1 + 2 * n :: 8])[0] for n, c in enumerate(checkouts)]
        yield [f"Query on {index.name}, ms", *times]
    searches = [("search", photos[0], "--index", at) for at in indexes("photos")]
    yield ["Cold search, ms", *(1000 * s for s in in_turns(checkouts, searches, 9))]
    yield ["--help, ms", *(1000 * s for s in in_turns(checkouts, [["--help"]] * 2, 9))]
    for index in real:
        for name in ("duplicates", "pairs"):
            calls = [(name, "--index", index)] * 2
            yield [f"{name} on {index.name}, s", *in_turns(checkouts, calls, 1)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--earlier", type=Path, required=True, help="the checkout")
    built = "indexes that the earlier release built"
    arguments.add_argument(
        "--real", type=Path, nargs="+", default=[], help=f"{built}, to time duplicates and pairs"
    )
    arguments.add_argument(
        "--large", type=Path, nargs="+", default=[], help=f"{built}, to time queries"
    )
    arguments.add_argument("--avx2", action="store_true", help="limit the kernels to AVX2")
    options = arguments.parse_args()
    checkouts = options.earlier.resolve(), Path(__file__).resolve().parent.parent
    real, large = ([path.resolve() for path in paths] for paths in (options.real, options.large))
    os.environ |= AVX2_ONLY if options.avx2 else {}
    with tempfile.TemporaryDirectory() as scratch:
        measured = rows(checkouts, options.data.resolve(), Path(scratch), real, large)
        print_table(
            ["", "earlier", "now", "times as fast"],
            ([*row, f"{row[1] / row[2]:.2f}"] for row in measured),
        )


if __name__ == "__main__":
    main()
