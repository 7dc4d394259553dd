"""The server's throughput, and its errors and memory while the index is being written."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from harness import PeakMemory, command, parser, print_table

import lookalike


@contextmanager
def server(index: Path, cores: int) -> Iterator[tuple[str, psutil.Process]]:
    arguments = command("serve", "--index", index, "--port", 0, "--workers", cores)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as running:
        process = psutil.Process(running.pid)
        process.cpu_affinity(sorted(os.sched_getaffinity(0))[:cores])
        try:
            yield re.search(r"http://\S+", running.stderr.readline())[0], process
        finally:
            running.terminate()


def load(
    address: str, process: psutil.Process, queries: list[bytes], clients: int, seconds: float
) -> list[object]:
    """Searches a second, errors, and the server's peak private megabytes."""
    waiting, began = itertools.cycle(queries), time.perf_counter()

    def client(_: int) -> list[bool]:
        answers = []
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as session:
            while time.perf_counter() < began + seconds:
                answer = session.post("/api/search", files={"image": next(waiting)})
                answers.append(answer.is_success and len(answer.json()["hits"]) == 10)
        return answers

    with PeakMemory(process) as memory, ThreadPoolExecutor(clients) as pool:
        answers = [answer for some in pool.map(client, range(clients)) for answer in some]
    rate = len(answers) / (time.perf_counter() - began)
    return [f"{rate:.2f}", answers.count(False), round(memory.private / 1e6)]


def rows(data: Path, index: Path) -> Iterator[list[object]]:
    queries = [path.read_bytes() for path in sorted(data.glob("photos/queries/*"))[::10]]
    with server(index, 1) as running:
        load(*running, queries, 1, 1)
        yield ["1 client, one core", *load(*running, queries, 1, 15)]
    with server(index, 2) as running:
        load(*running, queries, 8, 1)
        yield ["8 clients", *load(*running, queries, 8, 15)]
        arguments = command("index", data / "scenes" / "images", "--index", index)
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            for part in range(4):
                figures = load(*running, queries, 8, 20)
                held = httpx.get(f"{running[0]}/api/images", trust_env=False).json()["total"]
                yield [
                    f"8 clients during a build, to second {20 * part + 20}; {held} images",
                    *figures,
                ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        built = (options.keep or Path(scratch)) / "objects-dinov2-small"
        lookalike.build(data / "objects" / "images", built)
        index = shutil.copytree(built, Path(scratch, "served"))
        print_table(["", "searches a second", "errors", "private MB"], rows(data, index))


if __name__ == "__main__":
    main()
