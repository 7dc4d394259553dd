"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, FastAPI, File, Query, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

import lookalike
from indexer.aliases import T
from indexer.errors import ImageError, IndexBusyError, InputError, LookalikeError
from indexer.media.images import naming, path_of
from indexer.media.parts import ImageSource
from indexer.media.previews import Preview, previews
from indexer.media.reading import read_picture
from indexer.media.video import is_video
from lookalike.index import Index
from lookalike.output.text import parse_box
from lookalike.web.forms import MOST_HITS, ImageId, Json, Options, SearchForm, reference, uploaded
from lookalike.web.keys import keyed_routes
from lookalike.web.review import DuplicateReview
from search.references import ImageRef, UnknownImageError

if TYPE_CHECKING:
    from lookalike.web.writes import Writes

_STATIC = Path(__file__).parent / "static"
_REFRESH_SECONDS = 2.0
_PREVIEW_SIDE = 1280
_FULL_SIDE = 1 << 14
_PASSED_ON = set(
    "focus matches where prefer avoid min_confidence text rerank page thorough group_by".split()
)
_SUMMED = ("images", "rows", "bytes", "keyed", "failed", "skipped")

Where = Annotated[list[str] | None, Query(max_length=50)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=1, le=MOST_HITS)]
Upload = Annotated[SearchForm, File()]


def create_app(index: Index, writes: "Writes | None" = None) -> FastAPI:
    review = DuplicateReview(index)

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
        if writes:
            await asyncio.to_thread(writes.close)

    # The usual pages of documentation load their scripts from another site.
    app = FastAPI(
        title="Lookalike",
        version=lookalike.__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    for router in (_searching(index), _browsing(index, review)):
        app.include_router(router, prefix="/api", dependencies=[Depends(refresh)])
    app.include_router(keyed_routes(writes), prefix="/api")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.exception_handler(LookalikeError)
    def explain(_: Request, error: LookalikeError) -> Json:
        if isinstance(error, IndexBusyError):
            return Json({"detail": str(error)}, 503, {"Retry-After": "5"})
        status = 400 if isinstance(error, InputError | ImageError) else 503
        status = 404 if isinstance(error, UnknownImageError) else status
        return Json({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def explain_fields(_: Request, error: RequestValidationError) -> Json:
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        return Json({"detail": faults}, 422)

    return app


def _searching(index: Index) -> APIRouter:
    router = APIRouter()

    @router.post("/search")
    def search(form: Upload, address: Annotated[Options, Query()]) -> Json:
        """The command line's JSON line. Options may be form fields or part of the address."""
        asked = form.model_copy(update=address.model_dump(exclude_defaults=True))
        steered = asked.where or asked.prefer or asked.avoid or asked.like or asked.unlike
        name, source = _query(index, asked)
        if source is None and not steered and asked.text is None:
            raise InputError("There is nothing to search for. Send an image, an id or a condition.")
        hits = index.search(
            source,
            asked.top,
            box=None if asked.box is None else parse_box(asked.box),
            like=list(map(reference, asked.like)),
            unlike=list(map(reference, asked.unlike)),
            **asked.model_dump(include=_PASSED_ON),
        )
        notes = {"notes": hits.notes} if hits.notes else {}
        if asked.correspondences:
            lines = [hit.to_json() | {"correspondences": hit.correspondences} for hit in hits]
            return Json({"query": name, "hits": lines, **notes})
        return Json({"query": name, "hits": hits, **notes})

    @router.post("/subject")
    def subject(form: Upload) -> Json:
        """The `box` around the salient subject of an `image` or an `id`."""
        if (source := _query(index, form)[1]) is None:
            raise InputError("There is no image. Send one, or an id.")
        return Json({"box": index.subject(_as_still(source, None), form.page or 1)})

    @router.post("/preview", response_class=Response)
    def preview(image: UploadFile) -> Response:
        """An upload as an upright JPEG, with its full size in the header X-Image-Size."""
        with naming(source := uploaded(image)):
            return _picture(previews().render(source, _PREVIEW_SIDE))

    return router


def _browsing(index: Index, review: DuplicateReview) -> APIRouter:
    router = APIRouter()

    @router.get("/status")
    def status() -> Json:
        """What `lookalike status` says, with counts for its lists of files."""
        lines = [
            vars(state) | {"failed": len(state.failed), "skipped": len(state.skipped)}
            for state in index.statuses()
        ]
        if len(lines) == 1:
            return Json(lines[0])
        totals = {name: sum(line[name] for line in lines) for name in _SUMMED}
        return Json(
            totals | {"text_search": all(line["text_search"] for line in lines), "shards": lines}
        )

    @router.get("/images")
    def images(where: Where = None, offset: Offset = 0, limit: Limit = 100) -> Json:
        """The `total` that meet the conditions, and a page of `images`, in the order of paths."""
        page = index.browse(offset, limit, where=where or [])
        return Json(vars(page) | ({"notes": page.images.notes} if page.images.notes else {}))

    @router.get("/images/{image_id}")
    def image(image_id: ImageId) -> Json:
        return Json(_found(index.image(ref := reference(image_id)), ref))

    @router.get("/keys/{key:path}")
    def image_with_key(key: str) -> Json:
        return Json(_found(index.image(ref := ImageRef.of_key(key)), ref))

    @router.get("/images/{image_id}/thumbnail", response_class=Response)
    def thumbnail(
        image_id: ImageId,
        side: Annotated[int, Query(ge=16, le=2048)] = 320,
        time: Annotated[float | None, Query(ge=0, le=1e7)] = None,
        page: Annotated[int | None, Query(ge=1, le=2**31)] = None,
    ) -> Response:
        """A JPEG whose longer side is at most `side`, or a placeholder if the file is missing."""
        ref = reference(image_id)
        return _picture(_found(index.preview(ref, side, page, time), ref))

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


def _found(image: T | None, ref: ImageRef) -> T:
    if image is None:
        raise UnknownImageError(ref)
    return image


def _query(index: Index, form: SearchForm) -> tuple[str | None, ImageSource | None]:
    if sum(each is not None for each in (form.image, form.id, form.key)) > 1:
        raise InputError("There are two queries. Send only one of an image, an id and a key.")
    if form.image:
        return form.image.filename, uploaded(form.image)
    if form.id is None and form.key is None:
        return None, None
    source = index._source(reference(form.id) if form.id else ImageRef.of_key(str(form.key)))
    return path_of(source), source if form.time is None else _as_still(source, form.time)


def _as_still(source: ImageSource, time: float | None) -> ImageSource:
    is_still = not is_video(source)
    return source if is_still else read_picture(source, _FULL_SIDE, time).pixels


def _picture(thumbnail: Preview) -> Response:
    headers = {
        "Cache-Control": "no-store" if thumbnail.missing else "private, max-age=60",
        "X-Image-Size": "{},{}".format(*thumbnail.size),
    }
    return Response(thumbnail.jpeg, headers=headers, media_type="image/jpeg")
