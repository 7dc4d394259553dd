"""An encoder's file."""

import numpy as np

from indexer.encoding.encoder import Encoder
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.vocabulary import Vocabulary
from indexer.store.array_file import read_file, write_file
from indexer.store.files import IndexFolder, StoredFile

_HASHES = ("residual_hash", "keypoint_hash", "vector_hash")


def write_encoder(folder: IndexFolder, encoder: Encoder) -> StoredFile:
    tree = encoder.vocabulary
    arrays: dict[str, np.ndarray] = {"cells": tree.cells, "words": tree.words}
    arrays |= {"cell_of_word": tree.cell_of_word, "idf": encoder.idf}
    hashes = encoder.residual_hash, encoder.keypoint_hash, encoder.vector_hash
    for name, each in zip(_HASHES, hashes, strict=True):
        arrays |= {f"{name}.projection": each.projection, f"{name}.thresholds": each.thresholds}
    return write_file(folder, "model", arrays)


def read_encoder(folder: IndexFolder, file: StoredFile) -> Encoder:
    arrays = read_file(folder, file, "encoder")
    vocabulary = Vocabulary(arrays["cells"], arrays["words"], arrays["cell_of_word"])
    hashes = (ProjectionHash(arrays[f"{n}.projection"], arrays[f"{n}.thresholds"]) for n in _HASHES)
    return Encoder(vocabulary, arrays["idf"], *hashes)
