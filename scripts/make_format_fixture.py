"""Writes tests/data/format-N for the current format. A released one is never written again."""

import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import lookalike
from indexer.store.schema import FORMAT_VERSION

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from pictures import save_drawings  # noqa: E402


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
        lookalike.build(save_drawings(images, [4]), index)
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
