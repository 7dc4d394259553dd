"""Writes a picture for each input, and never replaces a file that is not such a picture."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image, PngImagePlugin

from indexer.cores import worker_count
from indexer.errors import InputError, LookalikeError
from indexer.progress import OnProgress, counting
from lookalike.output.destinations import drafting


class PictureKind(NamedTuple):
    noun: str
    mark: str  # as its Software. Only a file that has it is ever replaced.
    stage: str


SALIENCY_MAP = PictureKind("saliency map", "Lookalike saliency", "Finding subjects")
DRAWING = PictureKind("detector's drawing", "Lookalike detector", "Drawing")


def write_pictures(
    images: Sequence[str],
    folder: Path,
    kind: PictureKind,
    make: Callable[[str], Image.Image],
    workers: int | None,
    progress: OnProgress,
) -> dict[str, str | LookalikeError]:
    """For each image, its picture's path or what went wrong."""
    target_of = {os.path.abspath(i): folder.absolute() / f"{Path(i).stem}.png" for i in images}
    _check_targets(target_of, kind)
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", kind.mark)

    def write(image: str) -> str | LookalikeError:
        try:
            picture = make(image)
            with suppress(OSError):  # Writing the file will say why.
                folder.mkdir(parents=True, exist_ok=True)
            with drafting(target_of[image]) as draft:
                picture.save(draft, "PNG", pnginfo=mark)
        except LookalikeError as error:
            return error
        return str(target_of[image])

    with ThreadPoolExecutor(worker_count(workers)) as pool:
        written = counting(pool.map(write, target_of), progress, kind.stage, len(target_of))
        return dict(zip(target_of, written, strict=True))


def _check_targets(target_of: dict[str, Path], kind: PictureKind) -> None:
    uses = Counter(str(target).casefold() for target in target_of.values())
    for image, target in target_of.items():
        if uses[str(target).casefold()] > 1:
            raise InputError(
                f"{image} and another image would both be written to {target}. "
                "Give them to separate runs, each with its own --out."
            )
        if os.path.lexists(target) and _software_of(target) != kind.mark:
            raise InputError(f"{target} exists and is not a {kind.noun}. Choose another --out.")


def _software_of(path: Path) -> object:
    with (
        suppress(OSError, Image.DecompressionBombError),
        Image.open(path, formats=["PNG"]) as image,
    ):
        return image.info.get("Software")
    return None
