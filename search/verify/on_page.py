"""Finds the indexed pictures that lie on a large query, through its tiles."""

import numpy as np

from indexer.arrays import Bools
from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files
from search.candidates.local import query_scores
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.closer import is_small, with_places_settled
from search.verify.evidence import Evidence
from search.verify.rounds import Verified, proven, verify_candidates
from search.verify.second_look.stills import Stills

_A_TILE = 40  # candidates, which is more pictures than a tile can show


def pictures_on_page(
    snapshot: Snapshot, query: Query, allowed: Bools, known: Verified, stills: Stills, each: Map
) -> Verified:
    """The matches among the files that the whole query has not proven, or only coarsely.

    Tiles are not compared with tiles: two pages that share a letterhead are not the same page.
    """
    if not query.tiles:
        return {}
    settled = [
        at for at, e in proven(known).items() if e.is_of_a_piece or not is_small(e.shares[0])
    ]
    wholes = snapshot.without_files(allowed & ~snapshot.tiles, settled)

    def search(tile: Query) -> Verified:
        scores = query_scores(snapshot, tile)
        positions = best_files(snapshot, scores.best, wholes, _A_TILE)
        facts = np.zeros(len(positions)), scores.term(positions), scores.deviations(positions)
        return verify_candidates(snapshot, tile, Candidates(positions, *facts), {}, _A_TILE, map)

    best: dict[int, Evidence] = {}
    for verified in each(search, query.tiles):
        for position, evidence in verified.items():
            if evidence and (position not in best or evidence.strength > best[position].strength):
                best[position] = evidence
    return proven(with_places_settled(snapshot, query, best, stills, each))
