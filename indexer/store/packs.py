"""Packs: files that hold, end to end, the copies of the images that were put by key."""

import zlib
from contextlib import suppress

from indexer.access.files import Original, Packed
from indexer.store.files import Draft, IndexFolder, StoredFile
from indexer.store.places import PACK

_LARGEST_BYTES = 1 << 30


class PackWriter:
    """A copy can be read as soon as it is added, but lasts only once its pack is listed."""

    def __init__(self, folder: IndexFolder) -> None:
        self._folder, self._finished = folder, list[StoredFile]()
        self._draft: Draft | None = None

    def add(self, data: bytes, suffix: str, original: Original) -> Packed:
        if self._draft and self._draft.size + len(data) > _LARGEST_BYTES:
            self._finished = self.finish()
        draft = self._draft = self._draft or Draft(self._folder, PACK)
        place = Packed(str(draft.path), draft.size, len(data), zlib.crc32(data), suffix, original)
        draft.write(data)
        draft.flush()
        return place

    def finish(self) -> list[StoredFile]:
        """The packs that were written since the last call."""
        files = self._finished + ([self._draft.finish()] if self._draft else [])
        self._finished, self._draft = [], None
        return files

    def close(self) -> None:
        if self._draft:
            with suppress(OSError):  # A full disk refuses the last bytes, which are not wanted.
                self._draft.close()
        self._finished, self._draft = [], None
