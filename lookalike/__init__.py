"""Image search that proves its matches.

lookalike.build(["photos/"], "my-index")
with lookalike.open("my-index") as index:
    for hit in index.search("snap.jpg"):
        print(hit.path, hit.verdict, hit.polygon)
"""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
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
    from lookalike.api.building import build, compact, relocate, remove
    from lookalike.api.copies import duplicates
    from lookalike.api.detecting import remove_detector, run_detector, train_detector
    from lookalike.api.inspecting import check, status
    from lookalike.api.labelling import export_labels, labels, learn, unlearn
    from lookalike.api.searching import open, serve
    from lookalike.api.subjects import saliency, train_saliency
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

# Each is imported when it is first used, so that a command pays only for what it needs.
_HOMES = {
    "indexer.ingest.detecting": "Detections DetectorReport",
    "indexer.ingest.learning": "LearnReport",
    "indexer.ingest.maintenance": "CompactReport",
    "indexer.ingest.update": "BuildReport",
    "indexer.labels.listing": "ImageLabels Label",
    "indexer.labels.train.methods": "FieldReport",
    "indexer.progress": "Progress",
    "indexer.store.damage": "CheckReport Damage",
    "indexer.store.records": "Problem",
    "indexer.store.status": "Status",
    "lookalike.api.building": "build compact remove relocate",
    "lookalike.api.copies": "duplicates",
    "lookalike.api.detecting": "train_detector run_detector remove_detector",
    "lookalike.api.inspecting": "status check",
    "lookalike.api.labelling": "learn unlearn labels export_labels",
    "lookalike.api.searching": "open serve",
    "lookalike.api.subjects": "saliency train_saliency",
    "lookalike.demonstration": "Demo demo",
    "lookalike.index": "Index Page",
    "lookalike.output.duplicates": "write_duplicates",
    "lookalike.output.pages": "Result write_report",
    "search.duplicates.results": "DuplicateFile Duplicates DuplicatesReport",
    "search.evaluation": "Evaluation Scores",
    "search.results": "Explanation Hit",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(module), name))
        raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
