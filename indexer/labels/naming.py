"""Finds the indexed image that a table's cell names."""

import os
import unicodedata
from functools import cached_property, lru_cache

from indexer.store.catalog import Catalog
from indexer.tables import path_spellings

_REMEMBERED_FOLDERS = 4096


class ImageFinder:
    def __init__(self, catalog: Catalog, base: str) -> None:
        """`base` is the folder from which relative paths start."""
        self.base = base
        self._paths: dict[str, int] = {}
        self._targets: dict[str, int] = {}
        for id_, path, target in catalog.ids_of_names():
            self._paths[os.path.normcase(path)] = id_
            if target:
                self._targets[os.path.normcase(target)] = id_
        self._real_folder = lru_cache(_REMEMBERED_FOLDERS)(os.path.realpath)
        self._shared_name: str | None = None

    def find(self, cell: str) -> int | None:
        if not cell.strip() or "\0" in cell:
            return None
        for spelt in path_spellings(cell):
            path = os.path.join(self.base, spelt)
            if id_ := self._at(os.path.normpath(path)) or self._at(self._real(path)):
                return id_
        name = _name_key(cell.strip())
        # A file of that name beside the table is the one that is meant, though it is not indexed.
        if name not in self._names or os.path.lexists(os.path.join(self.base, cell.strip())):
            return None
        if self._names[name] is None:
            self._shared_name = self._shared_name or cell.strip()
        return self._names[name]

    def notes(self) -> list[str]:
        if self._shared_name is None:
            return []
        return [f"Several indexed images are named {self._shared_name!r}. Add its folder to it."]

    def _at(self, path: str) -> int | None:
        key = os.path.normcase(path)
        return self._paths.get(key) or self._targets.get(key)

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        path = os.path.join(self._real_folder(folder), name)
        return os.path.realpath(path) if os.path.islink(path) else path

    @cached_property
    def _names(self) -> dict[str, int | None]:
        """None for a file name that several images have."""
        names: dict[str, int | None] = {}
        for path, id_ in self._paths.items():
            name = _name_key(os.path.basename(path))
            names[name] = None if name in names else id_
        return names


def _name_key(name: str) -> str:
    return os.path.normcase(unicodedata.normalize("NFC", name))
