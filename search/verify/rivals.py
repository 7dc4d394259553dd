"""Decides between catalogue pictures that fit the query through a part that they share.

Every flavour of a juice has the brand's logo, so every flavour fits a snap of one. The colours
beside the shared part tell which it is. Shots of a scene are never rivals: each may be right.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from indexer.arrays import Bools, Floats
from indexer.cores import Map
from indexer.errors import ImageError
from indexer.media.parts import Picture, scaling
from indexer.store.snapshot import Snapshot
from search.query import Query
from search.results import COPIES
from search.verify.evidence import Evidence, Finding, verify
from search.verify.geometry import project
from search.verify.rounds import Verified
from search.verify.second_look.aligning import Overlay, warped
from search.verify.second_look.bending import unbent
from search.verify.second_look.colours import recoloured_share, tints
from search.verify.second_look.cut_outs import have_one_outline, subject_on_ground
from search.verify.second_look.differences import differences
from search.verify.second_look.planes import blur, distance_to, hull_mask, scaled, shrunk
from search.verify.second_look.stills import Stills
from search.verify.thresholds import LOOK, THRESHOLDS
from search.verify.view import view_of_stored

_MOST_RIVALS = 8
_LEAST_INLIERS = 0.3  # of the strongest rival's; no colour makes up for fewer
_GRID_SIDE = 160
_PIXELS = 256**2
_LEAST_PIXELS = 200
_UPRIGHT = 0.01  # radians
_WORST_COLOUR = 50.0  # A greater difference is a finger or a glare, and says no more.
_BRIGHTNESS = 0.4  # counts for less than colour, since shadows change it
_REACH = 0.25  # of the subject's side: how far beyond its inliers a fit is believed


@dataclass(frozen=True)
class _Rival:
    position: int
    evidence: Evidence
    picture: Picture
    subject: Bools
    # On one small grid over the query:
    misfit: Floats  # of colour, from 0 to 1
    colours: Floats
    covered: Bools
    belief: Floats


def with_rivals_decided(
    snapshot: Snapshot, query: Query, verified: Verified, stills: Stills, each: Map
) -> Verified:
    contenders = {} if query.is_region else _contenders(snapshot, verified)
    if len(contenders) < 2:
        return verified
    images = dict(zip(contenders, snapshot.images(list(contenders)), strict=True))

    def read(position: int) -> _Rival | None:
        evidence = contenders[position]
        with suppress(ImageError):
            picture = stills.indexed(images[position], evidence.image.part).picture(_PIXELS)
            return _laid_over(query.picture, picture, position, evidence)
        return None

    rivals = list(filter(None, each(read, contenders)))
    rivals = [rival for rival in rivals if _in_one_place(rival, rivals[0])]
    if len(rivals) < 2:
        return verified
    leads = np.full((len(rivals),) * 2, np.inf)
    for one, other in combinations(range(len(rivals)), 2):
        leads[one, other] = _lead(rivals[one], rivals[other])
        leads[other, one] = -leads[one, other]
    best = rivals[winner := int(leads.min(axis=1).argmax())]
    finding = Finding.PROVEN if best.evidence.proven else Finding.UNPROVEN
    judged = {best.position: replace(best.evidence, finding=finding, beats_rivals=True)}
    for rival, lead in zip(rivals, leads[winner], strict=True):
        beaten = rival is not best and rival.evidence.proven and lead > 0
        if beaten and _can_lose(rival.evidence, best.evidence) and _are_variants(best, rival):
            lost = replace(rival.evidence, finding=Finding.DOUBTED, relation="same-template")
            judged[rival.position] = replace(lost, confirmed=True)
    if len(judged) > 1:
        judged[best.position] = _as_winner(judged[best.position])
    return {**verified, **judged}


def _contenders(snapshot: Snapshot, verified: Verified) -> dict[int, Evidence]:
    """Those with the most inliers, if the first of them is a cut-out."""
    fitting = {
        at: e
        for at, e in verified.items()
        if e
        and e.finding is not Finding.DOUBTED
        and len(e.fit.inliers)
        and not (e.is_of_a_piece or _is_stamped(e))
    }
    order = sorted(fitting, key=lambda at: (-len(fitting[at].fit.inliers), snapshot.digests[at]))
    if len(order) < 2 or subject_on_ground(fitting[order[0]].image.picture.pixels) is None:
        return {}
    least = _LEAST_INLIERS * len(fitting[order[0]].fit.inliers)
    order = [at for at in order if fitting[at].proven or len(fitting[at].fit.inliers) >= least]
    return {at: fitting[at] for at in order[:_MOST_RIVALS]}


def _is_stamped(evidence: Evidence) -> bool:
    """A watermark is exactly upright in both, as a logo in a snap never is."""
    (_, across), (down, _) = evidence.fit.transform[:2, :2] / evidence.fit.transform[0, 0]
    return evidence.finding is Finding.OVERLAY and max(abs(across), abs(down)) < _UPRIGHT


def _in_one_place(one: _Rival, other: _Rival) -> bool:
    """Two packs side by side in a snap are both there."""
    shared = np.minimum(one.belief, other.belief).sum()
    return bool(shared >= LOOK.rival_overlap * min(one.belief.sum(), other.belief.sum()))


def _can_lose(evidence: Evidence, best: Evidence) -> bool:
    """A copy of the query gives way only to another copy."""
    return evidence.relation == "other-shot" or (
        evidence.relation == "edited" and best.relation in COPIES
    )


def _laid_over(
    query: Picture, picture: Picture, position: int, evidence: Evidence
) -> _Rival | None:
    if (subject := subject_on_ground(picture.pixels)) is None:
        return None
    transform = np.linalg.inv(picture.to_full) @ evidence.homography @ query.to_full
    seen, inside = warped(query.pixels, transform, picture.grid)
    if np.count_nonzero(inside := inside & shrunk(subject, 2)) < _LEAST_PIXELS:
        return None
    pair = unbent(Overlay(picture.pixels, seen, inside))
    own, lit = blur(pair.one, 1.2), blur(pair.other, 1.2)
    lit *= np.quantile(own[inside], 0.9, axis=0) / (np.quantile(lit[inside], 0.9, axis=0) + 1)
    apart = np.hypot(np.abs(tints(own) - tints(lit)), _BRIGHTNESS * (own - lit).mean(axis=2))
    misfit = np.minimum(apart / _WORST_COLOUR, 1).astype(np.float32)
    grid = scaled(query.grid, _GRID_SIDE / max(query.grid))
    to_grid = np.linalg.inv(scaling(grid, query.part.box))
    back = to_grid @ np.linalg.inv(evidence.homography) @ picture.to_full
    misfit, share, colours = (
        np.asarray(cv2.warpPerspective(plane, back, grid), np.float32)
        for plane in (misfit, inside.astype(np.float32), own)
    )
    covered = share > 0.9
    points = project(to_grid @ evidence.view.to_full, evidence.fit.inliers.source[:, :2])
    reach = _REACH * np.count_nonzero(covered) ** 0.5 + 1
    belief = np.exp(-np.square(distance_to(points, grid) / reach))
    return _Rival(position, evidence, picture, subject, misfit, colours, covered, belief)


def _lead(one: _Rival, other: _Rival) -> float:
    """How much better the query fits one than the other, where it shows both."""
    weights = np.maximum(one.belief, other.belief) * (one.covered & other.covered)
    weights *= np.abs(one.colours - other.colours).max(axis=2).clip(max=_WORST_COLOUR)
    colour = ((other.misfit - one.misfit) * weights).sum() / (weights.sum() + 1)
    inliers = len(one.evidence.fit.inliers) / len(other.evidence.fit.inliers)
    return float(colour + LOOK.rival_inliers * np.log(inliers))


def _are_variants(one: _Rival, other: _Rival) -> bool:
    """False for copies and for two views of one thing, which agree all over some face of it."""
    mutual = verify([view_of_stored(one.evidence.image)], other.evidence.image, cosine=1)
    if mutual is None:
        return True
    to_grid = np.linalg.inv(other.picture.to_full)
    face = hull_mask(
        project(to_grid @ mutual.image.to_full, mutual.fit.inliers.target[:, :2]),
        other.picture.grid,
    )
    if np.count_nonzero(face) < LOOK.shared_face * np.count_nonzero(other.subject):
        return True
    moved, inside = warped(
        one.picture.pixels, to_grid @ mutual.homography @ one.picture.to_full, other.picture.grid
    )
    pair = Overlay(other.picture.pixels, moved, inside)
    pair = unbent(pair if have_one_outline(pair) else replace(pair, inside=inside & face))
    found = differences(pair)
    return (
        bool(found and found.has_other_content)
        or recoloured_share(pair, False) >= LOOK.recoloured_share
    )


def _as_winner(evidence: Evidence) -> Evidence:
    """What fits better than a match did is a match itself."""
    if evidence.proven or len(evidence.fit.inliers) < THRESHOLDS.sure_inliers:
        return evidence
    return replace(evidence, finding=Finding.PROVEN, relation="other-shot", confirmed=True)
