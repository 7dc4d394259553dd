"""How well `labels --suspects` finds swapped labels, and `pairs` keeps scenes apart."""

import csv
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import parser, print_table

import lookalike

SWAPPED, LOOKED_AT = 0.03, 0.05  # of all the labels


def suspect_rows(data: Path, keep: Path, work: Path) -> Iterator[list[object]]:
    for name in ("categories", "scenes", "birds", "products"):
        lookalike.build(data / name / "images", kept := keep / f"{name}-dinov2-small")
        index, truth = shutil.copytree(kept, work / f"swapped-{name}"), {}
        for field in lookalike.status(index).fields:
            lookalike.unlearn(field, index)
        with open(data / name / "train.csv", encoding="utf-8") as file:
            for path, label, *_ in list(csv.reader(file))[1:]:
                truth[str(data / name / path)] = label
        classes, shares, lengths = sorted(set(truth.values())), [], []
        for seed in range(3):
            random = np.random.default_rng(seed)
            swapped = set(random.choice(list(truth), round(SWAPPED * len(truth)), replace=False))
            with lookalike.writer(index) as writer:
                for path, label in truth.items():
                    others = [other for other in classes if other != label]
                    writer.set_labels(
                        path, {"category": random.choice(others) if path in swapped else label}
                    )
            found = [suspect.path for suspect in lookalike.suspects(index=index)]
            shares.append(
                100 * len(swapped & set(found[: int(LOOKED_AT * len(truth))])) / len(swapped)
            )
            lengths.append(len(found))
        yield [name, len(truth), round(np.mean(lengths)), float(np.mean(shares)), min(shares)]


def pair_rows(data: Path, keep: Path, work: Path) -> Iterator[list[object]]:
    """Four scenes of six views, and 250 objects of four, whose files are numbered in turn."""
    sets = {
        "geometry": (data / "geometry", lambda name: name.partition("/")[0], 60),
        "objects": (data / "objects" / "images", lambda name: int(Path(name).stem[-4:]) // 4, 1500),
    }
    for name, (images, scene_of, true_pairs) in sets.items():
        for model in ("dinov2-small", "none"):
            lookalike.build(images, index := keep / f"{name}-{model}", model=model)
            with lookalike.open(index) as opened:
                for verified in (False, True):
                    pairs = list(opened.pairs(verified=verified))
                    within = sum(scene_of(one) == scene_of(other) for one, other in pairs)
                    yield [name, model, verified, f"{within} of {true_pairs}", len(pairs) - within]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        places = options.data.resolve(), options.keep or Path(scratch), Path(scratch)
        print_table(
            ["set", "labels", "listed", "swaps found, %", "worst of 3"], suspect_rows(*places)
        )
        print_table(["set", "model", "verified", "true pairs", "other pairs"], pair_rows(*places))


if __name__ == "__main__":
    main()
