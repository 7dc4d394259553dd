"""The routes that find copies, compare them, and save what the user decides."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from indexer.errors import InputError
from indexer.store.decisions import Decision, add_decision, forget_decision
from lookalike.index import Index
from lookalike.output.duplicates import path_list
from lookalike.web.forms import MOST_HITS, Json, Limit, Offset, download
from lookalike.web.groups import GroupFilter, folders, shown, totals
from lookalike.web.review import DuplicateReview
from search.duplicates.comparing import comparison
from search.duplicates.decisions import Decisions, set_apart, to_keep
from search.duplicates.reviewing import groups_in, still_spare
from search.references import ImageRef, UnknownImageError

MOST_DECIDED_FILES = 20_000

_READ_ONLY = "This server only reads. To save decisions over a network, start it with --writable."

Id = Annotated[int, Field(ge=1, lt=2**63)]
Filter = Annotated[GroupFilter, Query()]


class Listing(GroupFilter):
    after: int = Field(-1, description="Only the groups whose `number` is higher.")
    limit: int = Field(20, ge=0, le=MOST_HITS)


class SpareList(GroupFilter):
    null: bool = Field(False, description="End each path with a zero byte.")


class NewDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: list[Id] = Field(max_length=MOST_DECIDED_FILES, description="The ids of a group.")
    keep: Id | None = Field(None, description="The one of them to keep.")
    apart: list[Id] = Field(
        [], max_length=MOST_DECIDED_FILES, description="Those that are no copy."
    )


def duplicate_routes(index: Index, review: DuplicateReview, may_decide: bool) -> APIRouter:
    router = APIRouter()

    @router.post("/duplicates", status_code=202)
    def find_duplicates() -> Json:
        """Begin to look for copies, unless that is under way."""
        review.start()
        return Json(plain_groups(0, 0), 202)

    @router.get("/duplicates")
    def duplicates(offset: Offset = 0, limit: Limit = 20) -> Json:
        """The `state`: idle, running, failed or done; and when done, a page of the `groups`."""
        return Json(plain_groups(offset, limit))

    def plain_groups(offset: int, limit: int) -> dict[str, Any]:
        state, rows = review.state()
        if rows is None:
            return state
        groups = groups_in(rows)
        return state | {"total": len(groups), "groups": groups[offset : offset + limit]}

    @router.get("/review")
    def listing(wanted: Annotated[Listing, Query()]) -> Json:
        """As /api/duplicates, but filtered, and with the `rows` that were found and decided on."""
        state, rows = review.state()
        if rows is None:
            return Json(state)
        later = [row for row in wanted.rows(rows) if row.number > wanted.after]
        page = {"rows": list(map(shown, later[: wanted.limit])), "more": len(later) > wanted.limit}
        facts = {"folders": folders(rows), "read_only": None if may_decide else _READ_ONLY}
        return Json(state | totals(rows, wanted) | page | facts)

    @router.get("/review/spare", response_class=Response)
    def spare(wanted: Annotated[SpareList, Query()]) -> Response:
        """Their paths. X-Left-Out counts those that are not spare now, since a file has changed."""
        if (rows := review.state()[1]) is None:
            raise HTTPException(409, "The search for copies is not done. Look again first.")
        files, safe = wanted.spare(rows), still_spare(groups_in(rows))
        listed = [file for file in files if file.path in safe]
        content = path_list(listed, wanted.null, "Take the list with zero bytes instead.")
        response = download("spare-files.txt", content, "text/plain")
        response.headers["X-Left-Out"] = str(len(files) - len(listed))
        return response

    @router.get("/compare")
    def compare(one: Id, other: Id) -> Json:
        """How two indexed images are related, and where in the `other` they differ."""
        with index._comparing() as (snapshot, _):
            first, second = snapshot.positions_of([one, other]).tolist()
            if min(first, second) < 0:
                raise UnknownImageError(ImageRef(one if first < 0 else other))
            return Json(comparison(snapshot, first, second))

    def writing(request: Request) -> None:
        if not may_decide:
            raise HTTPException(403, _READ_ONLY)
        kind = request.headers.get("content-type", "")
        if request.method == "POST" and not kind.startswith("application/json"):
            raise HTTPException(415, "Send the decision as application/json.")

    def outcome(decision: Decision, wanted: GroupFilter) -> Json:
        review.forget_rows()
        (state, rows), own = review.state(), Decisions([decision])
        changed = (row for row in rows or () if own.naming([file.image for file in row.files]))
        found = {"decision": decision.number, "rows": list(map(shown, changed))}
        return Json(state | totals(rows or (), wanted) | found)

    @router.post("/decisions", dependencies=[Depends(writing)])
    def decide(new: NewDecision, wanted: Filter) -> Json:
        """Save a decision. The answer has its number, the `rows` that it touches, and totals."""
        if (new.keep is None) == (not new.apart):
            raise InputError("Give either the id to `keep`, or the ids that are `apart`.")
        with index._comparing() as (snapshot, _):
            positions = snapshot.positions_of(list(dict.fromkeys(new.files)))
            images = snapshot.images(positions[positions >= 0].tolist())
            files = to_keep(images, new.keep) if new.keep else set_apart(images, new.apart)
            decision = add_decision(snapshot.folder, "keep" if new.keep else "apart", files)
        return outcome(decision, wanted)

    @router.delete("/decisions/{number}", dependencies=[Depends(writing)])
    def undo(number: int, wanted: Filter) -> Json:
        """Forget a decision. The answer is as for saving one."""
        with index._comparing() as (snapshot, _):
            if (decision := forget_decision(snapshot.folder, number)) is None:
                raise HTTPException(404, f"There is no decision {number}. It may have been undone.")
        return outcome(decision, wanted)

    return router
