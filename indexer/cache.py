"""The folder for what can be made again: the models' graphs, and perhaps compiled kernels."""

import os
from pathlib import Path


def cached(name: str) -> Path:
    """Where a file of the cache is kept, whether or not it is there yet."""
    if chosen := os.environ.get("LOOKALIKE_CACHE"):
        return Path(chosen) / name
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lookalike", name)
