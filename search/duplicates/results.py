"""What a search for duplicates returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from indexer.access.files import FileSource
from indexer.aliases import Size
from indexer.store.records import KnownImage, Problem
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
    side: Side
    image: KnownImage = field(repr=False, compare=False)

    @property
    def source(self) -> str | FileSource:
        return self.image.file.source

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "image"}


@dataclass(frozen=True)
class Duplicates:
    """Copies of one picture."""

    paths: list[str]
    keep: str  # the original, as far as can be told
    ids: list[int | None]  # of the paths; None for a file outside the index
    files: list[DuplicateFile]  # one for each of the paths

    @classmethod
    def of(cls, files: list[DuplicateFile]) -> "Duplicates":
        """Of indexed files, the first of which is kept."""
        return cls([f.path for f in files], files[0].path, [f.image.id for f in files], files)


@dataclass(frozen=True)
class DuplicatesReport:
    groups: list[Duplicates]
    failed: list[Problem]  # files of the other folder that could not be checked
    # Files of the other folder that are no copies, each with its other shots and its template.
    near_misses: list[Duplicates] = field(default_factory=list)
    decisions: int = 0  # that the user has saved on the web page, and that the groups follow

    @property
    def spare(self) -> list[DuplicateFile]:
        """Each once. All of them can be deleted together."""
        files = (file for group in self.groups for file in group.files if file.spare)
        return list({file.path: file for file in files}.values())
