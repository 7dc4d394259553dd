"""What a listing of some sources has found."""

from dataclasses import dataclass, field

from indexer.access.names import PathSet
from indexer.media.images import CHECK_THE_PATH
from indexer.store.records import ArchiveRecord, Problem, SourceFile


@dataclass
class Scan:
    roots: list[str]
    files: dict[str, SourceFile] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)  # Their images may well still exist.
    mounts: list[str] = field(default_factory=list)  # other drives met on the way
    missing: set[str] = field(default_factory=set)  # of the roots
    archives: list[ArchiveRecord] = field(default_factory=list)

    def lacks(self, path: str) -> bool:
        """Whether a file would have been listed if it were there."""
        in_view = path in PathSet(self.roots) and path not in PathSet(self.unreachable)
        return in_view and path not in self.files

    def skip(self, path: str, reason: str) -> None:
        self.problems.append(Problem(path, reason))

    def cannot_reach(self, problem: Problem) -> None:
        self.problems.append(problem)
        self.unreachable.append(problem.path)


def unreadable(path: str, error: OSError) -> Problem:
    return Problem(path, f"{error.strerror}; {CHECK_THE_PATH}", failed=True)
