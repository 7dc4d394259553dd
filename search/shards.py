"""One index at one commit, and several that are searched as one."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from indexer.access.files import FileSource
from indexer.arrays import SignedBytes
from indexer.cores import Map
from indexer.errors import InputError
from indexer.media.previews import Preview
from indexer.settings import FeatureSettings
from indexer.store.damage import suspecting_damage
from indexer.store.snapshot import Snapshot
from indexer.store.status import Status, read_status
from indexer.values import fold, suggestion
from search.filters.conditions import Condition
from search.filters.facets import count_facets, in_path_order
from search.filters.where import Remark, remarks_on
from search.finding import Scope
from search.hits import Ranked, make_hits
from search.query import Query
from search.references import ImageRef, shards_to_ask
from search.requests import HardQuery, Request
from search.rerank.labels import MainClaim, claims_to_be_main
from search.rerank.likeness import Match
from search.results import Hit, Hits, Page
from search.thumbnails import Wanted, preview_of
from search.verify.second_look.stills import Stills

Facets = dict[str, dict[str, int]]
MaybeQuery = TypeVar("MaybeQuery", bound=Query | None)

_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class ShardFacts:
    path: str
    settings: FeatureSettings
    detail: str
    count: int
    has_text: bool
    has_keys: bool
    fields: list[str]
    predicted: dict[str, MainClaim]


class Found(Protocol):
    @property
    def matches(self) -> list[Match]: ...

    def hits(self, vector: SignedBytes | None) -> list[Hit]: ...


class Prepared(Protocol):
    def find(
        self, query: Query | None, hard: HardQuery | None, stills: Stills, each: Map
    ) -> Found: ...


class Shard(Protocol):
    """LocalShard says what each of these does."""

    @property
    def facts(self) -> ShardFacts: ...

    def prepare(self, request: Request) -> Prepared: ...

    def remarks(self, conditions: Sequence[Condition], least: float) -> dict[Condition, Remark]: ...

    def stored_vector(self, digest: bytes) -> SignedBytes | None: ...

    def file(self, name: int | str) -> str | FileSource | None: ...

    def image(self, name: int | str) -> Hit | None: ...

    def preview(self, name: int | str, wanted: Wanted) -> Preview | None: ...

    def browse(self, offset: int, limit: int, where: Sequence[Condition], least: float) -> Page: ...

    def facets(self, where: Sequence[Condition], least: float) -> Facets: ...

    def status(self) -> Status: ...


@dataclass(frozen=True)
class LocalShard:
    """`least` is the confidence that a condition asks of a guess."""

    snapshot: Snapshot

    @cached_property
    def facts(self) -> ShardFacts:
        own = self.snapshot
        return ShardFacts(
            str(own.folder.path),
            own.settings,
            own.detail,
            own.count,
            own.has_text,
            bool(own.packs),
            [field.name for field in own.fields],
            claims_to_be_main(own),
        )

    def prepare(self, request: Request) -> Scope:
        return Scope.of(self.snapshot, request)

    def remarks(self, conditions: Sequence[Condition], least: float) -> dict[Condition, Remark]:
        return remarks_on(self.snapshot, conditions, least)

    def stored_vector(self, digest: bytes) -> SignedBytes | None:
        """The embedding of a file with these bytes."""
        twins = self.snapshot.positions_with_digest(digest)
        return np.asarray(self.snapshot.vectors(np.array([min(twins)]))[0]) if twins else None

    def file(self, name: int | str) -> str | FileSource | None:
        """What the image with that id, path or key is read from."""
        image = self.image(name)
        return image.file if image else None

    def image(self, name: int | str) -> Hit | None:
        position = self._position(name)
        return make_hits(self.snapshot, [Ranked(position)])[0] if position >= 0 else None

    def preview(self, name: int | str, wanted: Wanted) -> Preview | None:
        position = self._position(name)
        return preview_of(self.snapshot, position, wanted) if position >= 0 else None

    def browse(self, offset: int, limit: int, where: Sequence[Condition], least: float) -> Page:
        positions = in_path_order(self.snapshot, where, least)
        shown = positions[offset : offset + limit].tolist()
        return Page(len(positions), Hits(make_hits(self.snapshot, list(map(Ranked, shown)), where)))

    def facets(self, where: Sequence[Condition], least: float) -> Facets:
        return count_facets(self.snapshot, where, least)

    def status(self) -> Status:
        return read_status(self.snapshot.folder)

    def _position(self, name: int | str) -> int:
        if isinstance(name, str):
            with self.snapshot.catalog() as catalog:
                known = catalog.image_named(name)
            name = known.id if known else 0
        return int(self.snapshot.positions_of([name if 0 < name <= _LARGEST_ID else 0])[0])


class Shards:
    def __init__(self, shards: Sequence[Shard], each: Map = map) -> None:
        """`each` asks them all, one after another or side by side."""
        self.all, self.each = shards, each
        if len({(s.facts.settings.model, s.facts.settings.extractor) for s in shards}) > 1:
            kinds = ", ".join(
                f"{facts.path} has {facts.settings.model} and {facts.settings.extractor}"
                for facts in (shard.facts for shard in shards)
            )
            raise InputError(
                f"Indexes with different models cannot be searched as one ({kinds}). "
                "Open each by itself."
            )
        self.settings = max((s.facts.settings for s in shards), key=lambda s: s.model_side)
        self.count = sum(shard.facts.count for shard in shards)
        self.has_keys = any(shard.facts.has_keys for shard in shards)

    @classmethod
    def of(cls, snapshots: Sequence[Snapshot]) -> "Shards":
        return cls(list(map(LocalShard, snapshots)))

    @property
    def snapshots(self) -> list[Snapshot]:
        """Of those that are open in this process."""
        return [shard.snapshot for shard in self.all if isinstance(shard, LocalShard)]

    @property
    def ranking_fields(self) -> list[str]:
        """Those that all predict, or else the hits of some shards would gain on the others."""
        first, *others = (shard.facts.predicted for shard in self.all)
        shared = [name for name in first if all(name in other for other in others)]
        return sorted(shared, key=first.__getitem__, reverse=True)

    def suspecting_damage(self) -> AbstractContextManager[None]:
        return suspecting_damage(*(snapshot.folder for snapshot in self.snapshots))

    def portable(self, query: MaybeQuery) -> MaybeQuery:
        """As all the shards can take it."""
        is_local = len(self.snapshots) == len(self.all)
        return query if is_local or query is None else query.detached()  # type: ignore[return-value]

    def require_text(self) -> None:
        if lacking := [shard.facts.path for shard in self.all if not shard.facts.has_text]:
            raise InputError(
                f"The index at {lacking[0]} cannot be searched by words yet. Add that with "
                "'lookalike index --text', which fetches an 812 MB model and reads every image."
            )

    def checked(
        self, conditions: Sequence[Condition], least: float, group_by: str | None = None
    ) -> list[str]:
        """A field need only be known to one. Returns notes on the values that none has."""
        fields = [name for shard in self.all for name in shard.facts.fields]
        if group_by is not None and self.count and fold(group_by) not in map(fold, fields):
            hint = suggestion(group_by, fields) or " Add labels with 'lookalike learn'."
            raise InputError(f"There is no field {group_by!r} to group by.{hint}")
        if not conditions or not self.count:
            return []
        found, notes = list(self.each(lambda shard: shard.remarks(conditions, least), self.all)), []
        for condition in dict.fromkeys(conditions):
            if all(condition in own for own in found):
                remark = min(own[condition] for own in found)
                if remark.is_error:
                    raise InputError(remark.text)
                notes.append(remark.text)
        return notes

    def stored_vector(self, digest: bytes) -> SignedBytes | None:
        side = self.settings.model_side
        alike = [shard for shard in self.all if shard.facts.settings.model_side == side]
        found = self.each(lambda shard: shard.stored_vector(digest), alike)
        return next((vector for vector in found if vector is not None), None)

    def image(self, ref: ImageRef) -> Hit | None:
        for shard in shards_to_ask(ref, self.all):
            if found := shard.image(ref.name):
                return replace(found, shard=self.all.index(shard))
        return None

    def preview(self, ref: ImageRef, wanted: Wanted) -> Preview | None:
        found = (shard.preview(ref.name, wanted) for shard in shards_to_ask(ref, self.all))
        return next(filter(None, found), None)

    def browse(self, offset: int, limit: int, where: Sequence[Condition], least: float) -> Page:
        """One shard after another."""
        total, images = 0, Hits(notes=self.checked(where, least))
        for number, shard in enumerate(self.all):
            page = shard.browse(max(offset - total, 0), limit - len(images), where, least)
            images += (replace(image, shard=number) for image in page.images)
            total += page.total
        return Page(total, images)

    def facets(self, where: Sequence[Condition], least: float) -> Facets:
        self.checked(where, least)
        found = list(self.each(lambda shard: shard.facets(where, least), self.all))
        totals: dict[str, Counter[str]] = {}
        for name, counts in (pair for facets in found for pair in facets.items()):
            totals.setdefault(name, Counter()).update(counts)
        return {name: dict(counts.most_common()) for name, counts in totals.items()}
