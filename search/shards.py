"""Applies a search's options to each index, once for all the queries of a call."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from indexer.arrays import Bools
from indexer.errors import ImageError
from indexer.store.snapshot import Snapshot
from search.filters.conditions import parse_conditions
from search.filters.selection import Selection
from search.filters.where import select
from search.options import SearchOptions, listed
from search.query import Describer
from search.rerank.boosts import Boosts, preference_term
from search.rerank.feedback import gather_feedback
from search.rerank.labels import ranking_fields
from search.rerank.words import embed_words, text_term


class Shard(NamedTuple):
    snapshot: Snapshot
    allowed: Bools  # the positions that pass the filters
    boosts: Boosts
    fields: Sequence[str]  # whose labels re-rank


def prepare_shards(
    snapshots: Sequence[Snapshot], options: SearchOptions, describer: Describer, has_query: bool
) -> list[Shard]:
    selections = [
        select(snapshots, parse_conditions(conditions), options.min_confidence)
        for conditions in (options.where, options.prefer, options.avoid)
    ]
    describe = partial(describer.describe, indexes=snapshots)
    like, unlike = ([*map(describe, listed(i))] for i in (options.like, options.unlike))
    text = options.text
    words = None if text is None else embed_words(snapshots, describer.text_tower, text)
    shards, fields = [], ranking_fields(snapshots) if options.rerank else []
    for snapshot, where, prefer, avoid in zip(snapshots, *selections, strict=True):
        met = reduce(Selection.__and__, where) if where else None
        allowed, terms, feedback = snapshot.live & met.passes if met else snapshot.live, {}, None
        if like or unlike:
            feedback = gather_feedback(snapshot, like, unlike, fields)
            allowed = snapshot.without_files(allowed, feedback.unwanted)
        if prefer or avoid:
            terms["preference"] = preference_term(prefer, avoid)
        if words is not None:
            terms["text"] = text_term(snapshot, words, allowed)
        if not (has_query or terms or feedback):
            if met is None:  # A failed cv2.imread gives None, which must not list everything.
                raise ImageError("The query is None. Give an image, a condition, or words.")
            terms["preference"] = met.degree  # Those that most surely meet the filters come first.
        shards.append(Shard(snapshot, allowed, Boosts(snapshot, terms, feedback), fields))
    return shards
