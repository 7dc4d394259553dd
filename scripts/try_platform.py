"""Tries this installation as a new user would, and then runs the tests. For Windows and macOS.

Run it from a virtual environment that has the extra [dev]. Its arguments go to pytest.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_PATIENCE_SECONDS = 600  # A hang is one of the faults that this looks for.


def lookalike(home: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "lookalike", *arguments]
    done = subprocess.run(command, cwd=home, capture_output=True, timeout=_PATIENCE_SECONDS)
    if done.returncode:
        sys.exit(f"lookalike {' '.join(arguments)} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout.decode()


def expect(step: str, found: Any, wanted: Any) -> None:
    if found != wanted:
        sys.exit(f"{step}: got {found!a} instead of {wanted!a}")
    print(f"{step}: ok", flush=True)


def tour(home: Path) -> None:
    def result(command: str, *arguments: str) -> Any:
        return json.loads(lookalike(home, command, *arguments, "--index", "índex #1", "--json"))

    demo = lookalike(home, "demo", "--out", "demo", "--json").splitlines()
    expect("demo", json.loads(demo[0])["hits"][0]["verdict"], "match")

    photos = shutil.copytree(home / "demo" / "photos", home / "写真")
    first, second, third, *others = sorted(photos.iterdir())
    expect("build", result("index", str(photos))["added"], 3 + len(others))

    first.rename(photos / "photo[1].png")
    second.rename(photos / "photo1.png")
    third.unlink()
    shutil.copy(home / "demo" / "queries" / "cropped.jpg", photos / "猫.jpg")
    (photos / "$RECYCLE.BIN").mkdir()
    shutil.copy(others[0], photos / "$RECYCLE.BIN")
    report = result("index")
    expect("sync", [report[name] for name in ("added", "moved", "removed")], [1, 2, 1])
    expect("compact", result("compact")["segments"], 1)
    expect("check", result("check")["ok"], True)

    hit = result("search", os.path.join("写真", "photo[1].png"))["hits"][0]
    expect("search", Path(hit["path"]).name, "photo[1].png")
    expect("pairs", "猫.jpg" in lookalike(home, "pairs", "--index", "índex #1").split(), True)


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this from a virtual environment, as users run Lookalike.")
    with tempfile.TemporaryDirectory() as scratch:
        tour(Path(scratch))
    root = Path(__file__).parent.parent
    sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], cwd=root).returncode)


if __name__ == "__main__":
    main()
