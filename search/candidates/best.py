"""Scores every image by its local features, and finds the nearest by embedding."""

from collections.abc import Callable
from functools import partial

import faiss
import numpy as np

from indexer.arrays import Bools, Doubles, Ints, SignedBytes
from indexer.encoding.signatures import Signatures
from indexer.features.extractors.sift import LocalFeatures
from indexer.store.snapshot import Snapshot

ASSIGNMENTS = 3  # words for each query feature
RADIUS_DEVIATIONS = 2.1  # below the distance of two random signatures: 52 bits of 128
SELECTIVITY = 3
# An image with a handful of features would otherwise score high on one chance hit.
NORM_FLOOR_WORDS = 50

_BACKGROUND = (20, 200)
_REFINED = 1000
_SAMPLE_STRIDE = 32
_FRAMES_A_FILE = 24
_LOCAL_WEIGHT = 0.06


def local_scores(snapshot: Snapshot, local: LocalFeatures) -> Doubles:
    """The ASMK* similarity of the features to every position, dead ones included."""
    return signature_scores(snapshot, snapshot.model.signatures(local, ASSIGNMENTS))


def signature_scores(snapshot: Snapshot, signatures: Signatures) -> Doubles:
    model = snapshot.model
    if not len(signatures.words) or not snapshot.segments:
        return np.zeros(len(snapshot.live))
    weights = model.idf[signatures.words].astype(np.float64) ** 2 / model.norm(signatures.words)
    floor = float(model.idf.mean()) * NORM_FLOOR_WORDS**0.5
    bits = model.residual_hash.bits
    radius = round((bits - RADIUS_DEVIATIONS * bits**0.5) / 2)
    kernel = (1 - 2 * np.arange(radius + 1) / bits) ** SELECTIVITY
    scores = []
    for segment in snapshot.segments:
        found = segment.neighbours(signatures, radius)
        votes = np.repeat(weights, found.counts) * kernel[found.distances]
        scores.append(
            np.bincount(found.rows, votes, len(segment)) / np.maximum(segment.norms, floor)
        )
    return np.concatenate(scores)


def background(snapshot: Snapshot, scores: Doubles) -> tuple[float, float]:
    """The mean and deviation of what unrelated images score, for this query.

    They come from ranks 20 to 200, or from the lower half of a small index, whatever the filters.
    """
    ranked = scores[best_allowed(scores, snapshot.leads, snapshot.keys, _BACKGROUND[1])]
    others = ranked[min(_BACKGROUND[0], len(ranked) // 2) :] if len(ranked) > 1 else np.zeros(1)
    # A few images say little about the spread, so it is not trusted to be small.
    least = float(others.mean()) / len(others) ** 0.5 / 2
    return float(others.mean()), max(float(others.std()), least, 1e-5)


def local_term(deviations: Doubles) -> Doubles:
    """What local features add to a score. Below the background they only break ties."""
    above, below = np.maximum(deviations, 0), np.minimum(deviations, 0)
    term: Doubles = _LOCAL_WEIGHT * (np.log1p(above) + below / (100 - below))
    return term


def best(scores: "np.ndarray", positions: Ints, keys: Ints, count: int) -> Ints:
    """Indices of the highest scores, in order. Ties go by the `keys` of their positions."""
    chosen = np.arange(len(scores))
    if count < len(scores):
        last = np.partition(scores, len(scores) - count)[len(scores) - count]
        above, tied = np.flatnonzero(scores > last), np.flatnonzero(scores == last)
        room = count - len(above)
        tied = tied[np.argpartition(keys[positions[tied]], room - 1)[:room]]
        chosen = np.concatenate([above, tied])
    return chosen[np.lexsort((keys[positions[chosen]], -scores[chosen]))]


def best_allowed(scores: "np.ndarray", allowed: Bools, keys: Ints, count: int) -> Ints:
    """The allowed positions with the highest scores, in order. Every position has a score."""
    # The last of a sample's best is a floor for the last of the true best, and rules out most.
    sample = scores[::_SAMPLE_STRIDE][allowed[::_SAMPLE_STRIDE]]
    if len(sample) > count:
        allowed = allowed & (scores >= np.partition(sample, -count)[-count])
    positions = np.flatnonzero(allowed)
    return positions[best(scores[positions], positions, keys, count)]


def best_files(snapshot: Snapshot, ranked: Callable[[int], Ints], count: int) -> Ints:
    """The best frames of the best `count` files. `ranked` gives so many best positions."""
    if not snapshot.has_frames:
        return ranked(count)
    wanted = count
    while (
        len(np.unique(snapshot.ids[positions := ranked(wanted)])) < count
        and len(positions) == wanted
    ):
        wanted *= 4
    ids = snapshot.ids[positions]
    order = np.argsort(ids, kind="stable")
    firsts = np.searchsorted(ids[order], ids[order])
    last_file = np.sort(order[np.unique(firsts)])[:count].max(initial=0)
    kept = (np.arange(len(ids)) - firsts < _FRAMES_A_FILE) & (order[firsts] <= last_file)
    return np.asarray(positions[np.sort(order[kept])])


def nearest_by_code(snapshot: Snapshot, vector: SignedBytes, allowed: Bools, count: int) -> Ints:
    """A Hamming scan for enough positions to hold the `count` nearest by cosine."""
    wanted = max(_REFINED, 4 * count)
    if np.count_nonzero(allowed) <= wanted:
        return np.flatnonzero(allowed)
    code = ~snapshot.model.vector_code(vector)  # The distance from this is the likeness to it.
    likeness = np.empty(len(allowed), np.int32)
    start = 0
    for segment in snapshot.segments:
        out = likeness[start : start + len(segment)]
        pointers = faiss.swig_ptr(code), faiss.swig_ptr(segment.vector_codes)
        faiss.hammings(*pointers, 1, len(segment), len(code), faiss.swig_ptr(out))
        start += len(segment)
    return best_files(snapshot, partial(best_allowed, likeness, allowed, snapshot.keys), wanted)


def cosines(snapshot: Snapshot, vector: SignedBytes, positions: Ints) -> Doubles:
    """All zeros with no model. Sums of int8 products are exact in float32."""
    vectors, query = snapshot.vectors(positions).astype(np.float32), vector.astype(np.float32)
    lengths = np.einsum("ij,ij->i", vectors, vectors).astype(np.float64) * float(query @ query)
    result: Doubles = (vectors @ query) / np.sqrt(np.maximum(lengths, 1))
    return result
