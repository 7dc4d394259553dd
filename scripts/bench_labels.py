"""Label accuracy, re-ranking, steering and search by words, with the default settings."""

import csv
import itertools
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import distractors
import numpy as np
from harness import parser, print_table, run_watched
from PIL import Image
from sklearn.linear_model import LogisticRegression

import lookalike
from indexer.arrays import unit
from indexer.cores import single_threaded
from indexer.features.embeddings.dinov2 import Dinov2
from indexer.media.pages import load_picture
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot

Row = tuple[str, float]
Truth = dict[str, dict[str, str]]


class Bench:
    def __init__(self, data: Path, indexes: Path, scratch: Path, actions: Path | None) -> None:
        self.data, self.indexes, self.scratch, self.action_photos = data, indexes, scratch, actions

    def truth(self, name: str, part: str = "test") -> Truth:
        with open(self.data / name / f"{part}.csv", newline="") as file:
            return {str(self.data / name / row.pop("path")): row for row in csv.DictReader(file)}

    def built(self, name: str, model: str = "dinov2-small") -> Path:
        index = self.indexes / f"{name}-{model}"
        lookalike.build(self.data / name / "images", index, model=model)
        return index

    def learned(
        self, name: str, taught: Truth | None = None, model: str = "dinov2-small", **options: object
    ) -> Path:
        index, table = self.scratch / "index", self.scratch / "labels.csv"
        shutil.rmtree(index, ignore_errors=True)
        shutil.copytree(self.built(name, model), index)
        write_table(table, taught or self.truth(name, "train"))
        lookalike.learn(table, index, **options)
        return index

    def accuracy(self) -> Iterator[Row]:
        for name in ("categories", "scenes", "birds", "products", "faces"):
            index, truth = self.learned(name), self.truth(name)
            for field in next(iter(truth.values())):
                yield f"{name}: {field}", share_right(index, truth, field)

    def actions(self) -> Iterator[Row]:
        """Each class's first 18 photos teach, and its next 12 test. Their names give the class."""
        if self.action_photos is None:
            return
        photos = sorted(self.action_photos.glob("*.jpg"))
        classes = itertools.groupby(photos, lambda path: path.stem.rpartition("_")[0])
        (folder := self.indexes / "actions-images").mkdir(exist_ok=True)
        taught: Truth = {}
        tested: Truth = {}
        for name, own in classes:
            for number, path in enumerate(itertools.islice(own, 30)):
                if not (folder / path.name).exists():
                    shutil.copy(path, folder)
                (taught if number < 18 else tested)[str(folder / path.name)] = {"category": name}
        lookalike.build(folder, built := self.indexes / "actions")
        index = shutil.copytree(built, self.scratch / "actions")
        write_table(self.scratch / "actions.csv", taught)
        lookalike.learn(self.scratch / "actions.csv", index)
        yield "actions in stills", share_right(index, tested)
        yield from with_the_subject(index, taught, tested)

    def methods(self) -> Iterator[Row]:
        for method in ("fisherfaces", "eigenfaces"):
            index = self.learned("faces", method=method)
            yield f"faces, {method}", share_right(index, self.truth("faces"))
        for method in ("spatial-pyramid", "bow", "auto"):
            index = self.learned("scenes", model="none", method=method)
            yield f"scenes, no model, {method}", share_right(index, self.truth("scenes"))

    def attributes(self) -> Iterator[Row]:
        birds = self.data / "birds"
        names = set((birds / "unseen.txt").read_text().split())
        train, test = self.truth("birds", "train"), self.truth("birds")
        taught = {path: row for path, row in train.items() if row["category"] not in names}
        unseen = {path: row for path, row in test.items() if row["category"] in names}
        seen = {path: row for path, row in test.items() if path not in unseen}
        described, among = birds / "attributes.csv", birds / "unseen.txt"
        index = self.learned("birds", taught, attributes=described, among=among)
        yield "birds, zero-shot among the unseen", share_right(index, unseen)
        index = self.learned("birds", taught, attributes=described)
        both = [share_right(index, part) for part in (seen, unseen)]
        yield "birds, all mixed: seen", both[0]
        yield "birds, all mixed: unseen", both[1]
        yield "birds, all mixed: harmonic mean", statistics.harmonic_mean(both)
        first = {row["category"]: path for path, row in reversed(train.items())}
        single = {path: train[path] for path in first.values()}
        rare = taught | {path: row for path, row in single.items() if row["category"] in names}
        for title, given, tested in (("every class", single, test), ("the 25", rare, unseen)):
            for how, table in (("alone", None), ("with attributes", described)):
                index = self.learned("birds", given, attributes=table)
                yield f"birds, 1 image for {title}, {how}", share_right(index, tested)

    def reranking(self) -> Iterator[Row]:
        for name in ("products", "scenes"):
            truth = self.truth(name)
            sizes = Counter(row["category"] for row in truth.values())
            queries = [path for path, row in truth.items() if sizes[row["category"]] > 1]
            with lookalike.open(self.learned(name)) as index:
                for rerank in (False, True):
                    results = index.search_many(queries, len(index), rerank=rerank)
                    scores = map(same_category_precision, itertools.repeat(truth), queries, results)
                    yield f"{name}: same-category mAP, rerank={rerank}", statistics.mean(scores)
                yield f"{name}: time added by re-ranking, %", added_time(index, list(truth)[:40])

    def steering(self) -> Iterator[Row]:
        truth = self.truth("products") | self.truth("products", "train")
        queries = [path for path, row in self.truth("products").items() if row["colour"] != "Red"]
        with lookalike.open(self.learned("products")) as index:
            for prefer in ([], ["colour=Red"]):
                results = list(index.search_many(queries[:100], prefer=prefer))
                red = [sum(truth[hit.path]["colour"] == "Red" for hit in h) for h in results]
                yield f"products: red items in the top 10, prefer={prefer}", statistics.mean(red)
                alike = [
                    sum(truth[hit.path]["category"] == truth[query]["category"] for hit in hits)
                    for query, hits in zip(queries, results, strict=False)
                ]
                yield "... and items of the query's category", statistics.mean(alike)

    def text(self) -> Iterator[Row]:
        truth = self.truth("categories") | self.truth("categories", "train")
        index = self.indexes / "categories-text"
        if not index.exists():
            shutil.copytree(self.built("categories"), index)
        lookalike.build(index=index, text=True)
        with lookalike.open(index) as opened:
            right = [
                truth[hit.path]["category"] == name
                for name in {row["category"] for row in truth.values()}
                for hit in opened.search(text=name)
            ]
        yield "categories by --text, precision at 10", 100 * statistics.mean(right)

    def memory(self) -> Iterator[Row]:
        """On a synthetic index. A field's class is the largest of a few embedding numbers."""
        index = shutil.copytree(
            distractors.ready(self.data, self.indexes, 10_000), self.scratch / "many"
        )
        with closing(Snapshot.open(IndexFolder(index))) as snapshot:
            positions = np.flatnonzero(snapshot.live)
            parts = np.split(snapshot.vectors(positions), [50, 70, 75, 79], axis=1)[:4]
            taught = {
                path: {f"field{n}": f"c{part[row].argmax()}" for n, part in enumerate(parts)}
                for row, path in enumerate(snapshot.paths(positions))
            }
        write_table(self.scratch / "many.csv", taught)
        seconds, peak = run_watched("learn", self.scratch / "many.csv", "--index", index)
        yield "learn on 10,000 labels, four fields: seconds", seconds
        yield "learn on 10,000 labels, four fields: peak MB", peak / 1e6


