"""Makes users' text safe to show."""

from collections.abc import Mapping

from search.labelling import Label


def printable(text: str) -> str:
    """Spell out control characters, and bytes of a file name that are not UTF-8."""
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return text.translate(_CONTROLS)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def label_summary(labels: Mapping[str, Label]) -> str:
    """A prediction shows its confidence; a given label does not."""
    return ", ".join(
        f"{name}={label.value}" + (f" ({label.confidence:.0%})" * (label.source == "predicted"))
        for name, label in labels.items()
    )


_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
