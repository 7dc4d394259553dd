"""Image search that proves its matches.

lookalike.build(["photos/"], "my-index")
with lookalike.open("my-index") as index:
    for hit in index.search("snap.jpg"):
        print(hit.path, hit.verdict, hit.polygon)
"""

from lookalike import _shadowing  # noqa: F401

# isort: split
from indexer.build.builder import BuildReport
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
    export_labels,
    labels,
    learn,
    open,
    relocate,
    remove,
    status,
    unlearn,
)
from lookalike.demonstration import Demo, demo
from lookalike.index import Index
from lookalike.report import Result, write_report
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
    "export_labels",
    "labels",
    "learn",
    "open",
    "relocate",
    "remove",
    "status",
    "unlearn",
    "write_report",
]
