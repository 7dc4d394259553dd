"""What a search for duplicates can be asked for."""

import os
from dataclasses import dataclass
from functools import cached_property

from indexer.access.names import PathSet, is_url, spelled, spellings
from indexer.aliases import StrPath
from indexer.choices import CLOSE_RELATIONS
from indexer.errors import InputError
from search.results import COPIES, Relation


@dataclass(frozen=True)
class DuplicateOptions:
    only: str | None = None  # the loosest relation that still joins a group
    keep_in: StrPath | None = None

    def __post_init__(self) -> None:
        if self.only not in (None, *CLOSE_RELATIONS):
            raise InputError(
                f"only is {self.only!r}; give {' or '.join(map(repr, CLOSE_RELATIONS))}."
            )
        name = None if self.keep_in is None else spelled(self.keep_in)
        if name is not None and not (is_url(name) or os.path.isdir(name) or os.path.isfile(name)):
            raise InputError(f"There is no folder {self.keep_in} to keep files in. Check the path.")

    @property
    def relations(self) -> tuple[Relation, ...]:
        return COPIES[: CLOSE_RELATIONS.index(self.only) + 1] if self.only else COPIES

    def protects(self, path: str) -> bool:
        """Whether a file lies in the folder to keep, or is linked from there."""
        return path in self._folder or os.path.realpath(path) in self._folder

    @cached_property
    def _folder(self) -> PathSet:
        return PathSet(() if self.keep_in is None else spellings(spelled(self.keep_in)))
