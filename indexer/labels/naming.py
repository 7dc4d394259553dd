"""Finds the indexed image that a table's cell names."""

import os
import unicodedata
from functools import cached_property, lru_cache

from indexer.access.names import KEY_PREFIX, PathSet, id_in, is_url, key_of
from indexer.store.catalog import Catalog
from indexer.tables import path_spellings, tidy

_REMEMBERED_FOLDERS = 4096


class ImageFinder:
    def __init__(self, catalog: Catalog, base: str) -> None:
        """`base` is the folder from which relative paths start."""
        self.base = base
        self._paths: dict[str, int] = {}
        self._targets: dict[str, int] = {}
        self._others: dict[str, int] = {}  # by key, as key:KEY, or by URL
        self._holders = PathSet(
            holder if is_url(holder) else os.path.normcase(holder)
            for holder in (*catalog.archives(), *filter(is_url, catalog.sources()))
        )
        for id_, path, target in catalog.ids_of_names():
            if key_of(path) is not None or is_url(path):
                self._others[path] = id_
            else:
                self._paths[os.path.normcase(path)] = id_
            if target:
                self._targets[os.path.normcase(target)] = id_
        self._real_folder = lru_cache(_REMEMBERED_FOLDERS)(os.path.realpath)
        self._shared_name: str | None = None

    def find_key(self, cell: str) -> int | None:
        return self._key(cell) or self.find(cell)

    def find(self, cell: str) -> int | None:
        if not cell.strip() or "\0" in cell:
            return None
        if id_ := self._others.get(cell) or self._others.get(cell.strip()):
            return id_
        if (number := id_in(cell)) and number in self._ids:
            return number
        for spelt in path_spellings(cell):
            path = os.path.join(self.base, spelt)
            if id_ := self._at(os.path.normpath(path)) or self._at(self._real(path)):
                return id_
        if id_ := self._key(cell):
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

    def _key(self, cell: str) -> int | None:
        return self._others.get(KEY_PREFIX + cell) or self._others.get(KEY_PREFIX + tidy(cell))

    @cached_property
    def _ids(self) -> set[int]:
        return {*self._paths.values(), *self._others.values()}

    def _at(self, path: str) -> int | None:
        key = os.path.normcase(path)
        return self._paths.get(key) or self._targets.get(key)

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        path = os.path.join(self._real_folder(folder), name)
        return os.path.realpath(path) if os.path.islink(path) else path

    @cached_property
    def _names(self) -> dict[str, int | None]:
        """File names, and paths within an archive or a URL. None for one that several have."""
        names: dict[str, int | None] = {}
        objects = (pair for pair in self._others.items() if is_url(pair[0]))
        for path, id_ in (*self._paths.items(), *objects):
            within = (path[len(holder) + 1 :] for holder in self._holders.around(path))
            for name in set(map(_name_key, [os.path.basename(path), *within])):
                names[name] = None if name in names else id_
        return names


def _name_key(name: str) -> str:
    return os.path.normcase(unicodedata.normalize("NFC", name))
