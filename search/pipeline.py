"""One search, from top to bottom: describe, filter, shortlist, verify, expand, re-rank, merge.

A still, a clip and no query at all take the same steps. A step that does not apply does nothing.
finding.py has those that take place within each index, on whichever machine holds it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from indexer.choices import DETAILS
from indexer.cores import Helpers
from indexer.errors import ImageError
from indexer.media.images import path_of
from indexer.media.parts import ImageSource
from search.filters.conditions import parse_conditions
from search.hits import merged
from search.options import SearchOptions, listed
from search.query import Describer
from search.references import source_of
from search.requests import HardQuery, Request
from search.rerank.likeness import expanded
from search.results import Hits
from search.shards import Prepared, Shards
from search.verify.second_look.stills import Stills
from search.verify.thorough.sights import Sight


@dataclass(frozen=True)
class Search:
    """Some options, applied to some shards, for any number of queries."""

    shards: Shards
    options: SearchOptions
    describer: Describer
    prepared: Sequence[Prepared]
    notes: Sequence[str]

    @classmethod
    def of(
        cls, shards: Shards, options: SearchOptions, describer: Describer, has_query: bool
    ) -> "Search":
        describe = partial(
            describer.describe, stored=shards.stored_vector, hash_pixels=shards.has_keys
        )
        like, unlike = (
            [describe(source_of(image, shards.all)) for image in listed(images)]
            for images in (options.like, options.unlike)
        )
        if options.text is not None:
            shards.require_text()
        where, prefer, avoid = map(parse_conditions, (options.where, options.prefer, options.avoid))
        request = Request(
            options.top,
            has_query,
            where,
            prefer,
            avoid,
            options.min_confidence,
            like,
            unlike,
            None if options.text is None else describer.text_tower.embed(options.text),
            shards.ranking_fields if options.rerank else (),
            options.group_by,
        )
        if not (has_query or request.conditions or like or unlike or options.text is not None):
            # A failed cv2.imread gives None, which must not list everything.
            raise ImageError("The query is None. Give an image, a condition, or words.")
        notes = shards.checked(request.conditions, options.min_confidence, options.group_by)
        return cls(shards, options, describer, [s.prepare(request) for s in shards.all], notes)

    def run(self, source: ImageSource | None, helpers: Helpers | None = None) -> Hits:
        """`helpers` are idle cores, over which the steps spread their work."""
        shards, options, each = self.shards, self.options, helpers.map if helpers else map

        # Describe.
        query, stills, hard = None, Stills(), None
        if source is not None:
            detail = max((shard.facts.detail for shard in shards.all), key=DETAILS.index)
            query = self.describer.describe(
                source,
                options.box,
                options.focus,
                helpers,
                stored=shards.stored_vector,
                page=options.page or 1,
                detail=detail,
                hash_pixels=shards.has_keys,
                at=options.at,
            )
        if query and options.thorough and query.motion is None:
            sight = Sight.of(stills.given(query), True, each)
            hard = HardQuery(self.describer.negative(query), sight)

        # Filter, shortlist and verify, in each shard.
        query, hard = (
            shards.portable(query),
            hard and hard._replace(negative=shards.portable(hard.negative)),
        )
        found = list(shards.each(lambda own: own.find(query, hard, stills, each), self.prepared))

        # Expand the query by the matches of all shards.
        vector = (
            expanded(query.vector, [m for own in found for m in own.matches]) if query else None
        )

        # Re-rank, in each shard.
        hits = list(shards.each(lambda own: own.hits(vector), found))

        # Merge.
        best = merged(hits, query.own_paths if query else (), options)
        kept = (hit for hit in best if hit.verdict == "match" or not options.matches)
        return Hits(kept, None if source is None else path_of(source), self.notes)
