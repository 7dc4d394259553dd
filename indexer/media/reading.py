"""Reads a file of any kind. The code above this asks for parts, and never picks a decoder."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from types import MappingProxyType

from indexer.aliases import Box, T
from indexer.choices import LOW_DETAIL
from indexer.cores import lent_cores
from indexer.media.frames import MOST_FRAMES, PairWatcher, read_frames
from indexer.media.pages import open_pages
from indexer.media.paging import PageReader
from indexer.media.parts import Contents, ImageSource, NamedFile, Picture
from indexer.media.video import is_video, load_frame

_PATIENCE_FOR_VIDEOS = 20


def patience(file: NamedFile) -> int:
    """How many times as long as a still of its size a file may take to read."""
    return _PATIENCE_FOR_VIDEOS if is_video(file) else 1


def read_parts(
    source: ImageSource,
    side: int,
    use: Callable[[Picture], T],
    sample: int | None = None,
    watch: PairWatcher = lambda *_: None,
    detail: str = LOW_DETAIL,
    done: Mapping[float, T] = MappingProxyType({}),
) -> Contents[T]:
    """Apply `use` to each page or frame, at a longer side of at most `side`. Few are held at once.

    A `sample` has only about so many parts. `done` has what an earlier try made of some of them,
    by page or time.
    """

    def read(start: Callable[[Picture], Future[T]]) -> Contents[Future[T]]:
        def start_frame(frame: Picture) -> Future[T]:
            time = frame.part.page_or_time
            return _finished(done[time]) if time in done else start(frame)

        if is_video(source):
            return read_frames(source, side, start_frame, sample or MOST_FRAMES, watch)
        reader = PageReader(source, side, detail, sample)
        with closing(reader.pictures(done)) as pictures:
            started = {picture.part.page_or_time: start(picture) for picture in pictures}
        started |= {page: _finished(made) for page, made in done.items()}
        assert reader.facts
        parts = [started[page] for page in sorted(started)]
        return Contents(reader.facts, parts, reader.thinned, unread=reader.unread)

    if lent_cores() > 1:
        started = _side_by_side(read, use)
    else:
        started = read(lambda picture: _finished(use(picture)))
    return started.with_parts([future.result() for future in started.parts])


def read_picture(
    source: ImageSource, side: int, at: float | None = None, box: Box | None = None
) -> Picture:
    """The part `at` a page or a time, or else the one that stands for the file."""
    if is_video(source):
        return load_frame(source, side, at)
    with open_pages(source) as pages:
        return pages.picture(int(at or 1), side, box)


def _finished(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future


def _side_by_side(
    read: Callable[[Callable[[Picture], Future[T]]], Contents[Future[T]]],
    use: Callable[[Picture], T],
) -> Contents[Future[T]]:
    """The decoder waits for a free core, so pictures do not pile up."""
    cores = threading.Semaphore(lent_cores())

    def start(picture: Picture) -> Future[T]:
        cores.acquire()
        future = pool.submit(use, picture)
        future.add_done_callback(lambda _: cores.release())
        return future

    with ThreadPoolExecutor(lent_cores()) as pool:
        return read(start)
