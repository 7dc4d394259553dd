"""Keeps the finished pages or frames of a long file on disk, until all of it is committed."""

import io
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from indexer.encoding.encoder import EncodedPart
from indexer.encoding.signatures import Signatures
from indexer.media.parts import Part, PartKind

_SECONDS = 1.0  # between two writes. A file that takes less is never written.


class Journal:
    """A run of records: a length, a checksum, and .npy arrays. Safe to share between threads."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._waiting: list[Sequence[EncodedPart]] = []
        self._due = time.monotonic() + _SECONDS

    def resume(self) -> dict[float, list[EncodedPart]]:
        """The parts of each page or time. A record that a crash left unfinished is cut off."""
        done, end = {}, 0
        with suppress(FileNotFoundError), open(self._path, "r+b") as file:
            size = self._path.stat().st_size
            while 0 < (length := int.from_bytes(file.read(4))) <= size:
                checksum, body = int.from_bytes(file.read(4)), file.read(length)
                if checksum != zlib.crc32(body):
                    break
                parts, end = list(_parts_in(body)), file.tell()
                done[parts[0].part.page_or_time] = parts
            file.truncate(end)
        return done

    def add(self, parts: Sequence[EncodedPart]) -> None:
        """All those of one page or frame."""
        if parts[0].part.kind is PartKind.STILL:
            return
        with self._lock:
            self._waiting.append(parts)
            if time.monotonic() >= self._due:
                self._path.parent.mkdir(exist_ok=True)
                with open(self._path, "ab") as file:
                    file.writelines(map(_record, self._waiting))
                self._waiting, self._due = [], time.monotonic() + _SECONDS

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _record(parts: Sequence[EncodedPart]) -> bytes:
    body = io.BytesIO()
    for each in parts:
        part, signed = each.part, each.signatures
        facts = [part.kind, part.page_or_time, *part.size, *part.box, *each.working_size, each.norm]
        local = each.poses, each.codes, signed.words, signed.codes
        thumbnail = np.frombuffer(each.thumbnail, np.uint8)
        for array in (np.array(facts, float), *local, each.vector, each.vector_code, thumbnail):
            np.save(body, array)
    return body.tell().to_bytes(4) + zlib.crc32(body.getvalue()).to_bytes(4) + body.getvalue()


def _parts_in(body: bytes) -> Iterator[EncodedPart]:
    file = io.BytesIO(body)
    while file.tell() < len(body):
        facts, poses, codes, words, signed, vector, code, thumbnail = map(np.load, [file] * 8)
        kind, at, width, height, x, y, across, down, columns, rows, norm = facts.tolist()
        part = Part(PartKind(int(kind)), at, (int(width), int(height)), (x, y, across, down))
        local = poses, codes, Signatures(words, signed), norm
        yield EncodedPart(
            part, (int(columns), int(rows)), *local, vector, code, thumbnail.tobytes()
        )
