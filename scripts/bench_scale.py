"""Query time, size, memory and accuracy as an index grows, among synthetic or real distractors."""

import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import distractors
import numpy as np
import psutil
from harness import PeakMemory, cache_inverted_files, command, parser, print_table

import lookalike
from indexer.choices import DINOV2_SMALL, PRESETS, STANDARD
from indexer.settings import FeatureSettings
from search.evaluation import read_truth

BASELINE = 1000
SPARE_BYTES = 3e9  # for a merge, the model and the catalog's log
REAL = "real"
SETS = {"copies": "photos/copies", "covers": "photos/covers", "landmarks": "landmarks/queries"}


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a fresh process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def generate(index: Path, size: int, *sources: Any) -> dict[str, float]:
    began = time.perf_counter()
    with PeakMemory(psutil.Process()) as memory:
        distractors.build(index, size, *sources)
    return {"generation, s": time.perf_counter() - began, "build, private MB": memory.private / 1e6}


def measure(index: Path, truths: dict[str, list[Any]]) -> dict[str, float]:
    began = time.perf_counter()
    with lookalike.open(index) as opened:
        figures = {"open, ms": 1000 * (time.perf_counter() - began)}
        with PeakMemory(psutil.Process()) as memory:
            for name, rows in truths.items():
                results = opened.search_many([row.query for row in rows])
                firsts = [
                    next(hit.path for hit in hits if hit.path not in row.ignore) in row.relevant
                    for row, hits in zip(rows, results, strict=True)
                ]
                figures[f"top-1 {name}"] = 100 * statistics.mean(firsts)
    return figures | {"searcher, private MB": memory.private / 1e6}


def latencies(
    indexes: dict[str, Path], warming: list[str], timed: list[str]
) -> dict[str, list[float]]:
    """Each query goes to every index in turn, so that a noisy moment hits them all.

    No index has met the timed queries in this process, nor holds their files.
    """
    times: dict[str, list[float]] = {name: [] for name in indexes}
    with ExitStack() as stack:
        opened = {name: stack.enter_context(lookalike.open(at)) for name, at in indexes.items()}
        for index in indexes.values():
            cache_inverted_files(index)
        for query in warming + timed:
            for name, index in opened.items():
                began = time.perf_counter()
                index.search(query)
                times[name].append(1000 * (time.perf_counter() - began))
    return {name: all_times[len(warming) :] for name, all_times in times.items()}


def cold_seconds(index: Path, query: str) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run(command("search", query, "--index", index), check=True, capture_output=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(3))


def plot(figures: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.2), layout="constrained").subplots()
    for name in ("median", "p95"):
        points = [
            (int(size), row[f"query {name}, ms"]) for size, row in figures.items() if size != REAL
        ]
        axes.plot(*zip(*points, strict=True), "o-", label=name)
    axes.set(xscale="log", xlabel="images in the index", ylabel="warm query, ms", ylim=0)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--images", type=int, nargs="+", required=True)
    arguments.add_argument("--preset", choices=PRESETS, default=STANDARD)
    arguments.add_argument("--quick", action="store_true", help="few donors and queries, for CI")
    arguments.add_argument(
        "--keep", type=Path, help="keep features and indexes here, and reuse them"
    )
    arguments.add_argument("--real", type=Path, nargs="+", help="folders of real distractors")
    arguments.add_argument("--plot", type=Path, help="draw latency against size in this file")
    options = arguments.parse_args()
    data, step = options.data.resolve(), 12 if options.quick else 1
    truths = {name: read_truth(data / f"{file}.jsonl")[::step] for name, file in SETS.items()}
    paths = distractors.real_paths(data)
    if options.quick:
        paths = sorted(
            {Path(path) for rows in truths.values() for t in rows for path in t.relevant}
        )
    sizes = sorted({BASELINE, *(max(size, BASELINE) for size in options.images)})

    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        work.mkdir(exist_ok=True)
        indexes = {str(size): work / f"{options.preset}-{size}" for size in sizes}
        missing = {int(size): at for size, at in indexes.items() if not at.exists()}
        needed = 24_000 * sum(missing) + SPARE_BYTES
        if (free := shutil.disk_usage(work).free) < needed:
            sys.exit(f"{work} has {free / 1e9:.0f} GB free, and this needs {needed / 1e9:.0f} GB.")
        figures: dict[str, dict[str, float]] = {name: {} for name in indexes}
        if missing:
            settings = FeatureSettings.of(DINOV2_SMALL, options.preset)
            load = distractors.Extracted(work / "features", settings)
            donors = distractors.donor_paths(data, 1 / step**1.5)
            sources = load.files(paths), load.files(donors), load
            figures |= {str(n): apart(generate, at, n, *sources) for n, at in missing.items()}
        if options.real:
            indexes[REAL], figures[REAL] = work / f"{options.preset}-{REAL}", {}
            folders = [*options.real, data / "photos" / "images", data / "landmarks" / "images"]
            lookalike.build(folders, indexes[REAL], preset=options.preset)

        # First, since the accuracy run below brings what these queries read into memory.
        queries = [row.query for name in ("copies", "covers") for row in truths[name]]
        for name, times in latencies(
            indexes, queries[1::13], queries[::13] + queries[2::13] + queries[3::13]
        ).items():
            median, p95 = np.percentile(times, [50, 95]).tolist()
            figures[name] |= {"query median, ms": median, "query p95, ms": p95}
        for name, index in indexes.items():
            status, row = lookalike.status(index), figures[name]
            row |= {"images": status.images, "words": status.words, "segments": status.segments}
            row["KB an image"] = (status.bytes - status.model_bytes) / status.images / 1e3
            row |= apart(measure, index, truths)
            row["cold search, ms"] = 1000 * cold_seconds(index, truths["copies"][0].query)
            print(name, row, file=sys.stderr, flush=True)

    names = list(dict.fromkeys(name for row in figures.values() for name in row))
    rows = ([name, *(row.get(name) for row in figures.values())] for name in names)
    print_table(["", *figures], rows)
    print(json.dumps(figures))
    if options.plot:
        plot(figures, options.plot)


if __name__ == "__main__":
    main()
