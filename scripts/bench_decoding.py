"""The memory and time that decoding one large image takes, for each kind of file."""

import argparse
import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from harness import print_table
from PIL import Image
from skimage import data

from indexer.media.formats import prepare_pillow

# Linux's high-water mark of memory, before and after.
_MEASURE = """
import re, sys, time
import imagecodecs, tifffile
from indexer.media.images import prepare_pillow
from indexer.media.pages import load_picture
def peak(): return 1024 * int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
prepare_pillow()
before, began = peak(), time.perf_counter()
load_picture(sys.argv[1], 512)
print(peak() - before, time.perf_counter() - began)
"""
_SAVED = [
    ("JPEG", "RGB", {}),
    ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
    ("JPEG", "CMYK", {"progressive": True}),
    *(("PNG", mode, {"compress_level": 1}) for mode in ("L", "P", "RGB", "RGBA")),
    *(("TIFF", mode, {"compression": "packbits"}) for mode in ("1", "RGB", "CMYK", "LAB", "F")),
    ("TIFF", "RGB", {"tiffinfo": {274: 6}}),
    ("WEBP", "RGB", {"method": 0}),
    ("WEBP", "RGBA", {"lossless": True, "method": 0, "quality": 0}),
    ("AVIF", "RGBA", {"speed": 10, "subsampling": "4:4:4"}),
    ("HEIF", "RGB", {"enc_params": {"preset": "ultrafast"}}),
    ("JPEG2000", "RGB", {}),
    ("JPEG2000", "RGBA", {}),
]


def files(side: int) -> Iterator[tuple[str, bytes]]:
    prepare_pillow()
    photo = Image.fromarray(data.astronaut()).resize((side, side))
    for kind, mode, options in _SAVED:
        photo.convert(mode).save(buffer := io.BytesIO(), kind, **options)
        yield f"{kind}, {mode}, {options}", buffer.getvalue()
    for bits in (16, 12):
        deep = np.asarray(photo, np.uint16) << (bits - 8)
        yield f"PNG, {bits} bits", bytes(imagecodecs.png_encode(deep, level=1))
        for layout, values in (("contig", deep), ("separate", np.moveaxis(deep, 2, 0))):
            options = {"photometric": "rgb", "planarconfig": layout, "rowsperstrip": 64}
            tifffile.imwrite(buffer := io.BytesIO(), values, **options)
            yield f"TIFF, {bits} bits, {layout}", buffer.getvalue()


def rows(side: int, path: Path) -> Iterator[tuple[str, float, float]]:
    for name, content in files(side):
        path.write_bytes(content)
        said = subprocess.check_output([sys.executable, "-c", _MEASURE, path])
        memory, seconds = map(float, said.split())
        yield name, memory / side**2, seconds


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--side", type=int, default=6000, help="of the square image, in pixels")
    with tempfile.TemporaryDirectory() as scratch:
        measured = rows(arguments.parse_args().side, Path(scratch, "image"))
        print_table(["file", "bytes a pixel", "seconds"], measured)


if __name__ == "__main__":
    main()
