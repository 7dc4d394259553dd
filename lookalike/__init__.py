"""Image search that proves its matches.

lookalike.build(["photos/"], "my-index")
with lookalike.open("my-index") as index:
    for hit in index.search("snap.jpg"):
        print(hit.path, hit.verdict, hit.polygon)
"""

from lookalike import _shadowing  # noqa: F401

# isort: split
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
from indexer.ingest.detecting import Detections, DetectorReport
from indexer.ingest.learning import LearnReport
from indexer.ingest.maintenance import CompactReport
from indexer.ingest.update import BuildReport
from indexer.labels.listing import ImageLabels, Label
from indexer.labels.train.methods import FieldReport
from indexer.progress import Progress
from indexer.store.damage import CheckReport, Damage
from indexer.store.records import Problem
from indexer.store.status import Status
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
    saliency,
    serve,
    status,
    train_detector,
    train_saliency,
    unlearn,
)
from lookalike.demonstration import Demo, demo
from lookalike.index import Index, Page
from lookalike.output.duplicates import write_duplicates
from lookalike.output.pages import Result, write_report
from search.duplicates.results import DuplicateFile, Duplicates, DuplicatesReport
from search.evaluation import Evaluation, Scores
from search.results import Explanation, Hit

__version__ = "0.1.0"

__all__ = [  # noqa: RUF022 - functions, then results, then errors
    "build", "check", "compact", "demo", "duplicates", "export_labels", "labels", "learn", "open",
    "relocate", "remove", "remove_detector", "run_detector", "saliency", "serve", "status",
    "train_detector", "train_saliency", "unlearn", "write_duplicates", "write_report",
    "BuildReport", "CheckReport", "CompactReport", "Damage", "Demo", "Detections", "DetectorReport",
    "DuplicateFile", "Duplicates", "DuplicatesReport", "Evaluation", "Explanation", "FieldReport",
    "Hit", "ImageLabels", "Index", "Label", "LearnReport", "Page", "Problem", "Progress", "Result",
    "Scores", "Status",
    "ImageError", "IndexBusyError", "IndexDamagedError", "IndexNotFoundError", "IndexVersionError",
    "InputError", "LookalikeError", "ModelError", "SourceOfflineError", "StorageError",
    "WorkerError",
]  # fmt: skip
