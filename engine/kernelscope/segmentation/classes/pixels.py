"""Painted classes pixel by pixel at full size, for objects that superpixels would swallow.

A few dabs cannot show how much to smooth, or how the light varies. So several models are fitted
to them, and the one that sorts the whole image most cleanly into its classes is kept.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans
from scipy.ndimage import median_filter

from kernelscope.core import progress
from kernelscope.core.native import in_parallel, spans
from kernelscope.data.image import Image
from kernelscope.features.colour import each_channel
from kernelscope.segmentation.classes.spreading import balanced_sample
from kernelscope.segmentation.classes.stroke_metric import discriminants

LIGHTINGS = ("as it is", "subtracted", "divided")
_SMOOTHINGS = (0.0, 1.0, 1.6, 2.5, 4.0)
_HALO, _GROUND_SIDE = 24, 96


class PixelModel(NamedTuple):
    lighting: str  # what is done with the slowly varying background
    smoothing: float
    texture: bool
    projection: NDArray  # the metric: (axes, features)
    prototypes: NDArray  # typical pixels of each class, already projected
    owners: NDArray  # the class of each, as an index
    examples: NDArray  # painted pixels, before the metric; kept for people to inspect
    classes: NDArray

    @property
    def description(self) -> str:
        parts = [f"smoothed with σ = {self.smoothing:g}", f"background {self.lighting}"]
        return ", ".join([*parts, *["with texture"] * self.texture])

    def distances(self, features: NDArray) -> NDArray:
        """(classes, ...): to the nearest prototype of each."""
        planes = np.tensordot(self.projection.astype(np.float32), features, (1, -1))
        nearest = np.full((self.owners.max() + 1, *features.shape[:-1]), np.inf, np.float32)
        for example, index in zip(self.prototypes.astype(np.float32), self.owners, strict=True):
            squared = sum(
                np.square(plane - value) for plane, value in zip(planes, example, strict=True)
            )
            np.minimum(nearest[index], squared, out=nearest[index])
        return np.sqrt(nearest, out=nearest)


class _Planes:
    """An image's values in units of its intensity range, and its background."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._low, high = image.intensity_range.T.astype(np.float32)
        self._span = high - self._low
        stride = max(1, max(image.height, image.width) // (4 * _GROUND_SIDE))
        sample = self._values(np.s_[::stride, ::stride], None)
        sample = np.where(np.isnan(sample), np.nanmedian(sample[::3, ::3], (0, 1)), sample)
        size = [max(1, side // 4) for side in sample.shape[1::-1]]
        small = each_channel(lambda x: cv2.resize(x, size, interpolation=cv2.INTER_AREA), sample)
        ground = median_filter(np.nan_to_num(small), (11, 11, 1), mode="nearest")
        self._ground = each_channel(lambda x: cv2.GaussianBlur(x, (0, 0), 1.2), ground)

    def _values(self, where: tuple | slice, fill: NDArray | None) -> NDArray:
        values = (self._image.pixels[where].astype(np.float32) - self._low) / self._span
        if (valid := self._image.valid) is not None:
            values[~valid[where]] = np.nan if fill is None else fill
        return np.clip(values, -4, 5, out=values)  # a hot pixel must not outshine its neighbours

    def bands(self) -> list[slice]:
        return spans(self._image.height, max(128, 500_000 // self._image.pixels[0].size))

    def ground(self, rows: slice) -> NDArray:
        step = np.divide(self._ground.shape[1::-1], (self._image.width, self._image.height))
        across = np.arange(self._image.width) * step[0] + step[0] / 2 - 0.5
        down = np.arange(rows.start, rows.stop) * step[1] + step[1] / 2 - 0.5
        wide = np.einsum("xj,ijc->ixc", _hats(across, self._ground.shape[1]), self._ground)
        return np.tensordot(_hats(down, len(wide)), wide, 1)

    def smoothed(
        self, rows: slice, smoothings: tuple[float, ...], texture: bool
    ) -> Iterator[NDArray]:
        """A plane for each smoothing, and then the local roughness if asked."""
        top = max(0, rows.start - _HALO)
        values = self._values(slice(top, rows.stop + _HALO), self._ground.mean((0, 1)))
        inner = slice(rows.start - top, rows.stop - top)

        def blurred(array: NDArray, by: float) -> NDArray:
            return each_channel(lambda x: cv2.GaussianBlur(x, (0, 0), by), array) if by else array

        for smoothing in smoothings:
            yield blurred(values, smoothing)[inner]
        if texture:
            yield blurred(np.abs(values - blurred(values, 1.5)), 4.0)[inner]

    def lit(self, values: NDArray, ground: NDArray, lighting: str) -> NDArray:
        if lighting == "divided":
            return (values - ground) / np.maximum(ground + self._low / self._span, 0.02)
        return values - ground if lighting == "subtracted" else values


def _hats(positions: NDArray, count: int) -> NDArray:
    gaps = np.clip(positions, 0, count - 1)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(gaps), 0).astype(np.float32)


def _fitted(rows: NDArray, classes: NDArray, each: int) -> tuple[NDArray, NDArray, NDArray]:
    """The metric, and up to `each` prototypes of every class."""
    projection = (
        discriminants(rows, classes, 0.1).T if each == 1 else np.diag(1 / (rows.std(0) + 1e-3))
    )
    groups = [rows[classes == index] @ projection.T for index in range(classes.max() + 1)]
    typical = [
        np.median(g, 0)[None] if each == 1 else kmeans(g, min(each, len(g)), 1, 1e-3, rng=0)[0]
        for g in groups
    ]
    return projection, np.vstack(typical), np.repeat(range(len(groups)), [len(t) for t in typical])


def _judged(
    model: PixelModel, rows: NDArray, classes: NDArray, others: NDArray
) -> tuple[float, float]:
    """The error on the painted pixels, and how far from clear-cut the rest of the image is."""
    wrong = model.distances(rows).argmin(0) != classes
    distances = model.distances(others)
    first, second = np.sort(distances, 0)[:2]
    doubt, found = np.square(first / (first + second + 1e-12)), distances.argmin(0)
    misfit = np.bincount(found, doubt, len(distances)) + 0.25
    misfit /= np.bincount(found, minlength=len(distances)) + 1
    return float((np.bincount(classes, wrong) / np.bincount(classes)).mean()), float(misfit.mean())


def fit_pixels(image: Image, painted: NDArray, classes: NDArray) -> tuple[PixelModel, bool]:
    """From flat pixel indices and their classes. Also says whether the classes come out cleanly."""
    planes, kept = _Planes(image), balanced_sample(classes, 3000)
    anywhere = np.random.default_rng(0).integers(image.height * image.width, size=30_000)
    anywhere = anywhere if image.valid is None else anywhere[image.valid.ravel()[anywhere]]
    classes, (y, x) = classes[kept], np.divmod(np.r_[painted[kept], anywhere], image.width)
    samples = np.empty((len(_SMOOTHINGS) + 2, len(y), image.pixels.shape[2]), np.float32)

    shown = balanced_sample(classes)

    def gather(rows: slice) -> None:
        here = np.flatnonzero((y >= rows.start) & (y < rows.stop))
        every = itertools.chain(planes.smoothed(rows, _SMOOTHINGS, True), [planes.ground(rows)])
        for index, plane in enumerate(every):
            samples[index, here] = plane[y[here] - rows.start, x[here]]

    def tried(
        lighting: str, level: int, texture: bool, each: int
    ) -> tuple[float, float, PixelModel]:
        features = np.hstack(
            [planes.lit(samples[level], samples[-1], lighting), *[samples[-2]] * texture]
        )
        rows, others = features[: len(classes)].astype(float), features[len(classes) :]
        model = PixelModel(
            lighting,
            _SMOOTHINGS[level],
            texture,
            *_fitted(rows, classes, each),
            rows[shown],
            classes[shown],
        )
        progress.checkpoint()
        return *_judged(model, rows, classes, others), model

    in_parallel(gather, planes.bands())
    typical = [
        np.median(samples[:-2, : len(classes)][:, classes == c], 1) for c in np.unique(classes)
    ]
    contrasts = np.linalg.norm(np.ptp(typical, axis=0), axis=1) + 1e-9

    def cost(trial: tuple[float, float, PixelModel]) -> float:
        error, misfit, model = trial
        # Smoothing that dims the painted objects would also swell them.
        dimming = max(0, 1 - contrasts[_SMOOTHINGS.index(model.smoothing)] / contrasts[0])
        # Evening out the light must earn its place: it would erase classes that are large areas.
        evened = model.lighting != LIGHTINGS[0]
        return error + misfit + 0.08 * dimming + 1e-4 * model.smoothing + 0.002 * evened

    simple = itertools.product(LIGHTINGS, range(len(_SMOOTHINGS)))
    error, misfit, model = min((tried(*each, False, 1) for each in simple), key=cost)
    for texture, each in ((True, 1), (False, 6), (True, 6)) if error > 0.02 else ():
        richer = tried(model.lighting, _SMOOTHINGS.index(model.smoothing), texture, each)
        if richer[0] < min(0.5 * error, error - 0.02):
            error, misfit, model = richer
    return model, error < 0.1 and misfit < 0.07


def classify_pixels(image: Image, model: PixelModel, ids: NDArray) -> tuple[NDArray, NDArray]:
    """Each pixel's class id, and its doubt from 0 to 255."""
    planes = _Planes(image)
    labels, doubt = (np.empty(image.pixels.shape[:2], kind) for kind in (ids.dtype, np.uint8))

    def classify(rows: slice) -> None:
        values, *rough = planes.smoothed(rows, (model.smoothing,), model.texture)
        if model.lighting != LIGHTINGS[0]:
            values = planes.lit(values, planes.ground(rows), model.lighting)
        first, *others = model.distances(np.dstack([values, *rough]) if rough else values)
        best, second = np.full(first.shape, ids[0]), np.full_like(first, np.inf)
        for other, class_id in zip(others, ids[1:], strict=True):
            best[other < first] = class_id
            second, first = np.minimum(second, np.maximum(first, other)), np.minimum(first, other)
        labels[rows], doubt[rows] = best, 255 * first / (second + 1e-12)

    in_parallel(classify, planes.bands())
    return labels, doubt
