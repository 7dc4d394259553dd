"""The commands that look inside pictures: saliency and detectors."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from indexer.choices import MIN_SCORE, SALIENCY_METHODS
from lookalike.cli.declaring import Text, Texts, option
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, ModelDirOption, WorkersOption
from lookalike.cli.output import progress_display, say, say_failed, show, show_json, show_result
from lookalike.output.text import counted, where_in

NameArgument = Annotated[str, typer.Argument(help="What it finds, such as car.")]
AtOption = Annotated[
    float | None, option("SECONDS", "A video's frame. Default: the middle.", min=0)
]
MinScoreOption = Annotated[float, option("P", "The least score that counts.", min=0, max=1)]

detector = typer.Typer(help="Train and run detectors.", no_args_is_help=True)


def saliency(
    images: Annotated[Texts, typer.Argument(metavar="IMAGE...")] = None,
    out: Annotated[Path | None, option("DIR", "Where the maps go.")] = None,
    method: Annotated[Text, option("NAME", f"One of: {', '.join(SALIENCY_METHODS)}.")] = None,
    at: AtOption = None,
    train: Annotated[
        Text, option("DIR", "Learn from the images here that have a NAME.mask.png.")
    ] = None,
    weights: Annotated[Path | None, option("FILE.npz", "Where what is learned is kept.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a grey map of each image's or video's subject, or learn to from masks."""
    if train is not None and weights is None:
        raise typer.BadParameter("name the file to write with --weights", param_hint="--train")
    if not images and train is None:
        raise typer.BadParameter("name some images, or give --train", param_hint="IMAGE")
    if images and out is None:
        raise typer.BadParameter("name the folder for the maps", param_hint="--out")
    if train is not None and weights is not None:
        with progress_display() as progress:
            count = lookalike.train_saliency(
                train, weights, model_dir=model_dir, workers=workers, progress=progress
            )
        say(f"Learned from {counted(count, 'mask')}, and wrote {weights}")
    if not images or out is None:
        return
    from PIL import Image

    from indexer.saliency.methods import method_named, saliency_map
    from lookalike.output.pictures import SALIENCY_MAP, write_pictures

    chosen = method_named(method, weights, model_dir)

    def make(image: str) -> Image.Image:
        return Image.fromarray(saliency_map(image, chosen, at))

    with progress_display() as progress:
        outcomes = write_pictures(images, out, SALIENCY_MAP, make, workers, progress)
    _show_written(outcomes, "map", as_json)


@detector.command("train")
def train_detector(
    name: NameArgument,
    index: IndexOption = None,
    positive: Annotated[Text, option("DIR", "Examples, each cut to fit the thing.")] = None,
    negative: Annotated[Text, option("DIR", "Images without it.")] = None,
    boxes: Annotated[Text, option("BOXES.csv", "Rows of path, x, y, width, height.")] = None,
    method: Annotated[Text, option("NAME", "parts (the default for boxes), hog or haar.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a detector from examples, and keep it in the index."""
    with progress_display() as progress:
        report = lookalike.train_detector(
            name,
            index,
            positive=positive,
            negative=negative,
            boxes=boxes,
            method=method,
            model_dir=model_dir,
            workers=workers,
            progress=progress,
        )
    say_failed(report.failed)
    taught = f"{counted(report.positives, 'example')}, by the {report.method} method"
    line = f"Learned {name} from {taught}. Scan the index with 'lookalike detector run'."
    show_result(as_json, report, line)


@detector.command("run")
def run_detector(
    name: NameArgument,
    index: IndexOption = None,
    min_score: MinScoreOption = MIN_SCORE,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the thing in every indexed image, now and as images are added."""
    with progress_display() as progress:
        found, failed = lookalike.run_detector(
            name,
            index,
            min_score=min_score,
            model_dir=model_dir,
            workers=workers,
            progress=progress,
        )
    say_failed(failed)
    count = 0
    for image in found:
        count += bool(image.boxes)
        if as_json:
            show_json(image)
        elif image.boxes:
            boxes = ("{:.0f},{:.0f},{:.0f},{:.0f} ({:.2f})".format(*box) for box in image.boxes)
            place = where_in(image.page, image.time, image.appearances)
            show("  ".join([shorten(image.path) + place, *boxes]))
    say(f"Found in {counted(count, 'image')}. Filter with --where contains={name}")


@detector.command("draw")
def draw_detector(
    name: NameArgument,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...")],
    out: Annotated[Path, option("DIR", "Where the drawings go.")],
    index: IndexOption = None,
    page: Annotated[int, option("N", "A document's page.", min=1)] = 1,
    at: AtOption = None,
    min_score: MinScoreOption = MIN_SCORE,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw what a detector finds in any image, and which parts voted."""
    from indexer.ingest.detecting import load
    from lookalike.api.paths import index_folder
    from lookalike.output.pictures import DRAWING, write_pictures

    load(index_folder(index), name, model_dir)  # so that a batch fails once
    make = partial(
        lookalike.draw_detector,
        name,
        index=index,
        page=page,
        at=at,
        min_score=min_score,
        model_dir=model_dir,
    )
    with progress_display() as progress:
        outcomes = write_pictures(images, out, DRAWING, make, workers, progress)
    _show_written(outcomes, "drawing", as_json)


@detector.command("remove")
def remove_detector(name: NameArgument, index: IndexOption = None) -> None:
    """Forget a detector and its boxes."""
    lookalike.remove_detector(name, index)
    say(f"Forgot {name}.")


def _show_written(
    outcomes: dict[str, "str | lookalike.LookalikeError"], key: str, as_json: bool
) -> None:
    for image, outcome in outcomes.items():
        if isinstance(outcome, str):
            show_result(as_json, {"path": image, key: outcome}, shorten(outcome))
        else:
            say(str(outcome))
    if not all(isinstance(outcome, str) for outcome in outcomes.values()):
        raise typer.Exit(1)
