"""Trains detectors into an index, and runs them over its images."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import NamedTuple

from indexer.aliases import StrPath
from indexer.choices import DETECTOR_METHODS, HOG, NO_MODEL, PARTS
from indexer.cores import single_threaded, worker_count
from indexer.detectors.detector import Detector, detector_of
from indexer.detectors.parts import loaded_network
from indexer.detectors.train.examples import BoxedImage, read_boxes, read_windows
from indexer.errors import InputError
from indexer.ingest.jobs import scan_file
from indexer.ingest.rereading import reread
from indexer.ingest.run import Run, in_batches
from indexer.progress import OnProgress, Progress, counting
from indexer.settings import FeatureSettings
from indexer.sources.discover import list_images
from indexer.store.catalog import Catalog, read_catalog
from indexer.store.detector_files import StoredDetector, read_detector, write_detector
from indexer.store.detectors import BoxedPart, Boxes, DetectorRecord
from indexer.store.files import IndexFolder
from indexer.store.records import Problem
from indexer.store.writer import open_writer
from indexer.values import find_name, require_choice

_COMMIT_SCANS = 10_000


@dataclass(frozen=True)
class DetectorReport:
    name: str
    method: str
    positives: int
    negatives: int  # windows, the mined ones included; for parts, patches
    failed: list[Problem]


@dataclass(frozen=True)
class Detections:
    """In a document or a video, `boxes` are those of the page or frame with the best one."""

    path: str
    boxes: Boxes
    page: int | None = None
    time: float | None = None
    appearances: list[BoxedPart] = field(default_factory=list)  # each such page or frame, in order

    @classmethod
    def of(cls, path: str, parts: list[BoxedPart]) -> "Detections":
        if not parts or (parts[0].page, parts[0].time) == (None, None):
            return cls(path, parts[0].boxes if parts else [])
        in_order = sorted(parts, key=lambda part: part.page or part.time or 0)
        return cls(path, parts[0].boxes, parts[0].page, parts[0].time, in_order)


class ExampleSources(NamedTuple):
    positive: str | None  # a folder
    negative: str | None  # a folder
    boxes: str | None  # a table


def train(
    folder: IndexFolder,
    name: str,
    examples: ExampleSources,
    method: str | None,
    model_dir: StrPath | None,
    workers: int | None,
    progress: OnProgress,
) -> DetectorReport:
    """It replaces a detector of that name, and what that one found."""
    if not re.fullmatch(r"\w[\w .-]{0,63}", name) or name != " ".join(name.split()):
        raise InputError(
            f"{name!r} cannot name a detector. Use letters, digits, spaces and hyphens."
        )
    if not examples.boxes and not (examples.positive and examples.negative):
        raise InputError("A detector needs examples. Give --positive and --negative, or --boxes.")
    folder.require_ours()
    method = _default_method(folder, examples) if method is None else method
    require_choice(method, DETECTOR_METHODS, "method")
    progress(Progress("Reading examples"))
    failed: list[Problem] = []
    taught = read_boxes(examples.boxes, name, method, failed) if examples.boxes else []
    for source, positive in ((examples.positive, True), (examples.negative, False)):
        found = read_windows(list_images(source), positive, method, failed) if source else []
        if source and not found:
            raise InputError(f"{source} holds no readable images. Name a folder that does.")
        taught += found
    detector, negatives = _fit(taught, method, model_dir, worker_count(workers), progress)
    with open_writer(folder, FeatureSettings()) as writer:
        for record in writer.catalog.detectors.records():
            if record.name.casefold() == name.casefold():
                writer.catalog.drop_detector(record)
        stored = StoredDetector(method, detector.arrays)
        writer.catalog.add_detector(name, write_detector(folder, stored))
        writer.commit()
    return DetectorReport(name, method, sum(len(i.boxes) for i in taught), negatives, failed)


def _default_method(folder: IndexFolder, examples: ExampleSources) -> str:
    """Parts learn most from whole scenes. An index that is yet to be made will have a model."""
    if not examples.boxes:
        return HOG
    if not folder.holds_index():
        return PARTS
    with read_catalog(folder) as catalog:
        return HOG if catalog.feature_settings().model == NO_MODEL else PARTS


def _fit(
    images: list[BoxedImage],
    method: str,
    model_dir: StrPath | None,
    threads: int,
    progress: OnProgress,
) -> tuple[Detector, int]:
    # scikit-learn is slow to import.
    from indexer.detectors.train.mining import fit_window_detector
    from indexer.detectors.train.parts import fit_parts_detector

    with single_threaded(), ThreadPoolExecutor(threads) as pool:
        if method == PARTS:
            return fit_parts_detector(images, loaded_network(model_dir), pool.map, progress)
        return fit_window_detector(images, method, pool.map, progress)


def load(folder: IndexFolder, name: str, model_dir: StrPath | None) -> Detector:
    with read_catalog(folder) as catalog:
        return detector_of(
            *read_detector(folder, catalog.files()[_named(catalog, name).file]), model_dir
        )


def start(
    run: Run, name: str, min_score: float, model_dir: StrPath | None
) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan what is not scanned yet. From now on, `index` does so for new images."""
    check_score(min_score)
    record = _named(run.writer.catalog, name)
    if not run.writer.catalog.image_count():
        raise InputError("The index has no images to scan. Run 'lookalike index FOLDER' first.")
    run.writer.catalog.detectors.set_min_score(record.name, min_score)
    failed = _scan(run, record, model_dir)
    run.writer.commit()

    def listed() -> Iterator[Detections]:
        with read_catalog(run.writer.folder) as catalog:
            yield from starmap(Detections.of, catalog.detectors.all_boxes(record.name, min_score))

    return listed(), failed


def check_score(min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score is {min_score!r}; give one from 0 to 1.")


def forget(folder: IndexFolder, name: str) -> None:
    with open_writer(folder) as writer:
        writer.catalog.drop_detector(_named(writer.catalog, name))
        writer.commit()


def scan_additions(run: Run, model_dir: StrPath | None) -> list[str]:
    """For every detector that has been run. Returns notes for the user."""
    return [
        f"{len(failed):,} images wait to be scanned for {record.name}, such as "
        f"{failed[0].path}: {failed[0].reason}."
        for record in run.writer.catalog.detectors.records()
        if record.min_score is not None and (failed := _scan(run, record, model_dir))
    ]


def _scan(run: Run, record: DetectorRecord, model_dir: StrPath | None) -> list[Problem]:
    """Commit as it goes. Returns the files that could not be read, which wait for another run."""
    writer, catalog, failed = run.writer, run.writer.catalog, []
    if not (unscanned := list(catalog.images_with("id", catalog.detectors.unscanned(record.name)))):
        return []
    file, models = catalog.files()[record.file], os.path.abspath(model_dir) if model_dir else None
    detector_of(*read_detector(writer.folder, file), models)  # The workers then find it cached.
    outcomes = reread(run.pool, partial(scan_file, writer.folder.path, file, models), unscanned)
    arrivals = counting(outcomes, run.progress, f"Looking for {record.name}", len(unscanned), len)
    for batch in in_batches(arrivals, _COMMIT_SCANS):
        for image, outcome in batch:
            if isinstance(outcome, Problem):
                failed.append(outcome)
            else:
                catalog.detectors.add_scan(record.name, image, outcome.parts)
        writer.commit()
    return failed


def _named(catalog: Catalog, name: str) -> DetectorRecord:
    records = {record.name: record for record in catalog.detectors.records()}
    way_out = " Make one with 'lookalike detector train'."
    return records[find_name(name, list(records), "detector", way_out)]
