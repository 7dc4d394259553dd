"""Fills the columns, for the images that do not have their values yet."""

from collections.abc import Iterable, Iterator

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Arrays, Ints
from indexer.features.embeddings.siglip import ImageTower
from indexer.ingest.jobs import text_vector
from indexer.ingest.rereading import input_reader
from indexer.ingest.run import Run, in_batches
from indexer.labels.inputs import InputReader
from indexer.labels.prediction import needed_inputs, predict
from indexer.progress import counting
from indexer.store.columns import PREDICTIONS, TEXT_VECTORS, text_row
from indexer.store.predictors import Predictors
from indexer.store.snapshot import Snapshot
from indexer.store.writer import Writer

_CHUNK_ROWS = 100_000
_MOST_SMALL_CHUNKS = 6
_TEXT_SIDE = 448


def fill_columns(run: Run, model_dir: StrPath | None) -> list[str]:
    """Commit as it goes. Returns notes for the user."""
    writer, notes = run.writer, []

    def fill(missing: Ints, chunks: Iterable[int], what: str) -> None:
        left = len(missing)
        for rows in chunks:
            writer.commit()
            left -= rows
        if left:
            wait = f"wait for their {what} until indexed again"
            notes.append(f"{left:,} images are offline or changed, and {wait}.")

    with input_reader(run) as reader:
        snapshot = reader.snapshot
        if snapshot.predictors.by_field and len(missing := _lacking(snapshot, PREDICTIONS)):
            chunks = add_predictions(writer, snapshot.predictors, reader, missing)
            fill(missing, chunks, "predicted labels")
        if snapshot.has_text and len(missing := _lacking(snapshot, TEXT_VECTORS)):
            ImageTower(model_dir).load()  # Fetched here, once, so that the workers find it cached.
            chunks = _add_rows(writer, snapshot, TEXT_VECTORS, _text_rows(reader, missing))
            fill(missing, chunks, "text search")
        for column in {chunk.column for chunk in writer.catalog.chunks()}:
            _merge_chunks(writer, snapshot, column)
    return notes


def add_predictions(
    writer: Writer, predictors: Predictors, reader: InputReader, positions: Ints
) -> Iterator[int]:
    """Store predictions without committing, and yield the number of rows of each chunk."""

    def rows() -> Iterator[tuple[Ints, Arrays]]:
        needs, vocabulary = needed_inputs(predictors), predictors.dense_vocabulary
        for batch, inputs in reader.batches(positions, needs, vocabulary, "Labelling"):
            ids = reader.snapshot.ids[batch].tolist()
            given = writer.catalog.labels.of_images(ids)
            guesses = predict(predictors, inputs, [given.get(id_, {}) for id_ in ids])
            yield batch, {k: v for name, g in guesses.items() for k, v in g.named(name).items()}

    return _add_rows(writer, reader.snapshot, PREDICTIONS, rows())


def _lacking(snapshot: Snapshot, column: str) -> Ints:
    live = np.flatnonzero(snapshot.leads)
    return live[~snapshot.column(column).has(live)]


def _text_rows(reader: InputReader, positions: Ints) -> Iterator[tuple[Ints, Arrays]]:
    read = reader.reread(positions, text_vector, _TEXT_SIDE)
    for at, vector in counting(read, reader.progress, "Preparing text search", len(positions)):
        yield np.array([at]), text_row(vector)


def _add_rows(
    writer: Writer, snapshot: Snapshot, column: str, rows: Iterable[tuple[Ints, Arrays]]
) -> Iterator[int]:
    for batch in in_batches(([each] for each in rows), _CHUNK_ROWS, lambda each: len(each[0])):
        yield writer.add_chunk(snapshot, column, batch)


def _merge_chunks(writer: Writer, snapshot: Snapshot, column: str) -> None:
    """Once small chunks pile up, join the smallest."""
    chunks = (chunk for chunk in writer.catalog.chunks() if chunk.column == column)
    small = sorted((c for c in chunks if c.rows < _CHUNK_ROWS), key=lambda chunk: chunk.rows)
    while len(small) > _MOST_SMALL_CHUNKS:
        group, small = small[:_MOST_SMALL_CHUNKS], small[_MOST_SMALL_CHUNKS:]
        writer.merge_chunks(snapshot, group)
        writer.commit()
