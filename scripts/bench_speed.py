"""Where the time of a build and of a query goes, and how they use two cores."""

import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import faiss
import numpy as np
from harness import command, parser, print_table, run_watched

import lookalike
from indexer.choices import DINOV2_SMALL
from indexer.cores import single_threaded
from indexer.encoding.encoder import Encoder
from indexer.features import extract
from indexer.features.embeddings.dinov2 import Dinov2
from indexer.features.extractors.sift import extract_sift
from indexer.ingest import adding
from indexer.media.images import load_picture
from indexer.store.files import IndexFolder
from indexer.store.segment import Segment
from indexer.store.snapshot import Snapshot
from indexer.store.writer import Writer
from search import query
from search.candidates import shortlist
from search.verify import evidence, rounds

SETTINGS = extract.FeatureSettings.of(DINOV2_SMALL)


class Clock:
    """Adds up the time that calls take, by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            began = time.perf_counter()
            result = function(*arguments, **options)
            self.seconds[stage] += time.perf_counter() - began
            return result

        return wrapper

    def watch(self, stage: str, owner: object, name: str) -> None:
        patch.object(owner, name, self.timed(stage, getattr(owner, name))).start()


def bare_seconds(paths: list[Path], threads: int, clock: Clock) -> float:
    """Decoding, SIFT and the model with nothing around them: the floor of a build."""
    (embedding := Dinov2(None)).load()

    def one(path: Path) -> None:
        pixels = clock.timed("decode", extract.working_picture)(path, SETTINGS.side).pixels
        clock.timed("SIFT", extract_sift)(pixels, SETTINGS.keypoints)
        clock.timed("model", embedding.embed)(pixels)

    with single_threaded(), ThreadPoolExecutor(threads) as pool:
        began = time.perf_counter()
        list(pool.map(one, paths))
        return time.perf_counter() - began


def build_rows(images: Path, work: Path) -> Iterator[list[object]]:
    paths, clock = sorted(images.iterdir()), Clock()
    whole = {
        n: run_watched("index", images, "--index", work / str(n), "--workers", n)[0] for n in (1, 2)
    }
    bare = {1: 3 * bare_seconds(paths[::3], 1, clock), 2: bare_seconds(paths, 2, Clock())}
    for title, seconds in (("whole build, s", whole), ("bare decode + SIFT + model, s", bare)):
        yield [title, seconds[1], seconds[2], f"{seconds[1] / seconds[2]:.2f}"]
    yield ["rate of the build, % of the bare", *(100 * bare[n] / whole[n] for n in (1, 2)), None]
    for stage, seconds in clock.seconds.items():
        yield [f"{stage}, ms an image", 1000 * seconds / len(paths[::3]), None, None]

    clock, extractor = Clock(), extract.FeatureExtractor(SETTINGS)
    few = [extractor.of_picture(load_picture(path, SETTINGS.side)) for path in paths[:20]]
    with closing(Snapshot.open(IndexFolder(work / "1"))) as snapshot, single_threaded():
        for features in few:
            clock.timed("encoding", Encoder.encode)(snapshot.encoder, features, SETTINGS)
    yield ["encoding, ms an image", 1000 * clock.seconds["encoding"] / len(few), None, None]
    clock.watch("training", adding, "train_encoder")
    clock.watch("writing", Writer, "add_images")
    lookalike.build(images, work / "again", workers=2)
    patch.stopall()
    for stage in ("training", "writing"):
        yield [f"{stage}, ms an image", None, 1000 * clock.seconds[stage] / len(paths), None]


def query_rows(index: Path, queries: list[Path]) -> Iterator[list[object]]:
    """A stage's floor is the time inside the library call that does its arithmetic."""
    stages, floors = Clock(), Clock()
    with lookalike.open(index, workers=1) as opened:
        list(opened.search_many(queries))
        for stage, owner, name in [
            ("decode", query, "working_picture"),
            ("SIFT", opened._open()._describer.extractor, "local"),
            ("model", Dinov2, "embed"),
            ("hashing", rounds, "views_of_query"),
            ("inverted file", shortlist, "feature_scores"),
            ("embedding scan", shortlist, "nearest_by_code"),
            ("verification", rounds, "verify"),
        ]:
            stages.watch(stage, owner, name)
        floors.watch("inverted file", Segment, "neighbours")
        floors.watch("inverted file", faiss.IndexIVFScalarQuantizer, "search")
        floors.watch("embedding scan", faiss, "hammings")
        floors.watch("verification", evidence, "correspond")
        for path in queries:
            stages.timed("whole", opened.search)(path)
        patch.stopall()
    whole = stages.seconds.pop("whole")
    stages.seconds |= {"the rest": whole - sum(stages.seconds.values()), "whole": whole}
    for stage, seconds in stages.seconds.items():
        floor = floors.seconds.get(stage)
        yield [stage, 1000 * seconds / len(queries), floor and 1000 * floor / len(queries)]


def cold_rows(index: Path, images: Path, work: Path) -> Iterator[list[object]]:
    paths = sorted(images.iterdir())
    (ten := work / "ten").mkdir()
    for path in paths[:: len(paths) // 10][:10]:
        (ten / path.name).symlink_to(path)

    def seconds(*arguments: object) -> float:
        began = time.perf_counter()
        subprocess.run(command(*arguments), check=True, capture_output=True)
        return time.perf_counter() - began

    times = [
        (
            seconds("search", paths[7 * n], "--box", "2,2,250,250", "--index", index),
            seconds("index", ten, "--index", work / f"ten{n}", "--workers", 1),
        )
        for n in range(5)
    ]
    for title, column in zip(
        ("cold search", "indexing 10 photos"), np.transpose(times), strict=True
    ):
        yield [f"{title}, process start to exit, ms", 1000 * statistics.median(column)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--index", type=Path, help="time queries on this index; skip the build")
    options = arguments.parse_args()
    images = options.data.resolve() / "landmarks" / "images"
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        if not options.index:
            print_table(["build", "1 worker", "2 workers", "ratio"], build_rows(images, work))
        index = options.index or work / "1"
        queries = sorted(images.iterdir())[::14]
        print_table(["query, on one core", "ms", "floor, ms"], query_rows(index, queries))
        print_table(["", "median"], cold_rows(index, images, work))


if __name__ == "__main__":
    main()
