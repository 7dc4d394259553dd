"""Brings an index of an earlier format up to the current one.

Only the catalog is changed, so an upgrade is one transaction, and needs no images. The catalog
records the format of each data file. A file of an earlier one is converted in memory whenever it
is read, until a merge or new training replaces it.

A migration spells out every name, so that later changes to the code cannot alter it.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from indexer.arrays import Arrays
from indexer.store.files import FORMAT_VERSION

Role = Literal["encoder", "segment", "chunk", "predictors", "detector"]


@dataclass(frozen=True)
class Migration:
    """From one format to the next."""

    tables: tuple[str, ...]  # all that the statements change
    statements: tuple[str, ...]
    for_writers: tuple[str, ...]  # more statements, whose changes a reader can do without
    files: Mapping[Role, Callable[[Arrays], Arrays]]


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
        for statement in migration.statements + (() if private else migration.for_writers):
            execute(statement)


def upgrade_arrays(arrays: Arrays, role: Role, version: int) -> Arrays:
    for old in range(version, FORMAT_VERSION):
        arrays = MIGRATIONS[old].files.get(role, dict)(arrays)
    return arrays


def _chunk_from_1(old: Arrays) -> Arrays:
    kept = (name for name in old if not name.startswith("given/"))
    return {"digests" if name == "keys" else name: old[name] for name in kept}


def _segment_from_1(old: Arrays) -> Arrays:
    """A time of NaN marked a still, and every row showed all of its still or frame."""
    new = dict(_chunk_from_1(old))
    times, sizes = new.pop("times"), new.pop("sizes")
    new["poses"] = new.pop("frames")
    return new | {
        "kinds": (~np.isnan(times)).astype(np.uint8),
        "pages_or_times": np.nan_to_num(times),
        "sizes": sizes[:, :2],
        "boxes": np.pad(sizes[:, :2], [(0, 0), (2, 0)]).astype(np.float32),
        "working_sizes": sizes[:, 2:].astype(np.uint16),
    }


def _detector_from_1(old: Arrays) -> Arrays:
    return {**old, "method": np.array(["hog" if "weights" in old else "haar"])}


def _predictors_from_1(old: Arrays) -> Arrays:
    """The arrays were numbered, and a JSON outline listed the parts of every object."""

    def parts(outline: dict[str, Any]) -> dict[str, Any]:
        return dict(outline["parts"])

    whole = parts(json.loads(old["outline"].tobytes()))
    new, headers = {"dense_vocabulary": old[whole["dense_vocabulary"]["array"]]}, []
    for number, predictor in enumerate(map(parts, whole["predictors"])):
        scorer, familiarity = parts(predictor["scorer"]), parts(predictor["familiarity"])
        references = {
            **{name: scorer[name] for name in ("weights", "bias", "projection", "basis")},
            **{name: predictor[name] for name in ("offsets", "descriptions")},
            **{f"context/{name}": lift for name, lift in predictor["context"].items()},
            "exemplars": familiarity["exemplars"],
        }
        new |= {f"{number}/{name}": old[found["array"]] for name, found in references.items()}
        kept = ("classes", "representation", "sharpness", "context_weight", "attributes")
        headers.append(
            {
                "field": predictor["name"],
                **{name: predictor[name] for name in kept},
                **{name: scorer[name] for name in ("distance", "gamma", "neighbours")},
                "familiarity": [familiarity[n] for n in ("representation", "strange", "usual")],
                "context": list(predictor["context"]),
            }
        )
    new["trainings"] = np.frombuffer(b"{}", np.uint8)
    return {"headers": np.frombuffer(json.dumps(headers).encode(), np.uint8), **new}


def _checksums_for(tables: Mapping[str, str]) -> Iterator[str]:
    for table, columns in tables.items():
        yield f"ALTER TABLE {table} ADD COLUMN checksum INTEGER"
        quoted = ", ".join(f"[{column}]" for column in columns.split())
        yield f"UPDATE {table} SET checksum = checksum_of({quoted})"


_TABLES_OF_2 = {
    "settings": "name value",
    "sources": "path",
    "images": "id path target bytes modified changed digest width height taken",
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
        statements=(
            "ALTER TABLE files ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
            "ALTER TABLE generations RENAME COLUMN model TO encoder",
            "UPDATE settings SET name = 'predictors' WHERE name = 'labeller'",
            "UPDATE settings SET value = json_set(value, '$.extractor', 'rootsift') "
            "WHERE name = 'features' AND json_valid(value)",
        ),
        for_writers=(
            "ALTER TABLE retired ADD COLUMN waits_for TEXT NOT NULL DEFAULT 'content'",
            "UPDATE retired SET waits_for = 'path' "
            "WHERE path IN (SELECT path FROM problems WHERE failed)",
            "CREATE TABLE outdated (image INTEGER NOT NULL, PRIMARY KEY (image))",
            "INSERT INTO outdated SELECT id FROM images",
            "UPDATE problems SET stamp = 'null'",  # More files can be read, so all get another try.
            *_checksums_for(_TABLES_OF_2),
        ),
        files={
            "segment": _segment_from_1,
            "chunk": _chunk_from_1,
            "predictors": _predictors_from_1,
            "detector": _detector_from_1,
        },
    )
}
