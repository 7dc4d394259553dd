"""Trains and runs detectors."""

from collections.abc import Iterator

from indexer.aliases import StrPath
from indexer.choices import MIN_SCORE
from indexer.ingest import detecting
from indexer.ingest.detecting import Detections, DetectorReport
from indexer.ingest.run import open_run
from indexer.progress import OnProgress, silent
from indexer.store.records import Problem
from lookalike.api.paths import index_folder, optional_path


def train_detector(
    name: str,
    index: StrPath | None = None,
    *,
    positive: StrPath | None = None,
    negative: StrPath | None = None,
    boxes: StrPath | None = None,
    method: str = "hog",
    workers: int | None = None,
    progress: OnProgress = silent,
) -> DetectorReport:
    """Learn a window detector from folders of examples or a table of boxes, into the index."""
    examples = detecting.ExampleSources(*map(optional_path, (positive, negative, boxes)))
    return detecting.train(index_folder(index), name, examples, method, workers, progress)


def run_detector(
    name: str,
    index: StrPath | None = None,
    *,
    min_score: float = MIN_SCORE,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan the index. Returns every still's boxes, and the files that could not be read."""
    with open_run(index_folder(index), workers, progress) as run:
        return detecting.start(run, name, min_score)


def remove_detector(name: str, index: StrPath | None = None) -> None:
    detecting.forget(index_folder(index), name)
