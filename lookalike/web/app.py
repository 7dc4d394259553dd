"""The routes."""

import asyncio
import json
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, File, HTTPException, Query, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

import lookalike
from indexer.aliases import StrPath
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.media.formats import is_raw, suffix_of
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture
from indexer.media.video import is_video
from lookalike.index import Index
from lookalike.output.text import parse_box, plain
from lookalike.web.forms import MOST_HITS, ImageId, Options, SearchForm
from lookalike.web.review import DuplicateReview
from lookalike.web.thumbnails import Thumbnail, Thumbnails
from search.results import Hit

_STATIC = Path(__file__).parent / "static"
_REFRESH_SECONDS = 2.0
_PREVIEW_SIDE = 1280
_FULL_SIDE = 1 << 14
_PASSED_ON = set(
    "focus matches where prefer avoid min_confidence text rerank page thorough".split()
)

Where = Annotated[list[str] | None, Query(max_length=50)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=MOST_HITS)]
Upload = Annotated[SearchForm, File()]


class Json(JSONResponse):
    """Written as the command line writes it, which also copes with names that are not UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, default=plain, allow_nan=False).encode()


def create_app(index: Index, folder: StrPath) -> FastAPI:
    review, thumbnails = DuplicateReview(index), Thumbnails()

    def refresh() -> None:
        with suppress(LookalikeError):  # While an index is being replaced, the last one serves.
            review.outdated |= index.refresh()

    async def keep_fresh() -> None:
        """An idle reader's old snapshot would keep the catalog's log and merged files on disk."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await asyncio.to_thread(refresh)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(keep_fresh())
        yield
        task.cancel()
        await asyncio.to_thread(review.stop)

    # The usual pages of documentation load their scripts from another site.
    app = FastAPI(
        title="Lookalike",
        version=lookalike.__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    for router in (_searching(index, thumbnails), _browsing(index, folder, thumbnails, review)):
        app.include_router(router, prefix="/api", dependencies=[Depends(refresh)])
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(LookalikeError)
    def explain(_: Request, error: LookalikeError) -> Json:
        status = 400 if isinstance(error, InputError | ImageError) else 503
        return Json({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def explain_fields(_: Request, error: RequestValidationError) -> Json:
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        return Json({"detail": faults}, 422)

    return app


def _searching(index: Index, thumbnails: Thumbnails) -> APIRouter:
    router = APIRouter()

    @router.post("/search")
    def search(form: Upload, address: Annotated[Options, Query()]) -> Json:
        """The command line's JSON line. Options may be form fields or part of the address."""
        asked = form.model_copy(update=address.model_dump(exclude_defaults=True))
        steered = asked.where or asked.prefer or asked.avoid or asked.like or asked.unlike
        with _query(index, asked) as (name, source):
            if source is None and not steered and asked.text is None:
                raise InputError(
                    "There is nothing to search for. Send an image, an id or a condition."
                )
            hits = index.search(
                source,
                asked.top,
                box=None if asked.box is None else parse_box(asked.box),
                like=[_known(index, image_id).path for image_id in asked.like],
                unlike=[_known(index, image_id).path for image_id in asked.unlike],
                **asked.model_dump(include=_PASSED_ON),
            )
        if asked.correspondences:
            lines = [hit.to_json() | {"correspondences": hit.correspondences} for hit in hits]
            return Json({"query": name, "hits": lines})
        return Json({"query": name, "hits": hits})

    @router.post("/subject")
    def subject(form: Upload) -> Json:
        """The `box` around the salient subject of an `image` or an `id`."""
        with _query(index, form) as (_, source):
            if source is None:
                raise InputError("There is no image. Send one, or an id.")
            return Json({"box": index.subject(_as_still(source, None), form.page or 1)})

    @router.post("/preview", response_class=Response)
    def preview(image: UploadFile) -> Response:
        """An upload as an upright JPEG, with its full size in the header X-Image-Size."""
        with _uploaded(image) as source:
            try:
                return _picture(thumbnails.render(source, _PREVIEW_SIDE))
            except ImageError as error:
                raise ImageError(f"Cannot read {image.filename}: {error}.") from error

    return router


def _browsing(
    index: Index, folder: StrPath, thumbnails: Thumbnails, review: DuplicateReview
) -> APIRouter:
    router = APIRouter()

    @router.get("/status")
    def status() -> Json:
        """What `lookalike status` says, with counts for its lists of files."""
        state = lookalike.status(folder)
        return Json(vars(state) | {"failed": len(state.failed), "skipped": len(state.skipped)})

    @router.get("/images")
    def images(where: Where = None, offset: Offset = 0, limit: Limit = 100) -> Json:
        """The `total` that meet the conditions, and a page of `images`, in the order of paths."""
        return Json(index.browse(offset, limit, where=where or []))

    @router.get("/images/{image_id}")
    def image(image_id: ImageId) -> Json:
        return Json(_known(index, image_id))

    @router.get("/images/{image_id}/thumbnail", response_class=Response)
    def thumbnail(
        image_id: ImageId,
        side: Annotated[int, Query(ge=16, le=2048)] = 320,
        time: Annotated[float | None, Query(ge=0, le=1e7)] = None,
        page: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    ) -> Response:
        """A JPEG whose longer side is at most `side`, or a placeholder if the file is missing."""
        image = _known(index, image_id)
        return _picture(thumbnails.of(image, side, time if is_video(image.path) else page))

    @router.get("/facets")
    def facets(where: Where = None) -> Json:
        """For each categorical field, how many images each of its values would leave."""
        return Json(index.facets(where or []))

    @router.post("/duplicates", status_code=202)
    def find_duplicates() -> Json:
        """Begin to look for copies, unless that is under way."""
        review.start()
        return Json(review.state(0, 0), 202)

    @router.get("/duplicates")
    def duplicates(offset: Offset = 0, limit: Limit = 20) -> Json:
        """The `state`: idle, running, failed or done; and when done, a page of the `groups`."""
        return Json(review.state(offset, limit))

    return router


def _known(index: Index, image_id: int) -> Hit:
    if image := index.image(image_id):
        return image
    raise HTTPException(404, f"The index has no image {image_id}. It may have been removed.")


@contextmanager
def _query(index: Index, form: SearchForm) -> Iterator[tuple[str | None, ImageSource | None]]:
    if form.image and form.id is not None:
        raise InputError("There are two queries. Send an image or an id, not both.")
    if form.image:
        with _uploaded(form.image) as source:
            yield form.image.filename, source
    elif form.id is None:
        yield None, None
    else:
        path = _known(index, form.id).path
        yield path, path if form.time is None else _as_still(path, form.time)


def _as_still(source: ImageSource, time: float | None) -> ImageSource:
    is_still = not is_video(source)
    return source if is_still else read_picture(source, _FULL_SIDE, time).pixels


@contextmanager
def _uploaded(upload: UploadFile) -> Iterator[ImageSource]:
    """A video or a RAW file is known by its name, and so is read from a file of that kind."""
    name = f"upload{suffix_of(upload.filename or '')}"
    if not (is_video(name) or is_raw(name)):
        yield upload.file.read()
        return
    with tempfile.TemporaryDirectory() as scratch:
        with open(path := os.path.join(scratch, name), "wb") as file:
            shutil.copyfileobj(upload.file, file)
        try:
            yield path
        except ImageError as error:
            raise ImageError(str(error).replace(path, upload.filename or "")) from error


def _picture(thumbnail: Thumbnail) -> Response:
    headers = {
        "Cache-Control": "no-store" if thumbnail.missing else "private, max-age=60",
        "X-Image-Size": "{},{}".format(*thumbnail.size),
    }
    return Response(thumbnail.jpeg, headers=headers, media_type="image/jpeg")
