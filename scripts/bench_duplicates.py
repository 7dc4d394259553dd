"""How well `duplicates` groups copies, beside perceptual hashing, and how its time grows."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import parser, print_table
from perceptual_hash import hash_distances, perceptual_hash
from PIL import Image
from scipy.sparse.csgraph import connected_components

import lookalike
from search.evaluation import read_truth

HASH_BITS = 10  # the usual limit for "the same"


def hashed_groups(paths: list[str]) -> list[set[str]]:
    hashes = list(map(perceptual_hash, paths))
    count, labels = connected_components(hash_distances(hashes, hashes) <= HASH_BITS)
    groups = ({paths[n] for n in np.flatnonzero(labels == label)} for label in range(count))
    return [group for group in groups if len(group) > 1]


def both_ways(folders: list[Path], index: Path) -> list[list[set[str]]]:
    lookalike.build(folders, index)
    ours = [set(group.paths) for group in lookalike.duplicates(index).groups]
    return [ours, hashed_groups([str(path) for folder in folders for path in folder.iterdir()])]


def accuracy_rows(data: Path, work: Path) -> Iterator[list[object]]:
    photos = data / "photos"
    copies, absent = (read_truth(photos / f"{name}.jsonl") for name in ("copies", "absent"))
    originals = {str(path) for path in (photos / "images").iterdir()}
    found = both_ways([photos / "images", photos / "queries"], work / "photos-and-queries")
    yield [
        "copies grouped with their originals, of 200",
        *(
            sum(any({t.query, *t.relevant} <= g for g in groups) for t in copies)
            for groups in found
        ),
    ]
    yield ["groups with two originals", *(sum(len(g & originals) > 1 for g in gs) for gs in found)]
    strays = {truth.query for truth in absent}
    yield ["absent photos in a group", *(len(strays & set().union(*groups)) for groups in found)]
    found = both_ways([data / "objects" / "images"], work / "objects-dinov2-small")
    yield ["objects in a group, of 1,000", *(len(set().union(*groups)) for groups in found)]
    yield [
        "objects that are spare",
        len(lookalike.duplicates(work / "objects-dinov2-small").spare),
        None,
    ]
    found = both_ways([data / "receipts" / "images"], work / "receipts-dinov2-small")
    yield ["receipts in a group, of 65", *(len(set().union(*groups)) for groups in found)]


def timed(index: Path) -> list[object]:
    began = time.perf_counter()
    groups = lookalike.duplicates(index).groups
    return [time.perf_counter() - began, len(groups), len(groups[0].paths) if groups else 0]


def real_rows(folder: Path, work: Path) -> Iterator[list[object]]:
    """A tenth of a folder of real photos, and then all of it."""
    paths, tenth = sorted(folder.iterdir()), work / "tenth"
    tenth.mkdir(exist_ok=True)
    for path in paths[::10]:
        shutil.copyfile(path, tenth / path.name)
    for source, name in ((tenth, "real-tenth"), (folder, "real-distractors")):
        count = lookalike.build(source, work / name).images
        yield [f"{count:,} real photos", *timed(work / name)]


def family_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """Every file is saved with its own size and quality, so no two have the same bytes."""
    with Image.open(data / "objects" / "images" / "ukbench00040.jpg") as image:
        original = image.resize((256, 192))
    folder, made = work / "family", 0
    folder.mkdir()
    for size in (500, 5000):
        for number in range(made, size):
            edited = original.crop((number % 10, number // 10 % 10, 256, 192))
            edited.save(folder / f"{number}.jpg", quality=45 + number // 100)
        made = size
        lookalike.build(folder, index := work / f"family-{size}", model="none", preset="compact")
        yield [f"{size:,} copies of one image", *timed(index)]
        shutil.rmtree(index)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["accuracy", "growth", "family"])
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    arguments.add_argument("--photos", type=Path, help="a folder of about 10,000, to time growth")
    options = arguments.parse_args()
    data, timing = options.data.resolve(), ["", "seconds", "groups", "largest"]
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        if options.only in (None, "accuracy"):
            print_table(["", "Lookalike", "perceptual hash"], accuracy_rows(data, work))
        if options.only in (None, "growth") and options.photos:
            print_table(timing, real_rows(options.photos, work))
        if options.only in (None, "family"):
            print_table(timing, family_rows(data, Path(scratch)))


if __name__ == "__main__":
    main()
