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

# What is done with the slowly varying background. These names are stored in files.
_AS_IT_IS = "as it is"
_SUBTRACTED = "subtracted"
_DIVIDED = "divided"
LIGHTINGS = (_AS_IT_IS, _SUBTRACTED, _DIVIDED)

_SMOOTHINGS = (0.0, 1.0, 1.6, 2.5, 4.0)  # standard deviations, in pixels
_ROUGHNESS_DETAIL = 1.5  # roughness is the size of what this blur removes,
_ROUGHNESS_WINDOW = 4.0  # averaged by this one
_HALO = 24  # rows beyond a band that those blurs need
_BAND_VALUES = 500_000
_LEAST_BAND_ROWS = 128
_VALUE_LIMITS = (-4, 5)  # in intensity ranges, so that a hot pixel is not blurred far and wide

# The background is a median over a coarse copy of the image.
_BACKGROUND_SIDE = 96  # cells
_BACKGROUND_CELL = 4  # samples on the side of a cell
_BACKGROUND_WINDOW = 11  # cells
_BACKGROUND_BLUR = 1.2
_DARKEST_BACKGROUND = 0.02  # as a divisor, in intensity ranges

_PAINTED_SAMPLE = 3000  # pixels that a model is fitted to
_IMAGE_SAMPLE = 30_000  # pixels that it is judged on
_SHRINKAGE = 0.1
_MOST_AMBIGUITY = 0.25  # of a pixel halfway between two classes

# What a model pays on top of its error and its ambiguity.
_DIMMING_COST = 0.08  # smoothing that dims the painted objects would also swell them
_SMOOTHING_COST = 1e-4
_LIGHTING_COST = 0.002  # evening out the light would erase classes that are large areas

# If the simple model errs on the strokes, these are tried: (texture, prototypes of a class).
_RICHER_MODELS = ((True, 1), (False, 6), (True, 6))
_NEGLIGIBLE_ERROR = 0.02
# The classes come out cleanly below both of these.
_CLEAN_ERROR = 0.1
_CLEAN_AMBIGUITY = 0.07


class PixelModel(NamedTuple):
    """A nearest-prototype classifier, and how pixels are prepared for it."""

    lighting: str  # one of LIGHTINGS
    smoothing: float
    texture: bool  # whether each channel's roughness is a feature too
    projection: NDArray  # the metric: (axes, features)
    prototypes: NDArray  # typical pixels of each class, already projected
    owners: NDArray  # the class of each, as an index
    examples: NDArray  # painted pixels, before the metric; kept for people to inspect
    classes: NDArray  # of each example, as an index

    @property
    def description(self) -> str:
        parts = [f"smoothed with σ = {self.smoothing:g}", f"background {self.lighting}"]
        if self.texture:
            parts.append("with texture")
        return ", ".join(parts)

    def distances(self, features: NDArray) -> NDArray:
        """From (..., features) to (classes, ...): the distance to a class's nearest prototype."""
        planes = np.tensordot(self.projection.astype(np.float32), features, (1, -1))
        nearest = np.full((self.owners.max() + 1, *features.shape[:-1]), np.inf, np.float32)
        for prototype, owner in zip(self.prototypes.astype(np.float32), self.owners, strict=True):
            squared_distances = sum(
                np.square(plane - value) for plane, value in zip(planes, prototype, strict=True)
            )
            np.minimum(nearest[owner], squared_distances, out=nearest[owner])
        return np.sqrt(nearest, out=nearest)


