"""Changes to the catalog. They take effect together, when the writer commits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Executable, bindparam, delete, insert, select, update

from indexer.access.files import Packed
from indexer.access.names import PathSet
from indexer.media.parts import FileFacts
from indexer.media.video import is_video
from indexer.settings import FeatureSettings
from indexer.store import schema
from indexer.store.catalog import IS_LARGE, Catalog, under
from indexer.store.columns import PREDICTIONS, TEXT_VECTORS
from indexer.store.database import chunked
from indexer.store.detectors import DetectorRecord
from indexer.store.files import StoredFile
from indexer.store.places import place_columns
from indexer.store.records import (
    ArchiveRecord,
    ChunkRecord,
    Generation,
    InArchive,
    KnownImage,
    Problem,
    SegmentFiles,
    SegmentRecord,
    SourceFile,
)
from indexer.store.retired import COPY, PATH, RetiredLabels
from indexer.store.schema import (
    archives,
    generations,
    images,
    placements,
    problems,
    segments,
    tombstones,
)

_UPDATE_IMAGE = update(images).where(images.c.id == bindparam("image_id"))


class EditableCatalog(Catalog):
    @property
    def retired(self) -> RetiredLabels:
        return RetiredLabels(self.connection)

    def set_setting(self, name: str, value: object) -> None:
        statement = insert(schema.settings).prefix_with("OR REPLACE")
        self.connection.execute(statement.values(name=name, value=value))

    def set_feature_settings(self, settings: FeatureSettings) -> None:
        self.set_setting(schema.FEATURES, schema.feature_setting(settings))

    def add_sources(self, paths: Iterable[str]) -> None:
        rows = [{"path": path} for path in set(paths) - set(self.sources())]
        self._for_each(insert(schema.sources), rows)

    def forget_sources(self, path: str) -> None:
        self.connection.execute(delete(schema.sources).where(under(schema.sources.c.path, path)))
        self.remember_archives([path], ())

    def remember_archives(self, roots: Iterable[str], records: Iterable[ArchiveRecord]) -> None:
        """In place of those at or under the roots."""
        inside = PathSet(roots)
        for chunk in chunked([path for path in self.archives() if path in inside]):
            self.connection.execute(delete(archives).where(archives.c.path.in_(chunk)))
        self._for_each(insert(archives), [record._asdict() for record in records])

    def forget_archives_with_failures(self) -> None:
        """They are then listed again, and so their failed members can be read again."""
        failed = PathSet(self.archives()).around_any(p.path for p in self.problems() if p.failed)
        for chunk in chunked(list(failed)):
            chosen = archives.c.path.in_(chunk)
            self.connection.execute(update(archives).where(chosen).values(entries=-1))

    def add_problems(self, found: Iterable[Problem]) -> None:
        self._for_each(insert(problems).prefix_with("OR REPLACE"), list(map(vars, found)))

    def forget_problems(self, path: str) -> None:
        self.connection.execute(delete(problems).where(under(problems.c.path, path)))

    def clear_problems(self, paths: Iterable[str]) -> None:
        for chunk in chunked(list(paths)):
            self.connection.execute(delete(problems).where(problems.c.path.in_(chunk)))

    def store_images(self, read: Sequence[tuple[SourceFile, FileFacts]]) -> list[int]:
        """Enter images and return their ids. One whose path is known keeps its id."""
        known = {i.file.path: i for i in self.images_with("path", (file.path for file, _ in read))}
        next_id = self.images_ever_added() + 1
        new: list[dict[str, Any]] = []
        ids, old, stale = [], [], []
        for file, facts in read:
            width, height = facts.size
            row = {"digest": facts.digest, "width": width, "height": height, "taken": facts.taken}
            if image := known.get(file.path):
                ids.append(image.id)
                old.append({"image_id": image.id, **row, **_file_columns(file)})
                if image.digest != facts.digest:
                    stale.append(image.id)
            else:
                ids.append(next_id + len(new))
                new.append({"id": ids[-1], **row, **_file_columns(file)})
        self._bury(stale)
        if stale:  # New content wears an encoder out as a new image does.
            worn = generations.c.outgrown_at - len(stale)
            self.connection.execute(update(generations).values(outgrown_at=worn))
        self._for_each(insert(images), new)
        self._for_each(_UPDATE_IMAGE, old)
        self.set_places({id_: file.place for id_, (file, _) in zip(ids, read, strict=True)})
        self.retired.return_to_own_paths()
        return ids

    def repoint_images(self, files: Mapping[int, SourceFile]) -> None:
        """Give images a new path or stamp, leaving their features as they are."""
        # Through paths that no file can have, because two images may be swapping names.
        self._for_each(_UPDATE_IMAGE, [{"image_id": id_, "path": f"\0{id_}"} for id_ in files])
        rows = [{"image_id": id_, **_file_columns(file)} for id_, file in files.items()]
        self._for_each(_UPDATE_IMAGE, rows)
        self.set_places({id_: file.place for id_, file in files.items()})

    def set_places(self, by_image: Mapping[int, InArchive | Packed | None]) -> None:
        for chunk in chunked(list(by_image)):
            self.connection.execute(delete(schema.places).where(schema.places.c.image.in_(chunk)))
        rows = [{"image": id_, **place_columns(at)} for id_, at in by_image.items() if at]
        self._for_each(insert(schema.places), rows)

    def add_packs(self, files: Iterable[StoredFile]) -> None:
        self._add_files(files)

    def drop_packs(self, files: Iterable[StoredFile]) -> None:
        """Unlist packs in which no image has its place any more."""
        self._drop_files(files)

    def hand_over_labels(self) -> None:
        """Give the labels of images that have left to those that they now belong to."""
        self.retired.hand_over(self.setting(schema.HANDED_OVER) or 0)
        self.set_setting(schema.HANDED_OVER, self.images_ever_added())

    def outdated_images(self) -> Iterator[KnownImage]:
        return self._images(images.c.id.in_(select(schema.outdated.c.image)))

    def set_detail(self, detail: str) -> None:
        """Every image that could have tiles is then outdated. Later pages may be the large ones."""
        if detail != self.setting(schema.DETAIL):
            self.set_setting(schema.DETAIL, detail)
            has_parts = images.c.id.in_(select(placements.c.image).where(placements.c.span > 1))
            chosen = self._images(IS_LARGE | has_parts)
            rows = [{"image": image.id} for image in chosen if not is_video(image.file.source)]
            self._for_each(insert(schema.outdated).prefix_with("OR IGNORE"), rows)

    def mark_current(self, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            chosen = schema.outdated.c.image.in_(chunk)
            self.connection.execute(delete(schema.outdated).where(chosen))

    def set_dates(self, dates: Mapping[int, str | None]) -> None:
        self._for_each(_UPDATE_IMAGE, [{"image_id": i, "taken": at} for i, at in dates.items()])

    def forget_derived(self, ids: Sequence[int]) -> None:
        """Drop the scans of these images, and their rows in a generation that is being built."""
        if pending := self.generation(active=False):
            self._bury(ids, pending)
        for chunk in chunked(ids):
            self.connection.execute(delete(schema.scans).where(schema.scans.c.image.in_(chunk)))

    def delete_images(self, ids: Sequence[int], unreadable: bool = False) -> None:
        """An `unreadable` image's file is still there, and may only be half written."""
        self._bury(ids)
        self.forget_derived(ids)
        self.mark_current(ids)
        self.retired.retire(ids, PATH if unreadable else COPY)
        self.set_places(dict.fromkeys(ids))
        for chunk in chunked(ids):
            self.connection.execute(delete(images).where(images.c.id.in_(chunk)))

    def add_generation(self, encoder: StoredFile, words: int, outgrown_at: int) -> Generation:
        self._add_files([encoder])
        row = {"active": False, "encoder": encoder.name, "words": words, "outgrown_at": outgrown_at}
        result = self.connection.execute(insert(generations).values(row))
        return Generation(result.lastrowid, encoder, words, outgrown_at)

    def activate(self, generation: Generation) -> None:
        if old := self.generation():
            self.drop_generation(old)
        chosen = generations.c.id == generation.id
        self.connection.execute(update(generations).where(chosen).values(active=True))

    def drop_generation(self, generation: Generation) -> None:
        self.drop_segments(self.segments(generation))
        self.connection.execute(delete(placements).where(placements.c.generation == generation.id))
        self.connection.execute(delete(generations).where(generations.c.id == generation.id))
        self._drop_files([generation.encoder])

    def add_segment(self, generation: Generation, files: SegmentFiles, ids: Sequence[int]) -> None:
        """List a segment, and make it the place of these images. `ids` has one for each row."""
        self._add_files(files)
        row = {"rows": len(ids), "arrays": files.arrays.name, "postings": files.postings.name}
        result = self.connection.execute(insert(segments).values(generation=generation.id, **row))
        distinct, firsts, spans = (
            part.tolist() for part in np.unique(ids, return_index=True, return_counts=True)
        )
        self._bury(distinct, generation)
        place = {"generation": generation.id, "segment": result.lastrowid}
        rows = [
            {"image": id_, "row": row, "span": span, **place}
            for id_, row, span in zip(distinct, firsts, spans, strict=True)
        ]
        self._for_each(insert(placements), rows)

    def drop_segments(self, records: Iterable[SegmentRecord]) -> None:
        """Unlist segments whose images have no place in them any more."""
        for record in records:
            self.connection.execute(delete(tombstones).where(tombstones.c.segment == record.id))
            self.connection.execute(delete(segments).where(segments.c.id == record.id))
            self._drop_files(record.files)

    def abandon_segment(self, record: SegmentRecord) -> None:
        """Unlist a damaged segment. Its images stay, and wait to be encoded again."""
        self.connection.execute(delete(placements).where(placements.c.segment == record.id))
        self.drop_segments([record])

    def set_predictors(self, file: StoredFile | None) -> None:
        """Replace the label predictors, and drop what the old ones predicted."""
        self.drop_chunks(chunk for chunk in self.chunks() if chunk.column == PREDICTIONS)
        self._drop_files(filter(None, [self.predictors_file()]))
        self._add_files(filter(None, [file]))
        self.set_setting(schema.PREDICTORS, file.name if file else "")

    def add_detector(self, name: str, file: StoredFile) -> None:
        self._add_files([file])
        self.connection.execute(insert(schema.detectors).values(name=name, file=file.name))

    def drop_detector(self, record: DetectorRecord) -> None:
        self._drop_files([self.files()[record.file]])
        self.connection.execute(delete(schema.scans).filter_by(detector=record.name))
        self.connection.execute(delete(schema.detectors).filter_by(name=record.name))

    def set_text_search(self, wanted: bool) -> None:
        self.set_setting(schema.TEXT_SEARCH, wanted)
        if not wanted:
            self.drop_chunks(chunk for chunk in self.chunks() if chunk.column == TEXT_VECTORS)

    def add_chunk(self, chunk: ChunkRecord) -> None:
        self._add_files([chunk.file])
        row = {"file": chunk.file.name, "column": chunk.column, "rows": chunk.rows}
        self.connection.execute(insert(schema.chunks).values(row))

    def drop_chunks(self, records: Iterable[ChunkRecord]) -> None:
        for chunk in records:
            named = schema.chunks.c.file == chunk.file.name
            self.connection.execute(delete(schema.chunks).where(named))
            self._drop_files([chunk.file])

    def _bury(self, ids: Sequence[int], generation: Generation | None = None) -> None:
        for chunk in chunked(ids):
            chosen: list[ColumnElement[bool]] = [placements.c.image.in_(chunk)]
            if generation:
                chosen.append(placements.c.generation == generation.id)
            places = select(placements.c.segment, placements.c.row).where(*chosen)
            self.connection.execute(insert(tombstones).from_select(["segment", "row"], places))
            spans = select(*placements.c["segment", "row", "span"]).where(placements.c.span > 1)
            others = [
                {"segment": segment, "row": row}
                for segment, first, span in self.connection.execute(spans.where(*chosen))
                for row in range(first + 1, first + span)
            ]
            self._for_each(insert(tombstones), others)
            self.connection.execute(delete(placements).where(*chosen))

    def _add_files(self, files: Iterable[StoredFile]) -> None:
        rows = [dict(zip(schema.files.c.keys(), astuple(file), strict=True)) for file in files]
        self._for_each(insert(schema.files), rows)

    def _drop_files(self, files: Iterable[StoredFile]) -> None:
        names = [file.name for file in files]
        self.connection.execute(delete(schema.files).where(schema.files.c.name.in_(names)))

    def _for_each(self, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)


def _file_columns(file: SourceFile) -> dict[str, Any]:
    size, modified, changed = file.stamp
    names = {"path": file.path, "target": file.target}
    return {**names, "bytes": size, "modified": modified, "changed": changed}
