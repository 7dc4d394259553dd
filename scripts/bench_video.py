"""Finding a frame among other images, and naming actions with one clip left out."""

import csv
import io
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench_labels import write_table
from harness import parser, print_table
from PIL import Image

import lookalike
from indexer.media.video import load_frame, open_video


def frame_rows(data: Path, work: Path) -> Iterator[list[object]]:
    """Ten frames of each video, cut to 64% of their area and saved at JPEG quality 50."""
    folders = [data / "formats" / "video", data / "actions" / "clips", data / "saliency" / "test"]
    lookalike.build(folders, work / "frames")
    with lookalike.open(work / "frames") as index:
        for path in sorted(folders[0].iterdir()):
            with open_video(path) as video:
                times = [time for time, _ in video.frames()]
            firsts, close = 0, 0
            for time in np.quantile(times, np.linspace(0.05, 0.95, 10), method="nearest"):
                frame = Image.fromarray(load_frame(path, 4000, time).pixels)
                box = np.tile(frame.size, 2) * [0.1, 0.1, 0.9, 0.9]
                frame.crop(tuple(box)).save(query := io.BytesIO(), "JPEG", quality=50)
                hit = index.search(query.getvalue())[0]
                firsts += hit.path == str(path)
                close += hit.path == str(path) and abs(hit.time - time) <= 1
            yield [path.name, firsts, close]


def left_out(index: Path, labels: dict[str, str], table: Path) -> float:
    right = []
    for path, category in labels.items():
        write_table(table, {p: {"category": c} for p, c in labels.items() if p != path})
        lookalike.learn(table, index)
        right.append(next(lookalike.labels(path, index)).labels["category"].value == category)
        lookalike.unlearn("category", index)
    return 100 * statistics.mean(right)


def action_rows(data: Path, work: Path) -> Iterator[list[object]]:
    actions = data / "actions"
    rows = csv.DictReader((actions / "labels.csv").read_text().splitlines())
    clips = {str(actions / row["path"]): row["category"] for row in rows}
    lookalike.build(actions / "clips", work / "clips")
    with lookalike.open(work / "clips") as index:
        alike = [clips[index.search(path, 2)[1].path] == name for path, name in clips.items()]
    yield ["the nearest other clip has the same action", 100 * statistics.mean(alike)]
    yield ["learned from clips", left_out(work / "clips", clips, work / "labels.csv")]
    (folder := work / "stills").mkdir()
    stills = {str(folder / f"{Path(path).stem}.png"): name for path, name in clips.items()}
    for clip, still in zip(clips, stills, strict=True):
        Image.fromarray(load_frame(clip, 4000).pixels).save(still)
    lookalike.build(folder, work / "stills-index")
    yield [
        "learned from middle frames",
        left_out(work / "stills-index", stills, work / "labels.csv"),
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["frames", "actions"])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data, work = options.data.resolve(), Path(scratch).resolve()
        if options.only != "actions":
            print_table(["video", "first, of 10", "and within 1 s"], frame_rows(data, work))
        if options.only != "frames":
            print_table(["actions", "%"], action_rows(data, work))


if __name__ == "__main__":
    main()
