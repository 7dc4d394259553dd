"""Notices new commits without holding on to any."""

from sqlalchemy import Connection

from indexer.store.database import connect_reader
from indexer.store.files import IndexFolder


class CommitWatch:
    def __init__(self, folder: IndexFolder) -> None:
        self._folder = folder
        self._connection: Connection | None = None
        self._file: tuple[int, int] | None = None

    def state(self) -> object:
        """A value that differs from the last one if anything was committed in between."""
        self._folder.require_index()
        with self._folder.explaining_failures("read"):
            status = self._folder.catalog.stat()
            # SQLite's counter misses a replaced index, and one that is read from a copy.
            if self._connection is None or self._file != (status.st_ino, status.st_mtime_ns):
                self.close()
                self._connection = connect_reader(self._folder)
                self._connection.rollback()
                self._file = (status.st_ino, status.st_mtime_ns)
            version = self._connection.exec_driver_sql("PRAGMA data_version").scalar_one()
            self._connection.rollback()
        return self._file, version

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
