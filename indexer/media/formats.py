"""Which files are images, and Pillow's set-up for reading them."""

import os
import re
from functools import cache

from PIL import Image, PngImagePlugin

from indexer.access.files import FileSource
from indexer.cores import lent_cores
from indexer.errors import ImageError

MAX_PIXELS = 300_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
_PNG_TEXT_BYTES = 128 << 20  # Photoshop's history of a file can pass 100 MB.

# A closed list: some of Pillow's other readers start outside programs or accept almost any bytes.
DECODERS = (
    "JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF", "HEIF", "JPEG2000", "PPM", "PSD", "ICO",
    "QOI", "PCX", "TGA",
)  # fmt: skip
# In these, every frame is a page or a moment. In others, frames are layers, previews or depth maps.
DOCUMENT_FORMATS = ("PDF", "TIFF")
PAGED_FORMATS = (*DOCUMENT_FORMATS, "AVIF", "GIF", "HEIF", "PNG", "WEBP")
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .gif .bmp .avif .avifs .heic .heics "
    ".heif .heifs .hif .jp2 .j2k .jpf .jpx .pbm .pgm .ppm .pnm .psd .ico .qoi .pcx .tga "
    ".jxl .pdf".split()
)
RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf "
    ".pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f".split()
)
VIDEO_SUFFIXES = frozenset(
    ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .webm .wmv".split()
)
MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
UNREAD_PICTURE_SUFFIXES = frozenset(".ai .dcm .eps .exr .svg .xcf".split())

HEAD_BYTES = 512
# Mail and web servers leave a few lines of text before some PDFs.
PDF_START = re.compile(rb"(\xef\xbb\xbf)?[\t-\r -~]*?%PDF-\d\.\d[ \t]*[\r\n%]")
JPEG_XL_START = re.compile(rb"\xff\x0a|\0\0\0\x0cJXL ")
RAW_START = re.compile(
    rb"II.{4}HEAPCCDR|II\*\0.{4}CR|.{4}ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb", re.DOTALL
)

# In an image's `info`:
PREVIEW_TAKEN = "preview_taken"  # the date, for a page that comes after a preview
FULL_SIZE = "full_size"  # of the picture that a smaller preview stands for

# Only signatures that a text or data file is very unlikely to begin with.
_SNIFFED = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "JPEG2000")


def prepare_pillow() -> None:
    """Before a file is opened. The tiles of a HEIC are shared between the cores that are lent."""
    import pillow_heif

    _register_decoders()
    pillow_heif.options.DECODE_THREADS = lent_cores()


@cache
def _register_decoders() -> None:
    """And lift Pillow's own limits to ours."""
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener(thumbnails=False)
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, _PNG_TEXT_BYTES)
    PngImagePlugin.MAX_TEXT_MEMORY = max(PngImagePlugin.MAX_TEXT_MEMORY, _PNG_TEXT_BYTES)


def require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} pixels is {TOO_LARGE}")
    if not width or not height:
        raise ImageError("it has no pixels")


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def typed_name(source: object) -> str:
    """A name whose suffix tells its kind, or nothing for an image that has none."""
    if isinstance(source, FileSource):
        return source.typed_name
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def is_raw(source: object) -> bool:
    """By its name alone."""
    return suffix_of(typed_name(source)) in RAW_SUFFIXES


def unsupported_reason(path: str) -> str | None:
    """Why a file with this name is never decoded, or None."""
    suffix = suffix_of(path)
    if suffix in UNREAD_PICTURE_SUFFIXES:
        return f"{suffix} files are unsupported; export it as JPEG, PNG or TIFF"
    return None


def starts_like_an_image(source: str | FileSource) -> bool:
    """Tell by its first bytes whether a file with no telling suffix is an image."""
    prepare_pillow()
    if isinstance(source, FileSource):
        prefix = source.head(16)
    else:
        with open(source, "rb") as file:
            prefix = file.read(16)
    checks = (Image.OPEN[name][1] for name in _SNIFFED)
    bitmap = prefix.startswith(b"BM") and prefix[6:10] == bytes(4)
    if prefix.startswith((b"%PDF-", b"\0\0\0\x0cJXL ")):
        return True
    return bitmap or (len(prefix) == 16 and any(c and c(prefix) is True for c in checks))
