"""The ways in which a caller can name a query: as an image, or as one that the index holds."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from indexer.access.files import FileSource
from indexer.access.names import KEY_PREFIX, is_archive, is_url, key_of, path_of_key, spelled
from indexer.aliases import T
from indexer.errors import ImageError, InputError
from indexer.media.formats import MEDIA_SUFFIXES, suffix_of
from indexer.media.images import Readable, held
from indexer.media.parts import ImageSource
from indexer.sources.discover import list_files
from search.results import Hit


class ImageRef(NamedTuple):
    """An indexed image. Unlike a string, it never stands for a file outside the index."""

    name: int | str  # its id, or its path as a hit has it
    shard: int | None = None

    @classmethod
    def of_key(cls, key: str) -> "ImageRef":
        return cls(path_of_key(key))

    @classmethod
    def parse(cls, text: str) -> "ImageRef":
        """From 17, id:17, 17@2 for an id in shard 2, key:KEY, or any other text as a key."""
        if found := re.fullmatch(r"(?:id:)?([0-9]{1,19})(?:@([0-9]{1,9}))?", text):
            return cls(int(found[1]), int(found[2]) if found[2] else None)
        return cls.of_key(text.removeprefix(KEY_PREFIX))

    def __str__(self) -> str:
        key = key_of(self.name) if isinstance(self.name, str) else None
        return f"with the key {key!r}" if key else str(self.name)


Named = Readable | int | np.integer | Hit | ImageRef


class UnknownImageError(ImageError):
    """Its one argument is the ImageRef."""

    def __str__(self) -> str:
        return f"The index has no image {self.args[0]}. It may have been removed."


class Holder(Protocol):
    def file(self, name: int | str) -> str | FileSource | None: ...


def source_of(query: Named, shards: Sequence[Holder]) -> ImageSource:
    """A string is a file if there is one, and else the path, the key or the id:N of an image."""
    if isinstance(query, Hit):
        query = ImageRef(query.path)
    elif isinstance(query, int | np.integer) and not isinstance(query, bool):
        query = ImageRef(int(query))
    if isinstance(query, ImageRef):
        if found := _first_file(query, shards):
            return found
        raise UnknownImageError(query)
    if not isinstance(query, str | os.PathLike):
        return held(query)  # type: ignore[arg-type]
    if os.path.isfile(query):
        return query
    if found := _first_file(ImageRef(name := spelled(query)), shards):
        return found
    if os.path.isdir(name):
        raise ImageError(
            f"Cannot read {os.path.abspath(name)}: it is a folder; give it to search_many."
        )
    if re.fullmatch(r"id:[0-9@]+|key:.*", name):
        return source_of(ImageRef.parse(name), shards)
    if is_url(name) or os.path.lexists(name) or suffix_of(name) or not isinstance(query, str):
        return held(name)
    by_id = f" For the image with that id, write id:{name}." if name.isdecimal() else ""
    raise ImageError(
        f"Cannot read {os.path.abspath(name)}: there is no such file, and no image has the key "
        f"{name!r}; check the path.{by_id}"
    )


def holds_queries(name: str) -> bool:
    """Whether it may be a folder, an archive or a prefix, and not one image."""
    is_prefix = is_url(name) and suffix_of(name) not in MEDIA_SUFFIXES
    return os.path.isdir(name) or is_prefix or (is_archive(name) and os.path.isfile(name))


def queries_in(name: str) -> list[str | FileSource]:
    files, failed = list_files(name)
    if failed:
        raise InputError(f"Cannot read {failed[0].path}: {failed[0].reason}.")
    if not files:
        raise InputError(f"There are no images in {name}. Name a folder that holds some.")
    return [file.source for file in files]


def shards_to_ask(ref: ImageRef, shards: Sequence[T]) -> Sequence[T]:
    if ref.shard is not None:
        return shards[ref.shard : ref.shard + 1]
    if isinstance(ref.name, int) and len(shards) > 1:
        raise InputError(
            f"Each index has ids of its own. Give the hit itself, or add its shard, as in "
            f"id:{ref.name}@0."
        )
    return shards


def _first_file(ref: ImageRef, shards: Sequence[Holder]) -> str | FileSource | None:
    return next(filter(None, (shard.file(ref.name) for shard in shards_to_ask(ref, shards))), None)
