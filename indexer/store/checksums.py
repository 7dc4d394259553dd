"""A checksum on every row of the catalog, since SQLite checks only the structure around them.

Each table has a last column, `checksum`, which triggers keep. No other code names it.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Select, Table, func, literal_column, select

from indexer.store.schema import metadata

MISMATCH = "user-defined function raised exception"  # how SQLite reports a failed `_require`

_FIRST_FORMAT = 2


def add_functions(driver: sqlite3.Connection) -> None:
    driver.create_function("checksum_of", -1, _checksum, deterministic=True)
    driver.create_function("require_checksum", -1, _require, deterministic=True)


def add_columns(connection: Connection) -> None:
    for name in metadata.tables:
        connection.exec_driver_sql(f"ALTER TABLE {name} ADD COLUMN checksum INTEGER")


def keep_checksums(connection: Connection) -> None:
    """For all that this connection writes from now on."""
    for name, table in metadata.tables.items():
        columns = ", ".join(f'"{column.name}"' for column in table.columns)
        same = " AND ".join(f'"{key.name}" = new."{key.name}"' for key in table.primary_key)
        for number, event in enumerate(("INSERT", f"UPDATE OF {columns}")):
            connection.exec_driver_sql(
                f"CREATE TEMP TRIGGER checksum_{name}_{number} AFTER {event} ON {name} BEGIN "
                f"UPDATE {name} SET checksum = checksum_of({columns}) WHERE {same}; END"
            )


def checked_rows(connection: Connection, table: Table, query: Select[Any]) -> Iterator[Any]:
    """The query's rows, as tuples. One from a damaged row of `table` raises IndexDamagedError."""
    if not _has_checksums(connection):
        return iter(connection.execute(query))
    check = func.require_checksum(_stored(table), *table.columns)
    return (row[:-1] for row in connection.execute(query.add_columns(check)))


def checksum_faults(connection: Connection) -> list[str]:
    faults = []
    for table in metadata.tables.values() if _has_checksums(connection) else ():
        wrong = _stored(table).is_distinct_from(func.checksum_of(*table.columns))
        if count := connection.scalar(select(func.count()).select_from(table).where(wrong)):
            faults.append(f"has a wrong checksum on {count} of its {table.name}")
    return faults


def _stored(table: Table) -> Any:
    return literal_column(f"{table.name}.checksum")


def _has_checksums(connection: Connection) -> bool:
    if "format" not in connection.info:  # An upgrade is done before any row is read.
        connection.info["format"] = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
    return bool(connection.info["format"] >= _FIRST_FORMAT)


def _checksum(*values: object) -> int:
    return zlib.crc32(ascii(values).encode()) - 2**31  # Signed, it fits four bytes.


def _require(stored: int | None, *values: object) -> None:
    if stored != _checksum(*values):
        raise ValueError("wrong checksum")
