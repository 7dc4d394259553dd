"""Says which of two copies is nearer the original: the one that the other can be made from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Any

from indexer.errors import ImageError
from search.duplicates.members import Member, Pair
from search.duplicates.options import DuplicateOptions
from search.verify.second_look.colours import is_monochrome
from search.verify.second_look.detail import detail_ratio, gain_from_size, rounding_inherited
from search.verify.second_look.sameness import resized_like
from search.verify.thresholds import LOOK

_LOSSLESS = ("BMP", "PNG", "PPM", "PSD", "QOI", "TGA", "TIFF")
_FOR_THE_WEB = ("AVIF", "WEBP")

# What the kept file has over the other; then how much of that the one has, and the other.
Merit = tuple[str, Any, Any]


class Enlarged(Enum):
    NO = "The larger has more detail, or nothing says otherwise."
    PERHAPS = "It adds no detail, but neither does the original of a soft picture."
    SURELY = "It adds no detail, and the smaller shows that it came first."


def preferred(pair: Pair, options: DuplicateOptions) -> tuple[Member, str]:
    """The better one to keep, and why."""
    why, one, other = next(merit for merit in _merits(pair, options) if merit[1] != merit[2])
    return pair.one if one > other else pair.other, why


def first_guess(member: Member, options: DuplicateOptions) -> tuple[object, ...]:
    """Sorts the likeliest original last, without comparing any pixels."""
    traits, file = member.traits, member.image.file
    wanted = member.present, options.protects(member.path), traits.pages, traits.has_camera
    return *wanted, member.area, file.stamp.size, file.target is None, -file.stamp.modified


def enlarged(small: Member, large: Member) -> Enlarged:
    gain = gain_from_size(small.pixels, large.pixels)
    if gain.added > LOOK.enlarged_gain * gain.expected + gain.least:
        return Enlarged.NO
    if small.traits.has_camera and not large.traits.has_camera:
        return Enlarged.SURELY
    if small.traits.jpeg_steps and _made_from(large, small):
        return Enlarged.SURELY
    cliff = gain.added + gain.least <= LOOK.unproven_enlarged_gain * gain.expected
    return (
        Enlarged.PERHAPS
        if cliff and not large.traits.has_camera and not small.traits.jpeg_steps
        else Enlarged.NO
    )


def _merits(pair: Pair, options: DuplicateOptions) -> Iterator[Merit]:
    """The weightiest first, each worked out only if those before it tie."""
    one, other = pair.one, pair.other

    def merit(why: str, of: Callable[[Member], Any]) -> Merit:
        return why, of(one), of(other)

    yield merit("it is still on disk as it was indexed", lambda m: m.present)
    yield merit("it is in the folder to keep", lambda m: options.protects(m.path))
    yield merit("it has the most pages or frames", lambda m: m.traits.pages)
    if pair.relation == "edited":
        yield "it is the longest", pair.longer, 0
        yield merit("it is not cropped, framed or pasted in", lambda m: not _is_part(m, pair))
    if pair.look and not pair.same_bytes and not one.is_video:
        with suppress(ImageError):
            yield from _merits_of_pixels(pair, merit)
    yield merit("it has the most pixels", lambda m: m.area)
    yield merit("it has the most metadata", lambda m: (len(m.traits.records), bool(m.image.taken)))
    yield merit("it is the largest file", lambda m: m.image.file.stamp.size)
    yield merit("it is not a link", lambda m: m.image.file.target is None)
    yield merit("it is the oldest", lambda m: -m.image.file.stamp.modified)
    yield "it has the shortest name", (len(other.path), other.path), (len(one.path), one.path)


def _merits_of_pixels(
    pair: Pair, merit: Callable[[str, Callable[[Member], Any]], Merit]
) -> Iterator[Merit]:
    one, other, surplus = pair.one, pair.other, pair.look.surplus if pair.look else 0
    camera = merit("it has the camera's metadata", lambda m: m.traits.has_camera)
    if pair.relation == "edited":
        yield merit("it has the colour", lambda m: not is_monochrome(m.pixels))
        yield camera
        yield (
            "nothing is written or stamped on it",
            0,
            surplus * (abs(surplus) >= LOOK.added_detail),
        )
    detail = 1.0
    if pair.relation != "identical" and (pair.relation == "same-picture" or pair.claim.whole):
        small, large = sorted((one, other), key=lambda m: m.area)
        if one.size == other.size:
            yield merit("it has all the colours", lambda m: not m.traits.has_palette)
            detail = detail_ratio(one.pixels, other.pixels)
            yield "it has the most detail", detail > LOOK.more_detail, 1 / detail > LOOK.more_detail
        elif enlarged(small, large) is Enlarged.NO:
            yield merit("it has the most detail", lambda m: m.area)
        else:
            yield merit("the larger copy is only enlarged", lambda m: -m.area)
    yield camera
    yield merit("it has more bits, layers or depth", lambda m: m.traits.holds_more)
    yield merit("it has the transparency", lambda m: m.picture.opacity is not None)
    if pair.relation == "identical":
        yield merit("it has the most metadata", lambda m: len(m.traits.records))
        yield merit("the same pixels were saved from it", lambda m: bool(m.traits.jpeg_steps))
    elif one.size == other.size:
        yield "the copy was saved from it", _made_from(other, one), _made_from(one, other)
        lossless = one.traits.format in _LOSSLESS, other.traits.format in _LOSSLESS
        if lossless[0] != lossless[1]:
            holds_all = (detail if lossless[0] else 1 / detail) >= LOOK.lossless_detail
            why = "it is not compressed with loss" if holds_all else "it has the most detail"
            yield why, lossless[0] == holds_all, lossless[1] == holds_all
        yield merit(
            "its format is one that cameras write", lambda m: m.traits.format not in _FOR_THE_WEB
        )
        if one.traits.jpeg_steps and other.traits.jpeg_steps:
            yield merit("it is the least compressed", lambda m: -sum(m.traits.jpeg_steps))


def _made_from(copy: Member, source: Member) -> bool:
    """Whether the copy bears the rounding of a JPEG, and not only rounding of its own."""
    steps, own = source.traits.jpeg_steps, copy.traits.jpeg_steps
    if not steps or (copy.size == source.size and own and sum(own) >= sum(steps)):
        return False
    return rounding_inherited(resized_like(copy.pixels, source.pixels), steps) >= LOOK.inherited


def _is_part(member: Member, pair: Pair) -> bool:
    """Whether it is a crop of the other, or holds the other in a frame or a collage."""
    guessed = pair.lesser is not None and not pair.lesser_is_sure
    if guessed and pair.one.traits.has_camera != pair.other.traits.has_camera:
        return not member.traits.has_camera
    return member is pair.lesser
