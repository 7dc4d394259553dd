"""The files of a group, and how any two of them compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from indexer.access.files import FileSource
from indexer.aliases import Size
from indexer.arrays import Bytes
from indexer.errors import ImageError
from indexer.media.images import digest_of
from indexer.media.parts import Picture
from indexer.media.traits import Traits
from indexer.media.video import is_video
from indexer.sources.presence import identity_of
from indexer.store.records import KnownImage
from indexer.store.snapshot import Snapshot
from search.results import Relation
from search.verify.second_look.aligning import LOOK_PIXELS
from search.verify.second_look.looks import Claim, Look
from search.verify.second_look.relating import look
from search.verify.second_look.stills import FULL_PIXELS, Still, Stills
from search.verify.second_look.videos import read_clip, relate_clips

_REMEMBERED_CLIPS = 256


@dataclass(frozen=True, eq=False)
class Member:
    image: KnownImage
    position: int | None  # None for a file outside the index
    still: Still

    @property
    def path(self) -> str:
        return self.image.file.path

    @property
    def source(self) -> str | FileSource:
        return self.image.file.source

    @property
    def is_own_file(self) -> bool:
        """Unlike an archive's member, or the index's copy of an image that was put by key."""
        return self.image.file.place is None and self.image.file.key is None

    @property
    def size(self) -> Size:
        return self.still.size

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def is_video(self) -> bool:
        return is_video(self.source)

    @cached_property
    def present(self) -> bool:
        """On disk with the very bytes that were indexed. Its dates alone could miss decay."""
        return digest_of(self.source) == self.image.digest

    @cached_property
    def traits(self) -> Traits:
        try:
            return self.still.traits if self.present else Traits()
        except ImageError:
            return Traits()

    @property
    def picture(self) -> Picture:
        return self.still.picture(FULL_PIXELS)

    @property
    def pixels(self) -> Bytes:
        return self.picture.pixels

    @cached_property
    def identity(self) -> object:
        return identity_of(self.path)


@dataclass(frozen=True)
class Pair:
    one: Member
    other: Member
    claim: Claim  # from one to the other
    look: Look | None = None  # None if the files could not be compared
    lesser: Member | None = None  # by their thumbnails: a crop, a framed copy or a collage
    longer: float = 0.0  # the seconds by which one video outlasts the other

    @property
    def relation(self) -> Relation | None:
        return self.look.relation if self.look else self.claim.unconfirmed

    @property
    def same_bytes(self) -> bool:
        return self.one.image.digest == self.other.image.digest


class Comparer:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.stills = Stills()
        self._clip = lru_cache(_REMEMBERED_CLIPS)(read_clip)
        self._videos: dict[frozenset[bytes], Relation | None] = {}

    def members(self, snapshot: Snapshot, positions: Sequence[int]) -> list[Member]:
        known = zip(positions, snapshot.images(positions), strict=True)
        return [Member(i, at, self.stills.indexed(i, snapshot.part(at))) for at, i in known]

    def compare(
        self, one: Member, other: Member, claim: Claim, pixels: float = FULL_PIXELS
    ) -> Pair:
        pair = Pair(one, other, claim)
        if pair.same_bytes:
            pair = replace(pair, claim=Claim(relation="identical"))
            return replace(pair, look=Look("identical")) if one.present and other.present else pair
        if not one.is_video and not other.is_video:
            if pixels > LOOK_PIXELS and (one.traits.is_rendered or other.traits.is_rendered):
                pixels = LOOK_PIXELS  # Neither can be spare, and a PDF may have thousands of pages.
            return replace(pair, look=look(one.still, other.still, claim, pixels))
        clips = [self._clip(m.source) if m.present and m.is_video else None for m in (one, other)]
        if not (clips[0] and clips[1]):
            return pair
        if (key := frozenset((one.image.digest, other.image.digest))) not in self._videos:
            self._videos[key] = relate_clips(clips[0], clips[1])
        longer = clips[0].seconds - clips[1].seconds
        return replace(pair, look=Look(self._videos[key]), longer=longer)
