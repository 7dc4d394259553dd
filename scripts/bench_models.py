"""What the larger model gains and costs, and how its cosines compare with the default one's."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import parser, print_table, run_watched

import lookalike
from indexer.choices import DINOV2_BASE, DINOV2_SMALL
from search.evaluation import read_truth

MODELS = (DINOV2_SMALL, DINOV2_BASE)
QUERIES = {
    "landmarks": "queries",
    "objects": "queries",
    "logos": "queries",
    "views": "queries",
    "groceries": "queries",
    "photos": "absent",
}
COSINES = (0.2, 0.3, 0.5, 0.6, 0.85)


def built(data: Path, work: Path, name: str, model: str) -> Path:
    lookalike.build(data / name / "images", index := work / f"{name}-{model}", model=model)
    return index


def accuracy_rows(data: Path, work: Path) -> Iterator[list[object]]:
    for name, file in QUERIES.items():
        results = []
        for model in MODELS:
            with lookalike.open(built(data, work, name, model)) as index:
                results.append(index.evaluate(data / name / f"{file}.jsonl"))
        yield [name, *(getattr(r, s) for s in ("map", "proven", "false_matches") for r in results)]


def cosine_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """The larger model's cosine that as many pairs reach. Its scale is the middle of these."""
    for name in QUERIES:
        small, base = [], []
        for model, cosines in zip(MODELS, (small, base), strict=True):
            with lookalike.open(built(data, work, name, model)) as index:
                vectors = index.vectors().vectors
            cosines += (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].tolist()
        shares = [np.mean(np.less(small, cosine)) for cosine in COSINES]
        yield [name, *(f"{np.quantile(base, share):.2f}" for share in shares)]


def cost_rows(data: Path) -> Iterator[list[object]]:
    queries = [truth.query for truth in read_truth(data / "groceries" / "queries.jsonl")][:30]
    for model in MODELS:
        with tempfile.TemporaryDirectory() as index:
            images = data / "groceries" / "images"
            seconds, peak = run_watched("index", images, "--index", index, "--model", model)
            status, times = lookalike.status(index), []
            with lookalike.open(index) as opened:
                for query in queries:
                    began = time.perf_counter()
                    opened.search(query)
                    times.append(1000 * (time.perf_counter() - began))
        size = (status.bytes - status.model_bytes) / status.images / 1000
        yield [model, seconds, peak / 1e6, statistics.median(times), size]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = options.data.resolve(), options.keep or Path(scratch)
        scores = [
            f"{name}, {size}" for name in ("mAP", "proven", "false") for size in ("small", "base")
        ]
        print_table(["set", *scores], accuracy_rows(data, work))
        print_table(["set", *map(str, COSINES)], cosine_rows(data, work))
    print_table(["model", "build, s", "peak MB", "query, ms", "KB an image"], cost_rows(data))


if __name__ == "__main__":
    main()
