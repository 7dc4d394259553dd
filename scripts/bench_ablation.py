"""What each part of the engine adds, beside three other methods, in one run."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
from harness import parser, print_table
from perceptual_hash import hash_distances, perceptual_hash

import lookalike
from indexer.arrays import unit
from indexer.cores import single_threaded
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.train.projections import random_rotation
from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from search.candidates.embedding import cosines
from search.candidates.local import query_scores
from search.evaluation import DEPTH, Truth, average_precision, read_truth
from search.options import SearchOptions
from search.pipeline import Search
from search.query import Describer, Query
from search.shards import Shards

SETS = {"objects": ["queries"], "landmarks": ["queries"], "photos": ["covers", "copies"]}


def bag_of_words(snapshot: Snapshot, query: Query) -> np.ndarray:
    """The same postings and idf, with the signatures ignored."""
    encoder, scores = snapshot.encoder, []
    for local in query.both_ways:
        signatures = encoder.signatures(local)
        votes, at_any_distance = np.zeros(len(snapshot.live), "f4"), np.ones(129, "f4")
        for segment, span in snapshot.spans:
            segment.add_votes(
                signatures, encoder.idf[signatures.words] ** 2, at_any_distance, votes[span]
            )
            votes[span] /= segment.norms.clip(1e-9)
        scores.append(votes)
    return np.max(scores, axis=0)


def rankings(snapshot: Snapshot, truths: list[Truth]) -> Iterator[dict[str, list[str]]]:
    everything = np.arange(len(snapshot.live))
    paths, describer = snapshot.paths(everything), Describer(snapshot.settings, None)
    search = Search.of(Shards.of([snapshot]), SearchOptions(DEPTH), describer, has_query=True)
    flat = faiss.IndexFlatIP(len(snapshot.encoder.vector_hash.projection))
    flat.add(unit(snapshot.vectors(everything)))
    hashes = list(map(perceptual_hash, paths))

    def one(truth: Truth) -> dict[str, list[str]]:
        query = describer.describe(truth.query)
        local = query_scores(snapshot, query)
        fused = local.term(everything) + cosines(snapshot, query.vector, everything)
        orders = {
            "Perceptual hash": np.argsort(
                hash_distances([perceptual_hash(truth.query)], hashes)[0]
            ),
            "DINOv2 in flat FAISS": flat.search(unit(query.vector[None]), DEPTH)[1][0],
            "Bag of words": np.argsort(-bag_of_words(snapshot, query)),
            "+ signatures": np.argsort(-local.best),
            "+ embedding": np.argsort(-fused),
        }
        hits = search.run(truth.query)
        ranked = {name: [paths[n] for n in order[:DEPTH]] for name, order in orders.items()}
        return ranked | {"+ verification and expansion": [hit.path for hit in hits]}

    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(one, truths)


def hash_recalls(snapshot: Snapshot) -> dict[str, float]:
    """How many of the true 10 nearest embeddings are among the 30 nearest codes."""
    vectors, learned = snapshot.vectors(np.arange(len(snapshot.live))), snapshot.encoder.vector_hash
    projection = random_rotation(vectors.shape[1])[:, : learned.bits].astype(np.float32)
    blind = ProjectionHash(projection, vectors.mean(axis=0).astype(np.float32) @ projection)
    true = np.argsort(-unit(vectors) @ unit(vectors).T)[:, 1:11]
    recalls = {}
    for name, hasher in (("ITQ", learned), ("Random projections", blind)):
        codes = hasher.encode(vectors)
        found = faiss.knn_hamming(codes, codes, 31)[1]
        recalls[f"{name}: recall of the 10 nearest in 30"] = 100 * np.mean(
            list(map(np.isin, true, found))
        )
    return recalls


def assignment(snapshot: Snapshot, truths: list[Truth]) -> dict[str, float]:
    vocabulary = snapshot.encoder.vocabulary
    describer = Describer(replace(snapshot.settings, model="none"), None)
    found = [describer.describe(t.query).local.descriptors for t in truths[:10]]
    descriptors, flat = np.concatenate(found), faiss.IndexFlatL2(128)
    flat.add(vocabulary.words.astype(np.float32))
    faiss.omp_set_num_threads(1)
    vocabulary.assign(descriptors[:1])
    began = time.perf_counter()
    by_tree = vocabulary.assign(descriptors)
    between = time.perf_counter()
    exact = flat.search(descriptors.astype(np.float32), 1)[1]
    return {
        "Words": len(vocabulary),
        "Flat assignment, µs a feature": 1e6 * (time.perf_counter() - between) / len(exact),
        "Tree assignment, µs a feature": 1e6 * (between - began) / len(exact),
        "Tree gives the nearest word, %": 100 * float((by_tree == exact).mean()),
    }


def mean_precision(ranked: list[list[str]], truths: list[Truth]) -> float:
    return 100 * float(np.mean(list(map(average_precision, ranked, truths))))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    arguments.add_argument(
        "--colmap",
        nargs="*",
        choices=SETS,
        default=list(SETS),
        help="the sets to run it on; it is slow",
    )
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    options = arguments.parse_args()
    data, table = options.data.resolve(), defaultdict(dict)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            files = SETS[name]
            index = (options.keep or Path(scratch)) / f"{name}-dinov2-small"
            lookalike.build(data / name / "images", index)
            columns = {
                name if f == "queries" else f: read_truth(data / name / f"{f}.jsonl") for f in files
            }
            with closing(Snapshot.open(IndexFolder(index))) as snapshot, single_threaded():
                for column, truths in columns.items():
                    ranked = list(rankings(snapshot, truths))
                    for method in ranked[0]:
                        table[method][column] = mean_precision([r[method] for r in ranked], truths)
                    for title, value in (
                        hash_recalls(snapshot) | assignment(snapshot, truths)
                    ).items():
                        table[title][column] = value
            if name in options.colmap:
                from colmap_baseline import rank_all

                queries = [truth.query for truths in columns.values() for truth in truths]
                found = rank_all(data / name, queries, Path(scratch, f"{name}.db"))
                for column, truths in columns.items():
                    table["COLMAP"][column] = mean_precision(
                        [found[t.query] for t in truths], truths
                    )
    names = list(table["Bag of words"])
    print_table(["", *names], ([title, *map(row.get, names)] for title, row in table.items()))


if __name__ == "__main__":
    main()
