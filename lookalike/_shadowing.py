"""Explains the clash between our top-level packages and a user's module of the same name."""

from importlib.util import find_spec
from pathlib import Path

for _name in ("indexer", "search"):
    _spec = find_spec(_name)
    _ours = Path(__file__).resolve().parent.parent / _name / "__init__.py"
    if _spec and _spec.origin and Path(_spec.origin).resolve() != _ours:
        raise ImportError(
            f"{_spec.origin} hides Lookalike's own '{_name}' package, so please rename it."
        )
