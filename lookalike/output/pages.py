"""A self-contained HTML page of search results."""

import base64
import io
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files

from PIL import Image

from indexer.errors import ImageError
from indexer.media.images import Box, ImageSource
from indexer.media.video import load_still_or_frame
from lookalike.output.destinations import replacing
from lookalike.output.text import counted, label_summary, printable, when
from search.duplicates.finding import Duplicates
from search.query import path_of
from search.results import Hit

_LARGE, _SMALL = 480, 240  # pixels of a picture in a proof, and among the similar ones
_PANEL_WIDTH, _PANEL_HEIGHT, _GAP = 300, 230, 20
_MOST_LINES = 40
_MOST_COPIES = 24  # of a group that are shown; the rest are named
PAGE_MARK = "<title>Lookalike results"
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
    _write(path, "Lookalike results", itertools.starmap(_section, enumerate(results, 1)))


def write_gallery(path: str | os.PathLike[str], groups: Sequence[Duplicates]) -> None:
    _write(path, f"{counted(len(groups), 'group')} of copies", map(_group, groups))


def _write(path: str | os.PathLike[str], title: str, sections: Iterable[str]) -> None:
    style = files("lookalike").joinpath("report.css").read_text(encoding="utf-8")
    with replacing(path, ".html", PAGE_MARK) as file:
        file.write(f"{_HEAD}<style>{style}</style><h1>{title}</h1>")
        file.writelines(sections)
        file.write("</html>\n")


def _group(group: Duplicates) -> str:
    tiles = []
    for path in group.paths[:_MOST_COPIES]:
        picture, size = _svg_image(path, _SMALL, (4, 3))
        folder = escape(printable(os.path.dirname(path)))
        caption = f"{_name(path)}<small>{size[0]} &times; {size[1]}</small><small>{folder}</small>"
        kind = "keep" if path == group.keep else "tile"
        tiles.append(_figure(_PANEL_WIDTH, _Placement(size, 0).draw(picture, []), caption, kind))
    rest = "".join(f"<small>{escape(printable(p))}</small>" for p in group.paths[_MOST_COPIES:])
    heading = f"<h2>{counted(len(group.paths), 'file')}</h2>"
    return f'<section>{heading}<div class="similar">{"".join(tiles)}</div>{rest}</section>'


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
    drawn = place.draw(_hit_image(hit, _LARGE), hit.polygon or [])
    shown = hit.correspondences[:: len(hit.correspondences) // _MOST_LINES + 1]
    lines = (f'<polyline points="{query.point(*p[:2])} {place.point(*p[2:])}"/>' for p in shown)
    kind = ", copy" * hit.copy + ", mirrored" * hit.mirrored
    facts = f"{hit.inliers} inliers{kind}, score {hit.score:.2f}"
    caption = f"{_name(hit.path)}<small>{facts}{when(hit)}</small>{_labels(hit)}"
    return _figure(2 * _PANEL_WIDTH + _GAP, drawn_query + drawn + "".join(lines), caption, "proof")


def _tile(hit: Hit) -> str:
    drawn = _Placement(hit.size, 0).draw(_hit_image(hit, _SMALL), [])
    caption = f"{_name(hit.path)}<small>score {hit.score:.2f}{when(hit)}</small>{_labels(hit)}"
    return _figure(_PANEL_WIDTH, drawn, caption, "tile")


def _hit_image(hit: Hit, side: int) -> str:
    boxes = (
        '<rect class="box" x="{}" y="{}" width="{}" height="{}"/>'.format(*box)
        for boxes in hit.boxes.values()
        for box in boxes
    )
    return _svg_image(hit.path, side, hit.size, hit.time)[0] + "".join(boxes)


def _labels(hit: Hit) -> str:
    return f"<small>{escape(printable(label_summary(hit.labels)))}</small>" if hit.labels else ""


def _figure(width: int, drawing: str, caption: str, kind: str) -> str:
    svg = f'<svg viewBox="0 0 {width} {_PANEL_HEIGHT}">{drawing}</svg>'
    return f'<figure class="{kind}">{svg}<figcaption>{caption}</figcaption></figure>'


def _name(path: str) -> str:
    shown = escape(printable(os.path.basename(path)))
    return f'<b title="{escape(printable(path))}">{shown}</b>'


def _svg_image(
    source: ImageSource, side: int, fallback_size: tuple[int, int], time: float | None = None
) -> tuple[str, tuple[int, int]]:
    """An embedded thumbnail that spans the image's full size, or a placeholder; and that size."""
    try:
        picture = load_still_or_frame(source, side, time)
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