class _Planes:
    """An image's values in units of its intensity range, and its background."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._low, high = image.intensity_range.T.astype(np.float32)
        self._span = high - self._low
        self._background = self._coarse_background()

    def _coarse_background(self) -> NDArray:
        longest_side = max(self._image.height, self._image.width)
        stride = max(1, longest_side // (_BACKGROUND_CELL * _BACKGROUND_SIDE))
        sample = self._values(np.s_[::stride, ::stride], fill=np.nan)
        typical = np.nanmedian(sample[::3, ::3], axis=(0, 1))
        sample = np.where(np.isnan(sample), typical, sample)
        height, width = sample.shape[:2]
        size = (max(1, width // _BACKGROUND_CELL), max(1, height // _BACKGROUND_CELL))
        cells = each_channel(lambda x: cv2.resize(x, size, interpolation=cv2.INTER_AREA), sample)
        window = (_BACKGROUND_WINDOW, _BACKGROUND_WINDOW, 1)
        median = median_filter(np.nan_to_num(cells), window, mode="nearest")
        return _blurred(median, _BACKGROUND_BLUR)

    def _values(self, where: tuple | slice, fill: NDArray | float) -> NDArray:
        """`fill` stands in for left-out pixels."""
        values = (self._image.pixels[where].astype(np.float32) - self._low) / self._span
        valid = self._image.valid
        if valid is not None:
            values[~valid[where]] = fill
        return np.clip(values, *_VALUE_LIMITS, out=values)

    def bands(self) -> list[slice]:
        rows = max(_LEAST_BAND_ROWS, _BAND_VALUES // self._image.pixels[0].size)
        return spans(self._image.height, rows)

    def background(self, rows: slice) -> NDArray:
        """The background of a band of rows, interpolated to full size."""
        cell_rows, cell_columns = self._background.shape[:2]
        step_x = cell_columns / self._image.width
        step_y = cell_rows / self._image.height
        across = np.arange(self._image.width) * step_x + step_x / 2 - 0.5
        down = np.arange(rows.start, rows.stop) * step_y + step_y / 2 - 0.5
        wide = np.einsum("xj,ijc->ixc", _linear_weights(across, cell_columns), self._background)
        return np.tensordot(_linear_weights(down, cell_rows), wide, 1)

    def smoothed(
        self, rows: slice, smoothings: tuple[float, ...], *, texture: bool
    ) -> Iterator[NDArray]:
        """A plane for each smoothing, and then the local roughness if `texture` is asked for."""
        top = max(0, rows.start - _HALO)
        values = self._values(slice(top, rows.stop + _HALO), fill=self._background.mean((0, 1)))
        inner = slice(rows.start - top, rows.stop - top)
        for smoothing in smoothings:
            yield _blurred(values, smoothing)[inner]
        if texture:
            detail = np.abs(values - _blurred(values, _ROUGHNESS_DETAIL))
            yield _blurred(detail, _ROUGHNESS_WINDOW)[inner]

    def evened(self, values: NDArray, background: NDArray, lighting: str) -> NDArray:
        """The values with their background treated as `lighting` says."""
        if lighting == _DIVIDED:
            brightness = background + self._low / self._span  # counted from a raw value of zero
            return (values - background) / np.maximum(brightness, _DARKEST_BACKGROUND)
        if lighting == _SUBTRACTED:
            return values - background
        return values


def _blurred(array: NDArray, deviation: float) -> NDArray:
    if not deviation:
        return array
    return each_channel(lambda x: cv2.GaussianBlur(x, (0, 0), deviation), array)


def _linear_weights(positions: NDArray, count: int) -> NDArray:
    """The matrix that interpolates `count` values linearly at the positions."""
    offsets = np.clip(positions, 0, count - 1)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(offsets), 0).astype(np.float32)


class _Samples(NamedTuple):
    """Each array is (pixels, channels): painted pixels first, then some from all over the image."""

    smoothed: dict[float, NDArray]  # by smoothing
    roughness: NDArray
    background: NDArray
    classes: NDArray  # of the painted ones


class _Trial(NamedTuple):
    model: PixelModel
    error: float  # on the painted pixels, with classes counting alike
    ambiguity: float  # of the whole image's pixels: 0 if all sit on prototypes


def fit_pixels(image: Image, painted: NDArray, classes: NDArray) -> tuple[PixelModel, bool]:
    """The best model for painted pixels, and whether it parts the classes cleanly.

    `painted` holds flat indices of pixels, and `classes` the class of each, as an index.
    """
    planes = _Planes(image)
    samples = _sample(image, planes, painted, classes)
    contrasts = _contrasts(samples)

    def cost(trial: _Trial) -> float:
        smoothing = trial.model.smoothing
        dimming = max(0, 1 - contrasts[_SMOOTHINGS.index(smoothing)] / contrasts[0])
        total = trial.error + trial.ambiguity + _DIMMING_COST * dimming
        total += _SMOOTHING_COST * smoothing
        if trial.model.lighting != _AS_IT_IS:
            total += _LIGHTING_COST
        return total

    simple_trials = (
        _try_model(planes, samples, lighting, smoothing, texture=False, prototypes_each=1)
        for lighting, smoothing in itertools.product(LIGHTINGS, _SMOOTHINGS)
    )
    best = min(simple_trials, key=cost)
    if best.error > _NEGLIGIBLE_ERROR:
        lighting, smoothing = best.model.lighting, best.model.smoothing
        for texture, count in _RICHER_MODELS:
            richer = _try_model(
                planes, samples, lighting, smoothing, texture=texture, prototypes_each=count
            )
            if richer.error < min(best.error / 2, best.error - _NEGLIGIBLE_ERROR):
                best = richer
    return best.model, best.error < _CLEAN_ERROR and best.ambiguity < _CLEAN_AMBIGUITY


def _sample(image: Image, planes: _Planes, painted: NDArray, classes: NDArray) -> _Samples:
    kept = balanced_sample(classes, _PAINTED_SAMPLE)
    anywhere = np.random.default_rng(0).integers(image.height * image.width, size=_IMAGE_SAMPLE)
    if image.valid is not None:
        anywhere = anywhere[image.valid.ravel()[anywhere]]
    y, x = np.divmod(np.concatenate([painted[kept], anywhere]), image.width)
    values = np.empty((len(_SMOOTHINGS) + 2, len(y), image.pixels.shape[2]), np.float32)

    def gather(rows: slice) -> None:
        here = np.flatnonzero((y >= rows.start) & (y < rows.stop))
        filtered = planes.smoothed(rows, _SMOOTHINGS, texture=True)
        for index, plane in enumerate(itertools.chain(filtered, [planes.background(rows)])):
            values[index, here] = plane[y[here] - rows.start, x[here]]

    in_parallel(gather, planes.bands())
    *smoothed, roughness, background = values
    return _Samples(
        smoothed=dict(zip(_SMOOTHINGS, smoothed, strict=True)),
        roughness=roughness,
        background=background,
        classes=classes[kept],
    )


def _contrasts(samples: _Samples) -> NDArray:
    """For each smoothing, how far apart the medians of the painted classes lie."""
    classes = samples.classes
    painted = np.array([values[: len(classes)] for values in samples.smoothed.values()])
    medians = [np.median(painted[:, classes == each], axis=1) for each in np.unique(classes)]
    return np.linalg.norm(np.ptp(medians, axis=0), axis=1) + 1e-9


def _try_model(
    planes: _Planes,
    samples: _Samples,
    lighting: str,
    smoothing: float,
    *,
    texture: bool,
    prototypes_each: int,
) -> _Trial:
    features = planes.evened(samples.smoothed[smoothing], samples.background, lighting)
    if texture:
        features = np.hstack([features, samples.roughness])
    classes = samples.classes
    painted = features[: len(classes)].astype(float)
    projection, prototypes = _fit_prototypes(painted, classes, prototypes_each)
    shown = balanced_sample(classes)
    model = PixelModel(
        lighting=lighting,
        smoothing=smoothing,
        texture=texture,
        projection=projection,
        prototypes=np.vstack(prototypes),
        owners=np.repeat(range(len(prototypes)), [len(group) for group in prototypes]),
        examples=painted[shown],
        classes=classes[shown],
    )
    progress.checkpoint()
    wrong = model.distances(painted).argmin(0) != classes
    error = float((np.bincount(classes, wrong) / np.bincount(classes)).mean())
    return _Trial(model, error, _ambiguity(model, features[len(classes) :]))


def _fit_prototypes(rows: NDArray, classes: NDArray, most: int) -> tuple[NDArray, list[NDArray]]:
    """The metric, and up to `most` projected prototypes of every class."""
    if most == 1:
        projection = discriminants(rows, classes, shrinkage=_SHRINKAGE).T
    else:  # a class of several clusters has no one direction, so the columns are only scaled
        projection = np.diag(1 / (rows.std(0) + 1e-3))
    prototypes = []
    for index in range(classes.max() + 1):
        members = rows[classes == index] @ projection.T
        if most == 1:
            prototypes.append(np.median(members, axis=0)[None])
        else:
            centres, _ = kmeans(members, min(most, len(members)), iter=1, thresh=1e-3, rng=0)
            prototypes.append(centres)
    return projection, prototypes


def _ambiguity(model: PixelModel, features: NDArray) -> float:
    """How near pixels are to their second class, averaged in each class and then over classes."""
    distances = model.distances(features)
    nearest, second = np.sort(distances, axis=0)[:2]
    of_pixels = np.square(nearest / (nearest + second + 1e-12))
    found = distances.argmin(0)
    # Each class gets one wholly ambiguous pixel more, so that an empty class does not look clean.
    of_classes = np.bincount(found, of_pixels, minlength=len(distances)) + _MOST_AMBIGUITY
    of_classes /= np.bincount(found, minlength=len(distances)) + 1
    return float(of_classes.mean())


def classify_pixels(image: Image, model: PixelModel, ids: NDArray) -> tuple[NDArray, NDArray]:
    """Each pixel's class id, and its doubt from 0 to 255."""
    planes = _Planes(image)
    labels = np.empty((image.height, image.width), ids.dtype)
    doubt = np.empty((image.height, image.width), np.uint8)

    def classify(rows: slice) -> None:
        features, *roughness = planes.smoothed(rows, (model.smoothing,), texture=model.texture)
        if model.lighting != _AS_IT_IS:
            features = planes.evened(features, planes.background(rows), model.lighting)
        if model.texture:
            features = np.dstack([features, *roughness])
        nearest, *others = model.distances(features)
        second = np.full_like(nearest, np.inf)
        best = np.full(nearest.shape, ids[0])
        for distances, class_id in zip(others, ids[1:], strict=True):
            best[distances < nearest] = class_id
            second = np.minimum(second, np.maximum(nearest, distances))
            nearest = np.minimum(nearest, distances)
        labels[rows] = best
        doubt[rows] = 255 * nearest / (second + 1e-12)

    in_parallel(classify, planes.bands())
    return labels, doubt
