"""The commands that search."""

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from indexer.features.images import Box
from lookalike import Hit, LookalikeError, Result
from lookalike.cli.indexing import summary, warn_of_problems
from lookalike.cli.options import (
    IndexOption,
    JsonOption,
    ModelDirOption,
    ModelOption,
    WorkersOption,
    model_name,
)
from lookalike.cli.output import progress_display, say, show, show_json, show_table
from lookalike.demonstration import DEFAULT_FOLDER
from lookalike.report import check_report_path
from lookalike.text import counted


def search(
    queries: Annotated[list[str], typer.Argument(metavar="QUERY...", help="Image files.")],
    index: IndexOption = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Hits for each query.")] = 10,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Search for this part of the query.")
    ] = None,
    matches: Annotated[bool, typer.Option("--matches", help="List proven matches only.")] = False,
    folders: Annotated[
        list[str] | None, typer.Option("--in", metavar="FOLDER", help="Index this folder first.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that shows the hits.")
    ] = None,
    model: ModelOption = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank the collection for each query image, and prove the matches."""
    region = _parse_box(box) if box is not None else None
    if html:
        check_report_path(html)
    if model and not folders:
        raise typer.BadParameter("it applies only together with --in", param_hint="--model")
    if folders:
        if not any(map(os.path.isfile, queries)):  # Say so before a long build, not after it.
            raise lookalike.ImageError(f"There is no query file {queries[0]}. Check the path.")
        with progress_display() as progress:
            report = lookalike.build(
                folders,
                index,
                model=model_name(model),
                model_dir=model_dir,
                workers=workers,
                progress=progress,
            )
        warn_of_problems(report)
        say(summary(report))

    results, failures = [], 0
    with lookalike.open(index, workers=workers, model_dir=model_dir) as opened:
        outcomes: Iterable[list[Hit] | LookalikeError]
        if len(queries) == 1:
            outcomes = [opened.search(queries[0], top, box=region, matches=matches)]
        else:
            outcomes = opened.search_many(queries, top, box=region, matches=matches)
        for query, outcome in zip(map(os.path.abspath, queries), outcomes, strict=True):
            if isinstance(outcome, LookalikeError):
                failures += 1
                say(str(outcome))
                if as_json:
                    show_json({"query": query, "hits": [], "error": str(outcome)})
                continue
            _show_hits(query, outcome, as_json)
            if html:
                results.append(Result(query, outcome, region))
    if html and results:
        lookalike.write_report(html, results)
        say(f"Wrote {html}")
    if failures:
        raise typer.Exit(1)


def evaluate(
    queries: Annotated[str, typer.Argument(metavar="QUERIES.jsonl", help="The ground truth.")],
    index: IndexOption = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score the index against ground truth."""
    with (
        lookalike.open(index, workers=workers, model_dir=model_dir) as opened,
        progress_display() as progress,
    ):
        result = opened.evaluate(queries, progress)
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
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the photos, index and report go.")
    ] = Path(DEFAULT_FOLDER),
    model: ModelOption = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index some bundled photos, search for edited copies, and write a report."""
    with progress_display() as progress:
        tour = lookalike.demo(
            out, model=model_name(model), model_dir=model_dir, workers=workers, progress=progress
        )
    for result in tour.results:
        _show_hits(str(result.query), result.hits, as_json)
    say(f"See the proofs in a browser: {tour.report}")
    say(f"Search these photos: lookalike search IMAGE --index {shlex.quote(str(tour.index))}")


def _parse_box(text: str) -> Box:
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        message = "give four numbers, as in 40,60,200,150"
        raise typer.BadParameter(message, param_hint="--box") from None
    return x, y, width, height


def _show_hits(query: str, hits: Sequence[Hit], as_json: bool) -> None:
    if as_json:
        return show_json({"query": query, "hits": hits})
    proven = sum(hit.verdict == "match" for hit in hits)
    verdict = counted(proven, "match", "matches") if proven else "no match"
    show(
        f"{_shorten(query)}: {verdict}"
        + ("; these only look similar" if hits and not proven else "")
    )
    rows = [
        (
            rank,
            hit.verdict + (", mirrored" if hit.mirrored else ""),
            f"{hit.score:.2f}",
            hit.inliers or "-",
            _shorten(hit.path),
        )
        for rank, hit in enumerate(hits, 1)
    ]
    if rows:
        show_table([("#", "verdict", "score", "inliers", "image"), *rows], indent="  ")
    return show()


def _shorten(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))
