"""Looks in the pixels of two copies for signs that one was made from the other."""

from enum import Enum

import numpy as np

from indexer.arrays import Bytes
from indexer.media.parts import Picture, glance_of
from search.duplicates.members import Member
from search.verify.second_look.detail import (
    detail_ratio,
    gain_from_size,
    rounding_inherited,
    rounds_to,
    sharpness_apart,
)
from search.verify.second_look.sameness import glance_distance, resized_like
from search.verify.thresholds import LOOK

_LOSSLESS = ("BMP", "PNG", "PPM", "PSD", "QOI", "TGA", "TIFF")


class Enlarged(Enum):
    NO = "The larger has more detail, or the smaller was made from it."
    PERHAPS = "It adds no detail, but neither does the original of a soft picture."
    SURELY = "It adds no detail, and was made from the smaller."


def is_lossless(member: Member) -> bool:
    return member.traits.format in _LOSSLESS and not member.traits.has_palette


def made_from(copy: Member, source: Member) -> bool | None:
    """By the rounding of whichever is a JPEG. None if that tells nothing."""
    steps, own = source.traits.jpeg_steps, copy.traits.jpeg_steps
    same_size = sorted(copy.size) == sorted(source.size)
    if own and not steps and copy.size == source.size:
        saved = rounds_to(source.pixels, copy.pixels, own) >= LOOK.rounds_to
        return saved and not made_from(source, copy)
    if not steps or (same_size and own and sum(own) >= sum(steps)):
        return None  # Its own rounding would hide the source's, or pass for it.
    pixels = _turned_like(copy.pixels, source.picture) if same_size else copy.pixels
    found = rounding_inherited(resized_like(pixels, source.pixels), source.pixels, steps)
    return None if found is None else found >= LOOK.inherited


def _turned_like(pixels: Bytes, model: Picture) -> Bytes:
    """Undoes any quarter turns and mirroring."""
    turns = (np.rot90(side, count) for side in (pixels, pixels[:, ::-1]) for count in range(4))
    fitting = (np.ascontiguousarray(turn) for turn in turns if turn.shape == model.pixels.shape)
    return min(
        fitting, key=lambda t: glance_distance(glance_of(t), model.glance, 1), default=pixels
    )


def enlarged(small: Member, large: Member) -> Enlarged:
    gain, made = gain_from_size(small.pixels, large.pixels), made_from(large, small)
    if made:
        return Enlarged.SURELY if gain.is_small else Enlarged.PERHAPS  # It may have been sharpened.
    cameras = small.traits.has_camera - large.traits.has_camera
    if made is False or cameras < 0 or not gain.is_small:
        return Enlarged.NO
    cliff = gain.added + gain.least <= LOOK.unproven_enlarged_gain * gain.expected
    return Enlarged.PERHAPS if cliff or cameras > 0 else Enlarged.NO


def came_first(source: Member, copy: Member) -> bool:
    """For the same picture at one size: whether anything shows that the copy is the worse."""
    if (made := made_from(copy, source)) or made_from(source, copy):
        return bool(made)
    if sharpness_apart(source.pixels, copy.pixels) > LOOK.same_sharpness:
        return source.traits.has_camera and not copy.traits.has_camera  # Either may be filtered.
    if detail_ratio(source.pixels, copy.pixels) > LOOK.same_detail:
        return True
    if is_lossless(copy) or is_lossless(source):
        return not is_lossless(copy)
    own, steps = source.traits.jpeg_steps, copy.traits.jpeg_steps
    from_camera = source.traits.has_camera and (
        source.traits.format == "HEIF" or not copy.traits.has_camera
    )
    return from_camera or bool(own and (not steps or sum(own) <= sum(steps)))
