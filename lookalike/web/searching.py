"""The routes that search."""

import csv
import io
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, File, Query
from fastapi.responses import Response

from indexer.errors import InputError
from indexer.media.images import naming, path_of
from indexer.media.parts import ImageSource
from indexer.media.video import is_video, middle_of
from lookalike.index import Index
from lookalike.output.pages import Result
from lookalike.output.tables import hit_rows
from lookalike.output.text import parse_box
from lookalike.web.forms import Json, Options, SearchForm, download, reference, uploaded
from lookalike.web.uploads import Uploads
from search.references import ImageRef
from search.results import Hit, Hits

_PASSED_ON = set(
    "focus matches where prefer avoid min_confidence text rerank page thorough group_by".split()
)

Form = Annotated[SearchForm, File()]
Address = Annotated[Options, Query()]


def search_routes(index: Index, uploads: Uploads) -> APIRouter:
    router = APIRouter()

    def query_of(form: SearchForm) -> tuple[str | None, ImageSource | None]:
        if sum(each is not None for each in (form.image, form.upload, form.id, form.key)) > 1:
            raise InputError("There are two queries. Send only one of an image, an id and a key.")
        source: ImageSource
        if form.image or form.upload is not None:
            source = uploaded(form.image) if form.image else uploads[str(form.upload)]
        elif form.id is not None or form.key is not None:
            source = index._source(
                reference(form.id) if form.id else ImageRef.of_key(str(form.key))
            )
        else:
            return None, None
        return path_of(source), source

    def hits_for(asked: SearchForm) -> Hits:
        steered = asked.where or asked.prefer or asked.avoid or asked.like or asked.unlike
        name, source = query_of(asked)
        if source is None and not steered and asked.text is None:
            raise InputError("There is nothing to search for. Send an image, an id or a condition.")
        if is_video(source) and asked.time is None and (asked.box or asked.focus):
            with naming(source):
                asked = asked.model_copy(update={"time": middle_of(source)})
        hides_own = asked.others and (asked.id is not None or asked.key is not None)
        hits = index.search(
            source,
            asked.top + hides_own,
            box=None if asked.box is None else parse_box(asked.box),
            at=_time_in(source, asked),
            like=list(map(reference, asked.like)),
            unlike=list(map(reference, asked.unlike)),
            **asked.model_dump(include=_PASSED_ON),
        )
        shown = (_elsewhere(hit, asked) if hides_own and hit.path == name else hit for hit in hits)
        return Hits(filter(None, shown), name, hits.notes)[: asked.top]

    @router.post("/search")
    def search(form: Form, address: Address) -> Json:
        """The command line's JSON line. Options may be form fields or part of the address."""
        hits = hits_for(asked := _joined(form, address))
        lines = [hit.to_json() for hit in hits]
        for line, hit in zip(lines, hits, strict=True) if asked.correspondences else ():
            line["correspondences"] = hit.correspondences
        notes = {"notes": hits.notes} if hits.notes else {}
        return Json({"query": hits.query, "hits": lines, **notes})

    @router.post("/search.csv", response_class=Response)
    def search_as_table(form: Form, address: Address) -> Response:
        """The same search, as the table that `search --csv` writes."""
        rows = hit_rows([Result(None, hits_for(_joined(form, address)))])
        csv.writer(table := io.StringIO()).writerows(rows)
        return download("hits.csv", table.getvalue().encode("utf-8-sig"), "text/csv")

    @router.post("/subject")
    def subject(form: Form) -> Json:
        """The `box` around the salient subject of an `image` or an `id`."""
        if (source := query_of(form)[1]) is None:
            raise InputError("There is no image. Send one, or an id.")
        return Json({"box": index.subject(source, form.page or 1, _time_in(source, form))})

    return router


def _joined(form: SearchForm, address: Options) -> SearchForm:
    return form.model_copy(update=address.model_dump(exclude_defaults=True))


def _time_in(source: ImageSource | None, asked: Options) -> float | None:
    return asked.time if is_video(source) else None


def _elsewhere(own: Hit, asked: Options) -> Hit | None:
    """The query's own file, if it has the query on another page or at another time."""

    def distance(page: int | None, time: float | None) -> float:
        return abs((page or time or 0) - ((asked.page or 1) if page else asked.time or 0))

    others = sorted(own.appearances, key=lambda each: distance(each.page, each.time))[1:]
    if not (others := [each for each in own.appearances if each in others]):
        return None
    pages = [each.page for each in others[1:] if each.page]
    own = replace(own, relation=None, confirmed=False, copy=False, inliers=0, correspondences=[])
    return replace(own, **vars(others[0]), appearances=others, pages=pages, moments=[])
