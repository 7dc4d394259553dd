"""Each kind of work through the command line, Python and HTTP, beside its floor.

A floor is what the libraries alone need for the work, shared evenly between the cores.
"""

import csv
import itertools
import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import av
import httpx
import numpy as np
import pillow_heif
from bench_serve import server
from harness import command, parser, print_table
from PIL import Image
from sklearn.linear_model import LogisticRegression

import lookalike
from indexer.cores import single_threaded, worker_count
from indexer.detectors.detector import boxes_in, detector_of
from indexer.features.embeddings.dinov2 import PatchFeatures
from indexer.features.embeddings.siglip import TextTower
from indexer.features.extract import FeatureExtractor
from indexer.media.pages import load_picture
from indexer.settings import FeatureSettings
from indexer.store.catalog import read_catalog
from indexer.store.detector_files import read_detector
from indexer.store.files import IndexFolder

PARTS = ("photos", "adding", "video", "labels", "text", "detector", "saliency")
CORES = worker_count(None)

Row = list[object]


def ms(call: Callable[[], object], turns: int = 1) -> float:
    times = []
    for _ in range(turns):
        began = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def warm_ms(call: Callable[[], object]) -> float:
    call()
    return ms(call, 5)


def floor_ms(call: Callable[[], object]) -> float:
    with single_threaded():
        return warm_ms(call) / CORES


def cli_ms(*arguments: object, turns: int = 1) -> float:
    return ms(lambda: subprocess.run(command(*arguments), check=True, capture_output=True), turns)


def decode(path: Path) -> None:
    with Image.open(path) as image:
        image.draft(None, (512, 512))
        image.load()


