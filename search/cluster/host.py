"""On a Dask worker: keeps indexes open, and takes the steps of searches in them."""

import asyncio
import logging
import os
import pickle
import secrets
import threading
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cachetools import TTLCache

from indexer.access.files import InMemory
from indexer.arrays import SignedBytes
from indexer.cores import single_threaded
from indexer.errors import ImageError, LookalikeError, WorkerError
from indexer.kernels import load_kernels
from indexer.media.previews import previews
from indexer.store.damage import suspecting_damage
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from indexer.store.watch import CommitWatch
from search.finding import Findings
from search.query import Query
from search.requests import HardQuery, Request
from search.rerank.likeness import Match
from search.results import Hit
from search.shards import LocalShard, ShardFacts
from search.sharing import SharedCores
from search.verify.second_look.stills import Stills

IDLE_SECONDS = 600  # An open snapshot keeps a writer's log and merged files on the disk.
_BETWEEN_STEPS_SECONDS = 120
_MOST_KEPT = 1000
_WAITING_THREADS = 32  # They wait for cores, and must not hold up the calls that need none.


class ForgottenError(Exception):
    """What a call goes on from is no longer here, so the caller must begin again."""


@dataclass
class _Latest:
    """The newest commit of an index, which all callers share."""

    watch: CommitWatch
    lock: threading.Lock = field(default_factory=threading.Lock)
    state: object = None
    opened: tuple[str, LocalShard] | None = None


class Host:
    def __init__(self, threads: int) -> None:
        self._cores, self._lock = SharedCores(threads), threading.Lock()
        self.threads = ThreadPoolExecutor(threads + _WAITING_THREADS)
        self.latest: TTLCache[str, _Latest] = TTLCache(_MOST_KEPT, IDLE_SECONDS)
        self._views: TTLCache[str, LocalShard] = TTLCache(_MOST_KEPT, IDLE_SECONDS)
        self._findings: TTLCache[str, Findings] = TTLCache(_MOST_KEPT, _BETWEEN_STEPS_SECONDS)
        threading.Thread(target=self._keep_tidy, daemon=True).start()
        # Dask would write a line for every step of every search.
        logging.getLogger("distributed.worker").addFilter(
            lambda record: not (record.levelno <= logging.INFO and record.args == (call.__name__,))
        )

    def answer(self, message: bytes) -> bytes:
        path, view, step, arguments = pickle.loads(message)
        result, failure = None, None
        try:
            with suspecting_damage(IndexFolder(path)):
                result = self._take(path, view, step, arguments)
        except (LookalikeError, ForgottenError) as error:
            failure = error
        except Exception as error:
            failure = WorkerError(f"The shard {path} failed on its Dask worker ({error!r}).")
            failure.add_note(traceback.format_exc())
        return pickle.dumps((result, failure), pickle.HIGHEST_PROTOCOL)

    def _take(self, path: str, view: str, step: str, arguments: Sequence[Any]) -> object:
        if step == "open":
            return self._open(path, view)
        if step == "hits":
            return self._hits(*arguments)
        with self._lock:
            if (shard := self._views.get(view)) is None:
                raise ForgottenError
            self._views[view] = shard  # Its time begins again.
        if step == "find":
            return self._find(shard, *arguments)
        if step == "file":
            return _contents(shard, *arguments)
        return getattr(shard, step)(*arguments)

    def _open(self, path: str, earlier: str) -> tuple[str, ShardFacts]:
        """The name of a view of the latest commit."""
        load_kernels()
        with self._lock:
            latest = self.latest.get(path) or _Latest(CommitWatch(IndexFolder(path)))
            self.latest[path] = latest
        with latest.lock:
            if (state := latest.watch.state()) != latest.state or latest.opened is None:
                latest.opened = secrets.token_hex(8), LocalShard(Snapshot.open(IndexFolder(path)))
                latest.state = state
            view, shard = latest.opened
        with self._lock:
            if earlier != view:  # Whoever still searches it opens the latest instead.
                self._views.pop(earlier, None)
            self._views[view] = shard
        return view, shard.facts

    def _find(
        self, shard: LocalShard, request: Request, query: Query | None, hard: HardQuery | None
    ) -> tuple[str, list[Match]]:
        with self._cores.core(spread=True) as helpers:
            each = helpers.map if helpers else map
            found = shard.prepare(request).find(query, hard, Stills(), each)
        with self._lock:
            self._findings[name := secrets.token_hex(8)] = found
        return name, found.matches

    def _hits(self, name: str, vector: SignedBytes | None) -> list[Hit]:
        with self._lock:
            if (found := self._findings.pop(name, None)) is None:
                raise ForgottenError
        with single_threaded():
            return found.hits(vector)

    def open_paths(self) -> list[str]:
        with self._lock:
            return [path for path, latest in self.latest.items() if latest.opened]

    def _keep_tidy(self) -> None:
        while True:
            time.sleep(_BETWEEN_STEPS_SECONDS)
            with self._lock:
                for kept in (self.latest, self._views, self._findings):
                    kept.expire()
            previews().tidy()


def _contents(shard: LocalShard, name: int | str) -> InMemory | None:
    """The caller's machine may not see the file."""
    if (image := shard.image(name)) is None:
        return None
    try:
        return InMemory.of(image.file)
    except OSError as error:
        raise ImageError(
            f"Cannot read {image.path} on its Dask worker: {error.strerror}."
        ) from None


@cache
def _host(threads: int) -> Host:
    return Host(threads)


async def call(message: bytes, dask_worker: Any) -> bytes:
    """Dask runs this on its event loop, which must stay free."""
    host = _host(dask_worker.state.nthreads)
    return await asyncio.wrap_future(host.threads.submit(host.answer, message))


def survey(paths: Sequence[str], threads: int) -> tuple[list[str], list[str]]:
    """Those of the indexes that this machine sees, and all that it has open."""
    seen = [path for path in paths if os.path.isfile(IndexFolder(path).catalog)]
    return seen, _host(threads).open_paths()
