"""Detectors on cars and on pasted faces, and one feature map against window by window."""

import csv
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import parser, print_table
from PIL import Image

import lookalike
from indexer.cores import single_threaded
from indexer.detectors.detector import Detector, overlaps
from indexer.detectors.hog import CELL, hog_map
from indexer.detectors.windows import HogClassifier

Truth = dict[str, list[list[float]]]


def scores(found: list[lookalike.Detections], truth: Truth) -> list[float]:
    """Recall at equal error; and recall and precision at the default score. Overlap is 0.5."""
    judged = []
    for image in found:
        open_ = np.reshape(truth.get(image.path, []), (-1, 4))
        for box in image.boxes:
            overlap = overlaps(np.array(box), open_)[0]
            judged.append((box[4], right := bool((overlap >= 0.5).any())))
            open_ = np.delete(open_, overlap.argmax(), axis=0) if right else open_
    total, (score, right) = sum(map(len, truth.values())), np.transpose(sorted(judged)[::-1])
    sure = right[score >= 0.5]
    return [100 * right[:total].sum() / total, 100 * sure.sum() / total, 100 * sure.mean()]


def trial(
    name: str, images: Path, truth: Truth, index: Path, **examples: Path
) -> Iterator[list[object]]:
    lookalike.build(images, index, model="none", preset="compact")
    for method in ("hog", "haar"):
        began = time.perf_counter()
        lookalike.train_detector(name, index, method=method, **examples)
        trained = time.perf_counter()
        found = list(lookalike.run_detector(name, index, min_score=0)[0])
        yield [name, method, *scores(found, truth), trained - began, time.perf_counter() - trained]


def car_rows(data: Path, work: Path) -> Iterator[list[object]]:
    cars, truth = data / "cars", defaultdict(list)
    with open(cars / "boxes.csv", newline="") as file:
        for row in csv.DictReader(file):
            truth[str(cars / row.pop("path"))].append(list(map(float, row.values())))
    examples = {name: cars / name for name in ("positive", "negative")}
    return trial("car", cars / "images", truth, work / "cars", **examples)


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
    return trial("face", pasted, truth, work / "faces", positive=positive, negative=negative)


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
            for level, _, _ in Detector(hog, 2.5).pyramid(grey):
                score(level)
        yield [name, 1000 * (time.perf_counter() - began)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["cars", "faces"])
    options = arguments.parse_args()
    data = options.data.resolve()
    header = [
        "class",
        "method",
        "recall at equal error",
        "recall",
        "precision",
        "train, s",
        "run, s",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"cars": car_rows, "faces": face_rows}
        chosen = [rows for name, rows in sets.items() if options.only in (None, name)]
        print_table(header, (row for rows in chosen for row in rows(data, Path(scratch).resolve())))
    print_table(["HOG", "ms an image"], speed_rows(data))


if __name__ == "__main__":
    main()
