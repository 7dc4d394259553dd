"""The routes that change images by key."""

import json
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from indexer.access.files import InMemory
from indexer.errors import InputError
from lookalike.web.forms import Json, uploaded
from search.references import ImageRef, UnknownImageError

if TYPE_CHECKING:
    from indexer.ingest.keyed import KeyedWriter
    from lookalike.web.writes import Writes

MOST_IMAGES = 100  # in one request
MOST_LABELS = 100  # of one image
MOST_LABEL_BYTES = 65_536  # of one image's labels, as JSON

Labels = dict[str, Any]


def keyed_routes(writes: "Writes | None") -> APIRouter:
    def writable() -> "Writes":
        if writes is None:
            raise HTTPException(
                403, "This server only reads. Start it with --writable and a token."
            )
        return writes

    router = APIRouter(dependencies=[Depends(writable)], include_in_schema=writes is not None)

    async def put_all(keys: list[str], images: list[InMemory], labels: list[Labels | None]) -> Json:
        def change(writer: "KeyedWriter") -> None:
            for each in zip(keys, images, labels, strict=True):
                writer.put(*each)

        return Json(await writable().commit(change))

    @router.put("/keys/{key:path}")
    async def put(key: str, request: Request) -> Json:
        """Add or replace an image. Send its bytes, or a form with an `image` and JSON `labels`."""
        labels = _labels(request.query_params.get("labels"))
        if not request.headers.get("content-type", "").startswith("multipart/"):
            return await put_all([key], [InMemory("", await request.body())], [labels])
        keys, images, [own] = await _form(request, [key])
        if labels is not None and own is not None:
            raise InputError("There are labels in both the form and the address. Send them once.")
        return await put_all(keys, images, [labels if own is None else own])

    @router.post("/keys")
    async def put_many(request: Request) -> Json:
        """In one commit. The form has a `key`, an `image` and optional `labels` for each."""
        if "labels" in request.query_params:
            raise InputError("Put the `labels` of each image in the form, and not in the address.")
        return await put_all(*await _form(request, None))

    @router.patch("/keys/{key:path}")
    async def set_labels(key: str, request: Request) -> Json:
        """Change the labels that the body, a JSON object, names. Null removes one."""
        labels = _labels(await request.body() or "null")
        if labels is None:
            raise InputError('There are no labels. Send a JSON object, such as {"price": 8}.')

        def change(writer: "KeyedWriter") -> None:
            if key not in writer:
                raise UnknownImageError(ImageRef.of_key(key))
            writer.set_labels(key, labels)

        return Json(await writable().commit(change))

    @router.delete("/keys/{key:path}")
    async def delete(key: str) -> Json:
        """Forget an image. If there is none with that key, `removed` is 0."""
        return Json(await writable().commit(lambda writer: key in writer and writer.delete(key)))

    return router


async def _form(
    request: Request, keys: list[str] | None
) -> tuple[list[str], list[InMemory], list[Labels | None]]:
    async with request.form(max_files=MOST_IMAGES, max_fields=2 * MOST_IMAGES) as form:
        if odd := set(form) - {"image", "labels", *([] if keys else ["key"])}:
            raise InputError(f"The form has {odd.pop()!r:.80}. Put labels in `labels`, as JSON.")
        named = keys or [key for key in form.getlist("key") if isinstance(key, str)]
        files = [file for file in form.getlist("image") if isinstance(file, UploadFile)]
        labels = [
            _labels(each if isinstance(each, str) else await each.read())
            for each in form.getlist("labels")
        ]
        if not files or len(files) != len(named) or len(labels) not in (0, len(files)):
            raise InputError(
                f"The form has {len(named)} keys, {len(files)} files as `image` and {len(labels)} "
                "`labels`. Send one of each for every image, or no labels at all."
            )
        images = [await run_in_threadpool(uploaded, file) for file in files]
    return named, images, labels or [None] * len(files)


def _labels(text: str | bytes | None) -> Labels | None:
    if text is not None and len(text) > MOST_LABEL_BYTES:
        raise HTTPException(413, f"The labels are over {MOST_LABEL_BYTES:,} bytes. Shorten them.")
    try:
        labels = None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        labels = []
    if labels is not None and (not isinstance(labels, dict) or len(labels) > MOST_LABELS):
        raise InputError(
            f'Send the labels as a JSON object of up to {MOST_LABELS}, such as {{"sku": "1"}}.'
        )
    return labels
