"""What learning reports. Kept apart, so that naming these does not import scikit-learn."""

from dataclasses import dataclass

from indexer.values import Kind


@dataclass(frozen=True)
class FieldReport:
    kind: Kind
    labelled: int
    classes: int | None = None
    method: str | None = None  # None for a field that is stored but not learned
    accuracy: float | None = None  # cross-validated, in percent
    context: bool = False  # whether the other fields inform its predictions
    note: str | None = None


@dataclass(frozen=True)
class LearnReport:
    fields: dict[str, FieldReport]
    labelled: int  # images with a given label, in the whole index
    predicted: int  # images that the predictors have seen
    unknown: list[str]  # rows that name no indexed image
