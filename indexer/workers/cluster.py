"""Runs the local pool's jobs on a Dask cluster whose workers can reach the images and the index.

Each Dask thread drives one of our worker processes, so a crash or a hang still costs one file.
"""

import os
import pickle
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, cast

from indexer.access.names import is_url
from indexer.aliases import StrPath, T
from indexer.clusters import CONNECT_SECONDS, checked_call, connect
from indexer.errors import WorkerError
from indexer.features.embeddings.siglip import ImageTower
from indexer.features.extract import FeatureExtractor
from indexer.media.images import CHECK_THE_PATH, digest_of
from indexer.settings import FeatureSettings
from indexer.store.records import Problem, SourceFile
from indexer.workers.pool import Job, Outcomes, WorkerPool

PATIENCE_SECONDS = 30.0  # for a first worker, or for a new one when all are gone
_BATCH_FILES = 8  # A task costs Dask some milliseconds.
_TICK_SECONDS = 0.5
_IDLE_SECONDS = 10.0  # A coordinator that is killed cannot say that it has finished.

# On a Dask worker, by build and thread: the pools between two tasks, and the timers that end them.
_idle: dict[tuple[str, int], tuple[WorkerPool, threading.Timer]] = {}


class ClusterPool:
    def __init__(self, address: str, timeout: float) -> None:
        self._client = connect(address)
        self._address, self._timeout, self._build = address, timeout, secrets.token_hex(8)
        self._setup: tuple[object, ...] = ()
        self._executor = self._client.get_executor(pure=False)
        self._token = Path(os.devnull, "unprepared")
        self._threads, self._counted, self._last_seen = 0, 0.0, time.monotonic()

    def prepare(
        self, staging: Path, settings: FeatureSettings, text: bool, model_dir: StrPath | None
    ) -> None:
        """Say which models the workers need, and where they are to find our token."""
        self._setup = (self._timeout, settings, text, model_dir and os.path.abspath(model_dir))
        self._token = staging / f"{self._build}.token"

    def close(self) -> None:
        with suppress(Exception):  # The cluster may be gone, which is why we are leaving.
            if self._client.status == "running":
                self._client.run(_close_pools, self._build, on_error="ignore")
        self._client.close(timeout=CONNECT_SECONDS)
        with suppress(OSError):
            self._token.unlink()
            self._token.parent.rmdir()

    def run(self, job: Job[T], files: Iterable[SourceFile]) -> Iterator[Outcomes[T]]:
        """Yield outcomes as they come, and an empty list now and then while none do."""
        from distributed import KilledWorker

        # By this file a worker shows that it sees the very folder that we write to.
        self._token.parent.mkdir(exist_ok=True)
        self._token.touch()
        self._last_seen = time.monotonic()
        waiting = iter(files)
        running: dict[Future[Any], list[SourceFile]] = {}
        while True:
            while len(running) < 2 * max(self._thread_count(), 1):
                if not (batch := list(islice(waiting, _BATCH_FILES))):
                    break
                running[self._submit(job, batch)] = batch
            if not running:
                return
            outcomes: Outcomes[T] = []
            for future in wait(running, _TICK_SECONDS, FIRST_COMPLETED).done:
                batch = running.pop(future)
                try:
                    worker, results = future.result()
                except (CancelledError, KilledWorker) as error:
                    raise self._lost(f"it gave up a task ({type(error).__name__})") from None
                _require_visible(worker, batch, results)
                outcomes += zip(batch, results, strict=True)
            yield outcomes

    def _submit(self, job: Job[Any], batch: list[SourceFile]) -> Future[Any]:
        # As plain bytes, so that a worker compares versions before it meets our classes.
        work = pickle.dumps((job, batch, self._setup))
        task = _entry(), self._build, str(self._token), work
        return cast(Future[Any], self._executor.submit(*task))

    def _thread_count(self) -> int:
        now = time.monotonic()
        if now - self._counted > 2 * _TICK_SECONDS:
            try:
                if self._client.status != "running":
                    raise OSError
                self._threads, self._counted = sum(self._client.nthreads().values()), now
            except (OSError, RuntimeError, CancelledError):
                raise self._lost("its scheduler has gone") from None
        if self._threads:
            self._last_seen = now
        elif now - self._last_seen > PATIENCE_SECONDS:
            raise self._lost("it has no workers")
        return self._threads

    def _lost(self, cause: str) -> WorkerError:
        return WorkerError(
            f"The cluster at {self._address} cannot go on: {cause}. Start its scheduler and "
            "workers, then run the command again; nothing that was committed is lost."
        )


def _entry() -> Callable[..., Any]:
    checked = checked_call(run_batch)

    def lookalike_batch(*arguments: Any) -> tuple[str, Any]:
        from distributed import get_worker

        return f"The Dask worker {get_worker().address}", checked(*arguments)

    return lookalike_batch


def run_batch(build: str, token: str, work: bytes) -> list[Any] | str:
    """On a Dask worker: the outcomes, or what is wrong with this machine."""
    if not os.path.exists(token):
        folder = Path(token).parent.parent
        return f"cannot see the index at {folder}. Mount it there under the same path."
    job, files, (timeout, settings, text, model_dir) = pickle.loads(work)
    key = (build, threading.get_ident())
    pool, timer = _idle.pop(key, (None, None))
    if timer:
        timer.cancel()
    if pool is None:
        FeatureExtractor(settings, model_dir).embedding.load()
        if text:
            ImageTower(model_dir).load()
        pool = WorkerPool(1, timeout)
    try:
        outcome_of = {file: outcome for done in pool.run(job, files) for file, outcome in done}
    finally:
        timer = threading.Timer(_IDLE_SECONDS, _close_pool, [key])
        timer.daemon, _idle[key] = True, (pool, timer)
        timer.start()
    return [outcome_of[file] for file in files]


def _close_pool(key: tuple[str, int]) -> None:
    if idle := _idle.pop(key, None):
        idle[0].close()


def _close_pools(build: str) -> None:
    for key in [key for key in list(_idle) if key[0] == build]:
        _close_pool(key)


def _require_visible(worker: str, batch: list[SourceFile], results: Sequence[Any] | str) -> None:
    """A file that only the worker cannot open is the cluster's fault, not the file's."""
    if isinstance(results, str):
        raise WorkerError(f"{worker} {results}")
    for file, problem in zip(batch, results, strict=True):
        if not (isinstance(problem, Problem) and problem.reason.endswith(CHECK_THE_PATH)):
            continue
        if is_url(file.path) and digest_of(file.source):
            raise WorkerError(
                f"{worker} cannot read {file.path}: {problem.reason.rpartition(';')[0]}. "
                "Give it the store's address and credentials, in its own environment."
            )
        if os.access(file.holder, os.R_OK):
            raise WorkerError(
                f"{worker} cannot see {file.holder}. "
                "Mount the images there under the same path, with permission to read them."
            )
