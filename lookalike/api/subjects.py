"""Finds a picture's subject."""

import os

from indexer.aliases import StrPath
from indexer.arrays import Bytes
from indexer.cores import lending_cores, worker_count
from indexer.media.parts import ImageSource
from indexer.progress import OnProgress, silent
from indexer.saliency.learned import write_weights
from indexer.saliency.methods import method_named, saliency_map
from indexer.sources.discover import list_images
from lookalike.output.destinations import check_destination, drafting


def saliency(
    image: ImageSource,
    method: str | None = None,
    *,
    at: float | None = None,
    weights: StrPath | None = None,
    model_dir: StrPath | None = None,
) -> Bytes:
    """A grey map of the image's size, lighter where its subject is.

    The default method is "patches", or "learned" if there are `weights`. For a video, it joins
    that with "motion", in the frame `at` so many seconds, or else in the middle one.
    """
    with lending_cores(worker_count(None)):
        return saliency_map(image, method_named(method, weights, model_dir), at)


def train_saliency(
    folder: StrPath,
    weights: StrPath,
    *,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> int:
    """Learn from each image in `folder` that has a NAME.mask.png, and return how many do."""
    from indexer.saliency.train.masks import train_weights  # scikit-learn is slow to import.

    check_destination(weights, ".npz", "saliency_weights")
    paths, threads = list_images(folder := os.fspath(folder)), worker_count(workers)
    learned, count = train_weights(folder, paths, model_dir, threads, progress)
    with drafting(weights) as draft, draft.open("wb") as file:
        write_weights(file, learned)
    return count
