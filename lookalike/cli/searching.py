"""The commands that search."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lookalike
from indexer.access.files import FileSource
from indexer.access.names import is_url, spelled
from indexer.aliases import Box
from indexer.choices import DEMO_FOLDER, MIN_CONFIDENCE
from lookalike.cli.declaring import Text, Texts, argument, flag, option
from lookalike.cli.hits import show_hits
from lookalike.cli.indexing import summary, warn_of_problems
from lookalike.cli.options import (
    IndexesOption,
    JsonOption,
    ModelDirOption,
    ModelOption,
    RerankOption,
    SchedulerOption,
    ThoroughOption,
    WorkersOption,
)
from lookalike.cli.output import progress_display, say, show_json, show_table
from lookalike.output.text import parse_box

if TYPE_CHECKING:
    from search.options import SearchKeywords


def search(
    queries: Annotated[
        Texts, argument("QUERY...", "Images, folders of them, keys, or id:N.")
    ] = None,
    index: IndexesOption = None,
    top: Annotated[int, option("N", "Hits for each query.", min=1)] = 10,
    box: Annotated[Text, option("X,Y,W,H", "Search for this part of the query.")] = None,
    focus: Annotated[bool, flag("--focus", "Search for the query's subject.")] = False,
    page: Annotated[int | None, option("N", "Search for this page of the query.", min=1)] = None,
    at: Annotated[
        float | None, option("SECONDS", "Search for this frame of a video.", min=0)
    ] = None,
    thorough: ThoroughOption = False,
    matches: Annotated[bool, flag("--matches", "List proven matches only.")] = False,
    where: Annotated[Texts, option("F=V", "Keep only these, as in price<20.")] = None,
    prefer: Annotated[Texts, option("F=V", "Lift these, as in colour=Red.")] = None,
    avoid: Annotated[Texts, option("F=V", "Sink these.")] = None,
    min_confidence: Annotated[
        float, option("P", "What --where asks of a prediction.", min=0, max=1)
    ] = MIN_CONFIDENCE,
    like: Annotated[Texts, option("IMG", "More like this.")] = None,
    unlike: Annotated[Texts, option("IMG", "Less like this.")] = None,
    text: Annotated[Text, option("WORDS", "Search by words; see index --text.")] = None,
    group_by: Annotated[Text, option("FIELD", "One hit for each value, as of sku.")] = None,
    rerank: RerankOption = True,
    explain: Annotated[bool, flag("--explain", "Show the terms of each score.")] = False,
    folders: Annotated[Texts, option("FOLDER", "Index this folder first.", "--in")] = None,
    html: Annotated[Path | None, option("FILE", "Also write a page that shows the hits.")] = None,
    table: Annotated[Text, option("FILE", "Also write a table of the hits.", "--csv")] = None,
    scheduler: SchedulerOption = None,
    model: ModelOption = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the collection for each query image, and prove the matches."""
    region = _parse_box(box) if box is not None else None
    options: SearchKeywords = {
        "box": region,
        "focus": focus,
        "matches": matches,
        "where": where or [],
        "prefer": prefer or [],
        "avoid": avoid or [],
        "min_confidence": min_confidence,
        "like": like or [],
        "unlike": unlike or [],
        "text": text,
        "rerank": rerank,
        "page": page,
        "at": at,
        "thorough": thorough,
        "group_by": group_by,
    }
    if not (queries or where or prefer or avoid or like or unlike or text is not None):
        raise typer.BadParameter(
            "name an image, or give --text, --like or --where", param_hint="QUERY"
        )
    _check_outputs(html, table)
    if model and not folders:
        raise typer.BadParameter("it applies only together with --in", param_hint="--model")
    if folders and len(index or ()) > 1:
        raise typer.BadParameter("it needs a single --index to add to", param_hint="--in")
    if folders:
        if queries and all(map(_is_missing_file, queries)):  # Say so before a long build.
            raise lookalike.ImageError(f"There is no query file {queries[0]}. Check the path.")
        with progress_display() as progress:
            report = lookalike.build(
                folders,
                index[0] if index else None,
                model=model,
                model_dir=model_dir,
                workers=workers,
                text=True if text else None,
                progress=progress,
            )
        warn_of_problems(report)
        say(summary(report))

    results, failures, notes = [], 0, set()
    with lookalike.open(index, workers=workers, model_dir=model_dir, scheduler=scheduler) as opened:
        for query, name, outcome in _answers(opened, queries or [], top, options):
            if isinstance(outcome, lookalike.LookalikeError):
                failures += 1
                say(str(outcome))
                if as_json:
                    show_json({"query": name, "hits": [], "error": str(outcome)})
                continue
            for note in (note for note in outcome.notes if note not in notes):
                say(note)
            notes.update(outcome.notes)
            show_hits(outcome.query, outcome, as_json, explain, suggest_thorough=not thorough)
            if html or table:
                shown = opened._source(query) if html and query else None
                results.append(lookalike.Result(shown, outcome, region, page, at))
    for path, write in (
        ((html, lookalike.write_report), (table, lookalike.write_hits)) if results else ()
    ):
        if path:
            write(path, results)
            say(f"Wrote {path}")
    if failures:
        raise typer.Exit(1)


