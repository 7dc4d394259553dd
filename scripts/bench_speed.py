"""Where the time of a build and of a query goes, and how they use two cores."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

from harness import parser, print_table, run_watched

import lookalike
from indexer.choices import DINOV2_SMALL
from indexer.cores import single_threaded
from indexer.features import extract
from indexer.features.embeddings.dinov2 import Dinov2
from indexer.features.extractors.sift import extract_sift
from indexer.kernels import kernel
from indexer.settings import FeatureSettings
from search import finding, query

SETTINGS = FeatureSettings.of(DINOV2_SMALL)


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
        clock.timed("SIFT", extract_sift)(pixels, SETTINGS.keypoints, SETTINGS.side)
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


def query_rows(index: Path, queries: list[Path]) -> Iterator[list[object]]:
    """The time inside kernels is a stage's floor: what is left if Python took no time at all."""
    stages, kernels = Clock(), Clock()
    floors: dict[str, float] = defaultdict(float)

    def watch(stage: str, owner: object, name: str) -> None:
        timed = stages.timed(stage, getattr(owner, name))

        def wrapper(*arguments: Any) -> Any:
            before = kernels.seconds["all"]
            result = timed(*arguments)
            floors[stage] += kernels.seconds["all"] - before
            return result

        patch.object(owner, name, wrapper).start()

    with lookalike.open(index, workers=1) as opened:
        for path in queries[::2]:
            opened.search(path)
        kernels.watch("all", kernel, "__call__")
        watch("decoding", query, "working_picture")
        watch("SIFT", extract.FeatureExtractor, "local")
        watch("the model", Dinov2, "embed")
        watch("words and the inverted file", finding, "query_scores")
        watch("embedding scan", finding, "worth_scoring")
        watch("verification", finding, "verify_candidates")
        watch("relations and the second look", finding, "confirm")
        for path in (timed := queries[1::2]):
            stages.timed("whole", opened.search)(path)
        patch.stopall()
    whole = stages.seconds.pop("whole")
    stages.seconds |= {"the rest": whole - sum(stages.seconds.values()), "whole": whole}
    for stage, seconds in stages.seconds.items():
        yield [stage, 1000 * seconds / len(timed), 1000 * floors[stage] / len(timed)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--index", type=Path, help="time queries on this index; skip the build")
    options = arguments.parse_args()
    images = options.data.resolve() / "photos" / "images"
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        if not options.index:
            print_table(["build", "1 worker", "2 workers", "ratio"], build_rows(images, work))
        index = options.index or work / "1"
        queries = sorted(options.data.glob("photos/queries/*"))[::5]
        print_table(["query, on one core", "ms", "in kernels, ms"], query_rows(index, queries))


if __name__ == "__main__":
    main()
