"""What a search for duplicates returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from indexer.access.files import FileSource
from indexer.aliases import Size
from indexer.store.records import Problem
from search.results import Relation

Side = Literal["indexed", "checked"]


@dataclass(frozen=True)
class DuplicateFile:
    path: str
    relation: Relation  # to the file that is kept
    spare: bool  # The kept file shows all that this one does, at no less detail.
    reason: str  # why it is kept, spare or not spare
    size: Size
    bytes: int
    taken: str | None
    confirmed: bool  # Its pixels were compared with the kept file's.
    side: Side = "indexed"
    source: FileSource | None = field(default=None, repr=False, compare=False)  # if no plain file

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "source"}


@dataclass(frozen=True)
class Duplicates:
    """Copies of one picture."""

    paths: list[str]
    keep: str  # the original, as far as can be told
    ids: list[int | None]  # of the paths; None for a file outside the index
    files: list[DuplicateFile]  # one for each of the paths


@dataclass(frozen=True)
class DuplicatesReport:
    groups: list[Duplicates]
    failed: list[Problem]  # files of the other folder that could not be checked
    # Files of the other folder that are no copies, each with its other shots and its template.
    near_misses: list[Duplicates] = field(default_factory=list)

    @property
    def spare(self) -> list[DuplicateFile]:
        """Each once. All of them can be deleted together."""
        files = (file for group in self.groups for file in group.files if file.spare)
        return list({file.path: file for file in files}.values())
