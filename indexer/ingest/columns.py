"""Fills the columns, for the images that do not have their values yet."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from indexer.arrays import Bytes, Ints, SignedBytes
from indexer.features.embeddings.pretrained import ModelDir
from indexer.features.embeddings.siglip import load_image_tower
from indexer.ingest.adding import COMMIT_SECONDS
from indexer.labels.inputs import MaterialSource
from indexer.labels.prediction import Labeller
from indexer.progress import Progress
from indexer.store.columns import PREDICTIONS, TEXT_VECTORS, ChunkRecord, read_chunk, write_chunk
from indexer.store.labels import LabelStore
from indexer.store.snapshot import Snapshot
from indexer.store.writer import Writer

Values = Mapping[str, "np.ndarray"]

_CHUNK_ROWS = 100_000
_MOST_SMALL_CHUNKS = 6
_TEXT_SIDE = 448

_image_tower = cache(load_image_tower)


def fill_columns(writer: Writer, source: MaterialSource, model_dir: ModelDir) -> list[str]:
    """Commit as it goes. Returns notes for the user."""
    snapshot, notes = source.snapshot, []
    if snapshot.labeller and len(missing := lacking(snapshot, PREDICTIONS)):
        done = _committing(writer, predict(writer, snapshot.labeller, source, missing))
        notes += _left_out(len(missing) - done, "predicted labels")
    if snapshot.has_text and len(missing := lacking(snapshot, TEXT_VECTORS)):
        load_image_tower(model_dir)  # Fetched here, once, so that the workers find it cached.
        vectors = _text_vectors(source, missing)
        done = _committing(writer, store_rows(writer, snapshot, TEXT_VECTORS, vectors))
        notes += _left_out(len(missing) - done, "text search")
    for column in {chunk.column for chunk in writer.catalog.chunks()}:
        merge_chunks(writer, snapshot, column)
    return notes


def lacking(snapshot: Snapshot, column: str) -> Ints:
    live = np.flatnonzero(snapshot.leads)
    return live[~snapshot.column(column).has(live)]


def predict(
    writer: Writer, labeller: Labeller, source: MaterialSource, positions: Ints
) -> Iterator[int]:
    """Store predictions without committing, and yield the number of rows of each chunk."""
    store, snapshot = LabelStore(writer.catalog.connection), source.snapshot

    def rows() -> Iterator[tuple[Ints, Values]]:
        vocabulary = labeller.dense_vocabulary
        for batch, materials in source.batches(positions, labeller.needs, vocabulary, "Labelling"):
            ids = snapshot.ids[batch].tolist()
            given = store.of_images(ids)
            guesses = labeller.guess(materials, [given.get(id_, {}) for id_ in ids])
            yield batch, {k: v for name, g in guesses.items() for k, v in g.named(name).items()}

    return store_rows(writer, snapshot, PREDICTIONS, rows())


def store_rows(
    writer: Writer, snapshot: Snapshot, column: str, batches: Iterable[tuple[Ints, Values]]
) -> Iterator[int]:
    """Gather batches into chunks that are small and frequent enough to lose."""
    waiting: list[Values] = []
    count, due = 0, time.monotonic() + COMMIT_SECONDS
    for positions, values in batches:
        waiting.append({"ids": snapshot.ids[positions], "keys": snapshot.keys[positions], **values})
        count += len(positions)
        if count >= _CHUNK_ROWS or time.monotonic() >= due:
            yield _add_chunk(writer, column, waiting)
            waiting, count, due = [], 0, time.monotonic() + COMMIT_SECONDS
    if waiting:
        yield _add_chunk(writer, column, waiting)


def merge_chunks(writer: Writer, snapshot: Snapshot, column: str) -> None:
    """Once small chunks pile up, join the smallest, less the rows of images that are gone."""
    chunks = (chunk for chunk in writer.catalog.chunks() if chunk.column == column)
    small = sorted((c for c in chunks if c.rows < _CHUNK_ROWS), key=lambda chunk: chunk.rows)
    while len(small) > _MOST_SMALL_CHUNKS:
        group, small = small[:_MOST_SMALL_CHUNKS], small[_MOST_SMALL_CHUNKS:]
        parts, taken = [], np.zeros(len(snapshot.live), bool)
        for record in group:
            chunk = read_chunk(writer.folder, record.file, thorough=True)
            positions = snapshot.positions_of(chunk["ids"])
            kept = (
                (positions >= 0) & (snapshot.keys[positions] == chunk["keys"]) & ~taken[positions]
            )
            taken[positions[kept]] = True
            parts.append({name: array[kept] for name, array in chunk.items()})
        writer.catalog.drop_chunks(group)
        if taken.any():
            _add_chunk(writer, column, parts)
        writer.commit()


def _add_chunk(writer: Writer, column: str, parts: Sequence[Values]) -> int:
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    rows = len(arrays["ids"])
    writer.catalog.add_chunk(ChunkRecord(column, rows, write_chunk(writer.folder, arrays)))
    return rows


def _committing(writer: Writer, chunks: Iterable[int]) -> int:
    total = 0
    for rows in chunks:
        writer.commit()
        total += rows
    return total


def _left_out(count: int, what: str) -> list[str]:
    note = (
        f"{count:,} images are offline or changed, and wait for their {what} until indexed again."
    )
    return [note] if count else []


def _text_vector(pixels: Bytes) -> SignedBytes:
    return _image_tower().embed(pixels)


def _text_vectors(source: MaterialSource, positions: Ints) -> Iterator[tuple[Ints, Values]]:
    stage = "Preparing text search"
    for done, (position, vector) in enumerate(source.reread(positions, _text_vector, _TEXT_SIDE)):
        source.progress(Progress(stage, done + 1, len(positions)))
        length = np.linalg.norm(vector.astype(np.float32))
        yield np.array([position]), {"vectors": vector[None], "lengths": np.array([length])}
