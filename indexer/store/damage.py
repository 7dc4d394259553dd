"""Finds out whether an index is whole."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from indexer.errors import IndexDamagedError, LookalikeError
from indexer.progress import OnProgress, counting, silent
from indexer.store.catalog import Catalog, read_catalog
from indexer.store.decisions import RESTORE_DECISIONS, read_decisions
from indexer.store.files import DECISIONS, REBUILD, REPAIR, IndexFolder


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


@contextmanager
def suspecting_damage(*folders: IndexFolder) -> Iterator[None]:
    """Damaged bytes can raise any error, so an unexpected one is a reason to check the index."""
    try:
        yield
    except (LookalikeError, OSError):
        raise
    except Exception as error:
        for folder in folders:
            for found in check_index(folder, silent).damage:
                raise IndexDamagedError(f"{found.path} {found.problem}. {found.repair}") from error
        raise


def check_index(folder: IndexFolder, progress: OnProgress) -> CheckReport:
    try:
        with read_catalog(folder) as catalog:
            if broken := _catalog_faults(catalog):
                return CheckReport(1, [Damage(str(folder.catalog), "; ".join(broken), REBUILD)])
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
    return CheckReport(len(files) + 1, damage + _damaged_decisions(folder))


def _damaged_decisions(folder: IndexFolder) -> list[Damage]:
    try:
        read_decisions(folder)
    except IndexDamagedError:
        return [Damage(str(folder.path / DECISIONS), "is damaged", RESTORE_DECISIONS)]
    return []


def _catalog_faults(catalog: Catalog) -> list[str]:
    try:
        if faults := catalog.integrity_faults():
            return faults
        # The rows of format 1 have no checksums, but must at least make sense.
        catalog.feature_settings()
        catalog.labels.fields()
        catalog.problems()
        catalog.chunks()
        catalog.predictors_file()
        deque(catalog.all_images(), 0)
        if generation := catalog.generation():
            catalog.segments(generation)
    except LookalikeError:
        raise
    except Exception as error:
        return [f"holds a row that cannot be read ({error!r})"]
    return []


def _missing_images(folder: IndexFolder, catalog: Catalog) -> list[Damage]:
    active = catalog.generation()
    missing = len(catalog.unplaced_images(active)) if active else catalog.image_count()
    problem = f"lacks the features of {missing} images, since a repair did not finish"
    return [Damage(str(folder.path), problem, REPAIR)] if missing else []
