"""Runs queries against one or more snapshots, on as many cores as it is given."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager

from indexer.aliases import Box, StrPath
from indexer.cores import Helpers, Map, lending_cores, single_threaded, worker_count
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.media.parts import ImageSource
from indexer.store.damage import suspecting_damage
from indexer.store.snapshot import Snapshot
from search import pipeline
from search.options import SearchOptions
from search.query import Describer
from search.results import Hit
from search.shards import Shard, prepare_shards


class Searcher:
    """Safe to share between threads."""

    def __init__(
        self, snapshots: Sequence[Snapshot], workers: int | None, model_dir: StrPath | None
    ) -> None:
        self.snapshots = snapshots
        self.move_to(snapshots)
        self.workers = worker_count(workers)
        finest = max((snapshot.settings for snapshot in snapshots), key=lambda s: s.model_side)
        self._describer = Describer(finest, model_dir)
        self._entrance, self._counting = threading.Lock(), threading.Condition()
        self._cores, self._searches = threading.Semaphore(self.workers), 0
        self._pool = ThreadPoolExecutor(self.workers)

    def move_to(self, snapshots: Sequence[Snapshot]) -> None:
        every = [*self.snapshots[:1], *snapshots]
        if len({(s.settings.model, s.settings.extractor) for s in every}) > 1:
            kinds = ", ".join(
                f"{s.folder.path} has {s.settings.model} and {s.settings.extractor}"
                for s in snapshots
            )
            raise InputError(
                f"Indexes with different models cannot be searched as one ({kinds}). "
                "Open each by itself."
            )
        self.snapshots = snapshots

    @property
    def each(self) -> Map:
        return self._pool.map if self.workers > 1 else map

    def suspecting_damage(self) -> AbstractContextManager[None]:
        return suspecting_damage(*(snapshot.folder for snapshot in self.snapshots))

    def subject(self, source: ImageSource, page: int) -> Box:
        with self._core(spread=True), single_threaded():
            return self._describer.subject(source, page)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let the searches under way finish, and hold back all others."""
        with self._entrance, self._counting:
            self._counting.wait_for(lambda: not self._searches)
            yield

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def search(self, source: ImageSource | None, options: SearchOptions) -> list[Hit]:
        """One query, spread over the cores."""
        if source is None and (options.box is not None or options.matches or options.focus):
            raise InputError("A box, focus and proven matches need a query image. Name one.")
        if source is None and (options.page is not None or options.thorough):
            raise InputError("A page and a thorough search need a query image. Name one.")
        shards = self._prepare(options, has_query=source is not None)
        return self._run(shards, source, options, spread=True)

    def search_each(
        self, sources: Iterable[ImageSource], options: SearchOptions
    ) -> Iterator[list[Hit] | LookalikeError]:
        """Many queries, one to a core, answered in order. A bad query yields its error."""
        shards = self._prepare(options, has_query=True)
        self._describer.extractor.embedding.load()  # If it cannot, no query is to blame.

        def answer(source: ImageSource | None) -> list[Hit] | LookalikeError:
            if source is None:  # as from a failed cv2.imread; it must not mean "no query"
                return ImageError("The query is None. Give a path, bytes, an image or an array.")
            try:
                return self._run(shards, source, options)
            except LookalikeError as error:
                return error

        def outcomes() -> Iterator[list[Hit] | LookalikeError]:
            running: deque[Future[list[Hit] | LookalikeError]] = deque()
            for source in sources:
                running.append(self._pool.submit(answer, source))
                if len(running) > 2 * self.workers:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

        return outcomes()

    def _prepare(self, options: SearchOptions, has_query: bool) -> list[Shard]:
        with self._entrance:  # A new call waits here while the searcher is paused.
            pass
        with self._core(spread=True), single_threaded(), self.suspecting_damage():
            return prepare_shards(self.snapshots, options, self._describer, has_query)

    def _run(
        self,
        shards: Sequence[Shard],
        source: ImageSource | None,
        options: SearchOptions,
        spread: bool = False,
    ) -> list[Hit]:
        with self._core(spread) as helpers, single_threaded(), self.suspecting_damage():
            return pipeline.search(shards, source, options, self._describer, helpers)

    @contextmanager
    def _core(self, spread: bool) -> Iterator[Helpers | None]:
        """Wait for a free core, however many threads call. A lone call may `spread` over all."""
        with self._counting:
            self._searches += 1
        try:
            with self._cores:
                if spread and self.workers > 1 and self._searches == 1:
                    with (
                        closing(Helpers(self._pool, self.workers)) as helpers,
                        lending_cores(self.workers),
                    ):
                        yield helpers
                else:
                    yield None
        finally:
            with self._counting:
                self._searches -= 1
                self._counting.notify_all()
