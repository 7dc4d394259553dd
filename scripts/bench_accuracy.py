"""Accuracy of the default settings on every retrieval set, measured by `lookalike eval`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import parser, print_table, run

SETS = {
    "objects": ["queries"],
    "landmarks": ["queries"],
    "photos": ["covers", "copies", "absent"],
    "receipts": ["rescans", "others"],
    "groceries": ["queries"],
    "logos": ["queries"],
    "views": ["queries"],
}
HEADER = [
    "set",
    "model",
    "mAP",
    "first right",
    "proven",
    "within 8 px",
    "false matches",
    "KB an image",
]


def rows(
    data: Path, work: Path, sets: list[str], models: list[str], preset: str
) -> Iterator[list[object]]:
    for model in models:
        for name in sets:
            index = work / f"{name}-{model}{'' if preset == 'standard' else '-' + preset}"
            run(
                "index",
                data / name / "images",
                "--index",
                index,
                "--model",
                model,
                "--preset",
                preset,
            )
            status = run("status", "--index", index)
            size = (status["bytes"] - status["model_bytes"]) / status["images"] / 1000
            for queries in SETS[name]:
                result = run("eval", data / name / f"{queries}.jsonl", "--index", index)
                parts = result["kinds"] if queries == "absent" else {"": result}
                for kind, scores in parts.items():
                    label = name if queries == "queries" else f"{name}/{queries} {kind}".strip()
                    shares = [
                        scores[key]
                        for key in ("map", "precision_at_1", "proven", "homography_within_8px")
                    ]
                    wrong = f"{scores['false_matches']} of {scores['queries']}"
                    yield [label, model, *shares, wrong, size]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    arguments.add_argument("--models", nargs="+", default=["dinov2-small", "none"])
    arguments.add_argument("--preset", default="standard")
    arguments.add_argument("--keep", type=Path, help="keep the indexes here, and reuse them")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        print_table(HEADER, rows(options.data, work, options.sets, options.models, options.preset))


if __name__ == "__main__":
    main()
