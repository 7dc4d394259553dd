"""Converts a data file of an earlier format, in memory, whenever it is read.

That goes on until a merge or new training replaces the file. A conversion spells out every name,
so that later changes to the code cannot alter it.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from indexer.arrays import Arrays
from indexer.store.files import FORMAT_VERSION

Role = Literal["encoder", "segment", "chunk", "predictors", "detector"]


def upgrade_arrays(arrays: Arrays, role: Role, version: int) -> Arrays:
    for old in range(version, FORMAT_VERSION):
        arrays = _CONVERSIONS[old].get(role, dict)(arrays)
    return arrays


def _chunk_from_1(old: Arrays) -> Arrays:
    kept = (name for name in old if not name.startswith("given/"))
    return {"digests" if name == "keys" else name: old[name] for name in kept}


def _segment_from_1(old: Arrays) -> Arrays:
    """A time of NaN marked a still, and every row showed all of its still or frame."""
    new = dict(_chunk_from_1(old))
    times, sizes = new.pop("times"), new.pop("sizes")
    new["poses"] = new.pop("frames")
    return new | {
        "kinds": (~np.isnan(times)).astype(np.uint8),
        "pages_or_times": np.nan_to_num(times),
        "sizes": sizes[:, :2],
        "boxes": np.pad(sizes[:, :2], [(0, 0), (2, 0)]).astype(np.float32),
        "working_sizes": sizes[:, 2:].astype(np.uint16),
    }


def _detector_from_1(old: Arrays) -> Arrays:
    """Every detector turned its classifier's score into one from 0 to 1 in the same way."""
    method = "hog" if "weights" in old else "haar"
    return {**old, "method": np.array([method]), "odds": np.array([3.0, 0.0])}


def _predictors_from_1(old: Arrays) -> Arrays:
    """The arrays were numbered, and a JSON outline listed the parts of every object."""

    def parts(outline: dict[str, Any]) -> dict[str, Any]:
        return dict(outline["parts"])

    whole = parts(json.loads(old["outline"].tobytes()))
    new, headers = {"dense_vocabulary": old[whole["dense_vocabulary"]["array"]]}, []
    for number, predictor in enumerate(map(parts, whole["predictors"])):
        scorer, familiarity = parts(predictor["scorer"]), parts(predictor["familiarity"])
        references = {
            **{name: scorer[name] for name in ("weights", "bias", "projection", "basis")},
            **{name: predictor[name] for name in ("offsets", "descriptions")},
            **{f"context/{name}": lift for name, lift in predictor["context"].items()},
            "exemplars": familiarity["exemplars"],
        }
        new |= {f"{number}/{name}": old[found["array"]] for name, found in references.items()}
        kept = ("classes", "representation", "sharpness", "context_weight", "attributes")
        headers.append(
            {
                "field": predictor["name"],
                **{name: predictor[name] for name in kept},
                **{name: scorer[name] for name in ("distance", "gamma", "neighbours")},
                "familiarity": [familiarity[n] for n in ("representation", "strange", "usual")],
                "context": list(predictor["context"]),
            }
        )
    new["trainings"] = np.frombuffer(b"{}", np.uint8)
    return {"headers": np.frombuffer(json.dumps(headers).encode(), np.uint8), **new}


# By the format that each starts from.
_CONVERSIONS: Mapping[int, Mapping[Role, Callable[[Arrays], Arrays]]] = {
    1: {
        "segment": _segment_from_1,
        "chunk": _chunk_from_1,
        "predictors": _predictors_from_1,
        "detector": _detector_from_1,
    },
}
