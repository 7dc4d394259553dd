"""Saliency from contrast alone, with no model."""

from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats, Ints

_SIDE = 256
_SCALES = [(centre, centre + step) for centre in (1, 2, 3) for step in (2, 3)]
_SUPERPIXELS = 500
_REACH = 0.3  # of the image, within which regions are compared


@dataclass(frozen=True)
class Regions:
    """Superpixels."""

    labels: Ints  # for each pixel
    areas: Floats  # shares of the image
    colours: Floats  # (n, 3) Lab
    places: Floats  # (n, 2), from -0.5 to 0.5

    @classmethod
    def of(cls, pixels: Bytes) -> "Regions":
        from skimage.segmentation import slic  # slow to import

        lab = to_lab(pixels)
        found = slic(lab, _SUPERPIXELS, 0.08, 5, convert2lab=False, start_label=0)
        labels = np.unique(found, return_inverse=True)[1].reshape(found.shape)
        places = (np.moveaxis(np.indices(labels.shape), 0, 2) + 0.5) / labels.shape - 0.5
        areas = (np.bincount(labels.ravel()) / labels.size).astype(np.float32)
        return cls(labels, areas, _means(labels, lab), _means(labels, places))

    def means(self, plane: "np.ndarray") -> Floats:
        """The mean in each region of a map of any size."""
        return _means(self.labels, cv2.resize(plane, self.labels.shape[::-1])[..., None])[:, 0]

    def distances(self) -> tuple[Floats, Floats]:
        """Between all regions: in colour, and in place."""
        tone, place = (np.linalg.norm(v[:, None] - v, axis=2) for v in (self.colours, self.places))
        return tone, place


def to_lab(pixels: Bytes) -> Floats:
    return np.asarray(cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), np.float32)


def stretched(values: "np.ndarray") -> Floats:
    """From 0 to 1; all zeros where nothing differs."""
    spread = float(np.ptp(values))
    return np.asarray((values - values.min()) / spread if spread > 1e-4 else values * 0, np.float32)


def centre_surround(pixels: Bytes) -> Floats:
    """Intensity, colour and orientation against their surrounds (Itti, Koch and Niebur, 1998)."""
    lab = cv2.resize(to_lab(pixels), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    light, red_green, blue_yellow = (_pyramid(lab[..., n]) for n in range(3))
    kernels = (cv2.getGaborKernel((9, 9), 2, n * np.pi / 4, 5, 1, np.pi / 2) for n in range(4))
    oriented = [[np.abs(cv2.filter2D(level, -1, kernel)) for level in light] for kernel in kernels]
    total = np.zeros((_SIDE // 4, _SIDE // 4), np.float32)
    for channel in ([light], [red_green, blue_yellow], oriented):
        maps = [_peaked(_difference(each[c], each[s])) for each in channel for c, s in _SCALES]
        total += stretched(np.sum(maps, axis=0))
    return stretched(cv2.resize(cv2.GaussianBlur(total, (0, 0), 2.5), pixels.shape[1::-1]))


def region_contrast(regions: Regions) -> Floats:
    """For each region: how far its colour is from those near it and from the border's.

    The first part is from Cheng, Zhang, Mitra, Huang and Hu, 2011.
    """
    colour, place = regions.distances()
    weights = np.exp(-((place / _REACH) ** 2) / 2) * regions.areas
    contrast = stretched((colour * weights).sum(axis=1) / weights.sum(axis=1))
    outermost = np.abs(regions.places).max(axis=1)
    border = np.sort(colour[:, outermost >= min(0.44, outermost.max())], axis=1)
    unlike_border = stretched(border[:, : border.shape[1] // 8 + 1].mean(axis=1))
    central = np.exp(-(regions.places**2).sum(axis=1) / 0.12)
    alike = np.exp(-((colour / 12) ** 2) - (place / 0.25) ** 2) * regions.areas
    return stretched(alike @ (np.sqrt(contrast * unlike_border) * central) / alike.sum(axis=1))


def _means(labels: Ints, planes: "np.ndarray") -> Floats:
    flat = labels.ravel()
    sums = [np.bincount(flat, plane) for plane in planes.reshape(len(flat), -1).T]
    return np.asarray(np.stack(sums, axis=1) / np.bincount(flat)[:, None], np.float32)


def _pyramid(plane: "np.ndarray") -> list["np.ndarray"]:
    levels = [plane]
    while len(levels) <= _SCALES[-1][1]:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def _difference(centre: "np.ndarray", surround: "np.ndarray") -> "np.ndarray":
    difference = np.abs(centre - cv2.resize(surround, centre.shape))
    return np.asarray(cv2.resize(difference, (_SIDE // 4,) * 2, interpolation=cv2.INTER_AREA))


def _peaked(plane: "np.ndarray") -> Floats:
    """A map with one strong peak counts for more than one with many alike."""
    plane = stretched(plane)
    peaks = plane[(plane == cv2.dilate(plane, np.ones((7, 7)))) & (plane > 0.1) & (plane < 1)]
    return np.asarray(plane * (1 - (peaks.mean() if len(peaks) else 0)) ** 2, np.float32)
