"""What the HTTP API takes and gives."""

import json
from typing import Annotated, Any

from fastapi import Query, UploadFile
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette import datastructures

from indexer.access.files import InMemory
from indexer.access.names import KEY_PREFIX, LONGEST_KEY
from indexer.aliases import T
from indexer.choices import MIN_CONFIDENCE
from indexer.media.formats import MEDIA_SUFFIXES, suffix_of
from lookalike.output.text import plain
from search.references import ImageRef, UnknownImageError

MOST_HITS = 1000

ID = r"^[0-9]{1,19}(@[0-9]{1,9})?$"  # With several indexes, an id is followed by its shard.

ImageId = Annotated[str, Field(pattern=ID)]
Key = Annotated[str, Field(min_length=1, max_length=LONGEST_KEY + len(KEY_PREFIX))]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=MOST_HITS)]
Texts = Annotated[list[str], Field(max_length=50)]
Ids = Annotated[
    list[Annotated[str, Field(pattern=rf"{ID}|^{KEY_PREFIX}.", max_length=2 * LONGEST_KEY)]],
    Field(max_length=20),
]


class Options(BaseModel):
    """The command line's search options. Indexed images go by id or key, never by path."""

    model_config = ConfigDict(extra="forbid")

    id: ImageId | None = Field(None, description="Search from this indexed image.")
    key: Key | None = Field(None, description="Search from the image with this key.")
    upload: str | None = Field(None, max_length=100, description="A name from /api/uploads.")
    others: bool = Field(False, description="Leave out the indexed image that is the query.")
    time: float | None = Field(None, ge=0, le=1e7, description="Of a video: this frame.")
    page: int | None = Field(None, ge=1, description="Search for this page of the query.")
    thorough: bool = False
    top: int = Field(10, ge=1, le=MOST_HITS)
    box: str | None = Field(None, description="X,Y,W,H")
    focus: bool = False
    matches: bool = False
    where: Texts = []
    prefer: Texts = []
    avoid: Texts = []
    min_confidence: float = Field(MIN_CONFIDENCE, ge=0, le=1)
    like: Ids = []
    unlike: Ids = []
    text: str | None = Field(None, max_length=1000)
    group_by: str | None = Field(None, min_length=1, max_length=1000)
    rerank: bool = True
    correspondences: bool = Field(False, description="Add each match's pairs of points.")


class SearchForm(Options):
    image: UploadFile | None = Field(None, description="The query: an image, or a video clip.")


def reference(text: str) -> ImageRef:
    """An id with no shard is one of the first index."""
    ref = ImageRef.parse(text)
    return ref._replace(shard=ref.shard or 0) if isinstance(ref.name, int) else ref


def found(image: T | None, ref: ImageRef) -> T:
    if image is None:
        raise UnknownImageError(ref)
    return image


def download(name: str, content: bytes, kind: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return Response(content, headers=headers, media_type=kind)


class Json(JSONResponse):
    """Written as the command line writes it, which also copes with names that are not UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=plain, allow_nan=False).encode()


def uploaded(upload: datastructures.UploadFile) -> InMemory:
    """Its name tells a video or a RAW file, and never leads to a file on this machine."""
    name, suffix = upload.filename or "", suffix_of(upload.filename or "")
    return InMemory(name, upload.file.read(), suffix if suffix in MEDIA_SUFFIXES else "")
