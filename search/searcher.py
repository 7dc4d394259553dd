"""Runs queries against some shards, on as many cores as it is given."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from indexer.aliases import Box, StrPath
from indexer.cores import Map, worker_count
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.media.parts import ImageSource
from search.options import SearchOptions
from search.pipeline import Search
from search.query import Describer
from search.references import Named, source_of
from search.results import Hits
from search.shards import Shards
from search.sharing import SharedCores


class Searcher:
    """Safe to share between threads."""

    def __init__(self, shards: Shards, workers: int | None, model_dir: StrPath | None) -> None:
        self.shards, self.cores = shards, SharedCores(worker_count(workers))
        self._describer = Describer(shards.settings, model_dir)

    def move_to(self, shards: Shards) -> None:
        Shards([self.shards.all[0], *shards.all])  # It refuses an index with another model.
        self.shards = shards

    @property
    def each(self) -> Map:
        return self.cores.pool.map if self.cores.count > 1 else map

    def source(self, query: Named) -> ImageSource:
        with self.shards.suspecting_damage():
            return source_of(query, self.shards.all)

    def subject(self, query: Named, page: int, at: float | None) -> Box:
        with self.cores.core(spread=True):
            return self._describer.subject(self.source(query), page, at)

    def close(self) -> None:
        self.cores.close()

    def search(self, query: Named | None, options: SearchOptions) -> Hits:
        """One query, spread over the cores."""
        if query is None and (options.box is not None or options.matches or options.focus):
            raise InputError("A box, focus and proven matches need a query image. Name one.")
        if query is None and (
            options.page is not None or options.at is not None or options.thorough
        ):
            raise InputError("A page, a time and a thorough search need a query image. Name one.")
        return self._run(self._prepare(options, has_query=query is not None), query, spread=True)

    def search_each(
        self, queries: Iterable[Named], options: SearchOptions
    ) -> Iterator[Hits | LookalikeError]:
        """Many queries, one to a core, answered in order. A bad query yields its error."""
        search = self._prepare(options, has_query=True)
        self._describer.extractor.embedding.load()  # If it cannot, no query is to blame.

        def answer(query: Named | None) -> Hits | LookalikeError:
            if query is None:  # as from a failed cv2.imread; it must not mean "no query"
                return ImageError("The query is None. Give a path, bytes, an image or an array.")
            try:
                return self._run(search, query)
            except LookalikeError as error:
                return error

        def outcomes() -> Iterator[Hits | LookalikeError]:
            running: deque[Future[Hits | LookalikeError]] = deque()
            for query in queries:
                running.append(self.cores.pool.submit(answer, query))
                if len(running) > 2 * self.cores.count:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

        return outcomes()

    def _prepare(self, options: SearchOptions, has_query: bool) -> Search:
        self.cores.enter()
        shards = self.shards
        with self.cores.core(spread=True), shards.suspecting_damage():
            return Search.of(shards, options, self._describer, has_query)

    def _run(self, search: Search, query: Named | None, spread: bool = False) -> Hits:
        with self.cores.core(spread) as helpers, search.shards.suspecting_damage():
            source = None if query is None else source_of(query, search.shards.all)
            return search.run(source, helpers)
