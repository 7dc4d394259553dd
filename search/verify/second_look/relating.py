"""Says how two stills are related, from their own pixels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

import numpy as np

from indexer.arrays import Doubles
from indexer.errors import ImageError
from indexer.media.parts import Picture, scaling
from search.results import COPIES, Relation
from search.verify.geometry import project
from search.verify.overlap import share_covered
from search.verify.second_look.aligning import LOOK_PIXELS, Overlay, overlay, shared_polygon
from search.verify.second_look.bending import unbent
from search.verify.second_look.colours import recoloured_share
from search.verify.second_look.cut_outs import are_cut_outs, have_one_outline
from search.verify.second_look.differences import Differences, differences
from search.verify.second_look.movement import moved_patches
from search.verify.second_look.sameness import (
    Residue,
    is_blank,
    residue,
    resized_like,
    shapes_agree,
)
from search.verify.second_look.stills import Still
from search.verify.thresholds import LOOK

FULL_PIXELS = 64_000_000  # Larger pictures are never compared pixel for pixel.

_SNAP_SHARE = 0.002
_MOST_ENLARGED = 16  # times LOOK_PIXELS, for a small region of a large picture


@dataclass(frozen=True)
class Claim:
    """What stored evidence says of a pair."""

    homography: Doubles | None = None  # None where only their thumbnails are alike
    relation: Relation | None = None
    exact: bool = False  # The viewpoint is the same.
    is_region: bool = False  # The user boxed it.
    whole: bool = False  # Each fills the other's frame.
    alike: bool = True  # They may be the same picture, as far as a glance can tell.
    dated_apart: bool = False  # by dates that may be of an edit, and not of the shot

    @property
    def unconfirmed(self) -> Relation | None:
        """All that can be said if the files cannot be read."""
        return "other-shot" if self.dated_apart else self.relation

    def reversed(self) -> "Claim":
        if self.homography is None:
            return self
        return replace(self, homography=np.asarray(np.linalg.inv(self.homography), np.float64))


@dataclass(frozen=True)
class Look:
    relation: Relation | None  # None where they are not related after all
    residue: Residue | None = None  # for the same picture
    surplus: float = 0.0  # from 1, where only the first has something added, to -1
    complete: bool = True  # No page was left out.


_EQUAL_IF_REDUCED = Look("same-picture", Residue(0, 0))


def look(
    one: Still,
    other: Still,
    claim: Claim,
    pixels: float = LOOK_PIXELS,
    most_pages: int | None = None,
) -> Look | None:
    """None if a file cannot be read as it was indexed."""
    with suppress(ImageError):
        found = _first_pages(one, other, claim, pixels)
        if found.relation in COPIES and one.box is None:
            return _with_later_pages(one, other, claim, found, pixels, most_pages)
        return found
    return None


def _first_pages(one: Still, other: Still, claim: Claim, pixels: float) -> Look:
    found = None
    if one.box is None and claim.alike:
        found = _as_wholes(one.picture(pixels), other.picture(pixels), _has_palette(one, other))
    if found == _EQUAL_IF_REDUCED and pixels < FULL_PIXELS and np.prod(one.size) <= FULL_PIXELS:
        return _first_pages(one, other, claim, FULL_PIXELS)
    apart = _seconds_apart(one.traits.shot_at, other.traits.shot_at)
    if found and (found.relation == "identical" or apart > LOOK.corrected_clock):
        return found
    if found is None and claim.homography is not None:
        # Each is read at such a size that the part that they share has detail enough.
        enlarged = np.clip(1 / _shares(claim.homography, one, other), 1, _MOST_ENLARGED)
        budgets = np.maximum(pixels, LOOK_PIXELS * 4 ** np.rint(np.log2(enlarged) / 2))
        found = _as_aligned(one.picture(budgets[0]), other.picture(budgets[1]), claim)
    if found is None:
        return Look(None)
    return Look("other-shot") if apart and found.relation in COPIES else found


def _has_palette(one: Still, other: Still) -> bool:
    return one.traits.has_palette or other.traits.has_palette


def _as_wholes(one: Picture, other: Picture, palette: bool) -> Look | None:
    """None unless they are the same picture."""
    if one.size == other.size and np.array_equal(one.pixels, other.pixels):
        first, second = (255 if p.opacity is None else p.opacity for p in (one, other))
        equal = one.grid == one.size and np.array_equal(first, second)
        return Look("identical", Residue(0, 0)) if equal else _EQUAL_IF_REDUCED
    small, large = sorted((one.pixels, other.pixels), key=np.size)
    large = resized_like(large, small)
    if is_blank(small) or not shapes_agree(small, large):
        return None
    left = residue(small, large)
    same = left.spot <= LOOK.same_spot * (LOOK.palette_spot if palette else 1)
    return Look("same-picture", left) if same and left.bulk <= LOOK.same_bulk else None


def _as_aligned(one: Picture, other: Picture, claim: Claim) -> Look:
    assert claim.homography is not None
    stored = Look(
        "edited"
        if claim.relation in COPIES or (claim.exact and claim.relation == "same-template")
        else "other-shot"
    )
    if (pair := overlay(one, other, _snapped(claim.homography, one, other))) is None:
        return stored
    one_outline = have_one_outline(pair)
    pair, found = _closest(pair, claim.exact or one_outline)
    if found is None:
        return stored
    if claim.relation is None:
        marked = abs(found.surplus) >= LOOK.marked_surplus and not found.is_drawn
        return Look(
            "edited" if marked and found.share < LOOK.unrelated_share else None,
            surplus=found.surplus,
        )
    if claim.is_region:
        return Look(None) if found.is_drawn and found.noise > LOOK.region_noise else stored
    if found.has_other_content and _can_be_template(found, claim.exact, one_outline):
        return Look("same-template" if found.share <= LOOK.unrelated_share else None)
    if _is_recoloured(one, other, pair, found, claim.exact):
        return Look("same-template")
    if found.is_drawn:
        copy = stored.relation == "edited" or (claim.exact and found.share <= LOOK.agreeing_drawing)
    else:
        copy = stored.relation == "edited" and moved_patches(pair, found.where) < LOOK.moved_patches
    return Look("edited", surplus=found.surplus) if copy else Look("other-shot")


def _snapped(homography: Doubles, one: Picture, other: Picture) -> Doubles:
    """A fit that is a plain resize, within its own error, is taken for exactly that."""
    whole = scaling(one.size, (0, 0, *other.size))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * one.size
    error = np.abs(project(homography, corners) - project(whole, corners)).max()
    return whole if error <= _SNAP_SHARE * max(other.size) else homography


def _closest(pair: Overlay, one_viewpoint: bool) -> tuple[Overlay, Differences | None]:
    """As it is, or with its bending followed, which can go astray where little detail agrees."""
    found = differences(pair, one_viewpoint)
    if found is None or not found.where.any() or found.noise <= LOOK.clean_noise / 4:
        return pair, found
    followed = differences(flat := unbent(pair), one_viewpoint)
    return (flat, followed) if followed and followed.noise < found.noise else (pair, found)


def _can_be_template(found: Differences, exact: bool, one_outline: bool) -> bool:
    """Two photographs that differ are two shots or two edits. Only a layout has content."""
    if found.is_drawn:  # From another viewpoint it must be flat, or depth explains what differs.
        flat = found.share <= LOOK.agreeing_drawing or (found.in_print and found.on_paper)
        return exact or one_outline or flat
    is_marked = abs(found.surplus) >= LOOK.marked_surplus
    return (one_outline or (exact and found.in_print)) and not is_marked


def _is_recoloured(
    one: Picture, other: Picture, pair: Overlay, found: Differences, exact: bool
) -> bool:
    """Never for two shots of a scene, whose sky and light may be of any colour."""
    cut_outs = are_cut_outs(one.pixels, other.pixels)
    hues_may_turn = not (cut_outs or found.is_drawn)
    return (cut_outs or exact) and recoloured_share(pair, hues_may_turn) >= LOOK.recoloured_share


def _with_later_pages(
    one: Still, other: Still, claim: Claim, first: Look, pixels: float, most: int | None
) -> Look:
    """Every page of the shorter file must be in the longer, in order."""
    counts = one.traits.pages, other.traits.pages
    if max(counts) == 1 and other.is_whole_file:
        deep = one.traits.holds_more or other.traits.holds_more  # Equal as far as they are decoded.
        return (
            replace(first, relation="same-picture")
            if deep and first.relation == "identical"
            else first
        )
    if min(counts) == 1:
        return Look("edited")
    shorter, longer = (one, other) if counts[0] <= counts[1] else (other, one)
    palette = _has_palette(one, other)
    relations: list[Relation | None] = [
        first.relation,
        "identical" if len({*counts}) == 1 else "edited",
    ]
    ahead, spare_pages, compared = (
        islice(longer.pages(pixels), 1, None),
        max(counts) - min(counts),
        0,
    )
    for page in islice(shorter.pages(pixels), 1, None):
        for candidate in ahead:
            if (compared := compared + 1) == most:
                return Look(max(relations, key=COPIES.index), complete=False)
            pages = (page, candidate) if shorter is one else (candidate, page)
            found = _as_wholes(*pages, palette) or _as_edited_page(*pages, claim, first)
            if found.relation in COPIES:
                relations.append(found.relation)
                break
            if (spare_pages := spare_pages - 1) < 0:
                return Look("same-template")
    return Look(max(relations, key=COPIES.index), surplus=first.surplus)


def _as_edited_page(one: Picture, other: Picture, claim: Claim, first: Look) -> Look:
    """A later page is taken to lie as the first does. It needs proof of its own, by agreeing."""
    whole = scaling(one.size, (0, 0, *other.size))
    homography = whole if claim.homography is None or first.residue else claim.homography
    if (pair := overlay(one, other, homography)) is None:
        return Look(None)
    found = _closest(pair, claim.exact)[1]
    if found is None or found.share > LOOK.agreeing_drawing or found.has_other_content:
        return Look(None)
    return Look("edited")


def _shares(homography: Doubles, one: Still, other: Still) -> Doubles:
    """Of each, that the other covers; all of a box, which is read by itself."""
    x, y, width, height = one.box or (0, 0, *one.size)
    size = round(width), round(height)
    transform = homography @ scaling(size, (x, y, width, height))
    polygon = shared_polygon(transform, size, other.size)
    back = project(np.linalg.inv(transform), polygon)
    return np.array([share_covered(back, size), share_covered(polygon, other.size)]).clip(1e-9)


def _seconds_apart(one: str, other: str) -> float:
    """0 unless both times are known. Fractions of a second count only if both have them."""
    times = [time.partition(".") for time in (one, other)]
    with suppress(ValueError):
        first, second = (datetime.strptime(time[0], "%Y:%m:%d %H:%M:%S") for time in times)
        fractions = (
            [float(f"0.{time[2]}") for time in times] if times[0][2] and times[1][2] else [0, 0]
        )
        return abs((first - second).total_seconds() + fractions[0] - fractions[1])
    return 0.0
