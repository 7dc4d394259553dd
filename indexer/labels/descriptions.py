"""Reads the table that describes categories by their attributes."""

import numpy as np

from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.store.labels import Descriptions
from indexer.tables import led_by, read_table, tidy
from indexer.values import KIND_WORDS, MOSTLY, read_number, read_numbers

_YES_NO = {"yes": "1", "y": "1", "true": "1", "x": "1", "no": "0", "n": "0", "false": "0", "": "0"}


def read_attributes(path: StrPath) -> tuple[str, Descriptions]:
    """The heading over the categories, and what the table says of them.

    Cells are numbers or yes and no. A column of other words becomes one attribute a word.
    """
    table = read_table(
        path,
        lambda cells: sum(map(bool, cells)) > 1 and sum(map(bool, cells)) >= 0.8 * len(cells),
        "has no header. Begin it like: category,has_stripes,can_fly",
        keep_unnamed_first=True,
    ).held()
    headed = led_by(table, (*KIND_WORDS, "name")).held()
    firsts, names = ({tidy(cells[0]) for _, cells in each.rows} for each in (table, headed))
    # A column headed "category" is only one more attribute if the first has finer names.
    finer = len(firsts) > len(names) and None in map(read_number, firsts)
    repeats = len(firsts) < sum(1 for _ in table.rows)
    if (repeats or "category" in map(str.casefold, table.columns)) and not finer:
        table = headed
    described: dict[str, tuple[int, list[str]]] = {}
    for line, (name, *cells) in table.rows:
        cells = list(map(tidy, cells))
        if not tidy(name) or described.setdefault(tidy(name), (line, cells))[1] != cells:
            raise InputError(
                f"Line {line} of {path} names no category, or one that is described differently "
                "above. Give each category one row."
            )
    columns: dict[str, list[float]] = {}
    for number, name in enumerate(table.columns[1:]):
        texts = [cells[number] for _, cells in described.values()]
        plain = [_YES_NO.get(text.casefold(), text) for text in texts]
        meaning = read_numbers(name, plain, table.comma_separated)
        numbers = sum(meaning.get(text) is not None for text in texts)
        mostly = sum(meaning[text] is not None for text in plain) >= MOSTLY * len(plain)
        if not mostly and numbers <= len(texts) / 2:
            for word in dict.fromkeys(filter(None, texts)):
                columns[f"{name}::{word}"] = [float(text == word) for text in texts]
        elif bad := next((t for t in plain if meaning[t] is None), None):
            raise InputError(f"In {path}, the column {name!r} holds {bad!r}. Write a number.")
        elif "" in texts and set(meaning.values()) - {0, 1}:
            blank = list(described)[texts.index("")]
            raise InputError(f"In {path}, {blank!r} has no {name!r}. Write a number, or 0.")
        else:
            columns[name] = [meaning[text] or 0.0 for text in plain]
    values = np.array(list(columns.values())).T
    if len(described) < 2 or not np.isfinite(values).all() or not np.ptp(values, axis=0).any():
        raise InputError(f"{path} must describe at least two categories that differ, in numbers.")
    return table.columns[0], Descriptions(list(described), list(columns), values.tolist())
