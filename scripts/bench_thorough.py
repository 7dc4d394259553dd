"""What --thorough adds on each hard set, and what affine features and tilts each add to it."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import parser, print_table, run
from PIL import Image, ImageOps

import lookalike
from indexer.cores import single_threaded
from indexer.media.pages import load_picture
from search.evaluation import Truth, read_truth
from search.verify.geometry import project
from search.verify.second_look.stills import Still, Stills
from search.verify.thorough.judging import judge
from search.verify.thorough.sights import Sight

SETS = ["views", "logos", "groceries"]
# Which of a sight's other features each keeps. The affine ones come first.
FEATURES = {
    "round": slice(0),
    "+ affine": slice(1),
    "+ tilts": slice(1, None),
    "+ both": slice(None),
}
CLOSE_PIXELS = 8


def indexed(data: Path, work: Path, name: str) -> Path:
    run("index", data / name / "images", "--index", index := work / f"{name}-dinov2-small")
    return index


def searches(data: Path, work: Path, sets: list[str]) -> Iterator[list[object]]:
    for name in sets:
        task = "eval", data / name / "queries.jsonl", "--index", indexed(data, work, name)
        plain, thorough = ({"": r, **r["kinds"]} for r in (run(*task), run(*task, "--thorough")))
        for kind, scores in thorough.items():
            keys = ("map", "proven", "false_matches")
            figures = (each[key] for key in keys for each in (plain[kind], scores))
            yield [f"{name} {kind}".strip(), scores["queries"], *figures]


def negatives(data: Path, work: Path) -> Iterator[list[object]]:
    """Every other one has the orange mask of colour film. The time is that of a lone query."""
    paths = sorted((data / "photos" / "images").glob("photo*"))[::20]
    films = [np.asarray(ImageOps.invert(Image.open(path).convert("RGB"))) for path in paths]
    films[::2] = [(film * [0.6, 0.5, 0.35] + [90, 45, 20]).astype(np.uint8) for film in films[::2]]
    with lookalike.open(indexed(data, work, "photos")) as index:
        index.search(films[0])  # loads the model
        for thorough in (False, True):
            began = time.perf_counter()
            found = [index.search(film, matches=True, thorough=thorough) for film in films]
            seconds = (time.perf_counter() - began) / len(films)
            right = sum(
                p.samefile(h.path) for p, hits in zip(paths, found, strict=True) for h in hits
            )
            yield [thorough, len(films), right, sum(map(len, found)) - right, seconds]


def ablation(data: Path, work: Path) -> Iterator[list[object]]:
    """Each true pair is judged by itself, from its files. A known homography must also be met."""
    truths = [*read_truth(data / "views" / "queries.jsonl"), *geometry_pairs(data / "geometry")]
    with lookalike.open(indexed(data, work, "views")) as index:
        embedding = index._open()._describer.extractor.embedding

    def proofs(truth: Truth) -> list[tuple[str | None, str]]:
        paths = truth.query, min(truth.relevant)
        pictures = [load_picture(path, 512) for path in paths]
        one, other = (embedding.embed(picture.pixels).astype(float) for picture in pictures)
        cosine = one @ other / np.linalg.norm(one) / np.linalg.norm(other)
        stills = (Still(Stills(), path, p.size) for path, p in zip(paths, pictures, strict=True))
        sights, found = [Sight.of(still, True) for still in stills], []
        for name, kept in FEATURES.items():
            fewer = (Sight(sight.picture, sight.round, sight.others[kept]) for sight in sights)
            if evidence := judge(*fewer, cosine, False):
                source, target = np.split(evidence.pairs, 2, axis=1)
                true = target if truth.homography is None else project(truth.homography, source)
                is_right = np.median(np.hypot(*(true - target).T)) <= CLOSE_PIXELS
                found += [(truth.kind, name)] * bool(is_right)
        return found

    with single_threaded(), ThreadPoolExecutor(os.cpu_count()) as threads:
        proven = Counter(each for found in threads.map(proofs, truths) for each in found)
    for kind, pairs in Counter(truth.kind for truth in truths).items():
        yield [kind, pairs, *(proven[kind, name] for name in FEATURES)]


def geometry_pairs(folder: Path) -> Iterator[Truth]:
    for scene in sorted(folder.iterdir()):
        for number in range(2, 7):
            homography = np.loadtxt(scene / f"H1to{number}p.txt")
            other = frozenset([str(scene / f"img{number}.jpg")])
            yield Truth(
                str(scene / "img1.jpg"), other, frozenset(), f"geometry {scene.name}", homography
            )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = options.data, options.keep or Path(scratch)
        both = [f"{n}{how}" for n in ("mAP", "proven", "false") for how in ("", ", thorough")]
        print_table(["set", "queries", *both], searches(data, work, options.sets))
        print_table(["thorough", "negatives", "proven", "false", "seconds"], negatives(data, work))
        print_table(["kind", "pairs", *FEATURES], ablation(data, work))


if __name__ == "__main__":
    main()
