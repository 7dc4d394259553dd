"""The catalog's tables. docs/index-format.md describes them; checksums.py adds a column to each."""

import os
from dataclasses import astuple

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Dialect,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from indexer.settings import FeatureSettings

APPLICATION_ID = int.from_bytes(b"LKLK")

# How the `features` setting spells the fields of FeatureSettings, in their order.
FEATURE_NAMES = (
    "model preset side keypoints keypoint_bits posted signature_bits queried extractor "
    "model_side".split()
)

# Names of settings
REPAIRING = "repairing"  # true while images wait to be read again after damage
RELEARNING = "relearning"  # true while the label predictors wait to be trained again after damage
FEATURES = "features"
PREDICTORS = "predictors"  # the name of the file that holds the label predictors
HANDED_OVER = "handed_over"  # the last id of an image that has been offered retired labels
DETAIL = "detail"  # missing from an upgraded index, until the user chooses
TEXT_SEARCH = "text_search"  # true once the user has opted in


def feature_setting(chosen: FeatureSettings) -> dict[str, object]:
    return dict(zip(FEATURE_NAMES, astuple(chosen), strict=True))


class FilePath(TypeDecorator[str]):
    """A path, stored as the file system's bytes, which need not be UTF-8."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else os.fsencode(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else os.fsdecode(value)


metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

sources = Table("sources", metadata, Column("path", FilePath, primary_key=True))

images = Table(
    "images",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("path", FilePath, nullable=False, unique=True),
    Column("target", FilePath),
    Column("bytes", Integer, nullable=False, index=True),
    Column("modified", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("digest", LargeBinary, nullable=False, index=True),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("taken", Text),
    sqlite_autoincrement=True,  # An id is never given to a second image.
)
Index("ix_images_target", images.c.target, sqlite_where=images.c.target.is_not(None))

# Where the bytes are, for the images in archives and those that were put by key.
places = Table(
    "places",
    metadata,
    Column("image", Integer, primary_key=True),
    Column("pack", Text),  # None for an archive's member
    Column("bytes", Integer),  # in the pack
    Column("route", JSON, nullable=False),
    Index("ix_places_pack", "pack", "bytes"),
)

archives = Table(
    "archives",
    metadata,
    Column("path", FilePath, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("entries", Integer, nullable=False),
)

problems = Table(
    "problems",
    metadata,
    Column("path", FilePath, primary_key=True),
    Column("failed", Boolean, nullable=False),
    Column("reason", JSON, nullable=False),  # JSON, since a reason may quote any file name.
    Column("stamp", JSON),
)

files = Table(
    "files",
    metadata,
    Column("name", Text, primary_key=True),
    Column("bytes", Integer, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("format", Integer, nullable=False),
)

generations = Table(
    "generations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("active", Boolean, nullable=False),
    Column("encoder", Text, nullable=False),
    Column("words", Integer, nullable=False),
    Column("outgrown_at", Integer, nullable=False),
    sqlite_autoincrement=True,
)

segments = Table(
    "segments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("generation", Integer, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("arrays", Text, nullable=False),
    Column("postings", Text, nullable=False),
    sqlite_autoincrement=True,
)

placements = Table(
    "placements",
    metadata,
    Column("image", Integer, primary_key=True),
    Column("generation", Integer, primary_key=True),
    Column("segment", Integer, nullable=False),
    Column("row", Integer, nullable=False),
    Column("span", Integer, nullable=False),  # the number of rows: one for each part
    sqlite_with_rowid=False,
)

tombstones = Table(
    "tombstones",
    metadata,
    Column("segment", Integer, primary_key=True),
    Column("row", Integer, primary_key=True),
    sqlite_with_rowid=False,
)

fields = Table(
    "fields",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("options", JSON, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("image", Integer, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("number", Float),
    Index("ix_labels_value", "field", "value"),
    sqlite_with_rowid=False,
)

# Labelled images that have left the index. retired.py says what their labels wait for.
retired = Table(
    "retired",
    metadata,
    Column("image", Integer, primary_key=True),
    Column("digest", LargeBinary, nullable=False, index=True),
    Column("path", FilePath, nullable=False),
    Column("waits_for", Text, nullable=False),
)

# Images that may now be read otherwise: an earlier release read them, or the detail has changed.
outdated = Table("outdated", metadata, Column("image", Integer, primary_key=True))

chunks = Table(
    "chunks",
    metadata,
    Column("file", Text, primary_key=True),
    Column("column", Text, nullable=False),
    Column("rows", Integer, nullable=False),
)

detectors = Table(
    "detectors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("file", Text, nullable=False),
    Column("min_score", Float),
)

scans = Table(
    "scans",
    metadata,
    Column("image", Integer, primary_key=True),
    Column("detector", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("best", Float, nullable=False),
    Column("boxes", JSON, nullable=False),
)
