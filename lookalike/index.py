"""An open index. What a search does not need is imported by the method that does."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, Unpack

from indexer.aliases import Box, StrPath
from indexer.choices import MIN_CONFIDENCE
from indexer.cores import single_threaded
from indexer.errors import InputError, LookalikeError
from indexer.media.parts import ImageSource
from indexer.progress import OnProgress, silent
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from indexer.store.watch import CommitWatch
from lookalike.forking import ForkGuard
from search.duplicates.results import Duplicates
from search.filters.conditions import Conditions, parse_conditions
from search.filters.facets import count_facets, in_path_order
from search.hits import Ranked, make_hits
from search.options import SearchKeywords, SearchOptions
from search.results import Hit
from search.searcher import Searcher

if TYPE_CHECKING:
    from search.evaluation import Evaluation


@dataclass(frozen=True)
class Page:
    total: int  # images that meet the conditions
    images: list[Hit]


class Index:
    """One index or several, as when opened or last refreshed. Safe to share between threads."""

    def __init__(
        self, paths: Sequence[StrPath], workers: int | None, model_dir: StrPath | None
    ) -> None:
        self._folders = list({folder.path: folder for folder in map(IndexFolder, paths)}.values())
        self._workers, self._model_dir = workers, model_dir
        self._lock, self._closed = threading.RLock(), False
        self._watches = list(map(CommitWatch, self._folders))
        self._states: list[object] = []
        self._searcher: Searcher | None = None
        self._open()
        _FORKS.guard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(snapshot.count for snapshot in self._open().snapshots)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._searcher:
                self._searcher.close()
            self._let_go()

    def refresh(self) -> bool:
        """Move on to the latest commit; False if there was surely none. Cheap to call often.

        Searches under way finish on the commit that they began with.
        """
        with self._lock:
            searcher = self._open()
            states = [watch.state() for watch in self._watches]
            if states == self._states:
                return False
            searcher.move_to([Snapshot.open(folder) for folder in self._folders])
            self._states = states
            return True

    def search(
        self, query: ImageSource | None = None, top: int = 10, **options: Unpack[SearchKeywords]
    ) -> list[Hit]:
        """Rank the collection for a path, bytes, a PIL image or an RGB array, or for no image.

        `box` is (x, y, width, height) in the query, as displayed. `matches` keeps proven hits only.
        `where`, `prefer` and `avoid` take conditions such as "colour=Red" and "price<20". `like`
        and `unlike` take images, and `text` takes words. `page` is the query's, from 1.
        `thorough` spends up to a few seconds on steep views, scenes with depth and negatives.
        """
        return self._open().search(query, SearchOptions(top, **options))

    def search_many(
        self, queries: Iterable[ImageSource], top: int = 10, **options: Unpack[SearchKeywords]
    ) -> Iterator[list[Hit] | LookalikeError]:
        """Yield each query's hits in order, or the error that it met, using every core."""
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
        """
        from search.duplicates.finding import find_duplicates
        from search.duplicates.options import DuplicateOptions

        options = DuplicateOptions(only, keep_in)
        with single_threaded(), self._single() as snapshot:
            return find_duplicates(snapshot, options, self._open().each, progress)

    def pairs(self, top: int = 20, progress: OnProgress = silent) -> Iterator[tuple[str, str]]:
        """Each image with its `top` best partners, every pair once, by relative name."""
        from search.duplicates.pairs import find_pairs

        with single_threaded(), self._single() as snapshot:
            return find_pairs(snapshot, SearchOptions(top).top, self._open().each, progress)

    def browse(
        self,
        offset: int = 0,
        limit: int = 100,
        *,
        where: Conditions = (),
        min_confidence: float = MIN_CONFIDENCE,
    ) -> Page:
        """The images that meet the conditions, in the order of their paths."""
        with self._single() as snapshot:
            positions = in_path_order(snapshot, parse_conditions(where), min_confidence)
            shown = positions[offset : offset + limit].tolist()
            return Page(len(positions), make_hits(snapshot, list(map(Ranked, shown))))

    def facets(
        self, where: Conditions = (), *, min_confidence: float = MIN_CONFIDENCE
    ) -> dict[str, dict[str, int]]:
        """For each categorical field, how many images each of its values would leave."""
        with self._single() as snapshot:
            return count_facets(snapshot, parse_conditions(where), min_confidence)

    def image(self, image_id: int) -> Hit | None:
        """What a hit with this id would say of its image."""
        with self._single() as snapshot:
            [position] = snapshot.positions_of([image_id]).tolist()
            return make_hits(snapshot, [Ranked(position)])[0] if position >= 0 else None

    def subject(self, query: ImageSource, page: int = 1) -> Box:
        """The box around a query's salient subject, which `focus` would search for."""
        return self._open().subject(query, page)

    @contextmanager
    def _single(self) -> Iterator[Snapshot]:
        snapshot, *others = (searcher := self._open()).snapshots
        if others:
            raise InputError("Only searches work across several indexes. Open one at a time.")
        with searcher.suspecting_damage():
            yield snapshot

    def _open(self) -> Searcher:
        if searcher := self._searcher:
            return searcher
        with self._lock, ExitStack() as on_failure:
            if self._closed:
                raise InputError("This index is closed. Open it again with lookalike.open().")
            if self._searcher is None:
                opened = [
                    on_failure.enter_context(closing(Snapshot.open(f))) for f in self._folders
                ]
                self._searcher = Searcher(opened, self._workers, self._model_dir)
                on_failure.pop_all()
            return self._searcher

    def _let_go(self) -> None:
        searcher, self._searcher, self._states = self._searcher, None, []
        for snapshot in searcher.snapshots if searcher else ():
            snapshot.close()
        for watch in self._watches:
            watch.close()

    @contextmanager
    def _forking(self) -> Iterator[None]:
        """A child has none of our threads, and may not use our connections, so it opens its own."""
        parent = os.getpid()
        with self._lock:
            with ExitStack() as quiet:  # A lock that another thread held would stay locked.
                if searcher := self._searcher:
                    quiet.enter_context(searcher.paused())
                    for snapshot in searcher.snapshots:
                        quiet.enter_context(snapshot.catalog())
                yield
            if os.getpid() != parent:
                self._let_go()


_FORKS = ForkGuard(Index._forking)
