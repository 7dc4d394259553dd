"""Puts the routes together, and turns errors into answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

import lookalike
from indexer.errors import ImageError, IndexBusyError, InputError, LookalikeError
from indexer.media.previews import previews
from lookalike.index import Index
from lookalike.web.browsing import browsing_routes
from lookalike.web.duplicates import duplicate_routes
from lookalike.web.following import Following
from lookalike.web.forms import Json
from lookalike.web.keys import keyed_routes
from lookalike.web.pictures import picture_routes
from lookalike.web.review import DuplicateReview
from lookalike.web.searching import search_routes
from lookalike.web.uploads import Uploads
from search.references import UnknownImageError

if TYPE_CHECKING:
    from lookalike.web.writes import Writes

_STATIC = Path(__file__).parent / "static"
_REFRESH_SECONDS = 2.0


def create_app(index: Index, writes: "Writes | None", is_local: bool) -> FastAPI:
    """A server that `is_local` listens on loopback alone."""
    following, uploads = Following(index), Uploads()
    review = DuplicateReview(index, following)

    async def keep_fresh() -> None:
        """An idle reader's old snapshot would keep the catalog's log and merged files on disk."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            for chore in (following.refresh, uploads.tidy, previews().tidy):
                await asyncio.to_thread(chore)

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
    for router in (
        search_routes(index, uploads),
        browsing_routes(index, following),
        picture_routes(index, uploads),
        duplicate_routes(index, review, may_decide=is_local or writes is not None),
    ):
        app.include_router(router, prefix="/api", dependencies=[Depends(following.refresh)])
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
