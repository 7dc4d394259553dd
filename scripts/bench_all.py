"""Prints every table of docs/benchmarks.md, under that page's headings.

The tables that need real distractors or an earlier release are named as left out without them.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import command, parser

Run = tuple[str, str, list[object] | None]  # a heading, a script, and its options unless left out


def full_runs(work: Path, real: list[Path], earlier: Path | None) -> Iterator[Run]:
    keep, among_real = ["--keep", work], work / "standard-real"
    actions = ["--actions", real[1]] if real else []
    plain, model = ["--sets", "objects", "landmarks", "photos"], ["--models", "dinov2-small"]
    yield "Accuracy", "bench_accuracy", [*keep, *model]
    yield "Accuracy", "bench_accuracy", [*keep, *plain, "--models", "none"]
    yield "Accuracy", "bench_accuracy", [*keep, *plain, *model, "--preset", "compact"]
    yield "Suspects and pairs", "bench_data_sets", keep
    yield "The second look", "choose_thresholds", []
    yield "The second look", "bench_second_look", [*keep, "--absent", *real] if real else None
    yield "Thorough searches", "bench_thorough", keep
    yield "A living index", "bench_sync", ["--only", "growth"]
    yield "Video", "bench_video", []
    yield "Saliency", "bench_saliency", keep
    yield "Ablation", "bench_ablation", [*keep, "--colmap"]
    # The rest measure times, and need a quiet machine.
    yield "Labels", "bench_labels", [*keep, *actions]
    yield "Detectors", "bench_detectors", []
    yield "Speed", "bench_colmap", ["--queries", 16]
    yield "Speed", "bench_speed", []
    yield (
        "Scale",
        "bench_scale",
        [*keep, "--images", 1_000_000, *(["--real", *real] if real else [])],
    )
    yield "Beside release 0.1.0", "bench_release", earlier and release_options(work, real, earlier)
    yield "Every command", "bench_commands", [*keep, *(["--large", among_real] if real else [])]
    yield "Tiles", "bench_tiles", []
    yield "The second look", "bench_second_look", keep
    yield "Server", "bench_serve", keep
    yield "A living index", "bench_sync", ["--model", "none", "--only", "sync"]
    yield "Duplicates", "bench_duplicates", keep
    yield "The larger model", "bench_models", keep
    yield "The web page", "bench_page", keep
    yield "By key", "bench_systems", [*keep, *(["--real", real[0]] if real else [])]


def quick_runs(work: Path) -> Iterator[Run]:
    """A part of each script's work. Its figures show a trend, and are not those of the page."""
    keep = ["--keep", work]
    yield (
        "Accuracy",
        "bench_accuracy",
        [*keep, "--sets", "landmarks", "groceries", "--models", "dinov2-small"],
    )
    yield "Tiles", "bench_tiles", ["--photos", 20, "--pages", 20]
    yield "The second look", "choose_thresholds", ["--photos", 4]
    yield "Ablation", "bench_ablation", [*keep, "--sets", "landmarks", "--colmap"]
    yield "Speed", "bench_speed", ["--index", work / "landmarks-dinov2-small"]
    yield "Scale", "bench_scale", ["--quick", "--images", 5000]
    yield "Every command", "bench_commands", [*keep, "--quick", "--only", "adding", "video"]
    yield "A living index", "bench_sync", ["--model", "none", "--only", "sync", "--images", 1000]
    yield "Saliency", "bench_saliency", ["--only", "maps"]
    yield "Detectors", "bench_detectors", ["--only", "cars"]
    yield "Video", "bench_video", ["--only", "actions"]


def release_options(work: Path, real: list[Path], earlier: Path) -> list[object]:
    """Lets the earlier release build the indexes that both will read."""
    photos, indexes = sorted(real[0].iterdir())[:10_000] if real else [], []
    for paths in (photos[::10], photos) if photos else ():
        indexes.append(index := work / f"earlier-{len(paths)}")
        if not (folder := work / f"photos-{len(paths)}").exists():
            folder.mkdir()
            for path in paths:
                shutil.copy(path, folder)
        subprocess.run(
            command("index", folder, "--index", index), cwd=earlier, check=True, stdout=sys.stderr
        )
    sized = ["--large", indexes[-1], "--real", *indexes] if indexes else []
    return ["--earlier", earlier, *sized]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--quick", action="store_true", help="minutes in place of hours")
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    arguments.add_argument("--real", type=Path, nargs=2, default=[], metavar=("DUTS", "STANFORD"))
    arguments.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    arguments.add_argument("--only", nargs="+", metavar="HEADING", help="such as Speed")
    options, failed, last = arguments.parse_args(), [], None
    os.environ["LOOKALIKE_DATA"] = str(options.data.resolve())
    real, earlier = (
        [path.resolve() for path in options.real],
        options.earlier and options.earlier.resolve(),
    )
    with tempfile.TemporaryDirectory() as scratch:
        (work := (options.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        for heading, script, own in (
            quick_runs(work) if options.quick else full_runs(work, real, earlier)
        ):
            if options.only and heading not in options.only:
                continue
            if heading != last:
                print(f"## {(last := heading)}", flush=True)
            if own is None:
                print(f"Left out: a run of {script}.py that needs --real or --earlier.\n")
                continue
            print(f"`{shlex.join([f'{script}.py', *map(str, own)])}`\n", flush=True)
            began, path = time.monotonic(), Path(__file__).with_stem(script)
            if subprocess.run([sys.executable, path, *map(str, own)]).returncode:
                failed.append(script)
            print(f"That took {time.monotonic() - began:.0f} s.\n", flush=True)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
