"""Prints a query's hits."""

from __future__ import annotations

import os
from collections.abc import Sequence

import lookalike
from lookalike.cli.output import show, show_json, show_table
from lookalike.output.text import counted, label_summary, when


def show_hits(
    query: str | None,
    hits: Sequence[lookalike.Hit],
    as_json: bool,
    explain: bool = False,
    suggest_thorough: bool = False,
) -> None:
    if as_json:
        return show_json({"query": query, "hits": hits})
    from indexer.media.video import is_video  # not loaded for --help

    proven = sum(hit.verdict == "match" for hit in hits)
    if query is None:
        show(counted(len(hits), "image") if hits else "No image meets the conditions.")
    elif proven:
        show(f"{shorten(query)}: {counted(proven, 'match', 'matches')}")
    else:
        show(f"{shorten(query)}: no match" + ("; these only look similar" if hits else ""))
    columns: dict[str, list[object]] = {"#": list(range(1, len(hits) + 1))}
    if query is not None:
        columns["verdict"] = [
            hit.verdict + ", copy" * hit.copy + ", mirrored" * hit.mirrored for hit in hits
        ]
    if any(hit.relation for hit in hits):
        columns["relation"] = [
            hit.relation + ", confirmed" * hit.confirmed if hit.relation else "-" for hit in hits
        ]
    columns["score"] = [f"{hit.score:.2f}" for hit in hits]
    for term in vars(hits[0].explanation) if hits and explain else ():
        if any(values := [getattr(hit.explanation, term) for hit in hits]):
            columns[term] = [f"{value:+.2f}" for value in values]
    if query is not None:
        columns["inliers"] = [hit.inliers or "-" for hit in hits]
    columns["image"] = [shorten(hit.path) + when(hit) for hit in hits]
    if any(hit.boxes for hit in hits):
        columns["contains"] = [", ".join(f"{len(b)} {n}" for n, b in h.boxes.items()) for h in hits]
    if any(hit.labels for hit in hits):
        columns["labels"] = [label_summary(hit.labels) for hit in hits]
    if hits:
        show_table([list(columns), *zip(*columns.values(), strict=True)], indent="  ")
    if query and hits and not proven and hits[0].relation == "identical":
        show("  It is blank, and so proves nothing." + " Try --page." * bool(hits[0].page))
    elif suggest_thorough and query and hits and not proven and not is_video(query):
        show("  --thorough also tries steep views, scenes with depth and negatives.")
    return show()


def shorten(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))
