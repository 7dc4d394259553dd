"""Keeps small pictures of large files in the index's folder. Any of them can be made again."""

import io
import os
import secrets
from contextlib import suppress
from pathlib import Path

from PIL import Image

from indexer.media.images import encoded
from indexer.media.previews import QUALITY, Preview
from indexer.store.catalog import Catalog
from indexer.store.files import PREVIEWS, IndexFolder

KEPT_SIDE = 640  # enough for the page's largest card on a dense screen
MOST_IN_A_FOLDER = 1000  # of 256 folders, at about 50 KB each


def read_preview(folder: IndexFolder, digest: bytes, at: float | None, side: int) -> Preview | None:
    """`at` is a page or a time."""
    try:
        with Image.open(_path(folder, digest, at), formats=["JPEG"]) as image:
            width, height, pages = map(int, image.info.pop("comment").split())
            image.thumbnail((side, side))
            return Preview(encoded(image, "JPEG", quality=QUALITY), (width, height), pages=pages)
    except (OSError, KeyError, ValueError):
        return None


def keep_preview(folder: IndexFolder, digest: bytes, at: float | None, preview: Preview) -> None:
    """On a full or read-only disk it does nothing."""
    path = _path(folder, digest, at)
    draft, facts = path.with_suffix(f".{secrets.token_hex(4)}"), (*preview.size, preview.pages)
    with suppress(OSError), Image.open(io.BytesIO(preview.jpeg)) as image:
        for level in (path.parent.parent, path.parent):
            level.mkdir(exist_ok=True)
        try:
            image.save(draft, "JPEG", quality="keep", comment=" ".join(map(str, facts)))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        if len(kept := list(path.parent.iterdir())) > MOST_IN_A_FOLDER:
            min(kept, key=os.path.getmtime).unlink()


def forget_stale_previews(folder: IndexFolder, catalog: Catalog) -> None:
    """Those of files that have changed, or have left the index."""
    digests = {}
    for path in (folder.path / PREVIEWS).glob("??/*-*"):
        with suppress(ValueError):
            digests[path] = bytes.fromhex(path.name.partition("-")[0])
    live = {image.digest for image in catalog.images_with("digest", set(digests.values()))}
    for path in (path for path, digest in digests.items() if digest not in live):
        with suppress(OSError):
            path.unlink()


def _path(folder: IndexFolder, digest: bytes, at: float | None) -> Path:
    place = "lead" if at is None else round(1000 * at)
    return folder.path / PREVIEWS / digest[:1].hex() / f"{digest.hex()}-{place}.jpg"
