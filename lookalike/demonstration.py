"""A tour that needs no files of the user's: real photos from two libraries' own packages."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from indexer.aliases import StrPath
from indexer.choices import DEMO_FOLDER
from indexer.errors import InputError
from indexer.progress import OnProgress, silent
from lookalike.api import building, searching
from lookalike.output.pages import Result, write_report

_MARKER = ".lookalike-demo"
_INDEXED = (
    "astronaut.png brick.png camera.png chelsea.png china.jpg coffee.png coins.png flower.jpg "
    "grass.png gravel.png hubble_deep_field.jpg moon.png motorcycle_left.png page.png retina.jpg "
    "rocket.jpg"
).split()


@dataclass(frozen=True)
class Demo:
    index: Path
    report: Path
    results: list[Result]


def demo(
    folder: StrPath = DEMO_FOLDER,
    *,
    model: str | None = None,
    model_dir: StrPath | None = None,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> Demo:
    """Index the bundled photos in `folder`, search for edited copies, and write a report."""
    home = Path(folder).absolute()
    try:
        queries = _lay_out(home)
    except OSError as error:
        raise InputError(
            f"Cannot set up the demo in {home}: {error.strerror}. Choose a folder with --out."
        ) from None
    index = home / ("index" if model in (None, "dinov2-small") else f"index-{model}")
    building.build(
        home / "photos", index, model=model, model_dir=model_dir, workers=workers, progress=progress
    )
    with searching.open(index, workers=workers, model_dir=model_dir) as opened:
        results = [Result(query, opened.search(query, top=4)) for query in queries]
    write_report(home / "report.html", results)
    return Demo(index, home / "report.html", results)


def bundled_photo(name: str) -> Path:
    """Find a photo in the installed files, without the import that could start a download."""
    for package, place in (("skimage", "data"), ("sklearn", "datasets/images")):
        spec = find_spec(package)
        if spec and spec.origin and (path := Path(spec.origin).parent / place / name).exists():
            return path
    raise InputError(f"The demo photo {name} is missing. Reinstall scikit-image and scikit-learn.")


def _lay_out(home: Path) -> list[Path]:
    if home.exists() and not (home / _MARKER).exists() and any(home.iterdir()):
        raise InputError(f"{home} holds other files. Give --out a new or empty folder.")
    home.mkdir(parents=True, exist_ok=True)
    (home / _MARKER).touch()
    for place in ("photos", "queries"):
        (home / place).mkdir(exist_ok=True)
    for name in _INDEXED:
        if not (home / "photos" / name).exists():
            shutil.copyfile(bundled_photo(name), home / "photos" / name)
    queries = {home / "queries" / f"{name}.jpg": image for name, image in _edits().items()}
    for path, image in queries.items():
        image.save(path, quality=80)
    return list(queries)


def _edits() -> dict[str, Image.Image]:
    def photo(name: str) -> Image.Image:
        with Image.open(bundled_photo(name)) as image:
            return image.convert("RGB")

    collage = photo("ihc.png")
    collage.paste(photo("chelsea.png").resize((240, 160)), (230, 60))
    tilted = photo("china.jpg").transform(
        (640, 480),
        Image.Transform.QUAD,
        (-90, -70, -30, 470, 690, 540, 740, -20),
        Image.Resampling.BICUBIC,
        fillcolor="tan",
    )
    return {
        "cropped": photo("astronaut.png").crop((120, 20, 340, 260)).resize((440, 480)),
        "mirrored": ImageOps.mirror(photo("camera.png").crop((60, 40, 460, 420))),
        "rotated": photo("coffee.png").rotate(130, Image.Resampling.BICUBIC, expand=True),
        "pasted-in": collage,
        "tilted-and-blurred": ImageEnhance.Brightness(tilted)
        .enhance(0.7)
        .filter(ImageFilter.SMOOTH),
        "another-viewpoint": photo("motorcycle_right.png"),
        "not-in-the-index": photo("text.png"),
    }
