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
    from indexer.ingest.keyed import CommitReport, KeyedWriter
    from indexer.ingest.learning import LearnReport
    from indexer.ingest.maintenance import CompactReport
    from indexer.ingest.update import BuildReport
    from indexer.labels.listing import ImageLabels, Label, Tags
    from indexer.labels.train.methods import FieldReport
    from indexer.labels.train.suspects import Suspect
    from indexer.progress import Progress
    from indexer.store.damage import CheckReport, Damage
    from indexer.store.detectors import BoxedPart
    from indexer.store.records import Problem
    from indexer.store.status import Status
    from lookalike.api.building import build, compact, relocate, remove, writer
    from lookalike.api.copies import duplicates
    from lookalike.api.detecting import draw_detector, remove_detector, run_detector, train_detector
    from lookalike.api.inspecting import check, status
    from lookalike.api.labelling import export_labels, labels, learn, suspects, unlearn
    from lookalike.api.searching import open, serve, vectors
    from lookalike.api.subjects import saliency, train_saliency
    from lookalike.demonstration import Demo, demo
    from lookalike.index import Index
    from lookalike.output.duplicates import write_duplicates
    from lookalike.output.pages import Result, write_report
    from lookalike.output.tables import write_hits
    from search.duplicates.pairs import Pair
    from search.duplicates.results import DuplicateFile, Duplicates, DuplicatesReport
    from search.evaluation import Evaluation, Scores
    from search.results import Appearance, Explanation, Hit, Hits, Page
    from search.vectors import Vectors

__version__ = "0.2.0"

__all__ = [  # noqa: RUF022 - functions, then results, then errors
    "build", "check", "compact", "demo", "duplicates", "export_labels", "labels", "learn", "open",
    "relocate", "remove", "remove_detector", "run_detector", "saliency", "serve", "status",
    "train_detector", "train_saliency", "unlearn", "write_duplicates", "write_report",
    "suspects", "vectors", "write_hits", "writer", "draw_detector",
    "BuildReport", "CheckReport", "CompactReport", "Damage", "Demo", "Detections", "DetectorReport",
    "DuplicateFile", "Duplicates", "DuplicatesReport", "Evaluation", "Explanation", "FieldReport",
    "Hit", "ImageLabels", "Index", "Label", "LearnReport", "Page", "Problem", "Progress", "Result",
    "Scores", "Status", "CommitReport", "Hits", "KeyedWriter", "Pair", "Suspect", "Tags", "Vectors",
    "Appearance", "BoxedPart",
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
    "indexer.labels.listing": "ImageLabels Label Tags",
    "indexer.ingest.keyed": "CommitReport KeyedWriter",
    "indexer.labels.train.suspects": "Suspect",
    "lookalike.output.tables": "write_hits",
    "search.duplicates.pairs": "Pair",
    "search.vectors": "Vectors",
    "indexer.labels.train.methods": "FieldReport",
    "indexer.progress": "Progress",
    "indexer.store.damage": "CheckReport Damage",
    "indexer.store.detectors": "BoxedPart",
    "indexer.store.records": "Problem",
    "indexer.store.status": "Status",
    "lookalike.api.building": "build compact remove relocate writer",
    "lookalike.api.copies": "duplicates",
    "lookalike.api.detecting": "train_detector run_detector draw_detector remove_detector",
    "lookalike.api.inspecting": "status check",
    "lookalike.api.labelling": "learn unlearn labels export_labels suspects",
    "lookalike.api.searching": "open serve vectors",
    "lookalike.api.subjects": "saliency train_saliency",
    "lookalike.demonstration": "Demo demo",
    "lookalike.index": "Index",
    "lookalike.output.duplicates": "write_duplicates",
    "lookalike.output.pages": "Result write_report",
    "search.duplicates.results": "DuplicateFile Duplicates DuplicatesReport",
    "search.evaluation": "Evaluation Scores",
    "search.results": "Appearance Explanation Hit Hits Page",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(module), name))
        raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
