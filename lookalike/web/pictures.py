"""The routes that give pictures, of indexed images and of uploads."""

from typing import Annotated

from fastapi import APIRouter, Query, UploadFile
from fastapi.responses import Response
from pydantic import BaseModel, Field

from indexer.aliases import Box
from indexer.media.images import naming
from indexer.media.previews import Preview, previews
from lookalike.index import Index
from lookalike.output.text import parse_box
from lookalike.web.forms import ImageId, Json, found, reference, uploaded
from lookalike.web.uploads import Uploads

_PREVIEW_SIDE = 1280


class View(BaseModel):
    side: int = Field(320, ge=16, le=4096)
    time: float | None = Field(None, ge=0, le=1e7)
    page: int | None = Field(None, ge=1, le=2**31)
    box: str | None = Field(None, description="X,Y,W,H: only this part")

    @property
    def region(self) -> Box | None:
        return None if self.box is None else parse_box(self.box)


def picture_routes(index: Index, uploads: Uploads) -> APIRouter:
    router = APIRouter(default_response_class=Response)

    @router.get("/images/{image_id}/thumbnail")
    def thumbnail(image_id: ImageId, view: Annotated[View, Query()]) -> Response:
        """A JPEG whose longer side is at most `side`, or a placeholder if the file is missing."""
        ref = reference(image_id)
        return _picture(
            found(index.preview(ref, view.side, view.page, view.time, view.region), ref)
        )

    @router.post("/preview")
    def preview(image: UploadFile) -> Response:
        """An upload as an upright JPEG, with its full size in the header X-Image-Size."""
        with naming(source := uploaded(image)):
            return _picture(previews().render(source, _PREVIEW_SIDE))

    @router.post("/uploads", response_class=Json)
    def hold(image: UploadFile) -> Json:
        """Hold an image for a while. The answer's `upload` stands for it in a search."""
        return Json({"upload": uploads.add(uploaded(image))})

    @router.get("/uploads/{name}/thumbnail")
    def thumbnail_of_upload(name: str, view: Annotated[View, Query()]) -> Response:
        with naming(source := uploads[name]):
            at = view.page or view.time
            return _picture(previews().named(name, source, view.side, at, view.region))

    return router


def _picture(preview: Preview) -> Response:
    headers = {
        "Cache-Control": "no-store" if preview.missing else "private, max-age=60",
        "X-Image-Size": "{},{}".format(*preview.size),
        "X-Pages": str(preview.pages),
    }
    return Response(preview.jpeg, headers=headers, media_type="image/jpeg")
