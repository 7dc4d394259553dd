"""Writes tests/data/format-N for the current format. A released one is never written again."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import lookalike
from indexer.store.files import FORMAT_VERSION

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from pictures import save_drawings, save_video, sign, slides  # noqa: E402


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


def main() -> None:
    target = TESTS / "data" / f"format-{FORMAT_VERSION}"
    if target.exists():
        sys.exit(f"{target} exists already.")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        images, index = save_drawings(home / "images", range(4)), home / "index"
        (images / "empty.jpg").touch()
        lookalike.build(images, index)
        (images / "1.png").unlink()  # leaves a tombstone
        save_video(images / "clip.mp4", slides([5, 6], 5))
        lookalike.build(save_drawings(images, [4]), index, text=True)
        add_what_is_learned(home, images, index)
        with closing(sqlite3.connect(index / "lookalike.sqlite", isolation_level=None)) as catalog:
            for table in ("images", "sources", "problems"):
                catalog.execute(
                    f"UPDATE {table} SET path = CAST(replace(path, ?, '/collection') AS BLOB)",
                    [str(images)],
                )
            catalog.execute("VACUUM")
        (index / "lookalike.lock").unlink(missing_ok=True)
        shutil.copytree(home, target)


if __name__ == "__main__":
    main()
