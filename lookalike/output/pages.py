"""Self-contained HTML pages of search results and of copies. templates/ has their markup."""

import base64
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from PIL import Image

from indexer.aliases import Box, Size, StrPath
from indexer.errors import ImageError
from indexer.media.images import encoded, path_of
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture
from lookalike.output.destinations import replacing
from lookalike.output.text import counted, label_summary, printable, standing, when
from search.duplicates.results import Duplicates
from search.results import Hit

PAGE_MARK = "<title>Lookalike results"

_PANEL = (300, 230)  # the width and height in which each picture is drawn


@dataclass(frozen=True)
class Result:
    """A query with its hits."""

    query: ImageSource | None
    hits: Sequence[Hit]
    box: Box | None = None


@dataclass(frozen=True)
class _Drawing:
    """An image of `size` pixels, fitted and centred in a panel."""

    jpeg: str | None  # in base 64; None if the file cannot be read
    size: Size
    panel_left: float

    @classmethod
    def of(cls, source: ImageSource, side: int, left: float = 0, hit: Hit | None = None) -> Self:
        try:
            picture = read_picture(source, side, hit.time if hit else None)
        except ImageError:
            return cls(None, hit.size if hit else (4, 3), left)
        jpeg = base64.b64encode(encoded(Image.fromarray(picture.pixels), "JPEG", quality=80))
        return cls(jpeg.decode(), hit.size if hit else picture.size, left)

    @property
    def scale(self) -> float:
        return min(_PANEL[0] / self.size[0], _PANEL[1] / self.size[1])

    def point(self, x: float, y: float) -> str:
        left = self.panel_left + _PANEL[0] / 2 + (x - self.size[0] / 2) * self.scale
        return f"{left:.1f},{_PANEL[1] / 2 + (y - self.size[1] / 2) * self.scale:.1f}"


def write_report(path: StrPath, results: Iterable[Result]) -> None:
    """Write thumbnails of the hits, with matched regions outlined and correspondences drawn."""
    _write(path, "results.html", results=results)


def write_gallery(path: StrPath, groups: Sequence[Duplicates]) -> None:
    _write(path, "duplicates.html", groups=groups)


def _write(path: StrPath, template: str, **values: object) -> None:
    """Streams the page, so that only one picture is in memory at a time."""
    import jinja2  # Most searches write no page.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lookalike.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers: tuple[Callable[..., object], ...] = (
        counted,
        label_summary,
        path_of,
        printable,
        standing,
        when,
    )
    helpers += os.path.basename, os.path.dirname
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"draw": _Drawing.of, "panel": _PANEL}
    with replacing(path, ".html", PAGE_MARK) as file:
        file.writelines(environment.get_template(template).generate(values))
