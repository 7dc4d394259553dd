"""The routes that show the collection."""

from typing import Annotated

from fastapi import APIRouter, Query

from lookalike.index import Index
from lookalike.web.following import Following
from lookalike.web.forms import ImageId, Json, Limit, Offset, found, reference
from search.references import ImageRef

_SUMMED = ("images", "rows", "bytes", "keyed", "failed", "skipped")

Where = Annotated[list[str] | None, Query(max_length=50)]


def browsing_routes(index: Index, following: Following) -> APIRouter:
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

    @router.get("/version")
    def version() -> Json:
        """A `version` that changes whenever the index may have."""
        return Json({"version": following.version})

    @router.get("/images")
    def images(where: Where = None, offset: Offset = 0, limit: Limit = 100) -> Json:
        """The `total` that meet the conditions, and a page of `images`, in the order of paths."""
        page = index.browse(offset, limit, where=where or [])
        return Json(vars(page) | ({"notes": page.images.notes} if page.images.notes else {}))

    @router.get("/images/{image_id}")
    def image(image_id: ImageId) -> Json:
        return Json(found(index.image(ref := reference(image_id)), ref))

    @router.get("/keys/{key:path}")
    def image_with_key(key: str) -> Json:
        return Json(found(index.image(ref := ImageRef.of_key(key)), ref))

    @router.get("/facets")
    def facets(where: Where = None) -> Json:
        """For each categorical field, how many images each of its values would leave."""
        return Json(index.facets(where or []))

    return router
