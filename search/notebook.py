"""Draws hits as a notebook shows them: small pictures, with each match outlined."""

import base64
import io
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw

from indexer.errors import InputError
from indexer.media.images import encoded
from indexer.media.previews import previews

if TYPE_CHECKING:
    from search.results import Hit

MOST_SHOWN = 40

_SIDE = 200
_OUTLINE = (0, 220, 110)
_FIGURE = f"margin:0;width:{_SIDE}px;font-size:12px;line-height:1.35;overflow-wrap:anywhere"


def gallery(hits: Sequence["Hit"], notes: Sequence[str] = ()) -> str:
    remarks = [*notes, *(["There are no hits."] if not hits else [])]
    if len(hits) > MOST_SHOWN:
        remarks.append(f"These are the first {MOST_SHOWN} of {len(hits):,} hits.")
    figures = "".join(map(_figure, hits[:MOST_SHOWN]))
    lines = "".join(f"<p>{_text(remark)}</p>" for remark in remarks)
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>{lines}'


def _figure(hit: "Hit") -> str:
    where = f"page {hit.page}" if hit.page else None if hit.time is None else f"at {hit.time:g} s"
    facts = ", ".join(filter(None, [hit.relation, where, f"score {hit.score:.2f}"]))
    name = _text(hit.key or hit.path.replace("\\", "/").rpartition("/")[2])
    labels = ", ".join(f"{field}={label.value:.60}" for field, label in hit.labels.items())
    return (
        f'<figure style="{_FIGURE}" title="{_text(hit.path)}">'
        f'<img alt="{name}" src="data:image/jpeg;base64,{_picture(hit)}">'
        f"<figcaption><b>{hit.verdict}</b>, {facts}<br>{name}<br>{_text(labels)}</figcaption>"
        "</figure>"
    )


def _picture(hit: "Hit") -> str:
    try:
        preview = previews().of(hit.file, hit.size, _SIDE, hit.page or hit.time)
    except InputError:  # The file has lost that page since.
        return ""
    jpeg = preview.jpeg
    if hit.polygon and not preview.missing:
        image = Image.open(io.BytesIO(jpeg))
        zoom = image.width / hit.size[0]
        corners = [(x * zoom, y * zoom) for x, y in hit.polygon]
        ImageDraw.Draw(image).line([*corners, corners[0]], _OUTLINE, width=3, joint="curve")
        jpeg = encoded(image, "JPEG", quality=85)
    return base64.b64encode(jpeg).decode()


def _text(text: str) -> str:
    return escape(text.encode(errors="backslashreplace").decode())
