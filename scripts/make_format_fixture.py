"""Writes tests/data/format-N for the current format. A released one is never written again."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image

import lookalike
from indexer.media.images import digest_of
from indexer.store.catalog import read_catalog
from indexer.store.checksums import add_functions
from indexer.store.decisions import DecidedFile, add_decision
from indexer.store.files import FORMAT_VERSION, IndexFolder
from indexer.store.schema import metadata

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from pictures import (  # noqa: E402
    drawing,
    drawn_members,
    photo,
    save_archive,
    save_drawings,
    save_pages,
    save_video,
    sign,
    slides,
    with_cats,
)


def add_what_is_learned(home: Path, images: Path, index: Path) -> None:
    table = "path,category,price\n0.png,even,1.5\n2.png,even,3\n3.png,odd,4\n"
    (images / "labels.csv").write_text(table)
    lookalike.learn(images / "labels.csv", index)
    (positive := home / "positive").mkdir()
    for seed in range(10):
        sign(seed).save(positive / f"{seed}.png")
    lookalike.train_detector("sign", index, positive=positive, negative=images)
    lookalike.run_detector("sign", index)
    shutil.rmtree(positive)
    (images / "labels.csv").unlink()


def base_index(home: Path) -> None:
    """Stills, a video, a tombstone, a failed file, labels, words and a detector."""
    images, index = save_drawings(home / "images", range(4)), home / "index"
    (images / "empty.jpg").touch()
    lookalike.build(images, index)
    (images / "1.png").unlink()  # leaves a tombstone
    save_video(images / "clip.mp4", slides([5, 6], 5))
    lookalike.build(save_drawings(images, [4]), index, text=True)
    add_what_is_learned(home, images, index)
    finish(images, index)


def index_of_everything_else(home: Path, index: Path) -> None:
    """Pages, tiles, an archive, a key with tags, a detector by parts, and a decision."""
    images = save_drawings(home / "images", [40])
    twin = Path(shutil.copy(images / "40.png", images / "twin.png"))
    save_pages(images / "book.tif", [drawing(41), with_cats(9, [[200, 120, 160, 140]])])
    strip = Image.new("RGB", (1600, 400), "white")
    strip.paste(photo("coffee.png").resize((300, 200)), (1200, 100))
    strip.save(images / "strip.png")
    members = save_archive(images / "members.zip", drawn_members([43]))
    lookalike.build([images, members], index, model="none", preset="compact")
    with lookalike.writer(index) as writer:
        writer.put("sku-1", drawing(44), labels={"tags": ["old", "blue"]})

    rows = ["path,x,y,width,height"]
    for seed in range(4):
        box = [20 + 50 * seed, 130 - 30 * seed, 170 - 20 * seed, 110 + 10 * seed]
        with_cats(seed, [box]).save(home / f"{seed}.png")
        rows.append(",".join(map(str, [f"{seed}.png", *box])))
    (home / "boxes.csv").write_text("\n".join(rows))
    lookalike.train_detector("cat", index, boxes=home / "boxes.csv", method="parts")
    lookalike.run_detector("cat", index)

    finish(images, index)
    with read_catalog(folder := IndexFolder(index)) as catalog:
        twins = [i for i in catalog.all_images() if i.digest == digest_of(twin)]
    decided = [
        DecidedFile(i.file.path, i.digest.hex(), *i.file.stamp[1:], int(twin.name in i.file.path))
        for i in twins
    ]
    add_decision(folder, "keep", decided)


def finish(images: Path, index: Path) -> None:
    """Leave no trace of where it was made."""
    with closing(sqlite3.connect(index / "lookalike.sqlite", isolation_level=None)) as catalog:
        add_functions(catalog)
        for table in ("images", "sources", "problems", "archives"):
            moved = "CAST(replace(path, ?, '/collection') AS BLOB)"
            catalog.execute(f"UPDATE {table} SET path = {moved}", [str(images)])
            columns = ", ".join(f"[{column.name}]" for column in metadata.tables[table].columns)
            catalog.execute(f"UPDATE {table} SET checksum = checksum_of({columns})")
        catalog.execute("VACUUM")


def main() -> None:
    target = TESTS / "data" / f"format-{FORMAT_VERSION}"
    if target.exists():
        sys.exit(f"{target} exists already.")
    with tempfile.TemporaryDirectory() as scratch:
        made, other = (Path(scratch).resolve() / name for name in ("made", "other"))
        base_index(made)
        index_of_everything_else(other, made / "more")
        shutil.copytree(made, target, ignore=shutil.ignore_patterns("*.lock"))


if __name__ == "__main__":
    main()
