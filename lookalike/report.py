"""A self-contained HTML page of search results."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from PIL import Image

from indexer.errors import ImageError
from indexer.features.images import Box, ImageSource, load_picture
from lookalike.destinations import replacing
from lookalike.text import counted, label_summary, printable
from search.query import path_of
from search.results import Hit

_LARGE, _SMALL = 480, 240  # pixels of a picture in a proof, and among the similar ones
_PANEL_WIDTH, _PANEL_HEIGHT, _GAP = 300, 230, 20
_MOST_LINES = 40
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Lookalike results</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


@dataclass(frozen=True)
class Result:
    """A query with its hits."""

    query: ImageSource | None
    hits: Sequence[Hit]
    box: Box | None = None


@dataclass(frozen=True)
class _Placement:
    """Where an image of `size` pixels is drawn: fitted and centred in a panel."""

    size: tuple[int, int]
    panel_left: float

    @property
    def scale(self) -> float:
        return min(_PANEL_WIDTH / self.size[0], _PANEL_HEIGHT / self.size[1])

    def point(self, x: float, y: float) -> str:
        left = self.panel_left + _PANEL_WIDTH / 2 + (x - self.size[0] / 2) * self.scale
        return f"{left:.1f},{_PANEL_HEIGHT / 2 + (y - self.size[1] / 2) * self.scale:.1f}"

    def draw(self, content: str, outline: Iterable[Sequence[float]]) -> str:
        points = " ".join(self.point(x, y) for x, y in outline)
        placed = f'<g transform="translate({self.point(0, 0)}) scale({self.scale:.6g})">'
        return f"{placed}{content}</g>" + (f'<polygon points="{points}"/>' if points else "")


def write_report(path: str | os.PathLike[str], results: Iterable[Result]) -> None:
    """Write thumbnails of the hits, with matched regions outlined and correspondences drawn."""
    style = files("lookalike").joinpath("report.css").read_text(encoding="utf-8")
    sections = [_section(number, result) for number, result in enumerate(results, 1)]
    page = f"{_HEAD}<style>{style}</style><h1>Lookalike results</h1>{''.join(sections)}</html>\n"
    with replacing(path, ".html") as file:
        file.write(page)


def _section(number: int, result: Result) -> str:
    matches = [hit for hit in result.hits if hit.verdict == "match"]
    similar = [hit for hit in result.hits if hit.verdict != "match"]
    if result.query is None:
        tiles = "".join(map(_tile, similar))
        heading = counted(len(similar), "image")
        return f'<section><h2>{heading}</h2><div class="similar">{tiles}</div></section>'
    picture, size = _svg_image(result.query, _LARGE, (4, 3))
    query = _Placement(size, 0)
    x, y, width, height = (0, 0, 0, 0) if result.box is None else result.box
    box = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)] if width else []
    drawn_query = query.draw(f'<use href="#query{number}"/>', box)
    verdict = counted(len(matches), "match", "matches") if matches else "no match"
    parts = [
        f'<section><svg class="defs"><defs><g id="query{number}">{picture}</g></defs></svg>',
        f"<h2>{_name(path_of(result.query) or f'Query {number}')} ",
        f'<span class="{"match" if matches else "none"}">{verdict}</span></h2><div class="proofs">',
        *(_proof(query, drawn_query, hit) for hit in matches),
        "" if matches else _figure(_PANEL_WIDTH, drawn_query, "The query", "lone"),
        "</div>",
    ]
    if similar:
        parts += [
            '<h3>Similar, not proven</h3><div class="similar">',
            *map(_tile, similar),
            "</div>",
        ]
    return "".join(parts) + "</section>"


def _proof(query: _Placement, drawn_query: str, hit: Hit) -> str:
    place = _Placement(hit.size, _PANEL_WIDTH + _GAP)
    drawn = place.draw(_svg_image(hit.path, _LARGE, hit.size)[0], hit.polygon or [])
    shown = hit.correspondences[:: len(hit.correspondences) // _MOST_LINES + 1]
    lines = (f'<polyline points="{query.point(*p[:2])} {place.point(*p[2:])}"/>' for p in shown)
    facts = f"{hit.inliers} inliers{', mirrored' if hit.mirrored else ''}, score {hit.score:.2f}"
    caption = f"{_name(hit.path)}<small>{facts}</small>{_labels(hit)}"
    return _figure(2 * _PANEL_WIDTH + _GAP, drawn_query + drawn + "".join(lines), caption, "proof")


def _tile(hit: Hit) -> str:
    drawn = _Placement(hit.size, 0).draw(_svg_image(hit.path, _SMALL, hit.size)[0], [])
    caption = f"{_name(hit.path)}<small>score {hit.score:.2f}</small>{_labels(hit)}"
    return _figure(_PANEL_WIDTH, drawn, caption, "tile")


def _labels(hit: Hit) -> str:
    return f"<small>{escape(printable(label_summary(hit.labels)))}</small>" if hit.labels else ""


def _figure(width: int, drawing: str, caption: str, kind: str) -> str:
    svg = f'<svg viewBox="0 0 {width} {_PANEL_HEIGHT}">{drawing}</svg>'
    return f'<figure class="{kind}">{svg}<figcaption>{caption}</figcaption></figure>'


def _name(path: str) -> str:
    shown = escape(printable(os.path.basename(path)))
    return f'<b title="{escape(printable(path))}">{shown}</b>'


def _svg_image(
    source: ImageSource, side: int, fallback_size: tuple[int, int]
) -> tuple[str, tuple[int, int]]:
    """An embedded thumbnail that spans the image's full size, or a placeholder; and that size."""
    try:
        picture = load_picture(source, side)
    except ImageError:
        width, height = fallback_size
        where = f'x="{width / 2}" y="{height / 2}" font-size="{width / 12}"'
        blank = f'<rect width="{width}" height="{height}"/><text {where}>file not available</text>'
        return blank, fallback_size
    buffer = io.BytesIO()
    Image.fromarray(picture.pixels).save(buffer, "JPEG", quality=80)
    data = base64.b64encode(buffer.getvalue()).decode()
    extent = 'width="{}" height="{}" preserveAspectRatio="none"'.format(*picture.size)
    return f'<image {extent} href="data:image/jpeg;base64,{data}"/>', picture.size
