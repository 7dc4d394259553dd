"""Reads files into the index, training a new generation whenever one is due."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from indexer.encoding.encoder import Encoded
from indexer.encoding.train import encoder as training
from indexer.features.embeddings.dinov2 import load_embedder
from indexer.features.embeddings.pretrained import ModelDir
from indexer.features.extract import ImageFeatures
from indexer.ingest.jobs import EncodeJob, Staged, StageJob
from indexer.ingest.merging import merge_segments
from indexer.progress import Progress, ProgressCallback
from indexer.sources.changes import Plan, is_as_indexed
from indexer.store.records import Generation, KnownImage, Problem, SourceFile
from indexer.store.schema import REPAIRING
from indexer.store.segment import rows_of
from indexer.store.staging import Staging
from indexer.store.writer import Writer
from indexer.workers.pool import Pool

COMMIT_SECONDS = 30.0
COMMIT_IMAGES = 2000

Outcomes = list[tuple[SourceFile, Encoded | Problem]]


@dataclass
class Tally:
    added: int = 0
    updated: int = 0
    dropped: int = 0  # indexed once, but no longer an image that can be read
    problems: dict[str, Problem] = field(default_factory=dict)
    retrained: bool = False
    notes: list[str] = field(default_factory=list)


@dataclass
class Ingest:
    writer: Writer
    pool: Pool
    threads: int
    model_dir: ModelDir
    progress: ProgressCallback

    def __post_init__(self) -> None:
        self._catalog = self.writer.catalog
        self._staging = Staging(self.writer.folder.staging, self._catalog.feature_settings())
        self._tally = Tally()
        self._failed_before: set[str] = set()
        self._model_ready = False

    def run(self, plan: Plan) -> Tally:
        """Bring known images up to date, retrain if due, and only then read the new ones."""
        self._failed_before = plan.failed_before
        if active := self._catalog.generation():
            self._add(active, plan.changed)
        new = training.in_sample_order(plan.new if active else plan.new + plan.changed)
        active = self._catalog.generation()
        if active is None or self._outgrown(active, new) or self._catalog.generation(active=False):
            self._next_generation(new, serving=active is not None)
        if active := self._catalog.generation():
            self._add(active, [file for file in new if file.path not in self._tally.problems])
            if self._catalog.setting(REPAIRING):
                self._restore(active)
            merge_segments(self.writer, active, self.progress)
        self._staging.clear()
        return self._tally

    def _outgrown(self, generation: Generation, new: list[SourceFile]) -> bool:
        coming = sum(file.path not in self._failed_before for file in new)
        return self._catalog.images_ever_added() + coming >= generation.outgrown_at

    def _next_generation(self, new: list[SourceFile], serving: bool) -> None:
        """Encode the known images with a new model; the old one serves until that is done."""
        catalog = self._catalog
        pending = catalog.generation(active=False)
        known = catalog.unplaced_images(pending) if pending else list(catalog.all_images())
        if serving and (away := next((i for i in known if not is_as_indexed(i)), None)):
            return self._postpone(away)
        if pending is None or self._outgrown(pending, new):
            known = list(catalog.all_images())
            pending = self._train([image.file for image in known], new)
        if pending is None:
            return None
        self._encode_again(pending, known)
        if serving and (left := catalog.unplaced_images(pending)):
            return self._postpone(left[0])
        catalog.activate(pending)
        self.writer.commit()
        self._tally.retrained = serving
        return None

    def _postpone(self, image: KnownImage) -> None:
        self._tally.notes.append(
            f"The index has outgrown its vocabulary, but retraining waits because "
            f"{image.file.path} is offline, changed or unreadable. Index its folder, or remove it."
        )

    def _train(self, known: list[SourceFile], new: list[SourceFile]) -> Generation | None:
        files = {file.path: file for file in (*known, *new)}
        sample, tried = self._stage(list(files.values()), {file.path for file in new})
        if not sample:
            return None
        self.progress(Progress("Training the vocabulary"))
        keypoints = [staged.keypoints for staged in sample.values()]
        images = round(len(files) * len(sample) / tried)
        ordered = sorted(sample, key=lambda file: sample[file].digest)
        model = training.train_model(
            [(file, part) for file in ordered for part in range(sample[file].parts)],
            self._staged,
            training.vocabulary_size(images * sum(keypoints) / len(sample)),
            self._staging.settings,
            self.threads,
        )
        coming = sum(file.path not in self._tally.problems for file in new)
        room = training.room_to_grow(images, sum(map(bool, keypoints)) / len(sample))
        if superseded := self._catalog.generation(active=False):
            self._catalog.drop_generation(superseded)
        outgrown_at = self._catalog.images_ever_added() + coming + room
        generation = self.writer.add_generation(model, outgrown_at)
        self.writer.commit()
        return generation

    def _stage(
        self, files: list[SourceFile], new: set[str]
    ) -> tuple[dict[SourceFile, Staged], int]:
        """Extract the sample, and count the files tried. The next in line replaces a bad one."""
        waiting = iter(training.in_sample_order(files))
        wanted = min(training.SAMPLE_IMAGES, len(files))
        sample: dict[SourceFile, Staged] = {}
        tried = 0
        while batch := list(islice(waiting, wanted - len(sample))):
            self._prepare_model()
            tried += len(batch)
            for outcomes in self.pool.run(StageJob(self._staging), batch):
                for file, outcome in outcomes:
                    if isinstance(outcome, Staged):
                        sample[file] = outcome
                    elif file.path in new:
                        self._record([outcome])
                        self.writer.commit()
                self.progress(Progress("Extracting features", len(sample), wanted))
        return sample, tried

    def _staged(self, item: tuple[SourceFile, int]) -> ImageFeatures:
        if features := self._staging.load(*item):
            return features
        raise self.writer.folder.failure("write", "its staging folder was changed during the build")

    def _add(self, generation: Generation, files: list[SourceFile]) -> None:
        for outcomes in self._encode(generation, files, "Indexing"):
            self._record([outcome for _, outcome in outcomes if isinstance(outcome, Problem)])
            encoded = [(file, o) for file, o in outcomes if isinstance(o, Encoded)]
            replaced = list(self._catalog.images_with("path", (file.path for file, _ in encoded)))
            self._commit(generation, encoded)
            self._tally.updated += len(replaced)
            self._tally.added += len(encoded) - len(replaced)

    def _encode_again(self, generation: Generation, known: Sequence[KnownImage]) -> None:
        """Encode images that are in the catalog already, provided that they are still the same."""
        digest_of = {image.file.path: image.digest for image in known}
        for outcomes in self._encode(generation, [image.file for image in known], "Re-indexing"):
            encoded = [
                (file, outcome)
                for file, outcome in outcomes
                if isinstance(outcome, Encoded) and outcome.facts.digest == digest_of[file.path]
            ]
            self._commit(generation, encoded)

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

    def _encode(
        self, generation: Generation, files: list[SourceFile], stage: str
    ) -> Iterator[Outcomes]:
        """Yield batches that are small and frequent enough to lose."""
        if not files:
            return
        self._prepare_model()
        job = EncodeJob(self._staging, self.writer.folder.path, generation.model)
        batch: Outcomes = []
        done, rows, due = 0, 0, time.monotonic() + COMMIT_SECONDS
        for outcomes in self.pool.run(job, files):
            batch += outcomes
            done += len(outcomes)
            self.progress(Progress(stage, done, len(files)))
            rows += sum(len(rows_of(o)) for _, o in outcomes if isinstance(o, Encoded))
            full = rows >= COMMIT_IMAGES or done == len(files)
            if batch and (full or time.monotonic() >= due):
                yield sorted(batch, key=lambda outcome: outcome[0].path)
                batch, rows, due = [], 0, time.monotonic() + COMMIT_SECONDS

    def _commit(self, generation: Generation, encoded: list[tuple[SourceFile, Encoded]]) -> None:
        if encoded:
            self.writer.add_images(generation, encoded)
        self.writer.commit()
        merge_segments(self.writer, generation, self.progress)

    def _record(self, problems: list[Problem]) -> None:
        """Note failures. An image whose file is now known to be bad leaves the index."""
        self._tally.problems.update((problem.path, problem) for problem in problems)
        self._catalog.add_problems(problems)
        bad = (problem.path for problem in problems if problem.stamp)
        stale = [image.id for image in self._catalog.images_with("path", bad)]
        self._catalog.delete_images(stale)
        self._tally.dropped += len(stale)

    def _prepare_model(self) -> None:
        """Fetch the model here, once, so that the workers find it cached."""
        if not self._model_ready:
            load_embedder(self._staging.settings.model, self.model_dir)
            self._model_ready = True
