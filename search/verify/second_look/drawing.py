"""Tells print and drawing from photography.

Ink lies on a ground, so in any small block most pixels are as light as the lightest, or as dark
as the darkest. A photograph's are shaded in between. Two drawn pictures can share all their
features and still say different things.
"""

from typing import NamedTuple

import numpy as np

from indexer.arrays import Bools, Bytes, Floats
from indexer.media.colour import to_grey
from search.verify.second_look.planes import highest, lowest, resized, size_of
from search.verify.thresholds import LOOK

BLOCK = 12
SHADING_SIDE = 512  # At this size, the strokes of print are thinner than a block.

_BLANK_RANGE = 16  # grey levels
_GRAIN = 2
_EVEN_LEVELS = 6  # from one pixel to the next
_PAPER_LEVELS = 25  # over the whole page


class Shading(NamedTuple):
    """For each block of a picture."""

    levels: Floats  # from 0, for ink on a ground, to 0.4, for an even spread of greys
    detailed: Bools

    def over(self, blocks: Bools) -> float:
        """The median over those that have detail; as a photograph's, if none has."""
        levels = self.levels[blocks & self.detailed]
        return float(np.median(levels)) if len(levels) else 1.0

    @property
    def printed(self) -> Bools:
        return ~self.detailed | (self.levels <= LOOK.drawn_shading)

    def blocks(self, mask: Bools) -> Bools:
        """The blocks that lie mostly in a mask of the picture, of any size."""
        if not self.levels.size:
            return self.detailed
        return np.asarray(
            resized(mask.astype(np.uint8) * np.uint8(255), size_of(self.levels)) > 127
        )


def shading(grey: "np.ndarray") -> Shading:
    rows, columns = (length // BLOCK for length in grey.shape)
    # Trimmed evenly, so that the blocks lie where they would if stretched over the picture.
    top, left = (length % BLOCK // 2 for length in grey.shape)
    cut = grey[top : top + rows * BLOCK, left : left + columns * BLOCK].astype(
        np.int32
    )  # sorts fastest
    blocks = cut.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2)
    ranked = np.sort(blocks.reshape(rows, columns, BLOCK**2), axis=2)
    centiles = [round(share * (BLOCK**2 - 1)) for share in (0, 0.1, 0.5, 0.9, 1)]
    least, low, middle, high, most = ranked[..., centiles].astype(np.float32).transpose(2, 0, 1)
    off_ground = np.maximum(np.minimum(high - middle, middle - low) - _GRAIN, 0)
    return Shading(off_ground / np.maximum(most - least, 1), most - least >= _BLANK_RANGE)


def paper_share(grey: "np.ndarray") -> float:
    """The share of the pixels that are about the commonest tone."""
    return float((np.abs(grey - np.median(grey)) <= _PAPER_LEVELS).mean())


def seems_printed(thumbnail: Bytes) -> bool:
    """A guess from a thumbnail, in which print is a faint pattern on an even ground."""
    grey = to_grey(thumbnail)
    grounds = lowest(highest(grey, 3), 3), highest(lowest(grey, 3), 3)
    return any(
        (highest(ground, 1) - lowest(ground, 1) <= _EVEN_LEVELS).mean() >= LOOK.even_ground
        and paper_share(ground) >= LOOK.even_ground
        for ground in grounds
    )
