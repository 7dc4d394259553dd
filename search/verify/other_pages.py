"""Follows a match through the rest of its document."""

import numpy as np

from indexer.arrays import Bools, ranks_within
from indexer.cores import Map
from indexer.media.parts import PartKind
from indexer.store.snapshot import Snapshot
from search.candidates.local import LocalScores
from search.query import Query
from search.verify.evidence import Evidence
from search.verify.rounds import Verified, follower, proven

_ROUND = 32  # parts
_MOST_PARTS = 2000  # for one query in one index, which takes a few seconds


def on_other_pages(
    snapshot: Snapshot,
    query: Query,
    local: LocalScores,
    allowed: Bools,
    known: Verified,
    each: Map,
) -> Verified:
    """Verifies a matched file's likeliest parts, for as long as they bring new pages.

    Their scores need not stand out: a letterhead on every page makes them all alike.
    """
    matches = [at for at in proven(known) if snapshot.kinds[at] == PartKind.PAGE]
    if not matches or not snapshot.has_parts:
        return {}
    found: dict[int, Evidence | None] = {}
    verify_all = follower(snapshot, query, known, each)
    pages = set(snapshot.wholes[matches].tolist())
    for id_ in dict.fromkeys(snapshot.ids[matches].tolist()):
        parts = np.flatnonzero(allowed & (snapshot.ids == id_))
        parts = np.setdiff1d(parts, list(known))
        parts = parts[np.argsort(-local.best[parts], kind="stable")]
        # Each page's best part comes before any page's second.
        parts = parts[np.argsort(ranks_within(snapshot.wholes[parts]), kind="stable")]
        while len(found) < _MOST_PARTS:
            parts = parts[~np.isin(snapshot.wholes[parts], list(pages))]
            batch, parts = parts[:_ROUND].tolist(), parts[_ROUND:]
            found |= (new := verify_all(batch))
            if not (more := list(proven(new))):
                break
            pages.update(snapshot.wholes[more].tolist())
    return found
