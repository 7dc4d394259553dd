"""Reports on an index, from its catalog alone."""

from indexer.aliases import StrPath
from indexer.progress import OnProgress, silent
from indexer.store.damage import CheckReport, check_index
from indexer.store.status import Status, read_status
from lookalike.api.paths import index_folder


def status(index: StrPath | None = None) -> Status:
    """What the index holds, and which files it could not take."""
    return read_status(index_folder(index))


def check(index: StrPath | None = None, *, progress: OnProgress = silent) -> CheckReport:
    """Verify every file of the index against its checksum."""
    return check_index(index_folder(index), progress)
