"""The groups of copies that a filter leaves, as the page shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from indexer.access.names import KEY_PREFIX, separator_in
from indexer.media.video import is_video
from search.duplicates.results import DuplicateFile
from search.duplicates.reviewing import Reviewed

_MOST_FOLDERS = 300  # that are offered; any other can be typed


class GroupFilter(BaseModel):
    """A group passes if one of its files meets both the relation and the folder."""

    relation: Literal["identical", "same-picture", "edited"] | None = None
    folder: str | None = Field(None, min_length=1, max_length=4096)
    show: Literal["undecided", "decided"] | None = None

    def rows(self, rows: Sequence[Reviewed]) -> list[Reviewed]:
        return [
            row
            for row in rows
            if self.show in (None, "decided" if row.is_decided else "undecided")
            and any(self._files(row))
        ]

    def spare(self, rows: Sequence[Reviewed]) -> list[DuplicateFile]:
        """Each once. Only those that meet the relation and the folder themselves."""
        files = (file for row in self.rows(rows) for file in self._files(row) if file.spare)
        return list({file.path: file for file in files}.values())

    def _files(self, row: Reviewed) -> Iterator[DuplicateFile]:
        first = 1 if self.relation else 0  # The kept file has no relation of its own.
        for file in (*(file for group in row.groups for file in group.files[first:]), *row.apart):
            if self.relation in (None, file.relation) and self._holds(file.path):
                yield file

    def _holds(self, path: str) -> bool:
        """The folder is a whole path, or the name of one anywhere along it."""
        if self.folder is None:
            return True
        separator = separator_in(path)
        inside = self.folder.rstrip(separator) + separator
        return path.startswith(inside) or separator + inside in path


def totals(rows: Sequence[Reviewed], wanted: GroupFilter) -> dict[str, int]:
    passing, spare = wanted.rows(rows), wanted.spare(rows)
    return {
        "found": len(rows),
        "total": len(passing),
        "decided": sum(row.is_decided for row in passing),
        "spare_files": len(spare),
        "spare_bytes": sum(file.bytes for file in spare),
    }


def folders(rows: Sequence[Reviewed]) -> dict[str, int]:
    """Those with the most copies, and the number of groups that each has a file in."""
    counts = Counter(
        folder
        for row in rows
        for folder in {_split(path)[0] for group in row.groups for path in group.paths}
        if folder
    )
    return dict(counts.most_common(_MOST_FOLDERS))


def shown(row: Reviewed) -> dict[str, Any]:
    groups = [list(map(_file, group.files)) for group in row.groups]
    return vars(row) | {"groups": groups, "apart": list(map(_file, row.apart))}


def _file(file: DuplicateFile) -> dict[str, Any]:
    stored = file.image.file
    folder, name = ("", stored.key) if stored.key is not None else _split(file.path)
    modified = datetime.fromtimestamp(stored.stamp.modified / 1e9, UTC).isoformat()
    return file.to_json() | {
        "id": file.image.id,
        "folder": folder,
        "name": name,
        "modified": modified if stored.stamp.modified else None,
        "is_video": is_video(file.source),
    }


def _split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition(separator_in(path))
    return "" if path.startswith(KEY_PREFIX) else folder, name
