"""Endless, varied crops of outlined micrographs, for fitting the nucleus network."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope.segmentation.objects.fields import fields_of
from kernelscope.segmentation.objects.levels import levelled, levels_of, network_planes

SIDE = 112
# How often each look is drawn. The library's files are named <look>-<id>.png.
SHARES = {"crowded": 0.19, "mixed": 0.33, "histology": 0.28, "tissue": 0.12, "generated": 0.08}
USUAL_DIAMETERS = (14, 28)
RARE_DIAMETERS = (7, 56)  # for the passes that estimate the size, and for mixed sizes
_RARE_SHARE = 0.2


@dataclass
class Outlined:
    values: NDArray[np.float32]  # levelled, (height, width, 1 or 3)
    labels: NDArray[np.float32]  # floats, which OpenCV can warp
    is_inverted: bool
    diameter: float
    centres: NDArray[np.float64]  # x, y


def read_library(folder: Path) -> dict[str, list[Outlined]]:
    looks: dict[str, list[Outlined]] = {}
    for path in sorted(folder.glob("*.masks.png")):
        look = path.name.split("-")[0]
        pixels = ks.read_image(path.with_name(path.name.replace(".masks", ""))).pixels
        levels = levels_of(pixels, None, is_inverted=look in ("histology", "tissue"))
        labels = ks.read_labels(path)
        each = _outlined(levelled(pixels, levels), labels, levels.is_inverted)
        looks.setdefault(look, []).append(each)
    return looks


def _outlined(values: NDArray, labels: NDArray, is_inverted: bool) -> Outlined:
    areas = np.bincount(labels.ravel())
    ids = np.flatnonzero(areas[1:]) + 1
    y, x = np.indices(labels.shape)
    sums = np.column_stack([np.bincount(labels.ravel(), axis.ravel()) for axis in (x, y)])
    return Outlined(
        values=values,
        labels=labels.astype(np.float32),
        is_inverted=is_inverted,
        diameter=2 * np.sqrt(np.median(areas[ids]) / np.pi),
        centres=sums[ids] / areas[ids, None],
    )


class Crops:
    def __init__(self, library: dict[str, list[Outlined]], seed: int) -> None:
        self._library = library
        self._random = np.random.default_rng(seed)
        # An image with many nuclei has more to teach, though not in proportion.
        self._weights = {
            look: np.array([len(each.centres) ** 0.5 for each in images])
            for look, images in library.items()
        }

    def batch(self, size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The network's input planes, and the true fields."""
        planes, fields = zip(*(self._crop() for _ in range(size)), strict=True)
        return np.stack(planes), np.stack(fields)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _between(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return float(low * (high / low) ** self._random.random())

    def _noise(self, grain: float) -> NDArray:
        """(SIDE, SIDE, 1), of deviation 1, smooth over about `grain` pixels."""
        side = max(2, round(SIDE / grain))
        coarse = self._random.standard_normal((side, side), np.float32)
        return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)[..., None]

    def _crop(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        look = self._random.choice(list(SHARES), p=list(SHARES.values()))
        diameter = self._between(
            *(RARE_DIAMETERS if self._chance(_RARE_SHARE) else USUAL_DIAMETERS)
        )
        if look == "generated":
            values, labels = self._empty() if self._chance(0.4) else self._ellipses(diameter)
            is_inverted = self._chance(0.4)
        else:
            weights = self._weights[look]
            source = self._library[look][
                self._random.choice(len(weights), p=weights / weights.sum())
            ]
            values, labels = self._warped(source, diameter)
            if look != "histology" and self._chance(0.3):
                self._crowd(values, labels, *self._warped(source, diameter))
            is_inverted = source.is_inverted
            if look in ("crowded", "mixed") and self._chance(0.06):
                is_inverted = True
            if look == "histology" and self._chance(0.04):
                is_inverted = False
        values = self._degraded(self._relit(values), diameter)
        return network_planes(values, is_inverted), fields_of(labels)

    def _warped(self, source: Outlined, diameter: float) -> tuple[NDArray, NDArray[np.int32]]:
        """Turned, mirrored, stretched and zoomed, mostly near a nucleus."""
        height, width = source.labels.shape
        zoom = diameter / source.diameter
        centre = self._random.random(2) * (width, height)
        if self._chance(0.7):
            centre = self._random.choice(source.centres) + self._random.normal(0, 25 / zoom, 2)
        # Half of the crops stay upright and within the image, so as to show its real edges.
        angle = self._random.uniform(0, 2 * np.pi)
        reach = 0.6 * SIDE / zoom
        if self._chance(0.5):
            angle = self._random.integers(4) * np.pi / 2
            reach = 0.5 * SIDE / zoom
        margin = np.minimum(reach, (width / 2, height / 2))
        centre = np.clip(centre, margin, (width, height) - margin)
        stretch = self._between(0.82, 1.22)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = zoom * turn * (stretch * self._random.choice([-1, 1]), 1 / stretch)
        # Shrinking is done by averaging a larger crop, which does not alias.
        factor = int(np.ceil(0.75 / zoom))
        side = SIDE * factor
        matrix = np.column_stack([factor * linear, (side - 1) / 2 - factor * linear @ centre])
        values = cv2.warpAffine(source.values, matrix, (side, side))
        values = cv2.resize(values, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        matrix = np.column_stack([linear, (SIDE - 1) / 2 - linear @ centre])
        labels = cv2.warpAffine(source.labels, matrix, (SIDE, SIDE), flags=cv2.INTER_NEAREST)
        return np.atleast_3d(values), labels.astype(np.int32)

    def _crowd(self, values: NDArray, labels: NDArray, others: NDArray, ids: NDArray) -> None:
        """Paste in those other nuclei that touch the present ones, but hardly cover them."""
        areas = np.bincount(ids.ravel())
        covered = np.bincount(ids[labels > 0], minlength=len(areas))
        fits = covered < 0.2 * areas
        fits[0] = False
        pasted = fits[ids]
        halo = cv2.dilate(pasted.astype(np.float32), np.ones((3, 3), np.uint8))
        halo = cv2.GaussianBlur(halo * ((ids == 0) | pasted), (0, 0), 0.8)[..., None]
        is_brighter = others[..., 0] > values[..., 0]
        won = pasted & ((labels == 0) | is_brighter & self._chance(0.5))
        values += halo * np.maximum(others - values, 0)
        labels[won] = ids[won] + labels.max()

    def _empty(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """A field with nothing but noise, which may be coarse, and uneven light."""
        noise = self._noise(self._between(1, 5)) * self._between(0.02, 0.22)
        light = self._noise(SIDE / 2) * self._between(0.005, 0.15)
        values = noise + light
        return values - np.quantile(values, 0.01), np.zeros((SIDE, SIDE), np.int32)

    def _ellipses(self, diameter: float) -> tuple[NDArray, NDArray[np.int32]]:
        labels = np.zeros((SIDE, SIDE), np.int32)
        values = np.zeros((SIDE, SIDE), np.float32)
        y, x = np.indices(labels.shape, np.float32)
        dome = self._random.uniform(-0.3, 0.6)
        spread = self._between(1.05, 2.5)
        for label in range(1, 2 + int(self._between(0.1, 1.5) * (SIDE / diameter) ** 2)):
            centre_x, centre_y = self._random.uniform(0, SIDE, 2).tolist()
            angle = self._random.uniform(0, np.pi)
            cosine, sine = float(np.cos(angle)), float(np.sin(angle))
            radius = diameter / 2 * self._between(0.75, 1.3)
            stretch = self._between(1, 1.4)
            along = ((x - centre_x) * cosine + (y - centre_y) * sine) / (radius * stretch)
            across = ((y - centre_y) * cosine - (x - centre_x) * sine) * stretch / radius
            squared_radii = along**2 + across**2
            inside = squared_radii < 1
            if labels[inside].astype(bool).mean() < 0.12:
                inside &= labels == 0
                labels[inside] = label
                values[inside] = self._between(1 / spread, 1) * (1 - dome * squared_radii[inside])
        texture = 1 + self._noise(self._between(1.5, 4)) * self._between(0.01, 0.25)
        blurred = cv2.GaussianBlur(values, (0, 0), self._between(0.4, 1.4))
        return blurred[..., None] * texture, labels

    def _relit(self, values: NDArray) -> NDArray[np.float32]:
        if values.shape[2] == 3:
            if self._chance(0.2):
                values = values.mean(2, keepdims=True)
            else:  # another stain
                mixing = np.eye(3) + self._random.normal(0, 0.1, (3, 3))
                values = values @ mixing.astype(np.float32)
        values = np.sign(values) * np.abs(values) ** self._between(0.75, 1.35)
        values *= self._between(0.4, 2.0) if self._chance(0.3) else self._between(0.75, 1.3)
        if self._chance(0.1):  # overexposed
            values = np.minimum(values * self._between(1, 2.5), 1)
        if self._chance(0.3):
            values *= np.exp(0.2 * self._noise(SIDE / 3))
        if self._chance(0.3):
            values += np.abs(self._noise(SIDE / 2.5) + 1) * self._between(0.01, 0.15)
        return values + self._random.normal(0, 0.015)

    def _degraded(self, values: NDArray, diameter: float) -> NDArray[np.float32]:
        if self._chance(0.15):
            values = cv2.GaussianBlur(values, (0, 0), diameter * self._between(0.025, 0.08))
        elif self._chance(0.2):  # taken with coarser pixels
            side = round(SIDE * min(1, self._between(5, 14) / diameter))
            coarse = cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA)
            values = cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        values = np.atleast_3d(values)
        if self._chance(0.35):
            noise = self._noise(self._between(1, 2)) * self._between(0.005, 0.12)
            if self._chance(0.5):  # photon noise grows with the light
                noise = 2 * noise * np.sqrt(np.abs(values) + 0.03)
            values = values + noise
        if self._chance(0.1):  # few grey levels
            step = self._between(0.01, 0.08)
            values = np.round(values / step) * step
        return values.astype(np.float32)
