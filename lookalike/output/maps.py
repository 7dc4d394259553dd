"""Writes saliency maps, and never replaces a file that is not one."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from PIL import Image, PngImagePlugin

from indexer.cores import worker_count
from indexer.errors import InputError, LookalikeError
from indexer.progress import OnProgress, counting
from indexer.saliency.methods import Method, saliency_map
from lookalike.output.destinations import drafting

_MARK = ("Software", "Lookalike saliency")  # Only a file that has it is ever replaced.


def write_saliency_maps(
    images: Sequence[str], folder: Path, method: Method, workers: int | None, progress: OnProgress
) -> dict[str, str | LookalikeError]:
    """For each image, its map's path or what went wrong."""
    target_of = {os.path.abspath(i): folder.absolute() / f"{Path(i).stem}.png" for i in images}
    _check_targets(target_of)
    mark = PngImagePlugin.PngInfo()
    mark.add_text(*_MARK)

    def write(image: str) -> str | LookalikeError:
        try:
            grey = Image.fromarray(saliency_map(image, method))
            with suppress(OSError):  # Writing the file will say why.
                folder.mkdir(parents=True, exist_ok=True)
            with drafting(target_of[image]) as draft:
                grey.save(draft, "PNG", pnginfo=mark)
        except LookalikeError as error:
            return error
        return str(target_of[image])

    with ThreadPoolExecutor(worker_count(workers)) as pool:
        written = counting(pool.map(write, target_of), progress, "Finding subjects", len(target_of))
        return dict(zip(target_of, written, strict=True))


def _check_targets(target_of: dict[str, Path]) -> None:
    uses = Counter(str(target).casefold() for target in target_of.values())
    for image, target in target_of.items():
        if uses[str(target).casefold()] > 1:
            raise InputError(
                f"{image} and another image would both be written to {target}. "
                "Give them to separate runs, each with its own --out."
            )
        if os.path.lexists(target) and not _is_ours(target):
            raise InputError(f"{target} exists and is not a saliency map. Choose another --out.")


def _is_ours(path: Path) -> bool:
    with (
        suppress(OSError, Image.DecompressionBombError),
        Image.open(path, formats=["PNG"]) as image,
    ):
        return image.info.get(_MARK[0]) == _MARK[1]
    return False
