"""Scores search results against ground truth."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from indexer.access.names import is_url, key_of
from indexer.aliases import StrPath
from indexer.arrays import Doubles
from indexer.errors import InputError, LookalikeError
from indexer.progress import OnProgress, Progress
from indexer.tables import read_lines
from search.options import SearchKeywords, SearchOptions
from search.results import Hit
from search.searcher import Searcher
from search.verify.geometry import project

DEPTH = 100
_PROBE_PIXELS = 20
_CLOSE_PIXELS = 8


@dataclass(frozen=True)
class Truth:
    """One query. The paths of `relevant` and `ignore` are real paths."""

    query: str
    relevant: frozenset[str]
    ignore: frozenset[str]
    kind: str | None
    homography: Doubles | None


@dataclass(frozen=True)
class Scores:
    """Shares are in percent, and None where no query can tell."""

    queries: int
    map: float | None
    precision_at_1: float | None
    proven: float | None  # queries with a relevant image marked as a match
    homography_within_8px: float | None  # of the proven ones that have a true homography
    false_matches: int  # queries with a match that is neither relevant nor ignored


@dataclass(frozen=True)
class Evaluation(Scores):
    kinds: dict[str, Scores]


def evaluate(
    searcher: Searcher, path: StrPath, progress: OnProgress, **options: Unpack[SearchKeywords]
) -> Evaluation:
    truths, measures = read_truth(path), []
    relevant, found = [image for truth in truths for image in truth.relevant], []
    for snapshot in searcher.shards.snapshots:
        with snapshot.catalog() as catalog:
            found += [i for by in ("path", "target") for i in catalog.images_with(by, relevant)]
    if (
        relevant and searcher.shards.snapshots and not found
    ):  # A score of zero from the wrong index would look like a result.
        raise InputError(
            f"None of the relevant images of {path}, such as {relevant[0]}, is in the "
            "index. Index their folder first; paths count from the file's own folder."
        )
    results = searcher.search_each([t.query for t in truths], SearchOptions(DEPTH, **options))
    for truth, hits in zip(truths, results, strict=True):
        if isinstance(hits, LookalikeError):
            raise hits
        measures.append(measure(truth, hits))
        progress(Progress("Searching", len(measures), len(truths)))
    return summarise(truths, measures)


def read_truth(path: StrPath) -> list[Truth]:
    truths = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                truths.append(_truth(json.loads(line), Path(path).parent))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(
                f"Line {number} of {path} is not a query: {cause}. "
                'Write each like {"query": "a.jpg", "relevant": ["b.jpg"]}.'
            ) from None
    if not truths:
        raise InputError(f"{path} holds no queries. Write one JSON object a line.")
    return truths


def _truth(row: dict[str, Any], base: Path) -> Truth:
    def resolve(name: str) -> str:
        if is_url(name) or key_of(name):
            return name
        literal = base / name
        return os.path.realpath(literal if literal.exists() else base / name.replace("\\", "/"))

    def resolve_all(names: object) -> frozenset[str]:
        if not isinstance(names, list):
            raise TypeError("relevant and ignore must be lists of paths")
        return frozenset(map(resolve, names))

    kind, homography = row.get("kind"), row.get("homography")
    return Truth(
        resolve(row["query"]),
        resolve_all(row["relevant"]),
        resolve_all(row.get("ignore") or []),
        None if kind is None else str(kind),
        None if homography is None else np.array(homography, np.float64).reshape(3, 3),
    )


def average_precision(ranked: Sequence[str], truth: Truth) -> float:
    """Non-interpolated, over the first 100 results, which are cut before `ignore` is dropped."""
    good = np.array([path in truth.relevant for path in ranked[:DEPTH] if path not in truth.ignore])
    precisions = np.cumsum(good) / np.arange(1, len(good) + 1)
    return float((precisions * good).sum() / len(truth.relevant))


def homography_error(hit: Hit, true: Doubles) -> float:
    """The worst error, in the image's pixels, around the middle of the shared region."""
    offsets = _PROBE_PIXELS * np.array([[0, 0], [-1, -1], [1, -1], [1, 1], [-1, 1]])
    probes = np.array(hit.polygon).mean(axis=0) + offsets
    found = project(np.array(hit.homography), project(np.linalg.pinv(true), probes))
    return float(np.hypot(*(found - probes).T).max())


def measure(truth: Truth, hits: Sequence[Hit]) -> dict[str, float]:
    """One query's share of each score, leaving out those that it cannot tell."""
    paths = [hit.path if hit.source else os.path.realpath(hit.path) for hit in hits]
    judged = [(hits[n], p in truth.relevant) for n, p in enumerate(paths) if p not in truth.ignore]
    measures: dict[str, float] = {
        "false_matches": any(hit.verdict == "match" and not good for hit, good in judged)
    }
    if truth.relevant:
        proof = next((hit for hit, good in judged if good and hit.verdict == "match"), None)
        measures["map"] = average_precision(paths, truth)
        measures["precision_at_1"] = bool(judged) and judged[0][1]
        measures["proven"] = proof is not None
        if proof and truth.homography is not None:
            error = homography_error(proof, truth.homography)
            measures["homography_within_8px"] = error <= _CLOSE_PIXELS
    return measures


def summarise(truths: Sequence[Truth], measures: Sequence[dict[str, float]]) -> Evaluation:
    by_kind = defaultdict(list)
    for truth, measured in zip(truths, measures, strict=True):
        if truth.kind is not None:
            by_kind[truth.kind].append(measured)
    kinds = {kind: _scores(group) for kind, group in by_kind.items()}
    return Evaluation(**vars(_scores(measures)), kinds=kinds)


def _scores(measures: Sequence[dict[str, float]]) -> Scores:
    def percent(name: str) -> float | None:
        values = [measured[name] for measured in measures if name in measured]
        return round(100 * float(np.mean(values)), 2) if values else None

    return Scores(
        queries=len(measures),
        map=percent("map"),
        precision_at_1=percent("precision_at_1"),
        proven=percent("proven"),
        homography_within_8px=percent("homography_within_8px"),
        false_matches=int(sum(measured["false_matches"] for measured in measures)),
    )
