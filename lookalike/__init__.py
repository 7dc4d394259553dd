"""Image search that proves its matches.

lookalike.build(["photos/"], "my-index")
with lookalike.open("my-index") as index:
    for hit in index.search("snap.jpg"):
        print(hit.path, hit.verdict, hit.polygon)
"""

from lookalike import _shadowing  # noqa: F401

# isort: split
from indexer.build.builder import BuildReport
from indexer.build.detecting import Detections, DetectorReport
from indexer.build.learning.reports import FieldReport, LearnReport
from indexer.build.maintenance import CompactReport
from indexer.errors import (
    ImageError,
    IndexBusyError,
    IndexDamagedError,
    IndexNotFoundError,
    IndexVersionError,
    InputError,
    LookalikeError,
    ModelError,
    SourceOfflineError,
    StorageError,
    WorkerError,
)
from indexer.progress import Progress
from indexer.store.health import CheckReport, Damage, Status
from indexer.store.records import Problem
from lookalike.api import (
    build,
    check,
    compact,
    duplicates,
    export_labels,
    labels,
    learn,
    open,
    relocate,
    remove,
    remove_detector,
    run_detector,
    serve,
    status,
    train_detector,
    unlearn,
)
from lookalike.demonstration import Demo, demo
from lookalike.duplicates_report import write_duplicates
from lookalike.index import Index, Page
from lookalike.leaks import DuplicatesReport
from lookalike.report import Result, write_report
from lookalike.subjects import saliency, train_saliency
from search.duplicates import Duplicates
from search.evaluation import Evaluation, Scores
from search.labelling import ImageLabels, Label
from search.results import Explanation, Hit

__version__ = "0.1.0"

__all__ = [
    "BuildReport",
    "CheckReport",
    "CompactReport",
    "Damage",
    "Demo",
    "Detections",
    "DetectorReport",
    "Duplicates",
    "DuplicatesReport",
    "Evaluation",
    "Explanation",
    "FieldReport",
    "Hit",
    "ImageError",
    "ImageLabels",
    "Index",
    "IndexBusyError",
    "IndexDamagedError",
    "IndexNotFoundError",
    "IndexVersionError",
    "InputError",
    "Label",
    "LearnReport",
    "LookalikeError",
    "ModelError",
    "Page",
    "Problem",
    "Progress",
    "Result",
    "Scores",
    "SourceOfflineError",
    "Status",
    "StorageError",
    "WorkerError",
    "build",
    "check",
    "compact",
    "demo",
    "duplicates",
    "export_labels",
    "labels",
    "learn",
    "open",
    "relocate",
    "remove",
    "remove_detector",
    "run_detector",
    "saliency",
    "serve",
    "status",
    "train_detector",
    "train_saliency",
    "unlearn",
    "write_duplicates",
    "write_report",
]