class Bench:
    def __init__(
        self, data: Path, work: Path, scratch: Path, large: Path | None, quick: bool
    ) -> None:
        self.data, self.work, self.scratch, self.quick = data, work, scratch, quick
        self.indexes = [self.built("groceries"), *filter(None, [large])]
        self.snaps = sorted(data.glob("groceries/queries/*"))

    def built(self, name: str) -> Path:
        lookalike.build(self.data / name / "images", index := self.work / f"{name}-dinov2-small")
        return index

    def copy_of(self, index: Path) -> Path:
        return shutil.copytree(index, Path(tempfile.mkdtemp(dir=self.scratch), "index"))

    @cached_property
    def features_floor(self) -> float:
        extractor, picture = FeatureExtractor(FeatureSettings()), load_picture(self.snaps[0], 512)
        return floor_ms(lambda: extractor.of_picture(picture))

    def searches(
        self, title: str, index: Path, query: Path | None, floor: float, **options: str
    ) -> Row:
        flags = [part for name, value in options.items() for part in (f"--{name}", value)]
        cold = cli_ms("search", *filter(None, [query]), "--index", index, *flags, turns=3)
        with lookalike.open(index) as opened:
            title, warm = (
                f"{title}, among {len(opened):,}",
                warm_ms(lambda: opened.search(query, **options)),
            )
        files = {"image": (query.name, query.read_bytes())} if query else None
        with (
            server(index, CORES) as (address, _),
            httpx.Client(trust_env=False, timeout=60) as client,
        ):
            url = f"{address}/api/search"
            served = warm_ms(lambda: client.post(url, data=options, files=files).raise_for_status())
        return [title, cold, warm, served, floor]

    def photos(self) -> Iterator[Row]:
        """A mosaic, so that it has detail throughout. The HEIC is in tiles, as a phone's is."""
        mosaic = Image.new("RGB", (6000, 4000))
        for number, path in enumerate(sorted(self.data.glob("logos/images/*"))[:96]):
            mosaic.paste(
                Image.open(path).resize((500, 500)), (number % 12 * 500, number // 12 * 500)
            )
        mosaic.save(jpeg := self.scratch / "large.jpg", quality=92)
        fast = {"preset": "ultrafast"}
        pillow_heif.from_pillow(mosaic).save(
            heic := self.scratch / "large.heic", quality=50, tile_size=512, enc_params=fast
        )
        for index in self.indexes:
            yield self.searches("A snap", index, self.snaps[7], self.features_floor)
        for title, path in (("A 24-megapixel JPEG", jpeg), ("A 24-megapixel HEIC", heic)):
            decoding = ms(lambda path=path: decode(path), 3)
            yield self.searches(title, self.indexes[0], path, decoding + self.features_floor)

    def adding(self) -> Iterator[Row]:
        for index in map(self.copy_of, self.indexes):
            (folder := index.with_name("new")).mkdir()
            count = lookalike.status(index).images
            shutil.copy(self.snaps[1], folder)
            by_cli = cli_ms("index", folder, "--index", index)
            shutil.copy(self.snaps[2], folder)
            by_python = ms(lambda index=index, folder=folder: lookalike.build(folder, index))
            yield [f"Adding one file to {count:,}", by_cli, by_python, None, self.features_floor]
            sources = lookalike.status(index).sources
            walk = ms(
                lambda sources=sources: [f.stat() for s in sources for f in Path(s).rglob("*")]
            )
            idle = (
                cli_ms("index", "--index", index),
                ms(lambda index=index: lookalike.build([], index)),
            )
            yield [f"Finding no change in {count:,}", *idle, None, walk]

    def video(self) -> Iterator[Row]:
        for seconds in (10,) if self.quick else (10, 600):
            (folder := self.scratch / f"video{seconds}").mkdir()
            self._film(film := folder / "film.mp4", seconds)
            index = self.copy_of(self.indexes[0])
            before, took = lookalike.status(index).rows, cli_ms("index", folder, "--index", index)
            frames = lookalike.status(index).rows - before
            with av.open(film) as container:
                container.streams.video[0].codec_context.thread_count = 1
                decoding = ms(lambda container=container: sum(1 for _ in container.decode(video=0)))
            floor = decoding / CORES + frames * self.features_floor
            yield [f"Indexing {seconds} s of video, as {frames} frames", took, None, None, floor]

    def _film(self, path: Path, seconds: int) -> None:
        """At 25 frames a second, it rests on a photo for three seconds and then pans for one."""
        photos = itertools.cycle(sorted(self.data.glob("logos/images/*")))
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", 25, options={"preset": "ultrafast"})
            stream.cctx.width, stream.cctx.height = 640, 360
            for number in range(25 * seconds):
                if number % 100 == 0:
                    scene = np.asarray(Image.open(next(photos)).convert("RGB").resize((840, 360)))
                left = 8 * max(number % 100 - 75, 0)
                frame = av.VideoFrame.from_ndarray(scene[:, left : left + 640].copy(), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    def labels(self) -> Iterator[Row]:
        """The labels are the start of each file's name, as far as its first digit or dash."""
        for source in self.indexes:
            index, table = self.copy_of(source), self.scratch / "labels.csv"
            with lookalike.open(index) as opened:
                paths = [hit.path for hit in opened.browse(limit=10**6).images][::3]
            kinds = [Path(path).stem.split("-")[0].rstrip("0123456789_") for path in paths]
            with open(table, "w", newline="") as file:
                csv.writer(file).writerows([("path", "category"), *zip(paths, kinds, strict=True)])
            by_cli = cli_ms("learn", table, "--index", index)
            by_python = ms(partial(lookalike.learn, table, self.copy_of(source)))
            vectors = np.random.default_rng(0).normal(0, 0.2, size=(len(paths), 384))
            with warnings.catch_warnings(action="ignore"):  # of few images to a class
                fit = ms(partial(LogisticRegression().fit, vectors, kinds))
            yield [f"Learning {len(paths):,} labels", by_cli, by_python, None, fit]
            where = f"category={statistics.mode(kinds)}"
            yield self.searches("--where alone", index, None, 0.0, where=where)
            yield self.searches(
                "A snap and --where", index, self.snaps[7], self.features_floor, where=where
            )

    def text(self) -> Iterator[Row]:
        lookalike.build([], index := self.copy_of(self.indexes[0]), text=True)
        tower, words = TextTower(), "a carton of orange juice"
        yield self.searches("--text", index, None, floor_ms(lambda: tower.embed(words)), text=words)

    def detector(self) -> Iterator[Row]:
        cars, index = self.data / "cars", self.copy_of(self.indexes[0])
        lookalike.train_detector(
            "car", index, positive=cars / "positive", negative=cars / "negative"
        )
        with read_catalog(folder := IndexFolder(index)) as catalog:
            file = catalog.files()[catalog.detectors.records()[0].file]
        detector, paths = (
            detector_of(*read_detector(folder, file)),
            sorted(self.data.glob("groceries/images/*")),
        )
        by_python = ms(partial(lookalike.run_detector, "car", self.copy_of(index)))
        floor = (
            len(paths)
            / 5
            * floor_ms(lambda: [boxes_in(detector, load_picture(p, 640)) for p in paths[::17]])
        )
        by_cli = cli_ms("detector", "run", "car", "--index", index)
        yield [f"detector run on {len(paths)}", by_cli, by_python, None, floor]

    def saliency(self) -> Iterator[Row]:
        network, pixels = PatchFeatures(None), load_picture(self.snaps[0], 512).pixels
        floor = floor_ms(lambda: network.of(pixels))
        with server(self.indexes[0], CORES) as (address, _):
            files = {"image": self.snaps[0].read_bytes()}
            served = warm_ms(
                lambda: httpx.post(
                    f"{address}/api/subject", files=files, trust_env=False
                ).raise_for_status()
            )
        by_python = warm_ms(lambda: lookalike.saliency(self.snaps[0]))
        yield ["saliency of one image", self._maps(self.snaps[:1]), by_python, served, floor]
        yield ["saliency of 30 images", self._maps(self.snaps[:30]), None, None, 30 * floor]

    def _maps(self, paths: Sequence[Path]) -> float:
        return cli_ms("saliency", *paths, "--out", tempfile.mkdtemp(dir=self.scratch))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--large", type=Path, help="an index of real photos, to time as well")
    arguments.add_argument("--quick", action="store_true", help="leave out the long video")
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        bench = Bench(
            options.data.resolve(), options.keep or scratch, scratch, options.large, options.quick
        )
        rows = (row for part in options.only for row in getattr(bench, part)())
        print_table(["ms", "command", "Python", "HTTP", "floor"], rows)


if __name__ == "__main__":
    main()
