"""Folds ranked parts back into files, as hits. Matches come first, and then the higher scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from indexer.arrays import Arrays, Ints
from indexer.labels.listing import labels_of
from indexer.media.parts import Part, PartKind
from indexer.sources.presence import is_as_indexed
from indexer.store.detectors import BoxedPart
from indexer.store.snapshot import Snapshot
from indexer.values import fold
from search.filters.conditions import Condition
from search.filters.groups import Group, value_in
from search.options import SearchOptions
from search.query import Query
from search.results import COPIES, Appearance, Explanation, Hit, Relation
from search.verify.appearances import appearances
from search.verify.proof import Proof, proof_of, proof_of_identity
from search.verify.rounds import Verified, proven
from search.weights import WEIGHTS


class Ranked(NamedTuple):
    position: int
    explanation: Explanation = Explanation()
    proof: Proof | None = None
    others: Sequence[Part] = ()  # the file's other proven pages or frames
    relation: Relation | None = None
    confirmed: bool = False
    part: Part | None = None  # if it is not that of the position
    appearances: Sequence[Appearance] = ()


def best_parts(
    snapshot: Snapshot,
    query: Query | None,
    positions: Ints,
    terms: Arrays,
    verified: Verified,
    top: int,
    groups: Sequence[Group] | None = None,
) -> list[Ranked]:
    """The best part of each of the best `top` files, or of the `groups` that the positions have."""
    scores, matches = np.array(list(terms.values()), np.float64).sum(axis=0), proven(verified)
    unproven, ids = ~np.isin(positions, list(matches)), snapshot.ids
    order = np.lexsort((snapshot.digests[positions], -scores, unproven))
    numbers: dict[Group, int] = {}
    owners = (
        ids[positions] if groups is None else [numbers.setdefault(g, len(numbers)) for g in groups]
    )
    order = order[np.sort(np.unique(np.asarray(owners)[order], return_index=True)[1])][:top]
    ranked = []
    for number, position in zip(order.tolist(), positions[order].tolist(), strict=True):
        why = Explanation(**{name: round(float(term[number]), 6) for name, term in terms.items()})
        item = Ranked(position, why)
        if evidence := verified.get(position):
            item = item._replace(relation=evidence.relation, confirmed=evidence.confirmed)
        if query and evidence and evidence.proven:
            parts = (e.image.part for at, e in matches.items() if ids[at] == ids[position])
            others = [p for p in parts if p.page_or_time != evidence.image.part.page_or_time]
            item = item._replace(proof=proof_of(evidence, query), others=others)
            if snapshot.kinds[position] != PartKind.STILL:
                own = {at: e for at, e in verified.items() if ids[at] == ids[position]}
                runs = appearances(snapshot, own)
                shown = (r.get(position) or max(r.values(), key=lambda e: e.strength) for r in runs)
                item = item._replace(
                    appearances=[_appearance(e.image.part, proof_of(e, query)) for e in shown]
                )
        ranked.append(item)
    return ranked


def identical_files(
    snapshot: Snapshot, query: Query, paths: Mapping[int, str], top: int
) -> list[Ranked]:
    """Files with the query's own bytes, the query itself first."""
    proof, own = proof_of_identity(query) if paths else None, query.own_paths
    why = Explanation(geometry=WEIGHTS.identical)
    page = query.picture.part if query.picture.part.page else None
    ordered = sorted(paths, key=lambda position: (paths[position] not in own, paths[position]))
    return [
        Ranked(position, why, proof, (), "identical", is_as_indexed(image), page)
        for position, image in zip(ordered[:top], snapshot.images(ordered[:top]), strict=True)
    ]


def with_identical(
    snapshot: Snapshot, identical: list[Ranked], ranked: list[Ranked]
) -> list[Ranked]:
    """The query's own file is one hit too, even if the query is also on its other pages."""
    others = {snapshot.ids[item.position]: item for item in ranked}

    def with_pages(own: Ranked) -> Ranked:
        shown = [_appearance(own.part, own.proof)] if own.part and own.proof else []
        if (item := others.pop(snapshot.ids[own.position], None)) and item.proof:
            own = own._replace(others=[snapshot.part(item.position), *item.others])
            shown += item.appearances
        return own._replace(appearances=sorted(shown, key=lambda each: each.page or 0))

    return [*map(with_pages, identical), *others.values()]


