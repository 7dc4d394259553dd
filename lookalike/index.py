"""An open index. What a search does not need is imported by the method that does."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Self, Unpack, cast

from indexer.access.names import spelled
from indexer.aliases import Box, StrPath
from indexer.choices import MIN_CONFIDENCE
from indexer.cores import Map, single_threaded
from indexer.errors import InputError, LookalikeError
from indexer.media.parts import ImageSource
from indexer.media.previews import Preview
from indexer.progress import OnProgress, silent
from indexer.store.decisions import read_decisions
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from indexer.store.status import Status
from lookalike.forking import ForkGuard
from search.duplicates.results import Duplicates
from search.filters.conditions import Conditions, parse_conditions
from search.opening import Indexes, LocalIndexes
from search.options import SearchKeywords, SearchOptions
from search.references import ImageRef, Named, holds_queries, queries_in
from search.results import Hit, Hits, Page
from search.searcher import Searcher
from search.shards import Shards
from search.thumbnails import Wanted

if TYPE_CHECKING:
    from search.duplicates.pairs import Pair
    from search.evaluation import Evaluation
    from search.vectors import Vectors


class Index:
    """One index or several, as when opened or last refreshed. Safe to share between threads."""

    def __init__(
        self,
        paths: Sequence[StrPath],
        workers: int | None,
        model_dir: StrPath | None,
        scheduler: str | None = None,
    ) -> None:
        self._folders = list({folder.path: folder for folder in map(IndexFolder, paths)}.values())
        self._workers, self._model_dir, self._scheduler = workers, model_dir, scheduler
        self._lock, self._closed = threading.RLock(), False
        self._opened: tuple[Indexes, Searcher] | None = None
        self._open()
        _FORKS.guard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._open().shards.count

    def close(self) -> None:
        with self._lock:
            self._closed, opened, self._opened = True, self._opened, None
            if opened:
                opened[1].close()
                opened[0].close()

    def refresh(self) -> bool:
        """Move on to the latest commit; False if there was surely none. Cheap to call often.

        Searches under way finish on the commit that they began with.
        """
        with self._lock:
            indexes, searcher = self._opened or self._opening()
            if latest := indexes.latest():
                searcher.move_to(latest)
            return latest is not None

    def search(
        self, query: Named | None = None, top: int = 10, **options: Unpack[SearchKeywords]
    ) -> Hits:
        """Rank the collection for an image, or for none.

        It is a path, bytes, a file object, a PIL image or an RGB array; or an indexed image's key,
        id or hit. `box` is (x, y, width, height) in the query, as displayed. `matches` keeps proven
        hits only. `where`, `prefer` and `avoid` take conditions such as "colour=Red" and
        "price<20". `like` and `unlike` take images, and `text` takes words. `page` is the query's,
        from 1. `thorough` spends up to a few seconds on steep views, scenes with depth and
        negatives. `group_by` gives one hit for each value of a field.
        """
        return self._open().search(query, SearchOptions(top, **options))

    def search_many(
        self, queries: StrPath | Iterable[Named], top: int = 10, **options: Unpack[SearchKeywords]
    ) -> Iterator[Hits | LookalikeError]:
        """Yield each query's hits in order, or the error that it met, using every core.

        A folder, an archive or a URL in place of the list means each image in it.
        """
        if isinstance(queries, str | os.PathLike) and holds_queries(name := spelled(queries)):
            queries = queries_in(name)
        if isinstance(queries, str | bytes | os.PathLike):
            raise InputError("search_many takes a list of queries; use search for a single one.")
        return self._open().search_each(queries, SearchOptions(top, **options))

    def evaluate(
        self,
        queries: StrPath,
        progress: OnProgress = silent,
        *,
        rerank: bool = True,
        thorough: bool = False,
    ) -> "Evaluation":
        """Score the index against a JSON Lines file of queries and their relevant images."""
        from search.evaluation import evaluate

        return evaluate(self._open(), queries, progress, rerank=rerank, thorough=thorough)

    def duplicates(
        self,
        progress: OnProgress = silent,
        *,
        only: str | None = None,
        keep_in: StrPath | None = None,
    ) -> list[Duplicates]:
        """Groups of copies of one picture, the largest first. They may overlap.

        `only` is "identical" or "same-picture". Files in the folder `keep_in` are never spare.
        The groups follow the decisions that were saved on the web page.
        """
        from search.duplicates.finding import find_duplicates
        from search.duplicates.options import DuplicateOptions
        from search.duplicates.reviewing import groups_in

        options = DuplicateOptions(only, keep_in)
        with self._comparing() as (snapshot, each):
            read_decisions(snapshot.folder)  # If they are damaged, say so before the long search.
            review = find_duplicates(snapshot, options, each, progress)
            return groups_in(review.with_decisions(snapshot, read_decisions(snapshot.folder), each))

    def pairs(
        self,
        top: int = 20,
        progress: OnProgress = silent,
        *,
        verified: bool = False,
        queries: StrPath | None = None,
    ) -> Iterator["Pair"]:
        """Each image with up to `top` related partners, every pair once, by relative name.

        `verified` keeps only proven pairs. With `queries`, each image of that folder is paired with
        indexed ones instead.
        """
        from search.duplicates.pairs import find_pairs, pair_queries

        searcher, top = self._open(), SearchOptions(top).top
        with self._comparing() as (snapshot, each):
            if queries is not None:
                return pair_queries(searcher, spelled(queries), top, verified, progress)
            return find_pairs(snapshot, top, verified, each, progress)

    def vectors(self) -> "Vectors":
        """The embedding of every image."""
        from search.vectors import read_vectors

        with self._single() as snapshot:
            return read_vectors(snapshot)

    def browse(
        self,
        offset: int = 0,
        limit: int = 100,
        *,
        where: Conditions = (),
        min_confidence: float = MIN_CONFIDENCE,
    ) -> Page:
        """The images that meet the conditions, in the order of their paths."""
        with self._shards() as shards:
            return shards.browse(offset, limit, parse_conditions(where), min_confidence)

    def facets(
        self, where: Conditions = (), *, min_confidence: float = MIN_CONFIDENCE
    ) -> dict[str, dict[str, int]]:
        """For each field of categories or tags, how many images each of its values would leave."""
        with self._shards() as shards:
            return shards.facets(parse_conditions(where), min_confidence)

    def image(self, image_id: int | str | ImageRef) -> Hit | None:
        """What a hit would say of the image with this id, key or path."""
        with self._shards() as shards:
            return shards.image(_reference(image_id))

    def preview(
        self,
        image: int | str | ImageRef,
        side: int = 320,
        page: int | None = None,
        time: float | None = None,
        box: Box | None = None,
    ) -> Preview | None:
        """An indexed image, or a `box` in it, as a JPEG whose longer side is at most `side`."""
        with self._shards() as shards:
            return shards.preview(_reference(image), Wanted(side, page, time, box))

    def subject(self, query: Named, page: int = 1, at: float | None = None) -> Box:
        """The box around a query's salient subject, which `focus` would search for."""
        return self._open().subject(query, page, at)

    def statuses(self) -> list[Status]:
        """Of each index, as of its latest commit."""
        with self._shards() as shards:
            return list(shards.each(lambda shard: shard.status(), shards.all))

    def _source(self, query: Named) -> ImageSource:
        return self._open().source(query)

    @contextmanager
    def _shards(self) -> Iterator[Shards]:
        with (shards := self._open().shards).suspecting_damage():
            yield shards

    @contextmanager
    def _single(self) -> Iterator[Snapshot]:
        with self._shards() as shards:
            if len(shards.all) > 1 or self._scheduler:
                raise InputError(
                    "That does not work across several indexes, or on a cluster. "
                    "Open one at a time, on the machine that has it."
                )
            yield shards.snapshots[0]

    @contextmanager
    def _comparing(self) -> Iterator[tuple[Snapshot, Map]]:
        with single_threaded(), self._single() as snapshot:
            yield snapshot, self._open().each

    def _open(self) -> Searcher:
        return (self._opened or self._opening())[1]

    def _opening(self) -> tuple[Indexes, Searcher]:
        with self._lock, ExitStack() as on_failure:
            if self._closed:
                raise InputError("This index is closed. Open it again with lookalike.open().")
            if self._opened is None:
                on_failure.callback((indexes := self._indexes()).close)
                shards = cast(Shards, indexes.latest())
                self._opened = indexes, Searcher(shards, self._workers, self._model_dir)
                on_failure.pop_all()
            return self._opened

    def _indexes(self) -> Indexes:
        if self._scheduler is None:
            return LocalIndexes(self._folders)
        from search.cluster.remote import Cluster

        return Cluster(self._scheduler, [str(folder.path) for folder in self._folders])

    @contextmanager
    def _forking(self) -> Iterator[None]:
        """A child has none of our threads, and may not use our connections, so it opens its own."""
        parent = os.getpid()
        with self._lock:
            with ExitStack() as quiet:  # A lock that another thread held would stay locked.
                if opened := self._opened:
                    quiet.enter_context(opened[1].cores.paused())
                    for snapshot in opened[1].shards.snapshots:
                        quiet.enter_context(snapshot.catalog())
                yield
            if os.getpid() != parent and opened:
                self._opened = None
                if self._scheduler is None:
                    opened[0].close()


def _reference(image: int | str | ImageRef) -> ImageRef:
    if isinstance(image, ImageRef):
        return image
    return ImageRef(spelled(image) if isinstance(image, str | os.PathLike) else int(image))


_FORKS = ForkGuard(Index._forking)
