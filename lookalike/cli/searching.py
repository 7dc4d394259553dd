"""The commands that search."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lookalike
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
    ThoroughOption,
    WorkersOption,
)
from lookalike.cli.output import progress_display, say, show_json, show_table
from lookalike.output.text import parse_box

if TYPE_CHECKING:
    from search.options import SearchKeywords


def search(
    queries: Annotated[Texts, argument("QUERY...", "Image files.")] = None,
    index: IndexesOption = None,
    top: Annotated[int, option("N", "Hits for each query.", min=1)] = 10,
    box: Annotated[Text, option("X,Y,W,H", "Search for this part of the query.")] = None,
    focus: Annotated[bool, flag("--focus", "Search for the query's subject.")] = False,
    page: Annotated[int | None, option("N", "Search for this page of the query.", min=1)] = None,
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
    rerank: RerankOption = True,
    explain: Annotated[bool, flag("--explain", "Show the terms of each score.")] = False,
    folders: Annotated[Texts, option("FOLDER", "Index this folder first.", "--in")] = None,
    html: Annotated[Path | None, option("FILE", "Also write a page that shows the hits.")] = None,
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
        "thorough": thorough,
    }
    if not (queries or where or prefer or avoid or like or unlike or text is not None):
        raise typer.BadParameter(
            "name an image, or give --text, --like or --where", param_hint="QUERY"
        )
    if html:
        from lookalike.output.destinations import check_destination
        from lookalike.output.pages import PAGE_MARK

        check_destination(html, ".html", PAGE_MARK)
    if model and not folders:
        raise typer.BadParameter("it applies only together with --in", param_hint="--model")
    if folders and len(index or ()) > 1:
        raise typer.BadParameter("it needs a single --index to add to", param_hint="--in")
    if folders:
        if queries and not any(map(os.path.isfile, queries)):  # Say so before a long build.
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

    results, failures = [], 0
    with lookalike.open(index, workers=workers, model_dir=model_dir) as opened:
        outcomes: Iterable[list[lookalike.Hit] | lookalike.LookalikeError]
        if queries and len(queries) > 1:
            outcomes = opened.search_many(queries, top, **options)
        else:
            outcomes = [opened.search(queries[0] if queries else None, top, **options)]
        names = [os.path.abspath(query) for query in queries] if queries else [None]
        for query, outcome in zip(names, outcomes, strict=True):
            if isinstance(outcome, lookalike.LookalikeError):
                failures += 1
                say(str(outcome))
                if as_json:
                    show_json({"query": query, "hits": [], "error": str(outcome)})
                continue
            show_hits(query, outcome, as_json, explain, suggest_thorough=not thorough)
            if html:
                results.append(lookalike.Result(query, outcome, region, page))
    if html and results:
        lookalike.write_report(html, results)
        say(f"Wrote {html}")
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


def _parse_box(text: str) -> Box:
    try:
        return parse_box(text)
    except lookalike.InputError as error:
        raise typer.BadParameter(str(error), param_hint="--box") from None
