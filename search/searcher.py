"""Runs queries against one or more snapshots, on as many cores as it is given."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from indexer.arrays import Floats
from indexer.cores import Map, single_threaded, thread_pool, worker_count
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.features.embeddings.dinov2 import load_embedder
from indexer.features.embeddings.pretrained import ModelDir
from indexer.features.embeddings.siglip import TextTower, load_text_tower
from indexer.media.images import Box, ImageSource
from indexer.media.video import is_video
from indexer.saliency.patches import subject_box
from indexer.store.snapshot import Snapshot
from search.filters.conditions import parse_conditions
from search.filters.selection import select
from search.options import SearchOptions, listed
from search.pipeline import Shard, rank, rank_by_motion, rank_without_query
from search.query import Query, describe, extract_clip, extract_query, read_query
from search.rerank.boosts import gather_feedback, steer
from search.results import Hit


class Searcher:
    """Safe to share between threads."""

    def __init__(
        self, snapshots: Sequence[Snapshot], workers: int | None, model_dir: ModelDir
    ) -> None:
        self.snapshots = snapshots
        self.move_to(snapshots)
        self.workers = worker_count(workers)
        self.embedder = load_embedder(snapshots[0].settings.model, model_dir)
        self._model_dir = model_dir
        self._text_tower: TextTower | None = None
        self._lock = threading.Lock()
        self._text_lock = threading.Lock()
        self._cores, self._searches = threading.Semaphore(self.workers), 0
        self._pool = thread_pool(self.workers)

    def move_to(self, snapshots: Sequence[Snapshot]) -> None:
        every = {s.folder.path: s.settings.model for s in snapshots}
        if len({self.snapshots[0].settings.model, *every.values()}) > 1:
            kinds = ", ".join(f"{path} has {model}" for path, model in every.items())
            raise InputError(
                f"Indexes with different models cannot be searched as one ({kinds}). "
                "Open each by itself."
            )
        self.snapshots = snapshots

    @property
    def each(self) -> Map:
        return self._pool.map if self.workers > 1 else map

    def subject(self, source: ImageSource) -> Box:
        with self._core(), single_threaded():
            return subject_box(read_query(source, self.snapshots[0].settings.side), self.embedder)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def search(self, source: ImageSource | None, options: SearchOptions) -> list[Hit]:
        """One query, spread over the cores."""
        shards = self._steer(options)
        if source is not None:
            return self._run(shards, source, options, self._pool if self.workers > 1 else None)
        if options.box is not None or options.matches or options.focus:
            raise InputError("A box, focus and proven matches need a query image. Name one.")
        if not shards[0].steering.pulls and shards[0].steering.certainty is None:
            # A failed cv2.imread gives None, which must not pass for a request to list everything.
            raise ImageError("The query is None. Give an image, a condition, or words.")
        with single_threaded():
            return rank_without_query(shards, options.top)

    def search_each(
        self, sources: Iterable[ImageSource], options: SearchOptions
    ) -> Iterator[list[Hit] | LookalikeError]:
        """Many queries, one to a core, answered in order. A bad query yields its error."""
        shards = self._steer(options)

        def outcomes() -> Iterator[list[Hit] | LookalikeError]:
            running: deque[Future[list[Hit]]] = deque()
            for source in sources:
                running.append(self._pool.submit(self._run, shards, source, options))
                if len(running) > 2 * self.workers:
                    yield _outcome(running.popleft())
            while running:
                yield _outcome(running.popleft())

        return outcomes()

    def _steer(self, options: SearchOptions) -> list[Shard]:
        snapshots = self.snapshots
        where, prefer, avoid = (
            select(snapshots, parse_conditions(conditions), options.min_confidence)
            for conditions in (options.where, options.prefer, options.avoid)
        )
        shards = []
        with single_threaded():
            like, unlike = (
                [self._describe(snapshots, image) for image in listed(images)]
                for images in (options.like, options.unlike)
            )
            words = None if options.text is None else self._embed_text(snapshots, options.text)
            for n, snapshot in enumerate(snapshots):
                feedback = None
                if like or unlike:
                    liked, unliked = ([each[n] for each in images] for images in (like, unlike))
                    feedback = gather_feedback(snapshot, liked, unliked, options.rerank)
                conditions = where[n], prefer[n], avoid[n]
                steering = steer(snapshot, *conditions, feedback, words, options.rerank)
                shards.append(Shard(snapshot, steering))
        return shards

    def _embed_text(self, snapshots: Sequence[Snapshot], text: str) -> Floats:
        if lacking := [snapshot.folder.path for snapshot in snapshots if not snapshot.has_text]:
            raise InputError(
                f"The index at {lacking[0]} cannot be searched by words yet. Add that with "
                "'lookalike index --text', which fetches an 812 MB model and reads every image."
            )
        with self._text_lock:
            self._text_tower = self._text_tower or load_text_tower(self._model_dir)
        return self._text_tower.embed(text)

    def _describe(
        self,
        snapshots: Sequence[Snapshot],
        source: ImageSource,
        box: Box | None = None,
        helpers: ThreadPoolExecutor | None = None,
        focus: bool = False,
    ) -> list[Query]:
        settings = snapshots[0].settings
        if is_video(source):
            features = extract_clip(source, settings, self.embedder)[0]
        else:
            features = extract_query(source, box, settings, self.embedder, helpers, focus)
        return [describe(features, snapshot.model) for snapshot in snapshots]

    def _run(
        self,
        shards: Sequence[Shard],
        source: ImageSource,
        options: SearchOptions,
        helpers: ThreadPoolExecutor | None = None,
    ) -> list[Hit]:
        snapshots = [shard.snapshot for shard in shards]
        with self._core() as alone, single_threaded():
            helpers = helpers if alone else None
            if is_video(source):
                hits = self._rank_clip(shards, source, options)
            else:
                queries = self._describe(snapshots, source, options.box, helpers, options.focus)
                hits = rank(shards, queries, options.top, helpers.map if helpers else map)
        return [hit for hit in hits if hit.verdict == "match" or not options.matches]

    def _rank_clip(
        self, shards: Sequence[Shard], source: str | os.PathLike[str], options: SearchOptions
    ) -> list[Hit]:
        if options.box is not None or options.focus:
            raise InputError("A box or focus needs a still. Save the frame, and search with that.")
        features, motion = extract_clip(source, shards[0].snapshot.settings, self.embedder)
        queries = [describe(features, shard.snapshot.model) for shard in shards]
        return rank_by_motion(shards, queries, motion, options.top)

    @contextmanager
    def _core(self) -> Iterator[bool]:
        """Wait for a free core, however many threads call. True if no other search is under way."""
        with self._lock:
            self._searches += 1
        try:
            with self._cores:
                yield self._searches == 1
        finally:
            with self._lock:
                self._searches -= 1


def _outcome(future: Future[list[Hit]]) -> list[Hit] | LookalikeError:
    try:
        return future.result()
    except LookalikeError as error:
        return error
