"""Puts, relabels and deletes images by the caller's own keys."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from indexer.access.names import is_valid_key, path_of_key, spelled
from indexer.aliases import StrPath
from indexer.cores import single_threaded, worker_count
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.features.extract import extractor_for
from indexer.ingest.adding import Ingest, Tally
from indexer.ingest.jobs import stage_file
from indexer.ingest.merging import merge_packs
from indexer.ingest.run import Run
from indexer.ingest.sampling import SAMPLE_IMAGES
from indexer.ingest.update import BuildOptions, choose_settings, derive_values, new_settings
from indexer.kernels import load_kernels
from indexer.labels.changes import LabelChanges
from indexer.media.copies import bounded_copy
from indexer.media.images import Readable, held
from indexer.progress import OnProgress, silent
from indexer.sources.changes import Plan
from indexer.store.columns import PREDICTIONS
from indexer.store.damage import suspecting_damage
from indexer.store.files import IndexFolder
from indexer.store.packs import PackWriter
from indexer.store.records import KnownImage, SourceFile, Stamp
from indexer.store.schema import PREDICTORS
from indexer.store.snapshot import Snapshot
from indexer.store.staging import Staging
from indexer.store.status import retraining_advice
from indexer.store.writer import open_writer
from indexer.workers.pool import FEW_FILES, ThriftyPool

# Features are extracted while the caller goes on putting. They wait on disk, at 130 KB each.
_MOST_AHEAD = 10_000
# A commit retrains first only if that reads at most so many known images for each new one.
_KNOWN_A_NEW = 4
_COMMIT_SECONDS = 3.0  # A server stops retraining for every change, and must lose little by that.


@dataclass(frozen=True)
class CommitReport:
    added: int
    updated: int  # A key that was put again with the same bytes is not.
    removed: int
    retrained: bool
    notes: list[str]


class KeyedWriter:
    """Holds the index's one lock until it is closed. Safe to share between threads."""

    def __init__(
        self,
        folder: IndexFolder,
        options: BuildOptions,
        progress: OnProgress,
        retrains_up_to: int = SAMPLE_IMAGES,
    ) -> None:
        """A larger index than `retrains_up_to` would keep a small commit waiting too long."""
        settings, workers = new_settings(options), worker_count(options.workers)
        folder.require_ours()
        if not folder.holds_index():  # If the model cannot be had, nothing is written.
            extractor_for(settings, options.model_dir).embedding.load()
        self._lock, self._is_open = threading.RLock(), True
        self._model_dir, self._retrains_up_to = options.model_dir, retrains_up_to
        with ExitStack() as stack:
            writer = self._writer = stack.enter_context(open_writer(folder, settings, options.wait))
            catalog = self._catalog = writer.catalog
            choose_settings(catalog, options, folder)
            writer.require_intact()
            writer.commit()  # Or a rollback would undo the upgrade of an earlier format.
            self._extractor = extractor_for(catalog.feature_settings(), options.model_dir)
            self._staging = Staging(folder.staging, catalog.feature_settings(), catalog.detail())
            self._pool = stack.enter_context(closing(ThriftyPool(workers, options.timeout)))
            self._packs = stack.enter_context(closing(PackWriter(folder)))
            self._run = Run(writer, self._pool, workers, progress, _COMMIT_SECONDS)
            if not (catalog.generation() or catalog.generation(False) or catalog.image_count()):
                Ingest(self._run, self._extractor.embedding).begin_empty(self._extractor)
            self._ahead: dict[SourceFile, Future[object]] = {}
            self._begin()
            self._release = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *rest: object) -> None:
        self.close(commit=kind is None)

    def __contains__(self, key: str) -> bool:
        with self._working():
            return (path := path_of_key(key)) in self._puts or self._stored(path) is not None

    def put(self, key: str, image: Readable, labels: Mapping[str, object] | None = None) -> None:
        """Add an image, or replace the one with that key, which keeps its id.

        The `labels` take the place of all that it had. With None, it keeps those.
        """
        path = path_of_key(key)
        try:
            copy = bounded_copy(held(image))
        except ImageError as error:
            raise ImageError(f"Cannot read the image for {key!r}: {error}.") from error
        with self._working():
            if labels is not None:
                self._labels.note(path, labels, replaces_all=True)
            self._puts.pop(path, None)
            known = self._stored(path)
            if known and known.file.place and known.digest == copy.original.digest:
                return
            try:
                place = self._packs.add(copy.data, copy.suffix, copy.original)
            except BaseException:  # The pack may now end in half a copy.
                self.close(commit=False)
                raise
            stamp = Stamp(copy.original_bytes, time.time_ns(), place.checksum)
            self._puts[path] = file = SourceFile(path, stamp, place=place)
            self._extract_ahead(file)

    def set_labels(self, image: StrPath, labels: Mapping[str, object]) -> None:
        """Change some labels of the image with that key or path. None removes one."""
        with self._working():
            self._labels.note(self._path_named(image), labels, replaces_all=False)

    def delete(self, key: str) -> bool:
        """Forget an image, its copy and its labels. False if there was none with that key."""
        path = path_of_key(key)
        with self._working():
            was_put, known = self._puts.pop(path, None), self._stored(path)
            if not (was_put or known) and self._catalog.image_named(key):
                raise InputError(
                    f"{key} is an image's path, not a key. Give its key, or use lookalike.remove."
                )
            self._labels.by_path.pop(path, None)
            if known:
                self._catalog.delete_images([known.id])
                self._catalog.clear_problems([path])
                self._removed += 1
            return bool(was_put or known)

    def commit(self) -> CommitReport:
        """Make all changes so far searchable, together. If that fails, all are undone."""
        with self._working(), single_threaded():
            try:
                return self._commit()
            except BaseException:
                self.rollback()
                raise

    def rollback(self) -> None:
        """Undo all changes since the last commit."""
        with self._working():
            self._stop_extracting()
            self._packs.close()
            self._writer.roll_back()
            for file in self._puts.values():
                self._staging.discard(file)
            self._begin()

    def close(self, commit: bool = True) -> None:
        """Commit, or else undo, and let the next writer in."""
        with self._lock:
            if not self._is_open:
                return
            try:
                self.commit() if commit else self.rollback()
            finally:
                self._is_open = False
                self._release()

    def _begin(self) -> None:
        self._puts: dict[str, SourceFile] = {}
        self._labels, self._removed = LabelChanges(self._catalog.labels), 0

    @contextmanager
    def _working(self) -> Iterator[None]:
        folder = self._writer.folder
        with self._lock, suspecting_damage(folder), folder.explaining_failures("write"):
            if not self._is_open:
                raise InputError("This writer is closed. Open another with lookalike.writer().")
            yield

    def _stored(self, path: str) -> KnownImage | None:
        return next(iter(list(self._catalog.images_with("path", [path]))), None)

    def _path_named(self, image: StrPath) -> str:
        """A key comes before a path."""
        if isinstance(image, str) and is_valid_key(image):
            for path in (path_of_key(image), image):
                if path in self._puts or self._stored(path):
                    return path
        if known := self._catalog.image_named(spelled(image)):
            return known.file.path
        raise InputError(
            f"The index has no image with the key or path {str(image)!r}. Put it first."
        )

    def _extract_ahead(self, file: SourceFile) -> None:
        if len(self._puts) > FEW_FILES and len(self._ahead) < _MOST_AHEAD:
            if not self._ahead:
                self._extractor.embedding.load()  # Fetched here, so that the workers find it.
            for each in [file] if self._ahead else self._puts.values():
                self._ahead[each] = self._pool.submit(partial(stage_file, self._staging), each)

    def _stop_extracting(self) -> None:
        """What has not begun is left to the commit, which reports its progress."""
        wait([future for future in reversed(self._ahead.values()) if not future.cancel()])
        self._ahead = {}

    def _commit(self) -> CommitReport:
        writer, catalog, run = self._writer, self._catalog, self._run
        self._stop_extracting()
        plan, known = Plan(), {image.file.path for image in catalog.images_with("path", self._puts)}
        for path, file in self._puts.items():
            (plan.changed if path in known else plan.new).append(file)
        count = catalog.image_count()
        with writer.as_one_commit():
            catalog.add_packs(self._packs.finish())
            catalog.clear_problems(known)
            ingest = Ingest(
                replace(run, commit_seconds=None), self._extractor.embedding, merges=False
            )
            tally = ingest.apply(plan, may_retrain=count <= _KNOWN_A_NEW * len(self._puts))
            for problem in tally.problems.values():
                raise ImageError(f"Cannot read {problem.path}: {problem.reason}.")
            self._enter_labels()
        removed = self._removed
        self._begin()

        later = self._keep_up(may_retrain=count <= self._retrains_up_to)
        retrained, notes = tally.retrained or later.retrained, [*tally.notes, *later.notes]
        return CommitReport(tally.added, tally.updated, removed, retrained, notes)

    def _keep_up(self, may_retrain: bool) -> Tally:
        """The changes are committed by now, so a failure is only noted. The next commit goes on."""
        run, tally = self._run, Tally()
        try:
            with run.writer.folder.explaining_failures("write"):
                tally = Ingest(run, self._extractor.embedding).apply(Plan(), may_retrain)
                merge_packs(run.writer, run.progress)
                tally.notes += derive_values(run, self._model_dir)
                run.writer.commit()
        except LookalikeError as error:
            run.writer.roll_back()
            tally.notes.append(
                f"The changes are committed, but the upkeep after them failed. {error}"
            )
        tally.notes += retraining_advice(self._catalog)
        return tally

    def _enter_labels(self) -> None:
        catalog, changes = self._catalog, self._labels
        id_of = {i.file.path: i.id for i in catalog.images_with("path", changes.by_path)}
        changes.enter(id_of)
        if id_of and catalog.setting(PREDICTORS):  # Predictions take given labels into account.
            with closing(Snapshot.open(self._writer.folder)) as snapshot:
                chunks = [chunk for chunk in catalog.chunks() if chunk.column == PREDICTIONS]
                self._writer.forget_values(snapshot, chunks, list(id_of.values()))


def get_ready(folder: IndexFolder, options: BuildOptions) -> None:
    """Create the index if need be, and load now what the first put would wait for."""
    writer = KeyedWriter(folder, options, silent)
    writer.close(commit=False)
    writer._extractor.embedding.load()
    load_kernels()


def retrain_if_due(folder: IndexFolder, options: BuildOptions, progress: OnProgress) -> list[str]:
    """It goes on from where it was stopped, and returns notes on what it could not do."""
    writer = KeyedWriter(folder, options, progress, retrains_up_to=sys.maxsize)
    try:
        return writer.commit().notes
    finally:
        writer.close(commit=False)
