"""Trains detectors into an index, and runs them over its images."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2

from indexer.cores import single_threaded, thread_pool, worker_count
from indexer.detectors.detector import DETECTION_SIDE, Detector
from indexer.errors import InputError
from indexer.features.extract import FeatureSettings
from indexer.ingest.adding import COMMIT_SECONDS
from indexer.ingest.jobs import attempt
from indexer.media.images import load_picture
from indexer.media.video import is_video
from indexer.progress import Progress, ProgressCallback
from indexer.store.columns import read_chunk, write_plain_model
from indexer.store.detectors import Boxes, DetectorRecord, DetectorStore
from indexer.store.files import IndexFolder, StoredFile
from indexer.store.records import Problem, SourceFile
from indexer.store.snapshot import read_catalog
from indexer.store.writer import Writer, open_writer
from indexer.values import suggestion
from indexer.workers.pool import Pool, WorkerPool

MIN_SCORE = 0.5


@dataclass(frozen=True)
class DetectorReport:
    name: str
    method: str
    positives: int
    negatives: int  # windows, the mined ones included
    failed: list[Problem]


@dataclass(frozen=True)
class Detections:
    path: str
    boxes: Boxes


@dataclass(frozen=True)
class TrainingSet:
    positive: str | None
    negative: str | None
    boxes: str | None


def train(
    folder: IndexFolder,
    name: str,
    examples: TrainingSet,
    method: str,
    workers: int | None,
    progress: ProgressCallback,
) -> DetectorReport:
    """It replaces a detector of that name, and what that one found."""
    from indexer.detectors.train import examples as scenes  # scikit-learn is slow to import.
    from indexer.detectors.train import mining  # scikit-learn is slow to import.

    if not re.fullmatch(r"\w[\w .-]{0,63}", name) or name != " ".join(name.split()):
        raise InputError(
            f"{name!r} cannot name a detector. Use letters, digits, spaces and hyphens."
        )
    if method not in mining.DETECTOR_METHODS:
        raise InputError(
            f"There is no method {method!r}. Choose {' or '.join(mining.DETECTOR_METHODS)}."
        )
    if not examples.boxes and not (examples.positive and examples.negative):
        raise InputError("A detector needs examples. Give --positive and --negative, or --boxes.")
    folder.require_ours()
    progress(Progress("Reading examples"))
    failed: list[Problem] = []
    taught = scenes.read_boxes(examples.boxes, name, failed) if examples.boxes else []
    for source, positive in ((examples.positive, True), (examples.negative, False)):
        taught += scenes.read_folder(source, positive, failed) if source else []
    with single_threaded(), thread_pool(worker_count(workers)) as pool:
        detector, positives, negatives = mining.train_detector(taught, method, pool.map, progress)
    with open_writer(folder, FeatureSettings()) as writer:
        for record in DetectorStore(writer.catalog.connection).records():
            if record.name.casefold() == name.casefold():
                writer.catalog.drop_detector(record)
        writer.catalog.add_detector(name, write_plain_model(folder, detector.to_arrays()))
        writer.commit()
    return DetectorReport(name, method, positives, negatives, failed)


def run(
    folder: IndexFolder,
    name: str,
    min_score: float,
    workers: int | None,
    progress: ProgressCallback,
) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan what is not scanned yet. From now on, `index` does so for new images."""
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score is {min_score!r}; give one from 0 to 1.")
    with open_writer(folder) as writer, closing(WorkerPool(worker_count(workers), 60)) as pool:
        store = DetectorStore(writer.catalog.connection)
        record = _named(store, name)
        if not writer.catalog.image_count():
            raise InputError("The index has no images to scan. Run 'lookalike index FOLDER' first.")
        store.set_min_score(record.name, min_score)
        failed = scan(writer, pool, record, progress)

    def listed() -> Iterator[Detections]:
        with read_catalog(folder) as catalog:
            for path, boxes in DetectorStore(catalog.connection).all_boxes(record.name, min_score):
                yield Detections(path, boxes)

    return listed(), failed


def forget(folder: IndexFolder, name: str) -> None:
    with open_writer(folder) as writer:
        writer.catalog.drop_detector(_named(DetectorStore(writer.catalog.connection), name))
        writer.commit()


def scan(
    writer: Writer, pool: Pool, record: DetectorRecord, progress: ProgressCallback
) -> list[Problem]:
    """Commit as it goes. Returns the stills that could not be read, which wait for another run."""
    catalog = writer.catalog
    store = DetectorStore(catalog.connection)
    unscanned = catalog.images_with("id", store.unscanned(record.name))
    waiting = {image.file: image for image in unscanned if not is_video(image.file.path)}
    job = _ScanJob(writer.folder.path, catalog.files()[record.file])
    failed, done, due = [], 0, time.monotonic() + COMMIT_SECONDS
    for outcomes in pool.run(job, waiting):
        for file, outcome in outcomes:
            if isinstance(outcome, Problem):
                failed.append(outcome)
            elif outcome[0] != waiting[file].digest:
                failed.append(Problem(file.path, "it has changed; index it again", failed=True))
            else:
                store.add_scan(record.name, waiting[file].id, waiting[file].digest, outcome[1])
        done += len(outcomes)
        progress(Progress(f"Looking for {record.name}", done, len(waiting)))
        if time.monotonic() >= due:
            writer.commit()
            due = time.monotonic() + COMMIT_SECONDS
    writer.commit()
    return failed


@dataclass(frozen=True)
class _ScanJob:
    index: Path
    model: StoredFile

    def __call__(self, file: SourceFile) -> tuple[bytes | None, Boxes] | Problem:
        return attempt(self._scan, file)

    def _scan(self, file: SourceFile) -> tuple[bytes | None, Boxes]:
        detector = _detector(self.index, self.model)
        picture = load_picture(file.path, DETECTION_SIDE)
        boxes = detector.detect(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY).astype("u1"))
        boxes[:, :4] = (boxes[:, :4] * (max(picture.size) / max(picture.grid))).round(1)
        return picture.digest, boxes.round(4).tolist()


@lru_cache(maxsize=1)
def _detector(index: Path, file: StoredFile) -> Detector:
    return Detector.from_arrays(read_chunk(IndexFolder(index), file, thorough=True))


def _named(store: DetectorStore, name: str) -> DetectorRecord:
    records = store.records()
    for record in records:
        if record.name.casefold() == name.casefold():
            return record
    hint = (
        suggestion(name, [r.name for r in records]) or " Make one with 'lookalike detector train'."
    )
    raise InputError(f"There is no detector {name!r}.{hint}")
