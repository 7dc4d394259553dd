"""Runs queries against a snapshot, on as many cores as it is given."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import faiss

from indexer.cores import single_threaded, worker_count
from indexer.errors import InputError, LookalikeError
from indexer.features.embedding import load_embedder
from indexer.features.images import Box, ImageSource
from indexer.store.snapshot import Snapshot
from search.query import describe
from search.ranking import rank
from search.results import Hit


@dataclass(frozen=True)
class SearchOptions:
    top: int = 10
    box: Box | None = None
    matches: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.top, int) or self.top < 1:
            raise InputError(f"top is {self.top!r}; ask for a whole number of at least 1.")


class Searcher:
    """Safe to share between threads."""

    def __init__(
        self, snapshot: Snapshot, workers: int | None, model_dir: str | os.PathLike[str] | None
    ) -> None:
        self.snapshot = snapshot
        self._workers = worker_count(workers)
        self._embedder = load_embedder(snapshot.settings.model, model_dir)
        self._pool = ThreadPoolExecutor(
            self._workers, initializer=faiss.omp_set_num_threads, initargs=(1,)
        )

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def search(self, source: ImageSource, options: SearchOptions) -> list[Hit]:
        """One query, spread over the cores."""
        return self._run(source, options, self._pool if self._workers > 1 else None)

    def search_each(
        self, sources: Iterable[ImageSource], options: SearchOptions
    ) -> Iterator[list[Hit] | LookalikeError]:
        """Many queries, one to a core, answered in order. A bad query yields its error."""
        running: deque[Future[list[Hit]]] = deque()
        for source in sources:
            running.append(self._pool.submit(self._run, source, options, None))
            if len(running) > 2 * self._workers:
                yield _outcome(running.popleft())
        while running:
            yield _outcome(running.popleft())

    def _run(
        self, source: ImageSource, options: SearchOptions, helpers: ThreadPoolExecutor | None
    ) -> list[Hit]:
        snapshot = self.snapshot
        with single_threaded():
            query = describe(
                source, options.box, snapshot.settings, snapshot.model, self._embedder, helpers
            )
            each = helpers.map if helpers else map
            return rank(snapshot, query, options.top, options.matches, each)


def _outcome(future: Future[list[Hit]]) -> list[Hit] | LookalikeError:
    try:
        return future.result()
    except LookalikeError as error:
        return error
