"""Reports on an index: what it holds, and whether it is whole."""

import os
from dataclasses import dataclass

from indexer.errors import IndexDamagedError
from indexer.progress import OnProgress, counting
from indexer.store.catalog import Catalog
from indexer.store.files import REBUILD, REPAIR, IndexFolder
from indexer.store.records import Problem
from indexer.store.schema import TEXT_SEARCH
from indexer.store.snapshot import read_catalog


@dataclass(frozen=True)
class Status:
    path: str
    images: int  # that a search can find; a video counts once
    rows: int  # one for each part
    bytes: int
    model_bytes: int  # the part of `bytes` that does not grow with each image
    words: int
    segments: int
    format_version: int
    model: str
    preset: str
    fingerprint: str | None  # of the trained vocabulary and hashes
    retraining: bool  # A new generation is begun, and the next `index` run goes on with it.
    fields: dict[str, str]  # the kind of each
    detectors: list[str]
    text_search: bool
    sources: list[str]
    failed: list[Problem]
    skipped: list[Problem]


@dataclass(frozen=True)
class Damage:
    path: str
    problem: str
    repair: str


@dataclass(frozen=True)
class CheckReport:
    files: int
    damage: list[Damage]

    @property
    def ok(self) -> bool:
        return not self.damage


def read_status(folder: IndexFolder) -> Status:
    with read_catalog(folder) as catalog:
        active, pending = catalog.generation(), catalog.generation(active=False)
        segments = catalog.segments(active) if active else []
        problems = catalog.problems()
        detectors = catalog.detectors.records()
        models = [catalog.predictors_file(), *(g.encoder for g in (active, pending) if g)]
        models += [catalog.files()[record.file] for record in detectors]
        return Status(
            path=str(folder.path),
            images=catalog.placed_count(active) if active else 0,
            rows=sum(segment.live for segment in segments),
            bytes=sum(file.size for file in catalog.files().values()) + catalog.size(),
            model_bytes=sum(file.size for file in models if file) + catalog.empty_size(),
            words=active.words if active else 0,
            segments=len(segments),
            format_version=catalog.format_version(),
            model=catalog.feature_settings().model,
            preset=catalog.feature_settings().preset,
            fingerprint=active.encoder.sha256[:16] if active else None,
            retraining=pending is not None,
            fields={field.name: field.kind for field in catalog.labels.fields()},
            detectors=[record.name for record in detectors],
            text_search=bool(catalog.setting(TEXT_SEARCH)),
            sources=catalog.sources(),
            failed=[problem for problem in problems if problem.failed],
            skipped=[problem for problem in problems if not problem.failed],
        )


def check_index(folder: IndexFolder, progress: OnProgress) -> CheckReport:
    try:
        with read_catalog(folder) as catalog:
            if broken := catalog.integrity_faults():
                return CheckReport(1, [Damage(str(folder.catalog), "; ".join(broken), REBUILD)])
            catalog.feature_settings()
            files = catalog.files()
            damage = _missing_images(folder, catalog)
            checked = counting(files.values(), progress, "Checking files", len(files))
            faults = {file.name: folder.damage(file, thorough=True) for file in checked}
        # A writer may have merged a file away since we listed it.
        with read_catalog(folder) as catalog:
            for name in catalog.files():
                if problem := faults.get(name):
                    damage.append(Damage(str(folder.data / name), problem, REPAIR))
    except IndexDamagedError:
        problem = "is damaged" if os.path.exists(folder.catalog) else "is missing"
        return CheckReport(1, [Damage(str(folder.catalog), problem, REBUILD)])
    return CheckReport(len(files) + 1, damage)


def _missing_images(folder: IndexFolder, catalog: Catalog) -> list[Damage]:
    active = catalog.generation()
    missing = len(catalog.unplaced_images(active)) if active else catalog.image_count()
    problem = f"lacks the features of {missing} images, since a repair did not finish"
    return [Damage(str(folder.path), problem, REPAIR)] if missing else []
