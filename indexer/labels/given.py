"""Enters labels in the catalog, and decides what kind each field is."""

import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from indexer.errors import InputError
from indexer.labels.cells import Cells
from indexer.store.labels import Field, Given, LabelStore
from indexer.tags import has_several_tags, tags_in
from indexer.values import (
    KIND_WORDS,
    Kind,
    UnclearColumnError,
    fold,
    plain_form,
    read_column,
    words_of,
)

_CATEGORY_WORDS = {*KIND_WORDS, "categories", "subcategory", "subject", "colour", "color", "group"}
_TEXT_WORDS = {"title", "description", "caption", "note", "notes", "comment", "url", "id", "sku"}
_TAG_WORDS = {"tags", "keywords"}
_LEAST_SEVERAL = 0.1  # of a column's cells that hold several tags, for it to be one of tags
_MOST_DISTINCT, _FEW_DISTINCT = 0.6, 0.05  # of a column's cells, for it to be a category
_LONGEST_NAME = 3  # words; longer values are sentences


def is_named_as_category(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & _CATEGORY_WORDS) and not words & {"date", "count", "number"}


def is_named_only_as_category(name: str) -> bool:
    """As "species" is, and "licence type" is not."""
    return bool(words := set(words_of(name))) and words <= _CATEGORY_WORDS | {"name", "id", "sub"}


def enter(store: LabelStore, cells: Cells, learned: Mapping[str, bool]) -> list[Field]:
    """Add the labels to those of earlier tables, and return the fields that they are of.

    `learned` says, by folded name, which fields the user wants learned or only stored.
    """
    known = {field.name.casefold(): field for field in store.fields()}
    entered = []
    for name, column in cells.columns.items():
        require_field_name(name)
        field = known.get(name.casefold()) or Field(name, "text")
        if name in cells.tagged:
            field = replace(field, kind="tags", learned=None)
        field = replace(field, learned=learned.get(name.casefold(), field.learned))
        entered.append(enter_column(store, field, column(), cells.comma_separated))
    return entered


def require_field_name(name: str) -> None:
    if bad := re.search(r"[=<>~]|!$", name):
        raise InputError(f"A filter could not name the column {name!r}. Drop its {bad[0]!r}.")
    if not name:
        raise InputError("A field has no name. Give it one.")


def enter_column(
    store: LabelStore, field: Field, column: dict[int, str], comma_separated: bool = True
) -> Field:
    """The field's kind is decided by these labels together with its earlier ones."""
    earlier = store.of_field(field.name)
    kind, given = _interpret(field, column, earlier, field.learned, comma_separated)
    store.set_field(field := replace(field, kind=kind))
    unchanged = set(earlier)
    store.set_labels(label for label in given if label not in unchanged)
    return field


def _interpret(
    field: Field, column: dict[int, str], earlier: list[Given], learned: bool | None, commas: bool
) -> tuple[Kind, list[Given]]:
    for image, _, value, number in earlier:  # An export that is read back changes nothing.
        if number is not None and column.get(image) == plain_form(field.kind, value, number):
            del column[image]
    texts = {label.image: label.value for label in earlier} | column
    if not learned and (
        field.kind == "tags"
        or (field.kind == "text" and _looks_like_tags(field.name, texts.values()))
    ):
        return "tags", [Given(image, field.name, text, None) for image, text in texts.items()]
    named_category = is_named_as_category(field.name)
    asked_to_store = learned is False
    if learned is None and field.kind == "category":
        learned = True
    if not (named_category if learned is None else learned):
        try:
            kind, numbers = _numbers(field, texts, earlier, commas)
        except UnclearColumnError as error:
            if field.kind in ("number", "date"):
                raise
            if not asked_to_store:
                hint = f"If it holds codes, --stored {field.name} keeps them as text."
                raise InputError(f"{error} {hint}") from None
            kind = None
        if kind:
            return kind, [Given(i, field.name, text, numbers[i]) for i, text in texts.items()]
    if learned is None:
        learned = _looks_categorical(field.name, list(texts.values()))
    if learned:
        spelling = established_spellings((label.value for label in earlier), column.values())
        texts = {image: spelling[fold(text)] for image, text in texts.items()}
    given = [Given(image, field.name, text, None) for image, text in texts.items()]
    return "category" if learned else "text", given


def _looks_like_tags(name: str, texts: Collection[str]) -> bool:
    if (words := set(words_of(name))) & _TAG_WORDS and not words & {"count", "number", "date"}:
        return True
    several = list(filter(has_several_tags, texts))
    if len(several) < max(_LEAST_SEVERAL * len(texts), 1) or words & {*_TEXT_WORDS, "name"}:
        return False
    uses = Counter(fold(tag) for text in texts for tag in tags_in(text))
    if max(uses.values(), default=0) < 2:  # Tags are shared, as the halves of a sentence are not.
        return False
    lengths = (len(tag.split()) for text in several for tag in tags_in(text) or [""])
    return statistics.median(lengths) <= _LONGEST_NAME


def _looks_categorical(name: str, texts: list[str]) -> bool:
    lengths = {hash(fold(text)): len(text.split()) for text in set(texts)}
    distinct, words = len(lengths) / len(texts), set(words_of(name))
    wordy = statistics.median(lengths.values()) > _LONGEST_NAME
    if is_named_as_category(name):
        return not (wordy or words & _TEXT_WORDS - {"id"}) or distinct <= _MOST_DISTINCT
    return distinct <= (_FEW_DISTINCT if wordy or words & _TEXT_WORDS else _MOST_DISTINCT)


def _numbers(
    field: Field, texts: dict[int, str], earlier: list[Given], commas: bool
) -> tuple[Kind | None, dict[int, float | None]]:
    """Earlier cells were read by their own table's conventions, and keep their meaning."""
    known = field.kind if field.kind in ("number", "date") else None
    numbers = {g.image: g.number for g in earlier if known and texts[g.image] == g.value}
    unread = {image: text for image, text in texts.items() if image not in numbers}
    kind, meaning = read_column(field.name, list(unread.values()), commas, known)
    numbers |= {image: meaning.get(text) for image, text in unread.items()}
    return kind if any(n is not None for n in numbers.values()) else None, numbers


def established_spellings(*groups: Iterable[str]) -> dict[str, str]:
    """One spelling for values that differ only in case: the established, or else the commonest."""
    spelling: dict[str, str] = {}
    for texts in groups:
        for text, _ in Counter(texts).most_common():
            spelling.setdefault(fold(text), text)
    return spelling
