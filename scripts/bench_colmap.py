"""Build and query time beside COLMAP, on the landmarks set, in one run."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from colmap_baseline import Colmap
from harness import parser, print_table, run_watched

import lookalike


def seconds(search: Callable[[Any], object], query: object) -> float:
    began = time.perf_counter()
    search(query)
    return time.perf_counter() - began


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--workers", type=int, default=2)
    arguments.add_argument("--queries", type=int, default=30)
    options = arguments.parse_args()
    landmarks = options.data / "landmarks"
    lines = (landmarks / "queries.jsonl").read_text().splitlines()
    queries = [landmarks / json.loads(line)["query"] for line in lines]
    queries = queries[:: max(1, len(queries) // options.queries)]

    outside = [query.read_bytes() + b" " for query in queries]  # which the index does not know

    with tempfile.TemporaryDirectory() as scratch:
        index, images = Path(scratch, "index"), landmarks / "images"
        build, memory = run_watched("index", images, "--index", index, "--workers", options.workers)
        colmap = Colmap(images, Path(scratch, "colmap.db"), options.workers)
        with lookalike.open(index, workers=options.workers) as opened:
            # In turns, so that a noisy moment hits both; the first pair warms them up.
            times = [
                (
                    seconds(opened.search, path),
                    seconds(opened.search, new),
                    seconds(colmap.search, path),
                )
                for path, new in zip(queries, outside, strict=True)
            ][1:]
    indexed, ours, theirs = (
        1000 * statistics.median(column) for column in zip(*times, strict=True)
    )
    rows = [
        ("Build, s", build, colmap.build_seconds),
        ("Build less COLMAP's training, s", build, colmap.build_seconds - colmap.training_seconds),
        ("Warm verified query, median ms", ours, theirs),
        ("The same for a file that is in the index", indexed, theirs),
    ]
    print_table(["", "Lookalike", "COLMAP", "ratio"], [(*row, row[2] / row[1]) for row in rows])
    print(f"Peak memory of Lookalike's build, over all processes: {memory / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
