"""Trains and runs detectors."""

from collections.abc import Iterator

from PIL import Image

from indexer.aliases import StrPath
from indexer.choices import MIN_SCORE
from indexer.cores import single_threaded
from indexer.detectors.boxes import DETECTION_SIDE
from indexer.detectors.drawing import draw_votes
from indexer.ingest import detecting
from indexer.ingest.detecting import Detections, DetectorReport
from indexer.ingest.run import open_run
from indexer.media.images import naming
from indexer.media.moments import load_moment
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture
from indexer.media.video import is_video
from indexer.progress import OnProgress, silent
from indexer.store.records import Problem
from lookalike.api.paths import index_folder, optional_path


def train_detector(
    name: str,
    index: StrPath | None = None,
    *,
    positive: StrPath | None = None,
    negative: StrPath | None = None,
    boxes: StrPath | None = None,
    method: str | None = None,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> DetectorReport:
    """Learn a detector from folders of examples or a table of boxes, into the index.

    The default method is "parts" for boxes, unless the index has no model, and otherwise "hog".
    """
    examples = detecting.ExampleSources(*map(optional_path, (positive, negative, boxes)))
    return detecting.train(
        index_folder(index), name, examples, method, model_dir, workers, progress
    )


def run_detector(
    name: str,
    index: StrPath | None = None,
    *,
    min_score: float = MIN_SCORE,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> tuple[Iterator[Detections], list[Problem]]:
    """Scan the index. Returns every file's boxes, and the files that could not be read."""
    with open_run(index_folder(index), workers, progress) as run:
        return detecting.start(run, name, min_score, model_dir)


def draw_detector(
    name: str,
    image: ImageSource,
    index: StrPath | None = None,
    *,
    page: int = 1,
    at: float | None = None,
    min_score: float = MIN_SCORE,
    model_dir: StrPath | None = None,
) -> Image.Image:
    """Any image, with the boxes that a detector finds in it and the parts that voted for them."""
    detecting.check_score(min_score)
    detector = detecting.load(index_folder(index), name, model_dir)
    with naming(image), single_threaded():
        if is_video(image):
            pixels = load_moment(image, DETECTION_SIDE, at).picture.pixels
        else:
            pixels = read_picture(image, DETECTION_SIDE, page).pixels
        return draw_votes(pixels, [f for f in detector.find(pixels) if f.score >= min_score])


def remove_detector(name: str, index: StrPath | None = None) -> None:
    detecting.forget(index_folder(index), name)
