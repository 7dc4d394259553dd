"""What a search returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from indexer.arrays import Doubles
from indexer.labels.listing import Label
from indexer.media.images import Picture, scaling
from indexer.store.segment import StoredImage
from search.verify.content import compare
from search.verify.copies import is_copy
from search.verify.evidence import Evidence
from search.verify.geometry import project

Verdict = Literal["match", "similar"]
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

    @property
    def total(self) -> float:
        return round(float(sum(vars(self).values())), 6)


@dataclass(frozen=True)
class Hit:
    """Coordinates are pixels of the full-size images, as displayed."""

    id: int  # stable while the file stays in the index, wherever it moves
    path: str
    score: float
    size: tuple[int, int]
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
    boxes: dict[str, Matrix] = field(
        default_factory=dict
    )  # by detector: x, y, width, height, score
    explanation: Explanation = field(default_factory=Explanation, repr=False)
    correspondences: Matrix = field(default_factory=list, repr=False)  # query x, y; image x, y

    def to_json(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name != "correspondences"}
        labels = {name: asdict(label) for name, label in self.labels.items()}
        return plain | {"labels": labels, "explanation": asdict(self.explanation)}


def proof_fields(evidence: Evidence, image: StoredImage) -> dict[str, Any]:
    """A proven fit in the terms of a Hit."""
    to_full = scaling(image.working_size, (0, 0, *image.size))
    view, inliers = evidence.view, evidence.fit.inliers
    homography = to_full @ evidence.fit.transform @ np.linalg.inv(view.to_full)
    pairs = project(view.to_full, inliers.source[:, :2]), project(to_full, inliers.target[:, :2])
    polygon = project(to_full, evidence.polygon) + 0.5
    proof = _fields(homography, polygon.clip(0, image.size), np.hstack(pairs), view.mirrored)
    return proof | {"copy": is_copy(evidence, compare(view, image, evidence.fit))}


def identity_fields(picture: Picture, points: "np.ndarray") -> dict[str, Any]:
    """The proof for a file that holds the very bytes of the query."""
    x, y, width, height = picture.region
    polygon = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)
    full = project(picture.to_full, np.unique(points, axis=0))
    return _fields(np.eye(3), polygon, np.hstack([full, full]), False)


def _fields(
    homography: Doubles, polygon: Doubles, pairs: Doubles, mirrored: bool
) -> dict[str, Any]:
    return {
        "verdict": "match",
        "inliers": len(pairs),
        "mirrored": mirrored,
        "homography": (homography / (homography[2, 2] or 1)).tolist(),
        "polygon": polygon.round(1).tolist(),
        "correspondences": pairs.round(1).tolist(),
    }
