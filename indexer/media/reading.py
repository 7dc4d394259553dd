"""Reads a file of any kind. The code above this asks for parts, and never picks a decoder."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from indexer.aliases import StrPath, T
from indexer.cores import lent_cores
from indexer.media.frames import PairWatcher, read_frames
from indexer.media.images import load_picture
from indexer.media.parts import Contents, FileFacts, ImageSource, PartKind, Picture
from indexer.media.video import is_video, load_frame

MOST_PARTS = 1200

_PATIENCE_FOR_VIDEOS = 20


def kind_of(source: ImageSource) -> PartKind:
    """The kind of a file's parts, from its name alone."""
    return PartKind.FRAME if is_video(source) else PartKind.STILL


def patience(path: str) -> int:
    """How many times as long as a still of its size a file may take to read."""
    return _PATIENCE_FOR_VIDEOS if is_video(path) else 1


def read_parts(
    source: ImageSource,
    side: int,
    use: Callable[[Picture], T],
    most: int = MOST_PARTS,
    watch: PairWatcher = lambda *_: None,
) -> Contents[T]:
    """Apply `use` to each part, at a longer side of at most `side`. Few are held at once."""
    if is_video(source) and lent_cores() > 1:
        return _read_side_by_side(source, side, use, most, watch)
    if is_video(source):
        return read_frames(source, side, use, most, watch)
    picture = load_picture(source, side)
    return Contents(FileFacts(picture.digest or b"", picture.size, picture.taken), [use(picture)])


def read_picture(source: ImageSource, side: int, at: float | None = None) -> Picture:
    """The part `at` a page or a time, or else the one that stands for the file."""
    return load_frame(source, side, at) if is_video(source) else load_picture(source, side)


def _read_side_by_side(
    path: StrPath, side: int, use: Callable[[Picture], T], most: int, watch: PairWatcher
) -> Contents[T]:
    """The decoder waits for a free core, so frames do not pile up."""
    cores = threading.Semaphore(lent_cores())

    def start(picture: Picture) -> Future[T]:
        cores.acquire()
        future = pool.submit(use, picture)
        future.add_done_callback(lambda _: cores.release())
        return future

    with ThreadPoolExecutor(lent_cores()) as pool:
        started = read_frames(path, side, start, most, watch)
    return Contents(started.facts, [future.result() for future in started.parts], started.thinned)
