"""Reads files into the index, training a new generation whenever one is due."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse, islice
from typing import TypeGuard

import numpy as np

from indexer.access.remote import NO_ANSWER
from indexer.aliases import T
from indexer.encoding.encoder import EncodedFile, Encoder
from indexer.encoding.train.encoder import train_encoder, train_local
from indexer.errors import SourceOfflineError
from indexer.features.embeddings import Embedding
from indexer.features.extract import FeatureExtractor
from indexer.ingest import sampling
from indexer.ingest.jobs import Staged, encode_file, stage_file
from indexer.ingest.merging import merge_segments
from indexer.ingest.rereading import reread
from indexer.ingest.run import Run, in_batches, in_reading_order
from indexer.ingest.sampling import Sample
from indexer.media.parts import Contents, Part, PartKind, Picture
from indexer.progress import Progress, counting
from indexer.sources.changes import Plan
from indexer.sources.presence import is_as_indexed
from indexer.store.records import Generation, KnownImage, Problem, SourceFile
from indexer.store.schema import REPAIRING
from indexer.store.staging import Staging
from indexer.workers.pool import Job

COMMIT_ROWS = 2000


@dataclass
class Tally:
    added: int = 0
    updated: int = 0
    dropped: int = 0  # indexed once, but no longer an image that can be read
    problems: dict[str, Problem] = field(default_factory=dict)
    retrained: bool = False
    notes: list[str] = field(default_factory=list)


class Ingest:
    def __init__(self, run: Run, embedding: Embedding, merges: bool = True) -> None:
        self._merges, self._commit_seconds = merges, run.commit_seconds
        self.writer, self.pool, self.progress = run.writer, run.pool, run.progress
        self._catalog, self.threads, self.embedding = run.writer.catalog, run.threads, embedding
        settings, detail = self._catalog.feature_settings(), self._catalog.detail()
        self._staging = Staging(self.writer.folder.staging, settings, detail)
        self._tally = Tally()
        self._plan = Plan()

    def begin_empty(self, extractor: FeatureExtractor) -> None:
        """Make an index with no images searchable. Its first image outgrows this encoder."""
        part = Part(PartKind.STILL, 0, (1, 1), (0, 0, 1, 1))
        blank = extractor.of_picture(Picture(np.zeros((1, 1, 3), np.uint8), part))
        local = train_local([blank], lambda own: own, 1, extractor.settings, map)
        encoder = train_encoder(local, [blank], lambda own: own, extractor.settings, map)
        outgrown_at = self._catalog.images_ever_added() + 1
        self._catalog.activate(self.writer.add_generation(encoder, outgrown_at))
        self.writer.commit()

    def apply(self, plan: Plan, may_retrain: bool = True) -> Tally:
        """Bring known images up to date, retrain if due, and only then read the new ones."""
        self._plan = plan
        if active := self._catalog.generation():
            self._add(active, plan.changed)
        new = sampling.in_sample_order(plan.new if active else plan.new + plan.changed)
        active = self._catalog.generation()
        is_due = active and (self._outgrown(active, new) or self._catalog.generation(active=False))
        if active is None or (is_due and may_retrain):
            self._next_generation(new, serving=active is not None)
        if active := self._catalog.generation():
            self._add(active, [file for file in new if file.path not in self._tally.problems])
            if self._catalog.setting(REPAIRING) and may_retrain:
                self._restore(active)
            if self._merges:
                merge_segments(self.writer, active, self.progress)
        if is_due and not may_retrain:  # A retraining that was stopped still needs its sample.
            for file in (*plan.new, *plan.changed):
                self._staging.discard(file)
        else:
            self._staging.clear()
        return self._tally

    def _outgrown(self, generation: Generation, new: list[SourceFile]) -> bool:
        coming = sum(file.path not in self._plan.failed_before for file in new)
        return self._catalog.images_ever_added() + coming >= generation.outgrown_at

    def _next_generation(self, new: list[SourceFile], serving: bool) -> None:
        """Encode the known images with a new encoder; the old one serves until that is done."""
        catalog = self._catalog
        pending = catalog.generation(active=False)
        known = catalog.unplaced_images(pending) if pending else list(catalog.all_images())
        if serving and (away := self._first_offline(known)):
            return self._postpone(away)
        if pending is None or self._outgrown(pending, new):
            known = list(catalog.all_images())
            pending = self._train([image.file for image in known], new)
        if pending is not None:
            self._encode_again(pending, known)
            if serving and (left := catalog.unplaced_images(pending)):
                return self._postpone(left[0])
            catalog.activate(pending)
            self.writer.commit()
            self._tally.retrained = serving and bool(known)
        return None

    def _first_offline(self, known: list[KnownImage]) -> KnownImage | None:
        """Of the members of an archive, one speaks for all."""
        unseen = {i.file.holder: i for i in known if i.file.path not in self._plan.present}
        return next(filterfalse(is_as_indexed, unseen.values()), None)

    def _postpone(self, image: KnownImage) -> None:
        self._tally.notes.append(
            f"The index has outgrown its vocabulary, but retraining waits because "
            f"{image.file.path} is offline, changed or unreadable. Index its folder, or remove it."
        )

    def _train(self, known: list[SourceFile], new: list[SourceFile]) -> Generation | None:
        files = sampling.in_sample_order({file.path: file for file in (*known, *new)}.values())
        sample = Sample(self._staging, self.writer.folder, len(files))
        if (encoder := self._trained_on(sample, files, {file.path for file in new})) is None:
            return None
        coming = sum(file.path not in self._tally.problems for file in new)
        room = sample.room_to_grow()
        if superseded := self._catalog.generation(active=False):
            self._catalog.drop_generation(superseded)
        outgrown_at = self._catalog.images_ever_added() + coming + room
        generation = self.writer.add_generation(encoder, outgrown_at)
        self.writer.commit()
        return generation

    def _trained_on(self, sample: Sample, files: list[SourceFile], new: set[str]) -> Encoder | None:
        """Extract the sample and train. The next file in line replaces a bad one."""
        early = sampling.early_files(files[: sample.wanted])
        waiting = filterfalse(set(early).__contains__, files)
        threads = ThreadPoolExecutor(self.threads + 1)  # One of them mostly waits for the others.
        try:
            self._stage(sample, early, new)
            is_ample = len(sample.staged) >= sampling.FEWEST_EARLY
            training = threads.submit(sample.local_training(threads.map)) if is_ample else None
            while batch := list(islice(waiting, sample.wanted - len(sample.staged))):
                self._stage(sample, batch, new)
            if not sample.staged:
                return None
            self.progress(Progress("Training the vocabulary"))
            local = training.result() if training else sample.local_training(threads.map)()
            return sample.encoder(local, threads.map)
        finally:
            threads.shutdown(cancel_futures=True)

    def _stage(self, sample: Sample, files: list[SourceFile], new: set[str]) -> None:
        self.embedding.load()
        sample.tried += len(files)
        for outcomes in self.pool.run(
            partial(stage_file, self._staging, parts=sample.parts_a_file), in_reading_order(files)
        ):
            for file, outcome in outcomes:
                if isinstance(outcome, Staged):
                    sample.staged[file] = outcome
                elif file.path in new and not _is_unanswered(outcome):
                    self._record([outcome])
                    self.writer.commit()
            _require_answers(outcome for _, outcome in outcomes)
            self.progress(Progress("Extracting features", len(sample.staged), sample.wanted))

    def _add(self, generation: Generation, files: list[SourceFile]) -> None:
        outcomes = self.pool.run(self._job(generation), in_reading_order(files))
        for batch in self._batches(outcomes, "Indexing", len(files)):
            self._record([outcome for _, outcome in batch if isinstance(outcome, Problem)])
            encoded = [(file, o) for file, o in batch if isinstance(o, Contents)]
            replaced = list(self._catalog.images_with("path", (file.path for file, _ in encoded)))
            self._catalog.mark_current([image.id for image in replaced])
            self._commit(generation, encoded)
            self._tally.updated += len(replaced)
            self._tally.added += len(encoded) - len(replaced)
            _require_answers(outcome for _, outcome in batch)

    def _encode_again(self, generation: Generation, known: Sequence[KnownImage]) -> None:
        outcomes = reread(self.pool, self._job(generation), known)
        for batch in self._batches(outcomes, "Re-indexing", len(known)):
            self._commit(generation, [(i.file, o) for i, o in batch if isinstance(o, Contents)])

    def _restore(self, generation: Generation) -> None:
        self._encode_again(generation, self._catalog.unplaced_images(generation))
        left = self._catalog.unplaced_images(generation)
        self._catalog.set_setting(REPAIRING, bool(left))
        self.writer.commit()
        if left:
            self._tally.notes.append(
                f"{len(left)} images, such as {left[0].file.path}, are offline and cannot be "
                "found by a search until they are connected and indexed again."
            )

    def _job(self, generation: Generation) -> Job[EncodedFile]:
        return partial(encode_file, self._staging, self.writer.folder.path, generation.encoder)

    def _batches(
        self, outcomes: Iterable[list[tuple[T, EncodedFile | Problem]]], stage: str, total: int
    ) -> Iterator[list[tuple[T, EncodedFile | Problem]]]:
        if total:
            self.embedding.load()  # Fetched here, once, so that the workers find it cached.
        arrivals = counting(outcomes, self.progress, stage, total, len)
        return in_batches(
            arrivals, COMMIT_ROWS, lambda each: _rows_of(each[1]), self._commit_seconds
        )

    def _commit(self, generation: Generation, files: list[tuple[SourceFile, EncodedFile]]) -> None:
        if files:
            self.writer.add_images(generation, sorted(files, key=lambda each: each[0].path))
        self.writer.commit()
        for file, contents in files:
            if len(contents.parts) > 1:
                self._staging.journal(file, generation.encoder).discard()
            if contents.unread:
                self._tally.notes.append(
                    f"{file.path} was indexed without {len(contents.unread):,} of its pages, from "
                    f"page {contents.unread[0]}, which cannot be read. Fetch or export it again."
                )
        if self._merges:
            merge_segments(self.writer, generation, self.progress)

    def _record(self, problems: list[Problem]) -> None:
        """Note failures. An image leaves the index if its file has changed into a bad one."""
        self._tally.problems.update((problem.path, problem) for problem in problems)
        self._catalog.add_problems(problems)
        bad = {problem.path: problem.stamp for problem in problems if problem.stamp}
        known = self._catalog.images_with("path", bad)
        stale = [image.id for image in known if image.file.stamp != bad[image.file.path]]
        self._catalog.delete_images(stale, unreadable=True)
        self._tally.dropped += len(stale)


def _is_unanswered(outcome: object) -> TypeGuard[Problem]:
    return isinstance(outcome, Problem) and outcome.reason.startswith(NO_ANSWER)


def _rows_of(outcome: EncodedFile | Problem) -> int:
    """An outage ends its batch, so that what came before it is committed."""
    return COMMIT_ROWS if _is_unanswered(outcome) else len(getattr(outcome, "parts", ()))


def _require_answers(outcomes: Iterable[object]) -> None:
    """Or all the other objects of a store that is down would each be tried, and fail."""
    for problem in filter(_is_unanswered, outcomes):
        raise SourceOfflineError(
            f"Cannot read {problem.path}: {problem.reason.rpartition(';')[0]}. Run the command "
            "again when it is back; nothing that was committed is lost."
        )
