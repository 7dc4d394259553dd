import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from indexer.media import resampling

from pictures import photo

sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


@given(sizes, sizes, st.sampled_from(["RGB", "L", "CMYK"]), st.floats(0.7, 1))
def test_the_pixels_are_those_of_pillow(size, target, mode, share):
    """Pillow does the columns first. That tells only where an edge overshoots black or white."""
    image = photo("coffee.png").resize(size).convert(mode).point(lambda level: 40 + level * 2 // 3)
    extent = (0, 0, size[0] * share, size[1])
    ours, theirs = (
        resampling.resized_image(image, target, extent),
        image.resize(target, Image.BICUBIC, extent),
    )
    assert (ours.mode, ours.size) == (mode, target)
    assert np.abs(np.asarray(ours, int) - np.asarray(theirs)).max() <= 2


@pytest.mark.parametrize("band", [1, 5000])
def test_bands_leave_no_seam(band, monkeypatch):
    image = photo("coffee.png")
    whole = resampling.resized(np.asarray(image), (211, 97))
    monkeypatch.setattr(resampling, "_BAND_PIXELS", band)
    assert np.array_equal(resampling.resized_image(image, (211, 97), (0, 0, *image.size)), whole)
