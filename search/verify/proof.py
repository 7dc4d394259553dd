"""What a match shows the user, in full-size pixels."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Doubles
from indexer.media.parts import Picture
from search.query import Query
from search.verify.evidence import Evidence
from search.verify.geometry import project
from search.verify.overlap import overlap_polygon
from search.verify.second_look.sameness import is_blank


@dataclass(frozen=True)
class Proof:
    homography: Doubles  # from the query to the image
    polygon: Doubles  # in the image
    pairs: Doubles  # query x, y and image x, y of each inlier
    mirrored: bool = False


def matched_region(evidence: Evidence, query: Picture) -> Doubles:
    """The outline of what the two share, in the image. It does not stop at the edge of a tile."""
    image, polygon = evidence.image, evidence.polygon
    if image.is_framed or not evidence.is_of_a_piece:
        return np.asarray((project(image.to_full, polygon) + 0.5).clip(0, image.part.size))
    transform = evidence.homography @ query.to_full
    inlier = project(np.linalg.inv(query.to_full), evidence.pairs[:1, :2])
    polygon = overlap_polygon(
        transform / (transform[2] @ [*inlier[0], 1]), query.grid, image.part.size
    )
    return np.asarray((polygon + 0.5).clip(0, image.part.size))


def proof_of(evidence: Evidence, query: Query) -> Proof:
    region = matched_region(evidence, query.picture)
    return Proof(evidence.homography, region, evidence.pairs, evidence.view.mirrored)


def proof_of_identity(query: Query) -> Proof | None:
    """For a file that holds the very bytes of the query. A blank one proves nothing."""
    if is_blank(query.picture.pixels):
        return None
    x, y, width, height = query.picture.part.box
    polygon = np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)
    points = project(query.picture.to_full, np.unique(query.local.poses[:, :2], axis=0))
    return Proof(np.eye(3), polygon, np.hstack([points, points]))
