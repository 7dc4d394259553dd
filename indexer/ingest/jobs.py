"""What a worker does with one file. This imports little, so that workers start quickly."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from indexer.aliases import T
from indexer.arrays import Bytes, SignedBytes
from indexer.detectors.boxes import DETECTION_SIDE
from indexer.detectors.detector import Detector, boxes_in, detector_of
from indexer.encoding.encoder import EncodedFile, EncodedPart, Encoder
from indexer.features.embeddings.siglip import ImageTower
from indexer.features.extract import (
    PartFeatures,
    enlarged,
    extractor_for,
    read_with_motion,
)
from indexer.media.images import digest_of
from indexer.media.misread import Review, review
from indexer.media.parts import Contents, FileFacts, PartKind, Picture
from indexer.media.reading import read_parts, read_picture
from indexer.media.video import is_video
from indexer.store.detector_files import read_detector
from indexer.store.detectors import BoxedPart
from indexer.store.encoders import read_encoder
from indexer.store.files import IndexFolder, StoredFile
from indexer.store.records import SourceFile
from indexer.store.staging import Staging
from indexer.workers.worker import report_progress

FEWEST_STAGED_PARTS = 8  # that one file lends to the training

_image_tower = cache(ImageTower)  # A worker serves many files, and loads it once.


class Staged(NamedTuple):
    digest: bytes
    keypoints: int
    parts: int


def stage_file(staging: Staging, file: SourceFile, parts: int = FEWEST_STAGED_PARTS) -> Staged:
    """Extract the features of about so many of a file's parts, and keep them for training."""
    if (contents := staging.load(file)) is None:
        extract = extractor_for(staging.settings).of_page

        def use(picture: Picture) -> list[PartFeatures]:
            report_progress()
            return extract(picture)

        # A video's frames are much alike, and would outvote the stills.
        sample = FEWEST_STAGED_PARTS if is_video(file.source) else parts
        side = staging.settings.side
        contents = _joined(read_with_motion(file.source, side, use, sample, staging.detail))
        staging.save(file, contents)
    keypoints = sum(len(features.local) for features in contents.parts)
    return Staged(contents.facts.digest, keypoints, len(contents.parts))


def encode_file(staging: Staging, index: Path, stored: StoredFile, file: SourceFile) -> EncodedFile:
    """Make a file's index entry, going on from where an earlier try was stopped."""
    settings, staged = staging.settings, staging.load(file)
    encode = partial(_encoder(index, stored).encode, settings=settings)
    if staged and not staged.thinned:
        return staged.with_parts(list(map(encode, staged.parts)))
    extract, journal = extractor_for(settings).of_page, staging.journal(file, stored)

    def use(picture: Picture) -> list[EncodedPart]:
        report_progress()
        journal.add(parts := list(map(encode, extract(picture))))
        return parts

    done = journal.resume()
    return _joined(read_with_motion(file.source, settings.side, use, None, staging.detail, done))


def _joined(contents: Contents[list[T]]) -> Contents[T]:
    return contents.with_parts([part for parts in contents.parts for part in parts])


def review_file(side: int, detail: str, file: SourceFile) -> Review:
    return review(file.source, side, detail)


def use_lead(use: Callable[[Picture], T], side: int, file: SourceFile) -> Contents[T]:
    """Decode only the part that stands for a file."""
    picture = read_picture(file.source, side)
    digest = digest_of(file.source) or b""
    return Contents(FileFacts(digest, picture.size, picture.taken), [use(picture)])


def use_pixels(use: Callable[[Bytes], T], picture: Picture) -> T:
    """Stored predictors expect a small still to be enlarged, and a frame not to be."""
    return use((picture if picture.part.kind is PartKind.FRAME else enlarged(picture)).pixels)


def text_vector(pixels: Bytes) -> SignedBytes:
    return _image_tower().embed(pixels)


def scan_file(
    index: Path, stored: StoredFile, model_dir: str | None, file: SourceFile
) -> Contents[BoxedPart]:
    """Run a detector over each page or frame that is worth indexing."""
    detector = _detector(index, stored, model_dir)

    def use(picture: Picture) -> BoxedPart:
        report_progress()
        return BoxedPart(picture.part.page, picture.part.time, boxes_in(detector, picture).tolist())

    return read_parts(file.source, DETECTION_SIDE, use)


@lru_cache(maxsize=1)
def _encoder(index: Path, file: StoredFile) -> Encoder:
    return read_encoder(IndexFolder(index), file)


@lru_cache(maxsize=1)
def _detector(index: Path, file: StoredFile, model_dir: str | None) -> Detector:
    return detector_of(*read_detector(IndexFolder(index), file), model_dir)