def with_the_subject(index: Path, taught: Truth, tested: Truth) -> Iterator[Row]:
    """One logistic regression, on embeddings of the photo, of its subject, and of both."""
    network, truth = Dinov2(None), taught | tested

    def embeddings(path: str) -> np.ndarray:
        boxes = None, opened.subject(path)
        return unit(np.array([network.embed(load_picture(path, 512, b).pixels) for b in boxes]))

    with lookalike.open(index) as opened, single_threaded(), ThreadPoolExecutor(2) as pool:
        whole, subject = np.transpose(list(pool.map(embeddings, truth)), (1, 0, 2))
    classes, count = [row["category"] for row in truth.values()], len(taught)
    for title, rows in (
        ("photo", whole),
        ("subject", subject),
        ("both", np.hstack([whole, subject])),
    ):
        model = LogisticRegression(C=10, max_iter=500).fit(unit(rows[:count]), classes[:count])
        yield (
            f"... by logistic regression: {title}",
            100 * model.score(unit(rows[count:]), classes[count:]),
        )


def shifted(path: str, pixels: int) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB").crop((pixels % 3, pixels // 3, image.width, image.height))


def write_table(path: Path, truth: Truth) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, ["path", *next(iter(truth.values()))])
        writer.writeheader()
        writer.writerows({"path": name, **row} for name, row in truth.items())


def share_right(index: Path, truth: Truth, field: str = "category") -> float:
    found = {image.path: image.labels[field].value for image in lookalike.labels(index=index)}
    return 100 * statistics.mean(found[path] == row[field] for path, row in truth.items())


def same_category_precision(truth: Truth, query: str, hits: list[lookalike.Hit]) -> float:
    """Average precision over the whole ranking, of the other test images alone."""
    ranked = [hit.path for hit in hits if hit.path in truth and hit.path != query]
    good = np.array([truth[path]["category"] == truth[query]["category"] for path in ranked])
    return 100 * float((np.cumsum(good) / np.arange(1, len(good) + 1))[good].mean())


def added_time(index: lookalike.Index, paths: list[str]) -> float:
    """In turns, on images that are not in the index, so that their labels must be predicted."""
    seconds = {False: 0.0, True: 0.0}
    for number, path in enumerate(paths):
        query = shifted(path, 4)
        for rerank in (bool(number % 2), not number % 2):
            began = time.perf_counter()
            index.search(query, rerank=rerank)
            seconds[rerank] += time.perf_counter() - began
    return 100 * (seconds[True] / seconds[False] - 1)


def main() -> None:
    parts = [
        "accuracy",
        "actions",
        "methods",
        "attributes",
        "reranking",
        "steering",
        "text",
        "memory",
    ]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    arguments.add_argument("--actions", type=Path, help="the folder of Stanford 40's photos")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            options.data.resolve(), options.keep or Path(scratch), Path(scratch), options.actions
        )
        print_table(
            ["", "result"], (row for part in options.only for row in getattr(bench, part)())
        )


if __name__ == "__main__":
    main()
