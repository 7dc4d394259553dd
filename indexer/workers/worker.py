"""The main loop of a worker process: run the calls that arrive on standard input."""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any

import cv2

from indexer.aliases import T
from indexer.cores import lending_cores, single_threaded
from indexer.errors import ImageError
from indexer.kernels import load_kernels
from indexer.media.images import UnreadableFileError
from indexer.store.records import Problem, SourceFile

STARTED = b"\0\n"  # the last that a worker writes to its standard error

_PR_SET_PDEATHSIG = 1
_PROGRESS_SECONDS = 0.25

_replies: list[IO[bytes]] = []  # empty outside a worker
_replying = threading.Lock()
_last_reply = 0.0


def report_progress() -> None:
    """Tell the parent that a job has finished one more page or frame, and so has not hung."""
    if _replies and time.monotonic() - _last_reply > _PROGRESS_SECONDS:
        _reply(None)


def _reply(message: object) -> None:
    global _last_reply
    with _replying:
        pickle.dump(message, _replies[0], pickle.HIGHEST_PROTOCOL)
        _replies[0].flush()
        _last_reply = time.monotonic()


def main() -> None:
    if sys.platform == "linux":
        # The kernel ends us with our parent, even if a decoder is stuck holding the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    _replies.append(os.fdopen(os.dup(1), "wb"))
    # From a copy of the pipe: on Windows, a library hangs as it loads if a thread waits on stdin.
    requests = os.fdopen(os.dup(0), "rb")
    # Before the first call, so that compiling never counts against a file's time.
    import_module("indexer.encoding.encoder")
    load_kernels()
    with open(2, "wb", closefd=False) as errors:
        errors.write(STARTED)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # Decoders print warnings of their own.
        os.dup2(nowhere, descriptor)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()

    reply: tuple[Any, BaseException | None] = (None, None)  # The first one says that we are up.
    with single_threaded():
        while True:
            _reply(reply)
            del reply  # It may be the whole of a long file.
            function, argument = calls.get()
            try:
                reply = (function(argument), None)
            except Exception as error:
                error.add_note(traceback.format_exc())
                reply = (None, error)


def _listen(requests: IO[bytes], calls: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        os._exit(0)  # The pipe closes when the parent is done, or dead.


def attempt(work: Callable[[SourceFile], T], file: SourceFile, cores: int = 1) -> T | Problem:
    """A job may raise ImageError, which becomes the Problem of that one file."""
    try:
        with lending_cores(cores):
            return work(file)
    except UnreadableFileError as error:
        return Problem(file.path, str(error), failed=True)
    except ImageError as error:
        return Problem(file.path, str(error), failed=True, stamp=file.stamp)
    except (MemoryError, cv2.error) as error:
        return Problem(file.path, f"its features could not be found ({error!r})", failed=True)
