"""Writes the files that users ask for, without ever replacing one of another kind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.media.formats import MEDIA_SUFFIXES, suffix_of

_MARK_REACH = 200
_MEDIA = MEDIA_SUFFIXES


def check_destination(path: StrPath, suffix: str, mark: str = "") -> None:
    """An existing file is replaced only if it has the suffix, and has `mark` near its start."""
    actual = suffix_of(os.path.realpath(path))
    alike = actual == suffix or (actual, suffix) == (".htm", ".html")
    holds_data = os.path.isfile(path) and os.path.getsize(path) and not alike
    if holds_data or actual in _MEDIA or os.path.isdir(path):
        raise InputError(f"Nothing will be written to {path}. Give a name ending in {suffix}.")
    if os.path.isfile(path) and os.path.getsize(path):
        with suppress(OSError), open(path, "rb") as file:
            if mark.encode() not in file.read(len(mark.encode()) + _MARK_REACH):
                raise InputError(
                    f"{path} exists, and is not an earlier output of this command. "
                    "Give another name, or delete it first."
                )
    if not os.path.isdir(parent := os.path.dirname(os.path.abspath(path))):
        raise InputError(f"The folder {parent} does not exist. Create it first.")


@contextmanager
def drafting(path: StrPath) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(path))
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a terminal
            yield Path(path)
            return
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            yield (draft := Path(scratch, "draft"))
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


@contextmanager
def replacing(path: StrPath, suffix: str, mark: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    check_destination(path, suffix, mark)
    with drafting(path) as draft, open(draft, "w", encoding=encoding, newline="") as file:
        yield file
