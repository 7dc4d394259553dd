"""The usual 64-bit DCT hash, as a baseline."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image


def perceptual_hash(path: Path | str) -> int:
    with Image.open(path) as image:
        small = image.convert("L").resize((32, 32), Image.Resampling.LANCZOS)
    low = cv2.dct(np.asarray(small, np.float32))[:8, :8]
    return int.from_bytes(np.packbits(low > np.median(low)).tobytes())


def hash_distances(hashes: list[int], others: list[int]) -> np.ndarray:
    return np.bitwise_count(np.array(hashes, np.uint64)[:, None] ^ np.array(others, np.uint64))
