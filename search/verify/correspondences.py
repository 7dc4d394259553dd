"""Pairs the features of two images by their binary codes."""

from dataclasses import dataclass

import faiss
import numpy as np

from indexer.arrays import Bools, Floats, Ints
from indexer.encoding.keypoints import Keypoints
from search.verify.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Correspondences:
    """Tentative pairs of poses (x, y, size, angle), the most distinctive first."""

    source: Floats  # (n, 4), in the query
    target: Floats  # (n, 4), in the collection image
    distinctive: Bools  # (n,): passed the ratio test

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Bools | Ints) -> "Correspondences":
        return Correspondences(self.source[chosen], self.target[chosen], self.distinctive[chosen])


def correspond(query: Keypoints, image: Keypoints) -> Correspondences:
    """Give each feature of the image its nearest in the query, one to one."""
    if min(len(query), len(image)) < 2:
        return Correspondences(query.poses[:0], image.poses[:0], np.zeros(0, bool))
    distances, nearest = faiss.knn_hamming(image.codes, query.codes, 2)
    close = np.flatnonzero(distances[:, 0] <= THRESHOLDS.pair_distance * 8 * image.codes.shape[1])
    close = close[np.argsort(distances[close, 0], kind="stable")]
    close = close[np.unique(nearest[close, 0], return_index=True)[1]]
    ratios = (distances[close, 0] + 1) / (distances[close, 1] + 1)
    order = np.argsort(ratios, kind="stable")
    close, distinctive = close[order], ratios[order] < THRESHOLDS.distinctive_ratio
    return Correspondences(query.poses[nearest[close, 0]], image.poses[close], distinctive)
