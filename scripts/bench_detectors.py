"""Detectors on people, cars and pasted faces, and one feature map against window by window."""

import csv
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness import parser, print_table
from PIL import Image

import lookalike
from indexer.choices import DETECTOR_METHODS, HOG, PARTS
from indexer.cores import single_threaded
from indexer.detectors.boxes import are_right
from indexer.detectors.hog import CELL, hog_map
from indexer.detectors.sliding import WindowDetector
from indexer.detectors.windows import HogClassifier

Truth = dict[str, list[list[float]]]

EVEN = (0.3, 0.7)  # the scores of boxes that should be right about half of the time
HEADER = [
    *("class", "taught by", "method", "AP", "recall at 0.5", "precision at 0.5"),
    *("right of those scored 0.3 to 0.7", "train, s", "run, ms an image"),
]


def read_truth(table: Path) -> Truth:
    truth = defaultdict(list)
    with open(table, newline="") as file:
        for row in csv.DictReader(file):
            truth[str(table.parent / row.pop("path"))].append(list(map(float, row.values())))
    return dict(truth)


def write_truth(table: Path, truth: Truth, paths: Sequence[str]) -> Path:
    with open(table, "w", newline="") as file:
        rows = ([path, *box] for path in paths for box in truth[path])
        csv.writer(file).writerows([["path", "x", "y", "width", "height"], *rows])
    return table


def scores(found: Sequence[lookalike.Detections], truth: Truth) -> list[object]:
    """Non-interpolated average precision, and then how far the scores can be trusted."""
    judged = []
    for image in found:
        boxes = np.reshape(image.boxes, (-1, 5))
        right = are_right(boxes, np.reshape(truth[image.path], (-1, 4)))
        judged += zip(boxes[:, 4], right, strict=True)
    score, right = np.transpose(sorted(judged, key=lambda pair: -pair[0]))
    total = sum(len(truth[image.path]) for image in found)
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    sure, even = right[score >= 0.5], right[(score > EVEN[0]) & (score < EVEN[1])]
    shares = precision @ right / total, sure.sum() / total, sure.mean()
    return [*(100 * share for share in shares), f"{even.sum():.0f} of {len(even)}"]


def trial(
    title: Sequence[str],
    index: Path,
    truth: Truth,
    methods: Sequence[str] = DETECTOR_METHODS,
    **examples: Path,
) -> Iterator[list[object]]:
    for method in methods:
        began = time.perf_counter()
        lookalike.train_detector("thing", index, method=method, **examples)
        trained = time.perf_counter()
        found = list(lookalike.run_detector("thing", index, min_score=0)[0])
        times = trained - began, 1000 * (time.perf_counter() - trained) / len(found)
        yield [*title, method, *scores([f for f in found if f.path in truth], truth), *times]


def built(images: Path, index: Path) -> Path:
    lookalike.build(images, index, model="none", preset="compact")
    return index


def people_rows(data: Path, work: Path) -> Iterator[list[object]]:
    people = data / "pedestrians"
    index, truth = built(people / "images", work / "people"), read_truth(people / "boxes.csv")
    yield from trial(["people", "85 photos"], index, truth, boxes=people / "train.csv")
    paths = list(taught := read_truth(people / "train.csv"))
    for title, ten, methods in (
        ("the first 10", paths[:10], [PARTS, HOG]),
        ("the middle 10", paths[38:48], [PARTS]),
        ("the last 10", paths[-10:], [PARTS]),
    ):
        table = write_truth(work / "ten.csv", taught, ten)
        yield from trial(["people", title], index, truth, methods, boxes=table)


def car_rows(data: Path, work: Path) -> Iterator[list[object]]:
    cars = data / "cars"
    index, truth = built(cars / "images", work / "cars"), read_truth(cars / "boxes.csv")
    table = write_truth(work / "cars.csv", truth, list(truth)[:20])
    yield from trial(["cars", "20 photos"], index, dict(list(truth.items())[20:]), boxes=table)
    examples = {name: cars / name for name in ("positive", "negative")}
    yield from trial(["cars", "folders"], index, truth, **examples)


def face_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """Thirty people teach it. The other ten are pasted into scenes that it has not seen."""
    faces = data / "faces"
    rows = [
        r
        for part in ("train", "test")
        for r in csv.DictReader((faces / f"{part}.csv").read_text().splitlines())
    ]
    taught = sorted({row["category"] for row in rows})[:30]
    scenes, truth, random = sorted(data.glob("scenes/images/*")), {}, np.random.default_rng(0)
    positive, negative, pasted = (work / name for name in ("positive", "negative", "pasted"))
    for folder in (positive, negative, pasted):
        folder.mkdir()
    for scene in scenes[:200]:
        (negative / scene.name).symlink_to(scene)
    for row, scene in zip(rows, scenes[200:], strict=False):
        if row["category"] in taught:
            (positive / Path(row["path"]).name).symlink_to(faces / row["path"])
            continue
        image, size = Image.open(scene), np.rint(np.array([92, 112]) * random.uniform(0.55, 1.2))
        box = [int(v) for v in (*random.integers(image.size - size), *size)]
        image.paste(Image.open(faces / row["path"]).resize(box[2:]), box[:2])
        image.save(pasted / scene.name)
        truth[str(pasted / scene.name)] = [box]
    return trial(
        ["faces", "folders"],
        built(pasted, work / "faces"),
        truth,
        positive=positive,
        negative=negative,
    )


def speed_rows(data: Path) -> Iterator[list[object]]:
    """The same windows, features and weights, both ways."""
    grey = np.asarray(Image.open(data / "cars" / "images" / "000.jpg").convert("L"))
    hog = HogClassifier(np.ones((6, 16, 36), np.float32), np.zeros(1, np.float32))
    width, height = (side + 2 * CELL for side in hog.size)

    def one_by_one(level: np.ndarray) -> None:
        for y in range(0, len(level) - height + 1, CELL):
            for x in range(0, level.shape[1] - width + 1, CELL):
                np.vdot(hog_map(level[y : y + height, x : x + width]), hog.weights)

    for name, score in (("one map a scale", hog.scores), ("window by window", one_by_one)):
        began = time.perf_counter()
        with single_threaded():
            for level, _, _ in WindowDetector(hog, 2.5, np.ones(2)).pyramid(grey):
                score(level)
        yield [name, 1000 * (time.perf_counter() - began)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["people", "cars", "faces"])
    options = arguments.parse_args()
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"people": people_rows, "cars": car_rows, "faces": face_rows}
        chosen = [rows for name, rows in sets.items() if options.only in (None, name)]
        print_table(HEADER, (row for rows in chosen for row in rows(data, Path(scratch).resolve())))
    print_table(["HOG", "ms an image"], speed_rows(data))


if __name__ == "__main__":
    main()
