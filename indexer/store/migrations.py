"""Brings an index of an earlier format up to the current one.

Only the catalog is changed, so an upgrade is one transaction, and needs no images. The catalog
records the format of each data file. A file of an earlier one is left to `conversions`.

A migration spells out every name, so that later changes to the code cannot alter it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from indexer.store.files import FORMAT_VERSION


@dataclass(frozen=True)
class Migration:
    """From one format to the next."""

    tables: tuple[str, ...]  # all that the statements change
    new_tables: tuple[str, ...]  # that a reader needs too, each as its name and its columns
    statements: tuple[str, ...]
    for_writers: tuple[str, ...]  # more statements, whose changes a reader can do without


def upgrade_catalog(execute: Callable[[str], object], version: int, private: bool) -> None:
    """Within the caller's transaction. A `private` upgrade leaves the file as it is.

    It changes temporary copies of the tables, which hide the real ones from this connection.
    """
    migrations = [MIGRATIONS[old] for old in range(version, FORMAT_VERSION)]
    if private:
        execute("PRAGMA temp_store = MEMORY")
        for table in {table for migration in migrations for table in migration.tables}:
            execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table}")
    elif migrations:
        execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for migration in migrations:
        for table in migration.new_tables:
            execute(f"CREATE {'TEMP' if private else ''} TABLE {table}")
        for statement in migration.statements + (() if private else migration.for_writers):
            execute(statement)


def _checksums_for(tables: Mapping[str, str]) -> Iterator[str]:
    for table, columns in tables.items():
        yield f"ALTER TABLE {table} ADD COLUMN checksum INTEGER"
        quoted = ", ".join(f"[{column}]" for column in columns.split())
        yield f"UPDATE {table} SET checksum = checksum_of({quoted})"


_TABLES_OF_2 = {
    "settings": "name value",
    "sources": "path",
    "images": "id path target bytes modified changed digest width height taken",
    "places": "image pack bytes route",
    "archives": "path version entries",
    "problems": "path failed reason stamp",
    "files": "name bytes sha256 format",
    "generations": "id active encoder words outgrown_at",
    "segments": "id generation rows arrays postings",
    "placements": "image generation segment row span",
    "tombstones": "segment row",
    "fields": "id name kind options",
    "labels": "image field value number",
    "retired": "image digest path waits_for",
    "outdated": "image",
    "chunks": "file column rows",
    "detectors": "name file min_score",
    "scans": "image detector digest best boxes",
}

# By the format that each starts from.
MIGRATIONS = {
    1: Migration(
        tables=("files", "generations", "settings"),
        new_tables=(
            "places (image INTEGER NOT NULL, pack TEXT, bytes INTEGER, route JSON NOT NULL, "
            "PRIMARY KEY (image))",
        ),
        statements=(
            "ALTER TABLE files ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
            "ALTER TABLE generations RENAME COLUMN model TO encoder",
            "UPDATE settings SET name = 'predictors' WHERE name = 'labeller'",
            "UPDATE settings SET value = json_set(value, '$.extractor', 'rootsift', "
            "'$.model_side', 224) "
            "WHERE name = 'features' AND json_valid(value)",
        ),
        for_writers=(
            "ALTER TABLE retired ADD COLUMN waits_for TEXT NOT NULL DEFAULT 'content'",
            "UPDATE retired SET waits_for = 'path' "
            "WHERE path IN (SELECT path FROM problems WHERE failed)",
            "CREATE TABLE outdated (image INTEGER NOT NULL, PRIMARY KEY (image))",
            "CREATE INDEX ix_places_pack ON places (pack, bytes)",
            "CREATE TABLE archives (path BLOB NOT NULL, version INTEGER NOT NULL, "
            "entries INTEGER NOT NULL, PRIMARY KEY (path))",
            "INSERT INTO outdated SELECT id FROM images",
            "UPDATE problems SET stamp = 'null'",  # More files can be read, so all get another try.
            *_checksums_for(_TABLES_OF_2),
        ),
    )
}
