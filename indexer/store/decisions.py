"""What users have decided about groups of copies.

It is a file of its own, so that a decision need not wait for a build that holds the index's lock.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, get_args

from filelock import FileLock, Timeout

from indexer.errors import IndexBusyError, IndexDamagedError, IndexVersionError
from indexer.store.files import DECISIONS, DECISIONS_DRAFT, DECISIONS_LOCK, IndexFolder, sync_folder

Kind = Literal["keep", "apart"]

RESTORE_DECISIONS = "Restore it from a backup, or delete it to forget your decisions on duplicates."

_FORMAT = 1
_PATIENCE_SECONDS = 10


class DecidedFile(NamedTuple):
    path: str
    digest: str  # in hexadecimal
    modified: int  # Its times tell it from its twins once they have moved.
    changed: int
    side: int  # 1 for the file to keep; or else, files on different sides are no copies


class Decision(NamedTuple):
    number: int  # A later one has a higher number, and none is used twice.
    kind: Kind
    files: tuple[DecidedFile, ...]


def read_decisions(folder: IndexFolder) -> list[Decision]:
    """The earliest first."""
    return _read(folder)[0]


def decisions_version(folder: IndexFolder) -> object:
    """It changes whenever they do."""
    with folder.explaining_failures("read"):
        if not (path := folder.path / DECISIONS).exists():
            return None
        status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def add_decision(folder: IndexFolder, kind: Kind, files: Sequence[DecidedFile]) -> Decision:
    with _locked(folder):
        decisions, last = _read(folder)
        decision = Decision(last + 1, kind, tuple(files))
        _write(folder, [*decisions, decision], decision.number)
    return decision


def forget_decision(folder: IndexFolder, number: int) -> Decision | None:
    """Returns it, if there was one."""
    with _locked(folder):
        decisions, last = _read(folder)
        if found := next((each for each in decisions if each.number == number), None):
            _write(folder, [each for each in decisions if each is not found], last)
    return found


def _read(folder: IndexFolder) -> tuple[list[Decision], int]:
    """With the last number that was given out."""
    with folder.explaining_failures("read"):
        if not (path := folder.path / DECISIONS).exists():
            return [], 0
        content = path.read_bytes()
    try:
        stored = json.loads(content)
        if stored["format"] > _FORMAT:
            raise IndexVersionError(f"A newer Lookalike wrote {path}. Upgrade Lookalike to use it.")
        return [_decision(*each) for each in stored["decisions"]], int(stored["last"])
    except (ValueError, TypeError, KeyError):
        raise IndexDamagedError(f"{path} is damaged. {RESTORE_DECISIONS}") from None


def _decision(number: int, kind: Kind, files: list[tuple[str, str, int, int, int]]) -> Decision:
    if kind not in get_args(Kind):
        raise ValueError(kind)
    rows = (DecidedFile(str(path), str(digest), *map(int, rest)) for path, digest, *rest in files)
    return Decision(int(number), kind, tuple(rows))


def _write(folder: IndexFolder, decisions: Sequence[Decision], last: int) -> None:
    with open(draft := folder.path / DECISIONS_DRAFT, "w", encoding="ascii") as file:
        file.write(json.dumps({"format": _FORMAT, "last": last, "decisions": decisions}))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder.path / DECISIONS)
    sync_folder(folder.path)


@contextmanager
def _locked(folder: IndexFolder) -> Iterator[None]:
    folder.require_index()
    with folder.explaining_failures("save a decision in"):
        try:
            with FileLock(folder.path / DECISIONS_LOCK, _PATIENCE_SECONDS):
                yield
        except Timeout:
            raise IndexBusyError("Another server is saving a decision. Try again.") from None
