"""Questions to the catalog."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Integer, cast, exists, func, select, text

from indexer.access.names import KEY_PREFIX, is_valid_key, key_of, separator_in, spellings
from indexer.choices import AUTO_DETAIL, LARGE_PIXELS, LONG_ASPECT, LONG_SIDE
from indexer.errors import IndexDamagedError, InputError
from indexer.settings import FeatureSettings
from indexer.store import schema
from indexer.store.checksums import checked_rows, checksum_faults
from indexer.store.database import chunked, connect_reader
from indexer.store.detectors import DetectorStore
from indexer.store.files import REBUILD, IndexFolder, StoredFile
from indexer.store.labels import LabelStore
from indexer.store.places import PACK, stored_place
from indexer.store.records import (
    ArchiveRecord,
    ChunkRecord,
    Generation,
    KnownImage,
    PackRecord,
    Problem,
    SegmentFiles,
    SegmentRecord,
    SourceFile,
    Stamp,
)
from indexer.store.schema import images, placements, places, problems, segments, tombstones

_LONGER, _SHORTER = (of(images.c.width, images.c.height) for of in (func.max, func.min))
IS_LARGE = (_LONGER * _SHORTER >= LARGE_PIXELS) | (
    (_LONGER >= LONG_SIDE) & (_LONGER >= LONG_ASPECT * _SHORTER)
)
IS_KEYED = (images.c.path > KEY_PREFIX) & (images.c.path < KEY_PREFIX[:-1] + ";")  # next after ":"


def under(column: Column[Any], path: str) -> ColumnElement[bool]:
    """The path itself or anything inside it, as a range, so that no character is a wildcard."""
    separator = separator_in(path)
    stem = path.rstrip(separator)
    inside = (column >= stem + separator) & (column < stem + chr(ord(separator) + 1))
    return (column == path) | inside


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.labels, self.detectors = LabelStore(connection), DetectorStore(connection)

    def format_version(self) -> int:
        """Of the index as it is on disk."""
        return int(self.connection.scalar(text("PRAGMA user_version")))

    def setting(self, name: str) -> Any:
        table = schema.settings
        query = select(table.c.value).where(table.c.name == name)
        rows = list(checked_rows(self.connection, table, query))
        return rows[0][0] if rows else None

    def feature_settings(self) -> FeatureSettings:
        try:
            stored = self.setting(schema.FEATURES)
            return FeatureSettings(*(stored[name] for name in schema.FEATURE_NAMES))
        except (TypeError, ValueError, KeyError) as error:
            raise IndexDamagedError(f"The index's catalog is damaged. {REBUILD}") from error

    def detail(self) -> str:
        """Which new files get tiles."""
        return str(self.setting(schema.DETAIL) or AUTO_DETAIL)

    def outdated_count(self) -> int:
        return self.connection.scalar(select(func.count()).select_from(schema.outdated)) or 0

    def large_untiled(self, generation: Generation) -> tuple[int, int]:
        """How many large images have one part, and how many pixels they have in all."""
        lone = (placements.c.generation == generation.id) & (placements.c.span == 1)
        pixels = func.coalesce(func.sum(images.c.width * images.c.height), 0)
        query = select(func.count(), pixels).where(
            IS_LARGE, lone, placements.c.image == images.c.id
        )
        count, total = self.connection.execute(query).one()
        return count, total

    def sources(self, path: str | None = None) -> list[str]:
        """All of them, or those at or under a path."""
        query = select(schema.sources)
        if path is not None:
            query = query.where(under(schema.sources.c.path, path))
        rows = checked_rows(self.connection, schema.sources, query)
        return sorted(path for (path,) in rows)

    def files(self) -> dict[str, StoredFile]:
        rows = checked_rows(self.connection, schema.files, select(schema.files))
        return {row[0]: StoredFile(*row) for row in rows}

    def file_names(self) -> set[str]:
        """Unlike `files`, this also works after a writer has rolled back an upgrade."""
        rows = checked_rows(self.connection, schema.files, select(schema.files.c.name))
        return {name for (name,) in rows}

    def generation(self, active: bool = True) -> Generation | None:
        """The generation that serves queries, or the one that is being built to replace it."""
        table = schema.generations
        row = self.connection.execute(select(table).where(table.c.active == active)).first()
        if row is None:
            return None
        return Generation(row.id, self.files()[row.encoder], row.words, row.outgrown_at)

    def segments(self, generation: Generation) -> list[SegmentRecord]:
        files = self.files()
        dead = select(func.count()).where(tombstones.c.segment == segments.c.id).scalar_subquery()
        query = select(segments, dead.label("dead")).where(segments.c.generation == generation.id)
        return [
            SegmentRecord(r.id, r.rows, r.dead, SegmentFiles(files[r.arrays], files[r.postings]))
            for r in self.connection.execute(query.order_by(segments.c.id))
        ]

    def dead_rows(self, segment: SegmentRecord) -> Sequence[int]:
        query = select(tombstones.c.row).where(tombstones.c.segment == segment.id)
        return self.connection.scalars(query).all()

    def predictors_file(self) -> StoredFile | None:
        name = self.setting(schema.PREDICTORS)
        return self.files()[name] if name else None

    def chunks(self) -> list[ChunkRecord]:
        files, rows = self.files(), self.connection.execute(select(schema.chunks))
        return [ChunkRecord(row.column, row.rows, files[row.file]) for row in rows]

    def image_count(self) -> int:
        return self.connection.scalar(select(func.count()).select_from(images)) or 0

    def keyed_count(self) -> int:
        return self.connection.scalar(select(func.count()).where(IS_KEYED)) or 0

    def keyed_images(self) -> Iterator[KnownImage]:
        return self._images(IS_KEYED)

    def placed_count(self, generation: Generation) -> int:
        """The images and videos that a search can find."""
        query = select(func.count()).where(placements.c.generation == generation.id)
        return self.connection.scalar(query) or 0

    def images_ever_added(self) -> int:
        query = text("SELECT seq FROM sqlite_sequence WHERE name = 'images'")
        return int(self.connection.scalar(query) or 0)

    def all_images(self) -> Iterator[KnownImage]:
        return self._images()

    def images_under(self, path: str) -> Iterator[KnownImage]:
        return self._images(under(images.c.path, path))

    def look_up(self, given: str) -> tuple[str, list[KnownImage]]:
        """Find a path under the spelling that the catalog has for it, with or without links."""
        for path in (names := spellings(given)):
            found = list(self.images_with("path", [path])) or list(self.images_under(path))
            if found or self.sources(path) or self.problems(path):
                return path, found
        if image := self.image_named(given):
            return image.file.path, [image]
        raise InputError(
            f"The index has nothing at or under {names[0]}. 'lookalike status' lists its folders."
        )

    def image_named(self, given: str) -> KnownImage | None:
        """The image with that path, or else with that key."""
        may_be_key = is_valid_key(given) and key_of(given) is None
        names = [*spellings(given), *[KEY_PREFIX + given] * may_be_key]
        found = {image.file.path: image for image in self.images_with("path", names)}
        return next(filter(None, map(found.get, names)), None)

    def archives(self) -> dict[str, ArchiveRecord]:
        rows = checked_rows(self.connection, schema.archives, select(schema.archives))
        return {row[0]: ArchiveRecord(*row) for row in rows}

    def packs(self) -> list[PackRecord]:
        counts = select(places.c.pack, func.count(), func.sum(places.c.bytes))
        rows = self.connection.execute(counts.where(places.c.pack > "").group_by(places.c.pack))
        live = {name: (count, size) for name, count, size in rows}
        return [PackRecord(file, *live.get(file.name, (0, 0))) for file in self.pack_files()]

    def pack_files(self) -> list[StoredFile]:
        return [file for file in self.files().values() if file.name.endswith(f".{PACK}")]

    def images_in(self, pack: StoredFile) -> list[KnownImage]:
        return list(self._images(places.c.pack == pack.name))

    def ids_of_names(self) -> Iterator[tuple[int, str, str | None]]:
        """Every image's id, its path, and its real path if that is another."""
        return checked_rows(self.connection, images, select(*images.c["id", "path", "target"]))

    def linked_images(self) -> Iterator[KnownImage]:
        return self._images(images.c.target.is_not(None))

    def images_with(self, column: str, values: Iterable[object]) -> Iterator[KnownImage]:
        """The images whose id, path, digest or size in bytes is one of `values`."""
        for chunk in chunked(list(set(values))):
            yield from self._images(images.c[column].in_(chunk))

    def ids_between(self, column: str, low: float, high: float) -> Sequence[int]:
        """The images whose bytes, width, height or day `taken`, as YYYYMMDD, is in a range."""
        value: ColumnElement[Any] = images.c[column]
        if column == "taken":
            value = cast(func.replace(func.substr(value, 1, 10), "-", ""), Integer)
        return self.connection.scalars(select(images.c.id).where(value.between(low, high))).all()

    def ids_by_path(self) -> Sequence[int]:
        return self.connection.scalars(select(images.c.id).order_by(images.c.path)).all()

    def ids_under(self, path: str) -> Sequence[int]:
        return self.connection.scalars(select(images.c.id).where(under(images.c.path, path))).all()

    def ids_with_path_part(self, part: str) -> Sequence[int]:
        holds = func.instr(images.c.path, os.fsencode(part)) > 0
        return self.connection.scalars(select(images.c.id).where(holds)).all()

    def unplaced_images(self, generation: Generation) -> list[KnownImage]:
        """The images that a generation has yet to encode."""
        placed = (placements.c.image == images.c.id) & (placements.c.generation == generation.id)
        return list(self._images(~exists().where(placed)))

    def _images(self, *conditions: ColumnElement[bool]) -> Iterator[KnownImage]:
        names = "id", "path", "target", "digest", "taken", "bytes", "modified", "changed"
        query = select(places.c.pack, places.c.bytes, places.c.route, *images.c[names])
        query = query.join_from(images, places, places.c.image == images.c.id, isouter=True)
        rows = checked_rows(self.connection, images, query.where(*conditions))
        data = self.connection.get_execution_options()["folder"].data
        for pack, length, route, id_, path, target, digest, taken, *stamp in rows:
            place = route and stored_place(data, pack, length, route, digest)
            yield KnownImage(id_, SourceFile(path, Stamp(*stamp), target, place), digest, taken)

    def first_rows(self, generation: Generation, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
        """The segment and first row of each image."""
        query = select(placements).where(placements.c.generation == generation.id)
        queries = (query.where(placements.c.image.in_(chunk)) for chunk in chunked(ids))
        return {r.image: (r.segment, r.row) for q in queries for r in self.connection.execute(q)}

    def problems(self, path: str | None = None) -> list[Problem]:
        query = select(problems).order_by(problems.c.path)
        if path is not None:
            query = query.where(under(problems.c.path, path))
        return [
            Problem(row.path, row.reason, row.failed, row.stamp and Stamp(*row.stamp))
            for row in self.connection.execute(query)
        ]

    def size(self) -> int:
        query = text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(self.connection.scalar(query))

    def empty_size(self) -> int:
        """Each table and index takes a page before it holds anything."""
        query = text("SELECT count(*) * page_size FROM sqlite_master, pragma_page_size")
        return int(self.connection.scalar(query))

    def integrity_faults(self) -> list[str]:
        answers = self.connection.scalars(text("PRAGMA integrity_check(5)"))
        faults = [f"is damaged ({answer})" for answer in answers if answer != "ok"]
        return faults or checksum_faults(self.connection)


@contextmanager
def read_catalog(folder: IndexFolder) -> Iterator[Catalog]:
    folder.require_index()
    with folder.explaining_failures("read"), connect_reader(folder) as connection:
        yield Catalog(connection)
