"""Stands in for the indexes that Dask workers hold open, and moves them if a worker is lost."""

import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, cast

from indexer.access.files import FileSource
from indexer.aliases import T
from indexer.arrays import SignedBytes
from indexer.clusters import checked_call
from indexer.cores import Map
from indexer.errors import WorkerError
from indexer.media.previews import Preview
from indexer.store.status import Status
from search.cluster import host
from search.cluster.link import Link, WorkerLostError
from search.filters.conditions import Condition
from search.filters.where import Remark
from search.query import Query
from search.requests import HardQuery, Request
from search.rerank.likeness import Match
from search.results import Hit, Page
from search.shards import Facets, ShardFacts, Shards
from search.thumbnails import Wanted
from search.verify.second_look.stills import Stills

PATIENCE_SECONDS = 5.0  # for a worker that can see a shard, as while Dask restarts one

_TRIES = 4  # A query that kills its worker must not go on to kill them all.
_CALLS_A_SHARD = 32


class Cluster:
    """Gives each index a worker. Safe to share between threads."""

    def __init__(self, address: str, paths: Sequence[str]) -> None:
        self.link, self._lock = Link(address), threading.Lock()
        self._threads = ThreadPoolExecutor(_CALLS_A_SHARD * len(paths))
        self._worker_of: dict[str, str] = {}
        self._shards = [RemoteShard(self, path) for path in paths]
        self._views: list[str] = []

    def latest(self) -> Shards | None:
        """None if nothing has been committed since the last call."""
        views = list(self._each(RemoteShard.open, self._shards))
        is_new, self._views = views != self._views, views
        return Shards(self._shards, self._each) if is_new else None

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.link.close()

    def worker_for(self, path: str) -> str:
        if worker := self._worker_of.get(path):
            return worker
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with self._lock:
                complaint = "" if path in self._worker_of else self._place()
                if path in self._worker_of:
                    return self._worker_of[path]
            if time.monotonic() > deadline:
                raise WorkerLostError(complaint)
            time.sleep(PATIENCE_SECONDS / 20)

    def forget(self, worker: str) -> None:
        with self._lock:
            self._worker_of = {path: at for path, at in self._worker_of.items() if at != worker}

    def _each(self, function: Callable[[Any], T], items: Any) -> list[T]:
        first, *others = list(items) or [None]
        started = [self._threads.submit(function, item) for item in others]
        return [] if first is None else [function(first), *(each.result() for each in started)]

    def _place(self) -> str:
        """Each goes where it is open already, or else to the least busy. Says why one may not."""
        paths = [shard.path for shard in self._shards if shard.path not in self._worker_of]
        workers, complaint = self.link.workers(), "no worker can see that folder"
        surveys: dict[str, tuple[list[str], list[str]]] = {}
        for worker, threads in sorted(workers.items()):
            try:
                found = self.link.call(worker, _off_the_loop(host.survey), paths, threads)
            except WorkerLostError:
                continue
            if isinstance(found, str):
                complaint = f"its worker {worker} {found.removesuffix('.')}"
            else:
                surveys[worker] = found
        load = Counter({worker: len(opened) for worker, (_, opened) in surveys.items()})
        seers = {p: [worker for worker in surveys if p in surveys[worker][0]] for p in paths}
        for path in sorted(filter(seers.get, paths), key=lambda path: len(seers[path])):
            worker = min(seers[path], key=lambda w: (path not in surveys[w][1], load[w]))
            load[worker] += path not in surveys[worker][1]
            self._worker_of[path] = worker
        return complaint if workers else "it has no workers"


class RemoteShard:
    """A Shard."""

    facts: ShardFacts

    def __init__(self, cluster: Cluster, path: str) -> None:
        self._cluster, self.path, self._view = cluster, path, ""

    def open(self) -> str:
        """Move on to the latest commit, and return a name for it."""
        self.surely(lambda: None, reopen=True)
        return self._view

    def prepare(self, request: Request) -> "_Prepared":
        like, unlike = ([q.detached() for q in each] for each in (request.like, request.unlike))
        return _Prepared(self, replace(request, like=like, unlike=unlike))

    def remarks(self, conditions: Sequence[Condition], least: float) -> dict[Condition, Remark]:
        return cast(dict[Condition, Remark], self.ask("remarks", conditions, least))

    def stored_vector(self, digest: bytes) -> SignedBytes | None:
        return cast(SignedBytes | None, self.ask("stored_vector", digest))

    def file(self, name: int | str) -> FileSource | None:
        return cast(FileSource | None, self.ask("file", name))

    def image(self, name: int | str) -> Hit | None:
        return cast(Hit | None, self.ask("image", name))

    def preview(self, name: int | str, wanted: Wanted) -> Preview | None:
        return cast(Preview | None, self.ask("preview", name, wanted))

    def browse(self, offset: int, limit: int, where: Sequence[Condition], least: float) -> Page:
        return cast(Page, self.ask("browse", offset, limit, where, least))

    def facets(self, where: Sequence[Condition], least: float) -> Facets:
        return cast(Facets, self.ask("facets", where, least))

    def status(self) -> Status:
        return cast(Status, self.ask("status"))

    def ask(self, step: str, *arguments: object) -> Any:
        return self.surely(lambda: self.ask_once(step, *arguments))

    def surely(self, work: Callable[[], T], reopen: bool = False) -> T:
        """Do it, on another worker if need be."""
        cause = "its worker keeps losing it"
        for attempt in range(_TRIES):
            try:
                if reopen or attempt:
                    self._view, self.facts = self.ask_once("open")
                return work()
            except host.ForgottenError:
                pass
            except WorkerLostError as error:
                cause = str(error)
        raise self._unreachable(cause)

    def ask_once(self, step: str, *arguments: object) -> Any:
        try:
            worker = self._cluster.worker_for(self.path)
        except WorkerLostError as error:
            raise self._unreachable(str(error)) from None
        message = pickle.dumps((self.path, self._view, step, arguments), pickle.HIGHEST_PROTOCOL)
        try:
            result, failure = pickle.loads(self._cluster.link.call(worker, host.call, message))
        except WorkerLostError:
            self._cluster.forget(worker)
            raise
        if failure:
            raise failure
        return result

    def _unreachable(self, cause: str) -> WorkerError:
        return WorkerError(
            f"The shard {self.path} cannot be reached on the cluster at "
            f"{self._cluster.link.address}: {cause}. Start a worker that sees it under that path."
        )


@dataclass(frozen=True)
class _Prepared:
    shard: RemoteShard
    request: Request

    def find(
        self, query: Query | None, hard: HardQuery | None, stills: Stills, each: Map
    ) -> "_Found":
        arguments = self.request, query, hard
        return _Found(self.shard, arguments, *self.shard.ask("find", *arguments))


@dataclass(frozen=True)
class _Found:
    shard: RemoteShard
    arguments: tuple[object, ...]
    name: str  # of the findings, which stay on the worker
    matches: list[Match]

    def hits(self, vector: SignedBytes | None) -> list[Hit]:
        shard, names = self.shard, [self.name]

        def work() -> Any:
            name = names.pop() if names else shard.ask_once("find", *self.arguments)[0]
            return shard.ask_once("hits", name, vector)

        return cast(list[Hit], shard.surely(work))


def _off_the_loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """To import Lookalike takes a worker a second, in which it must still answer others."""
    checked = checked_call(function)

    async def lookalike_survey(*arguments: object) -> Any:
        import asyncio

        return await asyncio.to_thread(checked, *arguments)

    return lookalike_survey
