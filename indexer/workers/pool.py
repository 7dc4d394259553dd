"""Worker processes that can crash or hang one at a time.

The standard pools re-import the caller's main script, break as a whole when one worker dies, and
cannot stop a single call.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from typing import IO, Any, Protocol, cast

from indexer.aliases import T
from indexer.choices import TIMEOUT_SECONDS
from indexer.errors import WorkerError
from indexer.kernels import COMPILING, announce
from indexer.media.reading import patience
from indexer.store.records import Problem, SourceFile
from indexer.workers.worker import STARTED, attempt

Job = Callable[[SourceFile], T]  # It is pickled, so it is a module's function or a partial of one.
Outcomes = list[tuple[SourceFile, T | Problem]]

FEW_FILES = 16

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from indexer.startup import start_quickly; "
    "start_quickly(); from indexer.workers.worker import main; main()"
)
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_TICK_SECONDS = 0.5
_SECONDS_A_MEGABYTE = 2
_BROKEN_PIPE = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class Pool(Protocol):
    def run(self, job: Job[T], files: Iterable[SourceFile]) -> Iterator[Outcomes[T]]: ...

    def close(self) -> None: ...


class _WorkerLostError(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self.hung, self._idle_ticks = False, 0
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                _START,
                *map(os.path.abspath, sys.path),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **_ENVIRONMENT},
            # Ctrl-C is for the parent, which then stops us.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._calls = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        self._errors = cast(IO[bytes], self.process.stderr)

    def await_start(self) -> None:
        # Not to the end of the pipe: a Windows virtual environment's launcher holds it open.
        complaint = ""
        for line in takewhile(lambda line: not line.endswith(STARTED), self._errors):
            complaint = line.decode(errors="replace").strip() or complaint
            if complaint.startswith(COMPILING):
                announce(complaint)
        try:
            pickle.load(self._replies)
        except _BROKEN_PIPE:
            if self.process.wait() < 0:
                raise _WorkerLostError from None
            raise WorkerError(
                f"A worker process could not start ({complaint}). "
                "Check the free memory, or install Lookalike again."
            ) from None

    def call(self, function: Callable[[Any], T], argument: object, seconds: float) -> T:
        """The `seconds` begin again whenever the worker reports progress."""
        finished, self._idle_ticks = threading.Event(), 0
        threading.Thread(target=self._watch, args=(finished, seconds), daemon=True).start()
        try:
            pickle.dump((function, argument), self._calls)
            self._calls.flush()
            while (reply := pickle.load(self._replies)) is None:
                self._idle_ticks = 0
            result, error = reply
        except _BROKEN_PIPE:
            raise _WorkerLostError from None
        finally:
            finished.set()
        if error is not None:
            raise error
        return cast(T, result)

    def _watch(self, finished: threading.Event, seconds: float) -> None:
        # Counting ticks, not reading a clock, forgives the time spent suspended.
        while self._idle_ticks < max(1, round(seconds / _TICK_SECONDS)):
            if finished.wait(_TICK_SECONDS):
                return
            self._idle_ticks += 1
        self.hung = True
        self.process.kill()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self._calls, self._replies, self._errors):
            with suppress(OSError):
                pipe.close()


class WorkerPool:
    """Each thread drives one process, which it starts when first needed and again if lost."""

    def __init__(self, size: int, timeout: float = TIMEOUT_SECONDS) -> None:
        self._size, self._timeout = size, timeout
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._closed = False

    def start(self, files: int) -> None:
        """Let the workers for so many files get ready. If one cannot, its first call says so."""
        for _ in range(min(files, self._size)):
            self._threads.submit(self._own_worker)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()

    def run(self, job: Job[T], files: Iterable[SourceFile]) -> Iterator[Outcomes[T]]:
        """Yield outcomes as they come, and an empty list now and then while none do."""
        first = list(islice(waiting := iter(files), self._size))
        cores = self._size // max(len(first), 1)  # Fewer files than workers share the idle cores.
        waiting = chain(first, waiting)
        running: dict[Future[T | Problem], SourceFile] = {}
        while True:
            for file in islice(waiting, 8 * self._size - len(running)):
                running[self._threads.submit(self._attempt, job, file, cores)] = file
            if not running:
                return
            done = wait(running, _TICK_SECONDS, FIRST_COMPLETED).done
            yield [(running.pop(future), future.result()) for future in done]

    def submit(self, job: Job[T], file: SourceFile) -> Future[T | Problem]:
        return self._threads.submit(self._attempt, job, file, 1)

    def _attempt(self, job: Job[T], file: SourceFile, cores: int) -> T | Problem:
        seconds = self._timeout + _SECONDS_A_MEGABYTE * file.stamp.size / 1e6
        seconds *= patience(file.source)
        reason = "reading it crashed the worker twice; it may be damaged or too big for the memory"
        for _ in range(2):  # The first crash may not have been this file's doing.
            try:
                return self._own_worker().call(partial(attempt, job, cores=cores), file, seconds)
            except _WorkerLostError:
                with self._lock:
                    lost = self._workers.pop(threading.get_ident())
                lost.close()
                if lost.hung:
                    reason = f"still not read after {seconds:.0f} seconds; try a longer --timeout"
                    break
        return Problem(file.path, reason, failed=True, stamp=file.stamp)

    def _own_worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise WorkerError("The build was stopped.")
            if worker := self._workers.get(threading.get_ident()):
                return worker
            worker = self._workers[threading.get_ident()] = _Worker()
        worker.await_start()
        return worker


class ThriftyPool(WorkerPool):
    """Reads a few files in this process, in less time than a worker takes to start."""

    def run(self, job: Job[T], files: Iterable[SourceFile]) -> Iterator[Outcomes[T]]:
        files = list(files)
        # A file that the index keeps a copy of has been decoded here before, and did no harm.
        if self._workers or len(files) > FEW_FILES or any(file.key is None for file in files):
            return super().run(job, files)
        outcomes = self._threads.map(partial(attempt, job), files)
        return ([pair] for pair in zip(files, outcomes, strict=True))
