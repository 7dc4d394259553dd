"""Self-contained HTML pages of search results and of copies. templates/ has their markup."""

import base64
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from PIL import Image

from indexer.aliases import Box, Size, StrPath
from indexer.errors import ImageError, InputError
from indexer.media.images import encoded, path_of
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture
from lookalike.output.destinations import replacing
from lookalike.output.text import counted, label_summary, printable, standing, when
from search.duplicates.results import Duplicates
from search.results import Hit

PAGE_MARK = "<title>Lookalike results"

_PANEL = (300, 230)  # the width and height in which each picture is drawn
_SMALL_SHARE = 0.2  # of a picture. A matched region that takes less is also shown enlarged.
_MARGIN = 0.15  # around an enlarged region, of its longer side


@dataclass(frozen=True)
class Result:
    """A query with its hits."""

    query: ImageSource | None
    hits: Sequence[Hit]
    box: Box | None = None
    page: int | None = None  # of the query
    at: float | None = None  # in seconds, if the query is a frame of a video


@dataclass(frozen=True)
class _Drawing:
    """A `window` on an image of `size` pixels, fitted and centred in a panel."""

    jpeg: str | None  # in base 64; None if the file cannot be read
    size: Size
    window: Box
    panel_left: float

    @classmethod
    def of(
        cls,
        source: ImageSource,
        side: int,
        left: float = 0,
        hit: Hit | None = None,
        window: Box | None = None,
        at: float | None = None,
    ) -> Self:
        try:
            picture = read_picture(source, side, hit.page or hit.time if hit else at, window)
        except (ImageError, InputError):  # The second is for a file that has shrunk since.
            size = hit.size if hit else (4, 3)
            return cls(None, size, window or (0, 0, *size), left)
        jpeg = base64.b64encode(encoded(Image.fromarray(picture.pixels), "JPEG", quality=80))
        size = hit.size if hit else picture.size
        return cls(jpeg.decode(), size, picture.part.box if window else (0, 0, *size), left)

    @property
    def scale(self) -> float:
        return min(_PANEL[0] / self.window[2], _PANEL[1] / self.window[3])

    def point(self, x: float, y: float) -> str:
        left, top, width, height = self.window
        across = self.panel_left + _PANEL[0] / 2 + (x - left - width / 2) * self.scale
        return f"{across:.1f},{_PANEL[1] / 2 + (y - top - height / 2) * self.scale:.1f}"


def window_around(points: Sequence[Sequence[float]], size: Size) -> Box | None:
    """The box in which to enlarge them, or None if they are large enough to see as they are."""
    if not points:
        return None
    across, down = ([point[axis] for point in points] for axis in (0, 1))
    width, height = max(across) - min(across), max(down) - min(down)
    if width * height > _SMALL_SHARE * size[0] * size[1]:
        return None
    margin = max(_MARGIN * max(width, height), 1)
    left, top = max(min(across) - margin, 0), max(min(down) - margin, 0)
    right, bottom = min(max(across) + margin, size[0]), min(max(down) + margin, size[1])
    return left, top, right - left, bottom - top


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
        window_around,
    )
    helpers += os.path.basename, os.path.dirname
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"draw": _Drawing.of, "panel": _PANEL}
    with replacing(path, ".html", PAGE_MARK) as file:
        file.writelines(environment.get_template(template).generate(values))
