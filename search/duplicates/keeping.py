"""Says which of two copies is nearer the original: the one that the other can be made from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from indexer.errors import ImageError
from search.duplicates.descent import Enlarged, enlarged, is_lossless, made_from
from search.duplicates.members import Member, Pair
from search.duplicates.options import DuplicateOptions
from search.duplicates.seams import derived
from search.verify.second_look.colours import has_lost_colour
from search.verify.second_look.detail import detail_ratio
from search.verify.thresholds import LOOK

_FOR_THE_WEB = ("AVIF", "WEBP")

# What the kept file has over the other; then how much of that the one has, and the other.
Merit = tuple[str, Any, Any]


def preferred(pair: Pair, options: DuplicateOptions) -> tuple[Member, str]:
    """The better one to keep, and why."""
    why, one, other = next(merit for merit in _merits(pair, options) if merit[1] != merit[2])
    return pair.one if one > other else pair.other, why


def first_guess(member: Member, options: DuplicateOptions) -> tuple[object, ...]:
    """Sorts the likeliest original last, without comparing any pixels."""
    traits, file = member.traits, member.image.file
    wanted = member.present, options.protects(member.path), traits.format == "RAW"
    return (
        *wanted,
        traits.pages,
        traits.has_camera,
        member.area,
        file.stamp.size,
        file.target is None,
        member.is_own_file,
        -file.stamp.modified,
    )


def _merit(pair: Pair, why: str, of: Callable[[Member], Any]) -> Merit:
    return why, of(pair.one), of(pair.other)


def _merits(pair: Pair, options: DuplicateOptions) -> Iterator[Merit]:
    """The weightiest first, each worked out only if those before it tie."""
    one, other, merit = pair.one, pair.other, partial(_merit, pair)
    yield merit("it is still on disk as it was indexed", lambda m: m.present)
    yield merit("it is in the folder to keep", lambda m: options.protects(m.path))
    yield merit("it is the camera's RAW file", lambda m: m.traits.format == "RAW")
    yield merit("it has the most pages or frames", lambda m: m.traits.pages)
    if pair.relation == "edited":
        yield "it is the longest", pair.longer, 0
    with suppress(ImageError):
        if not pair.look:
            yield merit("it is not cropped, framed or pasted in", lambda m: m is not pair.lesser)
        elif not pair.same_bytes and not one.is_video:
            yield from _of_edits(pair, pair.look.surplus) if pair.relation == "edited" else ()
            yield from _of_pixels(pair)
    yield merit("it has the most pixels", lambda m: m.area)
    yield merit("it has the most metadata", lambda m: (len(m.traits.records), bool(m.image.taken)))
    if pair.relation != "identical":
        yield merit("it is the largest file", lambda m: m.image.file.stamp.size)
    yield merit("it is not a link", lambda m: m.image.file.target is None)
    yield merit("it is a file of its own", lambda m: m.is_own_file)
    yield merit("it is the oldest", lambda m: -m.image.file.stamp.modified)
    yield "it has the shortest name", (len(other.path), other.path), (len(one.path), one.path)


def _of_edits(pair: Pair, surplus: float) -> Iterator[Merit]:
    one, other, homography = pair.one, pair.other, pair.claim.homography
    if homography is not None:
        lesser = derived(one.picture, other.picture, homography)
        yield "it is not cropped, framed or pasted in", lesser != 0, lesser != 1
    yield (
        "it has the colour",
        has_lost_colour(other.pixels, one.pixels),
        has_lost_colour(one.pixels, other.pixels),
    )
    if one.traits.jpeg_steps and other.traits.jpeg_steps:
        yield _camera(pair)  # Toning can scale one JPEG's rounding into the pattern of another's.
    if sorted(one.size) == sorted(other.size):
        yield _saved_from(pair)
    yield _camera(pair)
    yield "nothing is written on it", -surplus > LOOK.added_detail, surplus > LOOK.added_detail


def _of_pixels(pair: Pair) -> Iterator[Merit]:
    one, other, merit = pair.one, pair.other, partial(_merit, pair)
    comparable = pair.relation == "same-picture" or (pair.relation == "edited" and pair.claim.whole)
    if comparable and one.size == other.size:
        yield from _of_one_size(pair)
    elif comparable and enlarged(*sorted((one, other), key=lambda m: m.area)) is not Enlarged.NO:
        yield merit("the larger copy has no more detail", lambda m: -m.area)
    elif comparable:
        yield merit("it has the most detail", lambda m: m.area)
    yield _camera(pair)
    yield merit("it has more bits, layers or depth", lambda m: m.traits.holds_more)
    yield merit("it has the transparency", lambda m: m.picture.opacity is not None)
    if pair.relation == "identical":
        yield merit("it has the most metadata", lambda m: len(m.traits.records))
        yield merit("the copy was saved from it", lambda m: bool(m.traits.jpeg_steps))
        yield merit("it has the same pixels in less space", lambda m: m.traits.format != "BMP")
    elif one.size == other.size:
        yield merit(
            "its format is not one for the web", lambda m: m.traits.format not in _FOR_THE_WEB
        )
        if one.traits.jpeg_steps and other.traits.jpeg_steps:
            yield merit("it is the least compressed", lambda m: -sum(m.traits.jpeg_steps))
        else:
            yield merit(
                "it is in the camera's format",
                lambda m: m.traits.has_camera and m.traits.format == "HEIF",
            )


def _of_one_size(pair: Pair) -> Iterator[Merit]:
    one, other = pair.one, pair.other
    yield _saved_from(pair)
    yield _merit(pair, "it has all the colours", lambda m: m.traits.format != "GIF")
    ratio = detail_ratio(one.pixels, other.pixels)
    yield "it has the most detail", ratio > LOOK.more_detail, 1 / ratio > LOOK.more_detail
    if is_lossless(one) != is_lossless(other):
        lossless, lossy = (one, other) if is_lossless(one) else (other, one)
        # Metadata tells more, unless the pixels show that the lossless one is not from the JPEG.
        if made_from(lossless, lossy) is None:
            yield _camera(pair)
        if (ratio if lossless is one else 1 / ratio) >= LOOK.lossless_detail:
            yield _merit(pair, "it is not compressed with loss", is_lossless)
        yield _merit(pair, "it has the most detail", lambda m: m is lossy)


def _saved_from(pair: Pair) -> Merit:
    one, other = pair.one, pair.other
    return "the copy was saved from it", bool(made_from(other, one)), bool(made_from(one, other))


def _camera(pair: Pair) -> Merit:
    return _merit(pair, "it has the camera's metadata", lambda m: m.traits.has_camera)
