"""Says whether a file can be deleted without loss. Doubt means that it cannot."""

import numpy as np

from indexer.access.names import store_of
from indexer.errors import ImageError
from indexer.media.parts import Picture
from search.duplicates.descent import Enlarged, came_first, enlarged, is_lossless
from search.duplicates.members import Member, Pair
from search.duplicates.options import DuplicateOptions
from search.verify.second_look.detail import detail_ratio, gain_from_size
from search.verify.second_look.sameness import Residue, residue, resized_like
from search.verify.thresholds import LOOK

_UNREAD = "it could not be compared with the kept file"


def spare(pair: Pair, options: DuplicateOptions) -> tuple[bool, str]:
    """Whether `pair.one` is spare if `pair.other` is kept, and why."""
    try:
        objection = _objection(pair, options)
    except ImageError:
        objection = _UNREAD
    if objection:
        return False, objection
    if pair.same_bytes:
        return True, "it has the same bytes as the kept file"
    if pair.relation == "identical":
        content = "streams" if pair.one.is_video else "pixels"
        return True, f"it has the same {content} as the kept file"
    return True, "the kept file shows the same, at no less detail"


def _objection(pair: Pair, options: DuplicateOptions) -> str | None:
    file, kept = pair.one, pair.other
    if not file.present:
        return "it is missing, or has changed since it was indexed"
    if pair.look is None or not kept.present:
        return _UNREAD
    if file.identity == kept.identity:
        return "it is the kept file itself, under another name"
    if not file.is_own_file:
        return "it is in an archive" if file.image.file.key is None else "it was put by key"
    if kept.image.file.key is not None:
        return "the index has only a copy of the kept image"
    if store_of(file.path) != store_of(kept.path):
        return "the kept file is in another store, and may be this very file"
    if options.protects(file.path):
        return "it is in the folder to keep"
    if pair.same_bytes:
        return None
    if pair.relation not in ("identical", "same-picture"):
        if file.traits.pages != kept.traits.pages:
            return "it and the kept file differ in their number of pages"
        return "it and the kept file differ by an edit"
    if kept.traits.is_rendered:
        return f"the kept file is {kept.traits.format}, which does not open as this very picture"
    if file.traits.holds_more:
        return "it may hold more than was compared, such as more bits, layers or a depth map"
    if not file.traits.records <= kept.traits.records:
        return "it has metadata that the kept file lacks"
    if pair.relation == "identical":
        return None
    if file.is_video:
        return "re-encoded videos are compared on some frames only, and not on their sound"
    if file.traits.pages > 1:
        return "its later pages or frames may have more detail"
    return _loss(file, kept, pair.look.residue)


def _loss(file: Member, kept: Member, left: Residue | None) -> str | None:
    """What the kept file lacks of the same picture, compared on each of the file's own pixels."""
    if file.picture.grid != file.size:
        return "it is too large to compare in full"
    like = resized_like(kept.pixels, file.pixels)
    if file.area > kept.area or left is None:
        left = residue(file.pixels, like)
    if left.spot > LOOK.same_spot or left.bulk > LOOK.spare_bulk:
        return "it differs from the kept file by more than compression surely explains"
    if file.area > kept.area:
        sharper = enlarged(kept, file) is not Enlarged.SURELY
    elif file.size == kept.size:
        sharper = detail_ratio(file.pixels, like) > LOOK.same_detail or not came_first(kept, file)
    else:
        # It may be the original of an enlargement, or better than a larger file that was ruined.
        is_crisper = detail_ratio(file.pixels, like) > LOOK.more_detail
        is_finer = is_crisper or (is_lossless(file) and not is_lossless(kept))
        ruined = is_finer and gain_from_size(file.pixels, kept.pixels).is_small
        sharper = ruined or enlarged(file, kept) is not Enlarged.NO
    if sharper:
        return "it may have detail that the kept file lacks"
    if not _opacity_is_kept(file.picture, kept.picture):
        return "it is transparent where the kept file is not"
    return None


def _opacity_is_kept(file: Picture, kept: Picture) -> bool:
    if file.opacity is None or kept.opacity is None:
        return file.opacity is None
    own, other = (np.dstack([opacity] * 3) for opacity in (file.opacity, kept.opacity))
    left = residue(own, resized_like(other, own))
    return left.spot <= LOOK.same_spot and left.bulk <= LOOK.spare_bulk
