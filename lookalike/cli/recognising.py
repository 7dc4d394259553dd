"""The commands that look inside pictures: saliency and detectors."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from indexer.choices import MIN_SCORE, SALIENCY_METHODS
from lookalike.cli.declaring import Text, Texts, option
from lookalike.cli.hits import shorten
from lookalike.cli.options import IndexOption, JsonOption, ModelDirOption, WorkersOption
from lookalike.cli.output import progress_display, say, say_failed, show, show_json, show_result
from lookalike.output.text import counted

NameArgument = Annotated[str, typer.Argument(help="What it finds, such as car.")]

detector = typer.Typer(help="Train and run window detectors.", no_args_is_help=True)


def saliency(
    images: Annotated[Texts, typer.Argument(metavar="IMAGE...")] = None,
    out: Annotated[Path | None, option("DIR", "Where the maps go.")] = None,
    method: Annotated[Text, option("NAME", f"One of: {', '.join(SALIENCY_METHODS)}.")] = None,
    train: Annotated[
        Text, option("DIR", "Learn from the images here that have a NAME.mask.png.")
    ] = None,
    weights: Annotated[Path | None, option("FILE.npz", "Where what is learned is kept.")] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a grey map of each image's subject, or learn to from masks."""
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
    from indexer.saliency.methods import method_named
    from lookalike.output.maps import write_saliency_maps

    chosen = method_named(method, weights, model_dir)
    with progress_display() as progress:
        outcomes = write_saliency_maps(images, out, chosen, workers, progress)
    for image, outcome in outcomes.items():
        if isinstance(outcome, lookalike.LookalikeError):
            say(str(outcome))
        else:
            show_result(as_json, {"path": image, "map": outcome}, shorten(outcome))
    if not all(isinstance(outcome, str) for outcome in outcomes.values()):
        raise typer.Exit(1)


@detector.command("train")
def train_detector(
    name: NameArgument,
    index: IndexOption = None,
    positive: Annotated[Text, option("DIR", "Examples, each cut to fit the thing.")] = None,
    negative: Annotated[Text, option("DIR", "Images without it.")] = None,
    boxes: Annotated[Text, option("BOXES.csv", "Rows of path, x, y, width, height.")] = None,
    method: Annotated[str, option("NAME", "hog, or haar for AdaBoost.")] = "hog",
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
            workers=workers,
            progress=progress,
        )
    say_failed(report.failed)
    taught = f"{counted(report.positives, 'example')} and {report.negatives:,} negative windows"
    line = f"Learned {name} from {taught}. Scan the index with 'lookalike detector run'."
    show_result(as_json, report, line)


@detector.command("run")
def run_detector(
    name: NameArgument,
    index: IndexOption = None,
    min_score: Annotated[
        float, option("P", "The least score that counts.", min=0, max=1)
    ] = MIN_SCORE,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the thing in every indexed image, now and as images are added."""
    with progress_display() as progress:
        found, failed = lookalike.run_detector(
            name, index, min_score=min_score, workers=workers, progress=progress
        )
    say_failed(failed)
    count = 0
    for image in found:
        count += bool(image.boxes)
        if as_json:
            show_json(image)
        elif image.boxes:
            boxes = ("{:.0f},{:.0f},{:.0f},{:.0f} ({:.2f})".format(*box) for box in image.boxes)
            show("  ".join([shorten(image.path), *boxes]))
    say(f"Found in {counted(count, 'image')}. Filter with --where contains={name}")


@detector.command("remove")
def remove_detector(name: NameArgument, index: IndexOption = None) -> None:
    """Forget a detector and its boxes."""
    lookalike.remove_detector(name, index)
    say(f"Forgot {name}.")
