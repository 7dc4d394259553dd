"""Opens the catalog's SQLite file, and explains its failures."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, Engine, NullPool, create_engine, event, insert
from sqlalchemy.engine import ExceptionContext

from indexer.aliases import T
from indexer.choices import AUTO_DETAIL
from indexer.errors import (
    IndexBusyError,
    IndexDamagedError,
    IndexVersionError,
    LookalikeError,
    StorageError,
)
from indexer.settings import FeatureSettings
from indexer.store import checksums, schema
from indexer.store.files import CATALOG_DRAFTS, FORMAT_VERSION, REBUILD, IndexFolder, sync_folder
from indexer.store.migrations import upgrade_catalog

_Opener = Callable[[], sqlite3.Connection]

_PATIENCE_SECONDS = 30
_VARIABLES_A_STATEMENT = 900

_opening: ContextVar[tuple[IndexFolder, _Opener]] = ContextVar("opening")


def chunked(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces that fit SQLite's limit on the variables of one statement."""
    for start in range(0, len(values), _VARIABLES_A_STATEMENT):
        yield values[start : start + _VARIABLES_A_STATEMENT]


def create_catalog(folder: IndexFolder, settings: FeatureSettings) -> None:
    """Build the catalog under another name, so that it appears whole or not at all."""
    draft, *journals = (folder.path / name for name in CATALOG_DRAFTS)
    for leftover in (*journals, draft):
        leftover.unlink(missing_ok=True)
    with _connect(folder, lambda: _sqlite(draft, "mode=rwc")) as connection:
        connection.exec_driver_sql(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
        schema.metadata.create_all(connection)
        checksums.add_columns(connection)
        checksums.keep_checksums(connection)
        stored = schema.feature_setting(settings)
        for name, value in ((schema.FEATURES, stored), (schema.DETAIL, AUTO_DETAIL)):
            connection.execute(insert(schema.settings).values(name=name, value=value))
        connection.commit()
        # With a write-ahead log, a reader's snapshot never holds up the writer.
        _driver(connection).execute("PRAGMA journal_mode = WAL")
    draft.replace(folder.catalog)
    sync_folder(folder.path)


def connect_writer(folder: IndexFolder) -> Connection:
    """An index of an earlier format is upgraded by the first commit."""
    return _checked(folder, lambda: _sqlite(folder.catalog, "mode=rw"), writing=True)


def connect_reader(folder: IndexFolder) -> Connection:
    """A connection that sees one commit for as long as its transaction lasts."""
    writable = os.access(folder.path, os.W_OK) and os.access(folder.catalog, os.W_OK)
    if writable or os.path.exists(f"{folder.catalog}-wal"):
        # Read-write only so that the last one out can fold the log away.
        mode = "mode=rw" if writable else "mode=ro"
        with suppress(StorageError):
            return _checked(folder, lambda: _sqlite(folder.catalog, mode), writing=False)
    # The disk is full or read-only, so the files by which a writer would see us cannot be made.
    return _checked(folder, lambda: _copy_in_memory(folder), writing=False)


def _copy_in_memory(folder: IndexFolder) -> sqlite3.Connection:
    no_locks = "win32-none" if os.name == "nt" else "unix-none"
    options = f"mode=ro&vfs={no_locks}" if _has_log(folder) else "immutable=1"
    private = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with closing(_sqlite(folder.catalog, options)) as original:
        original.execute("PRAGMA locking_mode = EXCLUSIVE")  # The log's index stays in memory.
        original.backup(private)
    return private


def _sqlite(path: Path, options: str) -> sqlite3.Connection:
    return sqlite3.connect(
        # Every separator is escaped, since SQLite refuses the server of a network path as a host.
        f"file:{quote(os.fsencode(path), safe='')}?{options}",
        timeout=_PATIENCE_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )


def _driver(connection: Connection) -> sqlite3.Connection:
    driver: sqlite3.Connection = connection.connection.driver_connection  # type: ignore[assignment]
    return driver


@cache
def _engine() -> Engine:
    """One for all catalogs, so that each statement is compiled only once in a process."""
    engine = create_engine("sqlite://", creator=lambda: _opening.get()[1](), poolclass=NullPool)

    def explain(context: ExceptionContext) -> LookalikeError | None:
        options = context.connection.get_execution_options() if context.connection else {}
        return _explain(options.get("folder") or _opening.get()[0], context.original_exception)

    # Python's driver would begin no transaction for reads, and they need one most.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    event.listen(engine, "connect", lambda driver, _: checksums.add_functions(driver))
    event.listen(engine, "handle_error", explain, retval=True)
    return engine


def _connect(folder: IndexFolder, creator: _Opener) -> Connection:
    token = _opening.set((folder, creator))
    try:
        return _engine().connect().execution_options(folder=folder)
    finally:
        _opening.reset(token)


def _checked(folder: IndexFolder, creator: _Opener, writing: bool) -> Connection:
    connection = _connect(folder, creator)
    try:
        application = connection.exec_driver_sql("PRAGMA application_id").scalar_one()
        version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if application != schema.APPLICATION_ID or version < 1:
            raise _damaged(folder, "it is not a Lookalike catalog")
        if version > FORMAT_VERSION:
            raise IndexVersionError(
                f"The index at {folder.path} has format {version}, which is newer than this "
                f"Lookalike's format {FORMAT_VERSION}. Upgrade Lookalike to use it."
            )
        # SQLite reads a last page that was cut short as if it ended in zeros.
        page = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        if folder.catalog.stat().st_size % page and not _has_log(folder):
            raise _damaged(folder, "it is truncated")
        upgrade_catalog(connection.exec_driver_sql, version, private=not writing)
        if writing:
            checksums.keep_checksums(connection)
        connection.exec_driver_sql(f"PRAGMA query_only = {not writing}")
    except BaseException:
        connection.close()
        raise
    return connection


def _has_log(folder: IndexFolder) -> bool:
    log = Path(f"{folder.catalog}-wal")
    return log.exists() and log.stat().st_size > 0


def _explain(folder: IndexFolder, error: BaseException) -> LookalikeError | None:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if checksums.MISMATCH in str(error):
        return _damaged(folder, "a row does not match its checksum")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "no such " in str(error):
        return _damaged(folder, str(error))
    if code == sqlite3.SQLITE_BUSY:
        return IndexBusyError(f"Another program has locked {folder.catalog}. Close it and retry.")
    disk = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY
    if code in (*disk, sqlite3.SQLITE_CANTOPEN):
        return folder.failure("use", str(error))
    return None


def _damaged(folder: IndexFolder, cause: str) -> IndexDamagedError:
    return IndexDamagedError(f"The index's catalog {folder.catalog} is damaged: {cause}. {REBUILD}")
