"""What it costs to write by key, to read archives, and to search on a Dask cluster."""

import json
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import distractors
import httpx
import psutil
from harness import PeakMemory, command, parser, print_table
from PIL import Image

import lookalike

TOKEN = "a-benchmark"


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def stream(paths: list[Path], index: Path) -> None:
    with lookalike.writer(index) as writer:
        for number, path in enumerate(paths):
            writer.put(
                path.name, path.read_bytes(), {"sku": f"s{number // 3}", "price": number % 90}
            )


def build_rows(paths: list[Path], work: Path, ways: list[str]) -> Iterator[list[object]]:
    (folder := work / "folder").mkdir()
    paths = [Path(shutil.copy(path, folder / f"{n}{path.suffix}")) for n, path in enumerate(paths)]
    builds = {
        "folder": lambda index: lookalike.build(folder, index),
        "stream": lambda index: stream(paths, index),
    }
    for kind in set(ways) - set(builds):
        archive = work / f"shard.{kind}"
        with (
            zipfile.ZipFile(archive, "w")
            if kind == "zip"
            else tarfile.open(archive, "w:" + kind[4:]) as opened
        ):
            for path in paths:
                (opened.write if kind == "zip" else opened.add)(path, path.name)
        builds[kind] = lambda index, archive=archive: lookalike.build(archive, index)
    for way in ways:
        with PeakMemory(psutil.Process()) as memory:
            seconds = seconds_of(lambda way=way: builds[way](work / "index"))
        shutil.rmtree(work / "index")
        yield [way, len(paths), len(paths) / seconds, memory.private / 1e6]


def large_photos(paths: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    for number, path in enumerate(paths):
        Image.open(path).convert("RGB").resize((4032, 3024)).save(
            folder / f"{number}.jpg", quality=98
        )
    return sorted(folder.iterdir())


def put_rows(large: Path, paths: list[Path], work: Path) -> Iterator[list[object]]:
    """From the call to the first search that finds the image."""
    index = shutil.copytree(large, work / "large")
    half = len(paths) // 2
    with lookalike.open(index) as opened:
        opened.search(paths[0])

        def put(path: Path) -> None:
            with lookalike.writer(index) as writer:
                writer.put(path.name, path, {"sku": path.stem, "price": 9.5})
            opened.refresh()
            assert opened.search(path, 1)[0].key == path.name

        times = [1000 * seconds_of(lambda path=path: put(path)) for path in paths[:half]]
        yield ["Python", len(opened), times[0], statistics.median(times), max(times[1:])]
    serve = command("serve", "--index", index, "--port", 0, "--writable", "--token", TOKEN)
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        address = server.stderr.readline().split()[1].partition("/?")[0]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(
            base_url=f"{address}/api", headers=headers, trust_env=False, timeout=60
        ) as web:

            def send(path: Path) -> None:
                web.put(f"/keys/{path.name}", content=path.read_bytes()).raise_for_status()
                found = web.post("/search", files={"image": path.read_bytes()}).json()
                assert found["hits"][0]["key"] == path.name

            web.post("/search", files={"image": paths[0].read_bytes()})
            times = [1000 * seconds_of(lambda path=path: send(path)) for path in paths[half:]]
            yield [
                "HTTP",
                web.get("/status").json()["images"],
                times[0],
                statistics.median(times),
                max(times[1:]),
            ]
        server.terminate()


def cluster_rows(data: Path, keep: Path, work: Path) -> Iterator[list[object]]:
    """Each query runs both ways in turn, so that the machine's noise falls on both."""
    shards = [keep / f"{name}-dinov2-small" for name in ("photos", "landmarks")]
    for shard in shards:
        lookalike.build(data / shard.name.partition("-")[0] / "images", shard)
    lines = (data / "photos" / "copies.jsonl").read_text().splitlines()
    queries = [data / "photos" / json.loads(line)["query"] for line in lines[:80]]
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments: object) -> None:
            line = [sys.executable, "-m", "dask", *map(str, arguments), *loopback]
            stack.callback(subprocess.Popen(line, stderr=subprocess.DEVNULL).kill)

        start("scheduler", "--port", 0, "--scheduler-file", file := work / "scheduler.json")
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in shards:
            start("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", work)
        time.sleep(4)
        near = stack.enter_context(lookalike.open(shards))
        far = stack.enter_context(lookalike.open(shards, scheduler=address))
        kinds = {
            "copies": [{"query": query} for query in queries],
            "a condition alone": [{"where": "width>400"}] * 80,
        }
        for kind, searches in kinds.items():
            pairs = [
                [1000 * seconds_of(lambda i=i, s=s: i.search(**s)) for i in (near, far)]
                for s in searches
            ][5:]
            same = all(near.search(**s) == far.search(**s) for s in searches[:20])
            yield [
                kind,
                *map(statistics.median, zip(*pairs, strict=True)),
                statistics.median(b - a for a, b in pairs),
                same,
            ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=["build", "large", "put", "cluster"])
    arguments.add_argument(
        "--ways", nargs="+", default=["folder", "stream", "zip", "tar", "tar.gz"]
    )
    arguments.add_argument("--real", type=Path, help="a folder of photos to build from")
    arguments.add_argument("--images", type=int, default=10_000, help="the most to build from")
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    data, heading = options.data.resolve(), ["from", "images", "images a second", "private MB"]
    paths = sorted((options.real or data / "photos" / "images").iterdir())[: options.images]
    for part in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            work, keep = Path(scratch), options.keep or Path(scratch)
            if part == "build":
                print_table(heading, build_rows(paths, work, options.ways))
            elif part == "large":
                large = large_photos(paths[:200], work / "large")
                print_table(heading, build_rows(large, work, ["folder", "stream"]))
            elif part == "put":
                snaps = sorted((data / "logos" / "images").iterdir())[:80]
                rows = put_rows(distractors.ready(data, keep, 100_000), snaps, work)
                print_table(["by", "images", "first, ms", "median, ms", "slowest, ms"], rows)
            else:
                heading_of_cluster = [
                    "query",
                    "local, ms",
                    "cluster, ms",
                    "overhead, ms",
                    "same hits",
                ]
                print_table(heading_of_cluster, cluster_rows(data, keep, work))


if __name__ == "__main__":
    main()