def make_hits(
    snapshot: Snapshot, ranked: Sequence[Ranked], sought: Sequence[Condition] = ()
) -> list[Hit]:
    """A hit with no proof shows the page or frame that best meets a `sought` `contains`."""
    names = {fold(c.value) for c in sought if (fold(c.field), c.operator) == ("contains", "=")}
    positions = np.array([item.position for item in ranked], np.int64)
    ids, hits = snapshot.ids[positions].tolist(), []
    with snapshot.catalog() as catalog:
        boxes = catalog.detectors.boxes_of(ids) if snapshot.has_detectors else {}
    facts = ids, snapshot.images(positions.tolist()), labels_of(snapshot, ids, positions)
    for item, id_, image, labels in zip(ranked, *facts, strict=True):
        path, source = image.file.path, image.file.source
        part, why = item.part or snapshot.part(item.position), item.explanation
        detected = boxes.get(id_, {})
        best = [parts[0] for name, parts in detected.items() if fold(name) in names]
        if best and not (item.proof or item.relation):
            part = _part_with(snapshot, item.position, max(best, key=lambda own: own.boxes[0][4]))
        if not math.isfinite(why.total):
            raise ArithmeticError(f"The score of {path} is {why}.")  # as from a damaged number
        hit = Hit(id_, path, why.total, part.size, copy=item.relation in COPIES, time=part.time)
        hit = replace(hit, relation=item.relation, confirmed=item.confirmed, page=part.page)
        found = {
            name: own.boxes
            for name, parts in detected.items()
            for own in parts
            if (own.page or 1, own.time) == (part.page or 1, part.time)
        }
        hit = replace(hit, labels=labels, boxes=found, explanation=why, key=image.file.key)
        hit = hit if isinstance(source, str) else replace(hit, source=source)
        hits.append(_with_proof(hit, item.proof, part, item) if item.proof else hit)
    return hits


def merged(
    shards: Sequence[list[Hit]], own_paths: Sequence[str], options: SearchOptions
) -> list[Hit]:
    """A file that several shards hold is listed once, and so is a group."""

    def rank(hit: Hit) -> tuple[bool, float, bool, str]:
        return hit.verdict != "match", -hit.score, hit.path not in own_paths, hit.path

    hits = [replace(hit, shard=number) for number, found in enumerate(shards) for hit in found]
    first: dict[str, Hit] = {}
    for hit in sorted(hits, key=rank):
        first.setdefault(hit.path, hit)
    if (field := options.group_by) is None:
        return list(first.values())[: options.top]
    groups: dict[object, Hit] = {}
    for hit in first.values():
        value = value_in(hit.labels, field, options.min_confidence)
        groups.setdefault(value or (hit.shard, hit.id), hit)
    return list(groups.values())[: options.top]


def _part_with(snapshot: Snapshot, position: int, boxed: BoxedPart) -> Part:
    """Pages differ in size, and frames do not."""
    part, wanted = snapshot.part(position), boxed.page or boxed.time
    if wanted is None or wanted == part.page_or_time:
        return part
    if boxed.page:
        own = np.flatnonzero(snapshot.ids == snapshot.ids[position])
        own = own[snapshot.live[own] & ~snapshot.tiles[own]]
        part = next((p for p in map(snapshot.part, own.tolist()) if p.page == wanted), part)
    return replace(part, kind=PartKind.PAGE if boxed.page else PartKind.FRAME, page_or_time=wanted)


def _appearance(part: Part, proof: Proof) -> Appearance:
    homography = proof.homography / (proof.homography[2, 2] or 1)
    outline = proof.polygon.round(1).tolist()
    return Appearance(part.page, part.time, part.size, homography.tolist(), outline)


def _with_proof(hit: Hit, proof: Proof, part: Part, item: Ranked) -> Hit:
    best = _appearance(part, proof)
    return replace(
        hit,
        verdict="match",
        inliers=len(proof.pairs),
        mirrored=proof.mirrored,
        homography=best.homography,
        polygon=best.polygon,
        correspondences=proof.pairs.round(1).tolist(),
        moments=sorted({other.time for other in item.others if other.time is not None}),
        pages=sorted({other.page for other in item.others if other.page}),
        appearances=list(item.appearances),
    )
