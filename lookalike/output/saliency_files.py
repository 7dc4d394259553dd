"""Saliency maps, which need no index."""

import os
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from indexer.arrays import Bytes
from indexer.cores import single_threaded, thread_pool, worker_count
from indexer.errors import InputError, LookalikeError
from indexer.features.embeddings.dinov2 import Embedder
from indexer.features.embeddings.pretrained import ModelDir
from indexer.media.images import ImageSource
from indexer.progress import Progress, ProgressCallback, silent
from indexer.saliency.contrast import Regions, centre_surround, region_contrast
from indexer.saliency.learned import CUE_COUNT, SubjectModel, region_cues
from indexer.saliency.patches import SALIENCY_SIDE, patch_saliency, unit_patches
from lookalike.index import StrPath
from lookalike.output.destinations import check_destination, drafting
from search.query import read_query

SALIENCY_METHODS = ("patches", "centre-surround", "region", "learned")

_MARK = ("Software", "Lookalike saliency")  # Only a file that has it is ever replaced.

_cached_embedder = cache(Embedder)


def _embedder(model_dir: ModelDir) -> Embedder:
    return _cached_embedder(os.fspath(model_dir) if model_dir else None)


def saliency(
    image: ImageSource,
    method: str | None = None,
    *,
    weights: StrPath | None = None,
    model_dir: ModelDir = None,
) -> Bytes:
    """A grey map of the image's size, lighter where its subject is.

    The default method is "patches", or "learned" if there are `weights`.
    """
    method = _checked(method, weights)
    picture = read_query(image, SALIENCY_SIDE)
    with single_threaded():
        if not np.ptp(picture.pixels, axis=(0, 1)).any():
            found = np.zeros((1, 1), np.float32)
        elif method == "patches":
            found = patch_saliency(unit_patches(_embedder(model_dir), picture))
        elif method == "centre-surround":
            found = centre_surround(picture.pixels)
        elif weights is None:
            regions = Regions.of(picture.pixels)
            found = region_contrast(regions)[regions.labels]
        else:
            found = _read_model(weights).saliency(*region_cues(picture, _embedder(model_dir)))
            found = np.asarray(cv2.GaussianBlur(found, (0, 0), 2), np.float32)
        return np.asarray(cv2.resize(np.rint(found * 255).astype(np.uint8), picture.size), np.uint8)


def train_saliency(
    folder: StrPath,
    weights: StrPath,
    *,
    model_dir: ModelDir = None,
    workers: int | None = None,
    progress: ProgressCallback = silent,
) -> int:
    """Learn from each image in `folder` that has a NAME.mask.png, and return how many do."""
    from indexer.saliency.train.masks import train_subject_model  # scikit-learn is slow to import.

    check_destination(weights, ".npz", "saliency_weights")
    embedder, threads = _embedder(model_dir), worker_count(workers)
    model, count = train_subject_model(os.fspath(folder), embedder, threads, progress)
    with drafting(weights) as draft, open(draft, "wb") as file:
        np.savez(file, saliency_weights=model.weights, bias=model.bias)
    return count


def write_saliency_maps(
    images: Sequence[str],
    folder: Path,
    method: str | None,
    weights: StrPath | None,
    model_dir: ModelDir,
    workers: int | None,
    progress: ProgressCallback,
) -> dict[str, str | LookalikeError]:
    """For each image, its map's path or what went wrong."""
    target_of = {os.path.abspath(i): folder.absolute() / f"{Path(i).stem}.png" for i in images}
    _check_targets(target_of)
    if _checked(method, weights) in ("patches", "learned"):
        _embedder(model_dir).tokens(
            np.zeros((1, 1, 3), np.uint8)
        )  # If it cannot load, say so once.
    if weights is not None:
        _read_model(weights)
    mark = PngImagePlugin.PngInfo()
    mark.add_text(*_MARK)

    def write(image: str) -> str | LookalikeError:
        try:
            grey = Image.fromarray(saliency(image, method, weights=weights, model_dir=model_dir))
            with suppress(OSError):  # Writing the file will say why.
                folder.mkdir(parents=True, exist_ok=True)
            with drafting(target_of[image]) as draft:
                grey.save(draft, "PNG", pnginfo=mark)
        except LookalikeError as error:
            return error
        return str(target_of[image])

    outcomes: dict[str, str | LookalikeError] = {}
    with thread_pool(worker_count(workers)) as pool:
        for image, outcome in zip(target_of, pool.map(write, target_of), strict=True):
            outcomes[image] = outcome
            progress(Progress("Finding subjects", len(outcomes), len(target_of)))
    return outcomes


def _checked(method: str | None, weights: StrPath | None) -> str:
    method = method or ("patches" if weights is None else "learned")
    if method not in SALIENCY_METHODS:
        raise InputError(
            f"There is no method {method!r}. Choose from: {', '.join(SALIENCY_METHODS)}."
        )
    if (method == "learned") != (weights is not None):
        raise InputError(
            "The learned method, and no other, takes --weights. "
            "Make them with: lookalike saliency --train FOLDER --weights FILE.npz"
        )
    return method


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


def _read_model(path: StrPath) -> SubjectModel:
    try:
        with open(path, "rb") as file:
            saved = np.load(file)
            return SubjectModel(saved["saliency_weights"].reshape(CUE_COUNT), float(saved["bias"]))
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it holds no saliency weights"
        raise InputError(
            f"Cannot read {path}: {cause}. Name a file that 'lookalike saliency --train' wrote."
        ) from None
