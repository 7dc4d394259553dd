"""Reports what an index holds."""

import math
from dataclasses import dataclass

from indexer.store.catalog import Catalog, read_catalog
from indexer.store.damage import suspecting_damage
from indexer.store.files import IndexFolder
from indexer.store.records import Problem
from indexer.store.schema import DETAIL, TEXT_SEARCH

RETRAINING_DUE = "The index has outgrown its vocabulary. Run 'lookalike index' to train it anew."

_TILE_BYTES_A_PIXEL = 0.04  # on a small page; a large one takes half of it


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
    detail: str  # which new files get tiles
    notes: list[str]
    keyed: int = 0  # of the images, those that were put by key
    copy_bytes: int = 0  # the part of `bytes` that their copies take


def read_status(folder: IndexFolder) -> Status:
    with suspecting_damage(folder), read_catalog(folder) as catalog:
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
            detail=catalog.detail(),
            notes=tiling_advice(catalog) + retraining_advice(catalog),
            keyed=catalog.keyed_count(),
            copy_bytes=sum(file.size for file in catalog.pack_files()),
        )


def retraining_advice(catalog: Catalog) -> list[str]:
    """A small commit by key does not wait for a large index to be retrained."""
    active = catalog.generation()
    if not (active and catalog.pack_files() and catalog.images_ever_added() >= active.outgrown_at):
        return []
    return [RETRAINING_DUE]


def tiling_advice(catalog: Catalog) -> list[str]:
    """While a change of detail is unfinished, or an upgraded index's user has yet to choose one."""
    if not (active := catalog.generation()):
        return []
    if detail := catalog.setting(DETAIL):
        waiting = catalog.outdated_count()
        unfinished = (
            f"{waiting:,} of the images may not have --detail {detail} yet. "
            "Run 'lookalike index' while all their folders can be read."
        )
        return [unfinished] if waiting else []
    count, pixels = catalog.large_untiled(active)
    advice = (
        "Tiles find small pictures on scans, pages and strips, and this index has none for "
        f"{count:,} of its large images. 'lookalike index --detail auto' adds them where they are "
        f"needed, which takes up to about {math.ceil(pixels * _TILE_BYTES_A_PIXEL / 1e6):,} MB. "
        "'--detail low' does without tiles."
    )
    return [advice] if count else []
