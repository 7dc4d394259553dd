"""What a search returns."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, SupportsIndex, overload

from indexer.access.files import FileSource
from indexer.aliases import Size
from indexer.labels.listing import Label
from indexer.media.images import naming, open_file
from search.notebook import gallery

Verdict = Literal["match", "similar"]
Relation = Literal["identical", "same-picture", "edited", "other-shot", "same-template"]
COPIES: tuple[Relation, ...] = ("identical", "same-picture", "edited")  # the closest first
Matrix = list[list[float]]


@dataclass(frozen=True)
class Explanation:
    """The terms that a score is the sum of."""

    local: float = 0.0
    embedding: float = 0.0
    geometry: float = 0.0
    category: float = 0.0
    attribute: float = 0.0
    preference: float = 0.0
    feedback: float = 0.0
    text: float = 0.0
    motion: float = 0.0
    neighbours: float = 0.0

    @property
    def total(self) -> float:
        return round(float(sum(vars(self).values())), 6)


@dataclass(frozen=True)
class Appearance:
    """A page that is proven to show the query, or the best frame of a stretch of video."""

    page: int | None
    time: float | None
    size: Size
    homography: Matrix
    polygon: Matrix


@dataclass(frozen=True)
class Hit:
    """Coordinates are pixels of the full-size images, as displayed."""

    id: int  # stable while the file stays in the index, wherever it moves
    path: str
    score: float
    size: Size
    verdict: Verdict = "similar"
    inliers: int = 0
    mirrored: bool = False
    homography: Matrix | None = None  # from the query to this image, any mirroring included
    polygon: Matrix | None = None  # the matched region in this image
    copy: bool = False  # the same picture, edited, and not another shot of the same thing
    time: float | None = None  # seconds into a video
    moments: list[float] = field(default_factory=list)  # the video's other proven times
    shard: int = 0  # which of the indexes that were opened together holds it
    labels: dict[str, Label] = field(default_factory=dict)
    boxes: dict[str, Matrix] = field(default_factory=dict)  # by detector: x, y, w, h and score
    explanation: Explanation = field(default_factory=Explanation, repr=False)
    correspondences: Matrix = field(default_factory=list, repr=False)  # query x, y; image x, y
    relation: Relation | None = None  # None for an image that is merely similar
    confirmed: bool = False  # The files' own pixels were compared.
    page: int | None = None  # from 1, in a file with pages; coordinates are that page's
    pages: list[int] = field(default_factory=list)  # the file's other proven pages
    key: str | None = None  # the caller's own, for an image that was put by key
    appearances: list[Appearance] = field(default_factory=list, repr=False)  # in their order
    source: FileSource | None = field(default=None, repr=False, compare=False)  # if no plain file

    @property
    def file(self) -> str | FileSource:
        return self.source or self.path

    def read(self) -> bytes:
        """The image's file, wherever it lies, or the index's copy of one that was put by key."""
        with naming(self.file), open_file(self.file) as file:
            return file.read()

    def _repr_html_(self) -> str:
        return gallery([self])

    def to_json(self) -> dict[str, Any]:
        plain = {
            name: value
            for name, value in vars(self).items()
            if name not in ("correspondences", "source")
        }
        labels = {name: asdict(label) for name, label in self.labels.items()}
        plain["appearances"] = [dict(vars(appearance)) for appearance in self.appearances]
        return plain | {"labels": labels, "explanation": asdict(self.explanation)}


class Hits(list[Hit]):
    """A list that a notebook shows as pictures."""

    def __init__(
        self, hits: Iterable[Hit] = (), query: str | None = None, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(hits)
        self.query = query  # its path, if it has one
        self.notes = list(notes)  # on the conditions that name a value which no image has

    @overload
    def __getitem__(self, which: SupportsIndex) -> Hit: ...

    @overload
    def __getitem__(self, which: slice) -> "Hits": ...

    def __getitem__(self, which: Any) -> Any:
        found = super().__getitem__(which)
        return Hits(found, self.query, self.notes) if isinstance(which, slice) else found

    def _repr_html_(self) -> str:
        return gallery(self, self.notes)


@dataclass(frozen=True)
class Page:
    total: int  # images that meet the conditions
    images: Hits
