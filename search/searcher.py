"""Runs queries against a snapshot, on as many cores as it is given."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import faiss

from indexer.arrays import Floats
from indexer.cores import single_threaded, worker_count
from indexer.errors import InputError, LookalikeError
from indexer.features.embedding import load_embedder
from indexer.features.images import Box, ImageSource
from indexer.features.siglip import TextTower, load_text_tower
from indexer.features.weights import ModelDir
from indexer.store.snapshot import Snapshot
from search.conditions import parse_conditions
from search.filters import select
from search.options import SearchOptions, listed
from search.query import Query, describe
from search.ranking import rank, rank_without_query
from search.results import Hit
from search.steering import Steering, gather_feedback, steer


class Searcher:
    """Safe to share between threads."""

    def __init__(self, snapshot: Snapshot, workers: int | None, model_dir: ModelDir) -> None:
        self.snapshot = snapshot
        self._workers = worker_count(workers)
        self._embedder = load_embedder(snapshot.settings.model, model_dir)
        self._model_dir = model_dir
        self._text_tower: TextTower | None = None
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(
            self._workers, initializer=faiss.omp_set_num_threads, initargs=(1,)
        )

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def search(self, source: ImageSource | None, options: SearchOptions) -> list[Hit]:
        """One query, spread over the cores."""
        snapshot = self.snapshot
        steering = self._steer(snapshot, options)
        if source is not None:
            helpers = self._pool if self._workers > 1 else None
            return self._run(snapshot, source, steering, options, helpers)
        if options.box is not None or options.matches:
            raise InputError("A box and proven matches need a query image. Name one.")
        with single_threaded():
            return rank_without_query(snapshot, steering, options.top)

    def search_each(
        self, sources: Iterable[ImageSource], options: SearchOptions
    ) -> Iterator[list[Hit] | LookalikeError]:
        """Many queries, one to a core, answered in order. A bad query yields its error."""
        snapshot = self.snapshot
        steering = self._steer(snapshot, options)

        def outcomes() -> Iterator[list[Hit] | LookalikeError]:
            running: deque[Future[list[Hit]]] = deque()
            for source in sources:
                running.append(self._pool.submit(self._run, snapshot, source, steering, options))
                if len(running) > 2 * self._workers:
                    yield _outcome(running.popleft())
            while running:
                yield _outcome(running.popleft())

        return outcomes()

    def _steer(self, snapshot: Snapshot, options: SearchOptions) -> Steering:
        where, prefer, avoid = (
            select(snapshot, parse_conditions(conditions), options.min_confidence)
            for conditions in (options.where, options.prefer, options.avoid)
        )
        with single_threaded():
            like, unlike = (
                [self._describe(snapshot, image) for image in listed(images)]
                for images in (options.like, options.unlike)
            )
            feedback = None
            if like or unlike:
                feedback = gather_feedback(snapshot, like, unlike, options.rerank)
            words = None if options.text is None else self._embed_text(snapshot, options.text)
            return steer(snapshot, where, prefer, avoid, feedback, words, options.rerank)

    def _embed_text(self, snapshot: Snapshot, text: str) -> Floats:
        if not snapshot.has_text:
            raise InputError(
                "This index cannot be searched by words yet. Add that with 'lookalike index "
                "--text', which fetches an 812 MB model and reads every image again."
            )
        with self._lock:
            self._text_tower = self._text_tower or load_text_tower(self._model_dir)
        return self._text_tower.embed(text)

    def _describe(
        self,
        snapshot: Snapshot,
        source: ImageSource,
        box: Box | None = None,
        helpers: ThreadPoolExecutor | None = None,
    ) -> Query:
        return describe(source, box, snapshot.settings, snapshot.model, self._embedder, helpers)

    def _run(
        self,
        snapshot: Snapshot,
        source: ImageSource,
        steering: Steering,
        options: SearchOptions,
        helpers: ThreadPoolExecutor | None = None,
    ) -> list[Hit]:
        with single_threaded():
            query = self._describe(snapshot, source, options.box, helpers)
            hits = rank(snapshot, query, steering, options.top, helpers.map if helpers else map)
        return [hit for hit in hits if hit.verdict == "match" or not options.matches]


def _outcome(future: Future[list[Hit]]) -> list[Hit] | LookalikeError:
    try:
        return future.result()
    except LookalikeError as error:
        return error
