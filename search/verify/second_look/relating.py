"""Says how two stills are related, from their dates and the pixels of all their pages."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

import numpy as np

from indexer.arrays import Doubles
from indexer.errors import ImageError
from indexer.media.parts import scaling
from search.results import COPIES
from search.verify.geometry import project
from search.verify.overlap import share_covered
from search.verify.second_look.aligning import LOOK_PIXELS, shared_polygon
from search.verify.second_look.looks import Claim, Look
from search.verify.second_look.pictures import (
    EQUAL_IF_REDUCED,
    as_aligned,
    as_edited_page,
    as_wholes,
)
from search.verify.second_look.sameness import is_blank
from search.verify.second_look.stills import FULL_PIXELS, Still
from search.verify.thresholds import LOOK

_MOST_ENLARGED = 16  # times LOOK_PIXELS, for a small region of a large picture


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
        if found.relation in COPIES and one.box is None and not one.is_negative:
            return _with_later_pages(one, other, claim, found, pixels, most_pages)
        return found
    return None


def _first_pages(one: Still, other: Still, claim: Claim, pixels: float) -> Look:
    found = None
    if one.box is None and claim.alike:
        found = as_wholes(one.picture(pixels), other.picture(pixels), _has_palette(one, other))
    if found == EQUAL_IF_REDUCED and pixels < FULL_PIXELS and np.prod(one.size) <= FULL_PIXELS:
        return _first_pages(one, other, claim, FULL_PIXELS)
    apart = _seconds_apart(one.traits.shot_at, other.traits.shot_at)
    if found and (found.relation == "identical" or apart > LOOK.corrected_clock):
        return found
    if found is None and claim.homography is not None:
        # Each is read at such a size that the part that they share has detail enough.
        enlarged = np.clip(1 / _shares(claim.homography, one, other), 1, _MOST_ENLARGED)
        budgets = np.maximum(pixels, LOOK_PIXELS * 4 ** np.rint(np.log2(enlarged) / 2))
        found = as_aligned(one.picture(budgets[0]), other.picture(budgets[1]), claim)
    if found is None:
        return Look(None)
    return Look("other-shot") if apart and found.relation in COPIES else found


def _has_palette(one: Still, other: Still) -> bool:
    return one.traits.has_palette or other.traits.has_palette


def _with_later_pages(
    one: Still, other: Still, claim: Claim, first: Look, pixels: float, most: int | None
) -> Look:
    """Every page of the shorter file must be in the longer, in order."""
    shorter, longer = sorted((one, other), key=lambda still: still.traits.pages)
    if first.relation == "identical" and (one.traits.holds_more or other.traits.holds_more):
        first = replace(first, relation="same-picture")  # equal only as far as they are decoded
    if longer.traits.pages == 1 and other.is_whole_file:
        return first
    if shorter.traits.pages == 1 or not (one.is_whole_file and other.is_whole_file):
        return Look(None if is_blank(one.picture(pixels).pixels) else "edited")
    skips, compared = longer.traits.pages - shorter.traits.pages, 0
    relations = [first.relation, COPIES[-1] if skips else COPIES[0]]
    ahead = islice(longer.pages(pixels), 1, None)
    for page in islice(shorter.pages(pixels), 1, None):
        for candidate in ahead:
            if (compared := compared + 1) == most:
                return Look(max(relations, key=COPIES.index), complete=False)
            pages = (page, candidate) if shorter is one else (candidate, page)
            found = as_wholes(*pages, _has_palette(one, other))
            found = found or as_edited_page(*pages, claim, first)
            if found.relation in COPIES:
                relations.append(found.relation)
                break
            if (skips := skips - 1) < 0:
                return Look("same-template", shares_a_page=True)
    return Look(max(relations, key=COPIES.index), surplus=first.surplus)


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
