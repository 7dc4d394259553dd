"""Trains detectors into an index, and runs them over its images."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial
from itertools import starmap
from typing import NamedTuple

from indexer.cores import single_threaded, worker_count
from indexer.detectors.detector import DETECTION_SIDE
from indexer.detectors.train.examples import read_boxes, read_windows
from indexer.detectors.windows import WINDOW_CLASSIFIERS
from indexer.errors import InputError
from indexer.ingest.jobs import detect, use_lead
from indexer.ingest.rereading import reread
from indexer.ingest.run import Run, in_batches
from indexer.media.video import is_video
from indexer.progress import OnProgress, Progress, counting
from indexer.settings import FeatureSettings
from indexer.sources.discover import list_images
from indexer.store.catalog import read_catalog
from indexer.store.detector_files import StoredDetector, write_detector
from indexer.store.detectors import Boxes, DetectorRecord
from indexer.store.files import IndexFolder
from indexer.store.records import Problem
from indexer.store.writer import Writer, open_writer
from indexer.values import find_name, require_choice

_COMMIT_SCANS = 10_000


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


class ExampleSources(NamedTuple):
    positive: str | None  # a folder
    negative: str | None  # a folder
    boxes: str | None  # a table


def train(
    folder: IndexFolder,
    name: str,
    examples: ExampleSources,
    method: str,
    workers: int | None,
    progress: OnProgress,
) -> DetectorReport:
    """It replaces a detector of that name, and what that one found."""
    if not re.fullmatch(r"\w[\w .-]{0,63}", name) or name != " ".join(name.split()):
        raise InputError(
            f"{name!r} cannot name a detector. Use letters, digits, spaces and hyphens."
        )
    require_choice(method, WINDOW_CLASSIFIERS, "method")
    if not examples.boxes and not (examples.positive and examples.negative):
        raise InputError("A detector needs examples. Give --positive and --negative, or --boxes.")
    folder.require_ours()
    progress(Progress("Reading examples"))
    failed: list[Problem] = []
    taught = read_boxes(examples.boxes, name, failed) if examples.boxes else []
    for source, positive in ((examples.positive, True), (examples.negative, False)):
        found = read_windows(list_images(source), positive, failed) if source else []
        if source and not found:
            raise InputError(f"{source} holds no readable images. Name a folder that does.")
        taught += found
    from indexer.detectors.train.mining import fit_detector  # scikit-learn is slow to import.

    with single_threaded(), ThreadPoolExecutor(worker_count(workers)) as pool:
        detector, positives, negatives = fit_detector(taught, method, pool.map, progress)
    with open_writer(folder, FeatureSettings()) as writer:
        for record in writer.catalog.detectors.records():
            if record.name.casefold() == name.casefold():
                writer.catalog.drop_detector(record)
        stored = StoredDetector(method, detector.aspect, astuple(detector.classifier))
        writer.catalog.add_detector(name, write_detector(folder, stored))
        writer.commit()
    return DetectorReport(name, method, positives, negatives, failed)


def start(run: Run, name: str, min_score: float) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan what is not scanned yet. From now on, `index` does so for new images."""
    if not 0 <= min_score <= 1:
        raise InputError(f"min_score is {min_score!r}; give one from 0 to 1.")
    record = _named(run.writer, name)
    if not run.writer.catalog.image_count():
        raise InputError("The index has no images to scan. Run 'lookalike index FOLDER' first.")
    run.writer.catalog.detectors.set_min_score(record.name, min_score)
    failed = _scan(run, record)
    run.writer.commit()

    def listed() -> Iterator[Detections]:
        with read_catalog(run.writer.folder) as catalog:
            yield from starmap(Detections, catalog.detectors.all_boxes(record.name, min_score))

    return listed(), failed


def forget(folder: IndexFolder, name: str) -> None:
    with open_writer(folder) as writer:
        writer.catalog.drop_detector(_named(writer, name))
        writer.commit()


def scan_additions(run: Run) -> list[str]:
    """For every detector that has been run. Returns notes for the user."""
    return [
        f"{len(failed):,} images wait to be scanned for {record.name}, such as "
        f"{failed[0].path}: {failed[0].reason}."
        for record in run.writer.catalog.detectors.records()
        if record.min_score is not None and (failed := _scan(run, record))
    ]


def _scan(run: Run, record: DetectorRecord) -> list[Problem]:
    """Commit as it goes. Returns the stills that could not be read, which wait for another run."""
    writer, catalog, failed = run.writer, run.writer.catalog, []
    unscanned = catalog.images_with("id", catalog.detectors.unscanned(record.name))
    stills = [image for image in unscanned if not is_video(image.file.source)]
    use = partial(detect, writer.folder.path, catalog.files()[record.file])
    outcomes = reread(run.pool, partial(use_lead, use, DETECTION_SIDE), stills)
    arrivals = counting(outcomes, run.progress, f"Looking for {record.name}", len(stills), len)
    for batch in in_batches(arrivals, _COMMIT_SCANS):
        for image, outcome in batch:
            if isinstance(outcome, Problem):
                failed.append(outcome)
            else:
                catalog.detectors.add_scan(record.name, image, outcome.parts[0].tolist())
        writer.commit()
    return failed


def _named(writer: Writer, name: str) -> DetectorRecord:
    records = {record.name: record for record in writer.catalog.detectors.records()}
    way_out = " Make one with 'lookalike detector train'."
    return records[find_name(name, list(records), "detector", way_out)]
