"""Finds where the detail of two aligned pictures differs, and in what way."""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Floats
from search.verify.second_look.aligning import Overlay
from search.verify.second_look.drawing import SHADING_SIDE, paper_share, shading
from search.verify.second_look.ink import replaced_ink
from search.verify.second_look.planes import (
    blur,
    grown,
    hull_mask,
    quantile,
    shrunk,
    size_of,
)
from search.verify.thresholds import LOOK

_BAND = 1.0, 4.0  # The blurs between which detail lies: finer is noise, and coarser is lighting.
_WINDOW = 5.0  # about one letter
_MARGIN = 7  # pixels at the overlap's edge, into which what lies beyond it is blurred
_FAINTEST = 0.06  # of the variance of the strongest detail
_EXTRA_BLURS = 0.8, 1.2, 1.8, 2.7


@dataclass(frozen=True)
class Differences:
    where: Bools
    share: float  # of the detail, that differs
    noise: float  # how far the best of the detail falls short of a perfect correlation
    replaced: float  # the share of the ink that has given way to other ink
    shading: float  # of the detail that they share, in the picture that is more like a photograph
    in_print: bool  # Both are mostly blank or drawn, and are so where they differ.
    on_paper: bool  # Where they agree, both are mostly of one tone.
    surplus: float  # from 1, where only `one` has added detail, to -1

    @property
    def is_drawn(self) -> bool:
        """Faint or dotted print is shaded a little, but its blank paper still tells."""
        is_page = self.in_print and self.on_paper
        return self.shading <= (LOOK.doubtful_shading if is_page else LOOK.drawn_shading)

    @property
    def has_other_content(self) -> bool:
        """A worse scan is allowed more, since it loses and gains ink by itself."""
        allowed = LOOK.replaced_over_noise * max(self.noise - LOOK.clean_noise, 0)
        return self.replaced > min(allowed, LOOK.most_replaced)


def differences(pair: Overlay, one_viewpoint: bool = True) -> Differences | None:
    """None if there is no detail to compare."""
    inside = shrunk(np.pad(pair.inside, 1), _MARGIN)[1:-1, 1:-1]
    if not inside.any():
        return None
    greys = _equally_sharp(*pair.greys, inside)
    one, other = ((blur(grey, _BAND[0]) - blur(grey, _BAND[1])) * inside for grey in greys)
    powers = [blur(band * band, _WINDOW) for band in (one, other)]
    strong = [max(quantile(power[inside], 0.98), 4.0) for power in powers]
    first, second = powers[0] / strong[0], powers[1] / strong[1]
    detailed = (np.maximum(first, second) > _FAINTEST) & inside
    if np.count_nonzero(detailed) < _WINDOW**2:
        return None
    shared = blur(one * other, _WINDOW) / (strong[0] * strong[1]) ** 0.5
    misfit = 1 - (shared + 0.002) / np.sqrt((first + 0.002) * (second + 0.002))
    noise = quantile(misfit[detailed], 0.25)
    where = detailed & (misfit > np.clip(LOOK.misfit_over_noise * noise, *LOOK.misfit))
    agreeing = detailed & ~where
    basis = agreeing if agreeing.any() else detailed
    gain = float((powers[0][basis].sum() + 1) / (powers[1][basis].sum() + 1)) ** 0.5

    clean, changes = noise <= LOOK.clean_noise, grown(where, 3) & inside
    replaced = replaced_ink(greys[0], greys[1] * gain, changes, detailed, clean, one_viewpoint)
    shadings = [shading(grey) for grey in pair.reduced(SHADING_SIDE).greys]
    whole, same, changed = map(shadings[0].blocks, (inside, basis, where))
    around = grown(changed, 1) & ~changed & whole if changed.any() else changed
    printed = shadings[0].printed & shadings[1].printed
    needs = (whole, LOOK.printed_share), (around, LOOK.printed_changes)
    in_print = all(blocks.any() and printed[blocks].mean() >= share for blocks, share in needs)
    added = powers[0][where].sum(), gain**2 * powers[1][where].sum()
    return Differences(
        where,
        np.count_nonzero(where) / np.count_nonzero(detailed),
        noise,
        replaced,
        max(min(each.over(same), each.over(whole)) for each in shadings),
        in_print,
        _is_on_paper(pair, basis),
        float((added[0] - added[1]) / (added[0] + added[1] + 1)),
    )


def _is_on_paper(pair: Overlay, agreeing: Bools) -> bool:
    spots = np.argwhere(agreeing[::2, ::2])[:, ::-1]
    page = hull_mask(spots, size_of(agreeing[::2, ::2]))
    greys = (grey[::2, ::2][page] for grey in pair.greys)
    return all(len(grey) and paper_share(grey) >= LOOK.paper_share for grey in greys)


def _equally_sharp(one: Floats, other: Floats, inside: Bools) -> tuple[Floats, Floats]:
    """Blurs the sharper until it is like the other, so that focus makes no difference."""
    step = 1 + inside.size // 300_000  # Strips from all over the picture are enough to tell.
    rows = np.flatnonzero(np.arange(len(inside)) // 48 % step == 0)
    mask = inside[rows] & (np.abs(rows % 48 - 24) < 16)[:, None]

    def sharpness(strips: Floats, extra: float = 0) -> float:
        fine, middle, coarse = (blur(strips, np.hypot(s, extra))[mask] for s in (0.6, 1.6, 3.0))
        return float(np.square(fine - middle).sum() / (np.square(middle - coarse).sum() + 1))

    strips = one[rows], other[rows]
    values = [sharpness(each) for each in strips]
    sharper, chosen = int(values[1] > values[0]), 0.0
    for extra in _EXTRA_BLURS:
        if sharpness(strips[sharper], extra) < 0.85 * min(values) or not mask.any():
            break
        chosen = extra
    return (one, blur(other, chosen)) if sharper else (blur(one, chosen), other)
