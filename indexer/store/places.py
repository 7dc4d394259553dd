"""How the catalog says where the bytes of an archive's member, or of a keyed image, are."""

from pathlib import Path
from typing import Any

from indexer.access.archives import Step
from indexer.access.files import Original, Packed
from indexer.store.records import InArchive

PACK = "pack"  # the suffix of a file of copies


def place_columns(place: InArchive | Packed) -> dict[str, Any]:
    if isinstance(place, InArchive):
        return {"pack": None, "bytes": None, "route": [place.depth, place.steps]}
    route = [place.offset, place.checksum, place.suffix, place.original.size]
    return {"pack": Path(place.pack).name, "bytes": place.size, "route": route}


def stored_place(
    data: Path, pack: str | None, size: int, route: list[Any], digest: bytes
) -> InArchive | Packed:
    if pack is None:
        depth, steps = route
        return InArchive(depth, tuple(Step(*step) for step in steps))
    offset, checksum, suffix, full_size = route
    original = Original(digest, full_size and (*full_size,))
    return Packed(str(data / Path(pack).name), offset, size, checksum, suffix, original)
