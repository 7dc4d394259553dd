"""Names for the plain types that signatures share."""

import os
from typing import TypeVar

T = TypeVar("T")
StrPath = str | os.PathLike[str]
Size = tuple[int, int]  # width, height
Box = tuple[float, float, float, float]  # x, y, width, height