def evaluate(
    queries: Annotated[str, argument("QUERIES.jsonl", "The ground truth.")],
    index: IndexesOption = None,
    rerank: RerankOption = True,
    thorough: ThoroughOption = False,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the index against ground truth."""
    with (
        lookalike.open(index, workers=workers, model_dir=model_dir) as opened,
        progress_display() as progress,
    ):
        result = opened.evaluate(queries, progress, rerank=rerank, thorough=thorough)
    if as_json:
        return show_json(result)
    rows: list[Sequence[object]] = [
        ("", "queries", "mAP", "first right", "proven", "within 8 px", "false matches")
    ]
    for name, s in (("all", result), *result.kinds.items()):
        shares = (s.map, s.precision_at_1, s.proven, s.homography_within_8px)
        percents = ("-" if share is None else f"{share:.1f}" for share in shares)
        rows.append((name, s.queries, *percents, s.false_matches))
    return show_table(rows)


def demo(
    out: Annotated[str, option("DIR", "Where the photos, index and report go.")] = DEMO_FOLDER,
    model: ModelOption = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index some bundled photos, search for edited copies, and write a report."""
    with progress_display() as progress:
        tour = lookalike.demo(
            out, model=model, model_dir=model_dir, workers=workers, progress=progress
        )
    for result in tour.results:
        show_hits(str(result.query), result.hits, as_json)
    say(f"See the proofs in a browser: {tour.report}")
    say(f"Search these photos: lookalike search IMAGE --index {shlex.quote(str(tour.index))}")


def _check_outputs(html: Path | None, table: str | None) -> None:
    if html or table:
        from lookalike.output.destinations import check_destination
        from lookalike.output.pages import PAGE_MARK
        from lookalike.output.tables import HITS_MARK

        for path, suffix, mark in ((html, ".html", PAGE_MARK), (table, ".csv", HITS_MARK)):
            if path:
                check_destination(path, suffix, mark)


def _is_missing_file(query: str) -> bool:
    return not (os.path.exists(query) or ":" in query[2:])


def _answers(
    opened: lookalike.Index, queries: Sequence[str], top: int, options: SearchKeywords
) -> Iterable[
    tuple[str | FileSource | None, str | None, lookalike.Hits | lookalike.LookalikeError]
]:
    """With each query and its name. The error of a lone query is raised."""
    from indexer.media.images import path_of
    from search.references import holds_queries, queries_in

    given = list(map(spelled, queries))
    if len(given) <= 1 and not any(map(holds_queries, given)):
        query = given[0] if given else None
        return [(query, query, opened.search(query, top, **options))]
    each = [
        query for name in given for query in (queries_in(name) if holds_queries(name) else [name])
    ]
    names = (query if is_url(str(query)) else path_of(query) for query in each)
    return zip(each, map(str, names), opened.search_many(each, top, **options), strict=True)


def _parse_box(text: str) -> Box:
    try:
        return parse_box(text)
    except lookalike.InputError as error:
        raise typer.BadParameter(str(error), param_hint="--box") from None
