"""What the second look costs, what is left without it, and whether it invents matches."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from harness import parser, print_table

import lookalike
from search import finding
from search.evaluation import read_truth

QUERIES = {
    "photos": ["copies", "covers", "absent"],
    "receipts": ["rescans", "others"],
    "groceries": ["queries"],
}


def cost_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """Each query runs both ways in turn, so that the machine's noise falls on both."""
    skipped = mock.patch.object(finding, "confirm", lambda _s, _q, _c, verified, *_: verified)
    for name, files in QUERIES.items():
        lookalike.build(data / name / "images", index := work / f"{name}-dinov2-small")
        queries = [t.query for file in files for t in read_truth(data / name / f"{file}.jsonl")]
        times = np.zeros((len(queries), 2))
        with lookalike.open(index) as opened:
            opened.search(queries[0])
            for row, query in enumerate(queries):
                for looks in (row % 2, 1 - row % 2):
                    with nullcontext() if looks else skipped:
                        began = time.perf_counter()
                        opened.search(query)
                        times[row, looks] = 1000 * (time.perf_counter() - began)
        without, with_look = np.median(times, axis=0)
        yield [
            name,
            without,
            with_look,
            100 * (with_look / without - 1),
            np.quantile(times[:, 1], 0.95),
        ]


def offline_rows(data: Path, work: Path) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as scratch:
        index = shutil.copytree(work / "photos-dinov2-small", Path(scratch, "index"))
        images = shutil.copytree(data / "photos" / "images", Path(scratch, "images"))
        lookalike.relocate(data / "photos" / "images", images, index)
        images.rename(Path(scratch, "away"))
        with lookalike.open(index) as opened:
            for file in ("copies", "covers"):
                truths = read_truth(data / "photos" / f"{file}.jsonl")
                found = zip(
                    truths, opened.search_many([t.query for t in truths], matches=True), strict=True
                )
                proven = [
                    Path(*t.relevant).name in {Path(h.path).name for h in hits} for t, hits in found
                ]
                yield [file, 100 * np.mean(proven)]


def absent_row(collection: Path, strangers: Path, work: Path) -> list[object]:
    lookalike.build(collection, index := work / "real-distractors")
    paths = sorted(strangers.iterdir())
    queries = paths[:: max(1, len(paths) // 1000)][:1000]
    with lookalike.open(index) as opened:
        found = zip(queries, opened.search_many(queries, matches=True), strict=True)
        wrong = [f"{query.name}: {Path(hits[0].path).name}" for query, hits in found if hits]
        return [len(opened), len(queries), len(wrong), ", ".join(wrong)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    arguments.add_argument(
        "--absent",
        nargs=2,
        type=Path,
        metavar=("COLLECTION", "STRANGERS"),
        help="only search the first folder for 1,000 photos of the second",
    )
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = options.data.resolve(), options.keep or Path(scratch)
        if options.absent:
            return print_table(
                ["images", "queries", "with a match", ""], [absent_row(*options.absent, work)]
            )
        header = ["", "median without, ms", "with, ms", "added, %", "95th percentile, ms"]
        print_table(header, cost_rows(data, work))
        return print_table(["offline", "proven, %"], offline_rows(data, work))


if __name__ == "__main__":
    main()
