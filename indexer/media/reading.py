"""Reads a file of any kind. The code above this asks for parts, and never picks a decoder."""

from collections.abc import Callable

from indexer.aliases import T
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
    """Apply `use` to each part, at a longer side of at most `side`, one part at a time."""
    if is_video(source):
        return read_frames(source, side, use, most, watch)
    picture = load_picture(source, side)
    return Contents(FileFacts(picture.digest or b"", picture.size, picture.taken), [use(picture)])


def read_picture(source: ImageSource, side: int, at: float | None = None) -> Picture:
    """The part `at` a page or a time, or else the one that stands for the file."""
    return load_frame(source, side, at) if is_video(source) else load_picture(source, side)
