"""Says how two pictures are related."""

import numpy as np

from indexer.media.parts import Picture, scaling
from search.results import COPIES
from search.verify.second_look.aligning import Overlay, overlay, snapped
from search.verify.second_look.bending import unbent
from search.verify.second_look.colours import recoloured_share
from search.verify.second_look.cut_outs import are_cut_outs, have_one_outline
from search.verify.second_look.differences import Differences, differences
from search.verify.second_look.looks import Claim, Look
from search.verify.second_look.movement import moved_patches
from search.verify.second_look.sameness import (
    Residue,
    is_blank,
    residue,
    resized_like,
    shapes_agree,
)
from search.verify.thresholds import LOOK

EQUAL_IF_REDUCED = Look("same-picture", Residue(0, 0))


def as_wholes(one: Picture, other: Picture, palette: bool) -> Look | None:
    """None unless they are the same picture."""
    if one.size == other.size and np.array_equal(one.pixels, other.pixels):
        first, second = (255 if p.opacity is None else p.opacity for p in (one, other))
        equal = one.grid == one.size and np.array_equal(first, second)
        return Look("identical", Residue(0, 0)) if equal else EQUAL_IF_REDUCED
    small, large = sorted((one.pixels, other.pixels), key=np.size)
    large = resized_like(large, small)
    if is_blank(small) or not shapes_agree(small, large):
        return None
    left = residue(small, large)
    same = left.spot <= LOOK.same_spot * (LOOK.palette_spot if palette else 1)
    return Look("same-picture", left) if same and left.bulk <= LOOK.same_bulk else None


def as_aligned(one: Picture, other: Picture, claim: Claim) -> Look:
    assert claim.homography is not None
    toned = claim.exact and claim.relation == "same-template"  # unless the files confirm that
    is_edit = claim.relation in COPIES or toned
    stored = Look("edited" if is_edit else "other-shot" if claim.relation else None)
    if (pair := overlay(one, other, snapped(claim.homography, one, other))) is None:
        return stored
    one_outline = have_one_outline(pair)
    pair, found = closest(pair, claim.exact, one_outline)
    if found is None:
        return stored
    if (
        claim.exact
        and not claim.whole
        and found.noise <= LOOK.clean_noise
        and found.has_other_content
    ):
        # A crop's fit is a pixel out where it had no inliers, and so clean a pair shows that.
        followed = differences(flat := unbent(pair))
        if followed and not followed.has_other_content:
            pair, found = flat, followed
    if claim.relation is None:
        marked = abs(found.surplus) >= LOOK.marked_surplus and found.share < LOOK.unrelated_share
        return Look("edited", surplus=found.surplus) if marked and not found.is_drawn else stored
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


def as_edited_page(one: Picture, other: Picture, claim: Claim, first: Look) -> Look:
    """A later page is taken to lie as the first does. It needs proof of its own, by agreeing."""
    whole = scaling(one.size, (0, 0, *other.size))
    homography = whole if claim.homography is None or first.residue else claim.homography
    if (pair := overlay(one, other, homography)) is None:
        return Look(None)
    found = closest(pair, claim.exact, False)[1]
    if found is None or found.share > LOOK.agreeing_drawing or found.has_other_content:
        return Look(None)
    return Look("edited")


def closest(pair: Overlay, exact: bool, one_outline: bool) -> tuple[Overlay, Differences | None]:
    """As it is, or with its bending followed, which can go astray where little detail agrees."""
    found = differences(pair, one_viewpoint := exact or one_outline)
    if found is None or not found.where.any() or found.noise <= LOOK.clean_noise / 4:
        return pair, found
    if not (one_outline or found.in_print or found.shading <= LOOK.doubtful_shading):
        return pair, found  # No verdict on a photograph turns on so fine a register.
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
