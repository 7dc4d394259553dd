"""Pictures of indexed images. A large file is decoded for its thumbnail only once."""

import math
from typing import NamedTuple

from indexer.aliases import Box
from indexer.media.parts import PartKind
from indexer.media.previews import Preview, previews
from indexer.sources.presence import is_untouched
from indexer.store.previews import KEPT_SIDE, keep_preview, read_preview
from indexer.store.snapshot import Snapshot

_COSTLY_PIXELS = 2_000_000  # A smaller still decodes about as fast as a kept preview.


class Wanted(NamedTuple):
    side: int
    page: int | None = None
    time: float | None = None
    box: Box | None = None


def preview_of(snapshot: Snapshot, position: int, wanted: Wanted) -> Preview:
    [image], lead = snapshot.images([position]), snapshot.part(position)
    file, at = image.file, wanted.time if lead.kind is PartKind.FRAME else wanted.page or 1
    is_costly = lead.kind is not PartKind.STILL or math.prod(lead.size) >= _COSTLY_PIXELS
    is_thumbnail = wanted.box is None and wanted.side <= KEPT_SIDE
    if is_costly and is_thumbnail and file.key is None and is_untouched(file):
        place = snapshot.folder, image.digest, at
        if kept := read_preview(*place, wanted.side):
            return kept
        if not (made := previews().of(file.source, lead.size, KEPT_SIDE, at)).missing:
            keep_preview(*place, made)
        if kept := read_preview(*place, wanted.side):
            return kept
    return previews().of(file.source, lead.size, wanted.side, at, wanted.box)
