"""Painted classes pixel by pixel at full size, for objects that superpixels would swallow.

A few dabs cannot show how much to smooth, or how the light varies. So several models are fitted
to them, and the one that sorts the whole image most cleanly into its classes is kept.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans

from kernelscope.core import progress
from kernelscope.core.native import in_parallel
from kernelscope.data.image import Image
from kernelscope.segmentation.classes.planes import AS_IT_IS, LIGHTINGS, Planes, evened
from kernelscope.segmentation.classes.spreading import balanced_sample
from kernelscope.segmentation.classes.stroke_metric import discriminants

SMOOTHINGS = (0.0, 1.0, 1.6, 2.5, 4.0)  # standard deviations, in pixels
# A sampled pixel has a value for each smoothing, and then these.
_ROUGHNESS, _BACKGROUND, _BLACK = range(len(SMOOTHINGS), len(SMOOTHINGS) + 3)
SAMPLED_PLANES = len(SMOOTHINGS) + 3

_PAINTED_SAMPLE = 3000  # pixels that a model is fitted to
_IMAGE_SAMPLE = 30_000  # pixels that it is judged on
_KEPT_IMAGE_SAMPLE = 10_000  # of those, for learning from further images
_SHRINKAGE = 0.1
# Of learned features, against values in intensity ranges. Saved models depend on it.
_LEARNED_WEIGHT = 0.25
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


class PixelSamples(NamedTuple):
    """Painted pixels first, then some from all over their images."""

    values: NDArray  # (pixels, SAMPLED_PLANES, channels)
    learned: NDArray  # (pixels, axes); there may be no axes
    classes: NDArray  # of the painted ones, as an index
    paintings: NDArray  # which painted image each of those is from

    @property
    def groups(self) -> NDArray:
        """For each painted pixel, a number for its class on its image."""
        keys = self.paintings * (self.classes.max() + 1) + self.classes
        return np.unique(keys, return_inverse=True)[1]

    def thinned(self) -> "PixelSamples":
        painted = len(self.classes)
        rows = np.r_[:painted, painted + _evenly(len(self.values) - painted, _KEPT_IMAGE_SAMPLE)]
        return self._replace(values=self.values[rows], learned=self.learned[rows])


def _evenly(count: int, most: int) -> NDArray:
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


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
    deep_frame: NDArray | None = None  # the mean and axes of learned features, if they are used
    samples: PixelSamples | None = None  # what it was fitted to

    @property
    def description(self) -> str:
        parts = [f"smoothed with σ = {self.smoothing:g}", f"background {self.lighting}"]
        if self.texture:
            parts.append("with texture")
        if self.deep_frame is not None:
            parts.append("with deep features")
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


class _Trial(NamedTuple):
    model: PixelModel
    error: float  # on the painted pixels, with classes counting alike
    ambiguity: float  # of the whole image's pixels: 0 if all sit on prototypes


def sample_pixels(
    image: Image, painted: NDArray, classes: NDArray, *, features: str, frame: NDArray | None
) -> PixelSamples:
    """`painted` holds flat indices of pixels, and `classes` the class of each, as an index."""
    planes = Planes(image, features, frame)
    kept = balanced_sample(classes, _PAINTED_SAMPLE)
    anywhere = np.random.default_rng(0).integers(image.height * image.width, size=_IMAGE_SAMPLE)
    if image.valid is not None:
        anywhere = anywhere[image.valid.ravel()[anywhere]]
    y, x = np.divmod(np.concatenate([painted[kept], anywhere]), image.width)
    values = np.empty((len(y), SAMPLED_PLANES, image.pixels.shape[2]), np.float32)
    values[:, _BLACK] = planes.black

    def gather(rows: slice) -> None:
        here = np.flatnonzero((y >= rows.start) & (y < rows.stop))
        filtered = planes.smoothed(rows, SMOOTHINGS, texture=True)
        for index, plane in enumerate(itertools.chain(filtered, [planes.background(rows)])):
            values[here, index] = plane[y[here] - rows.start, x[here]]

    in_parallel(gather, planes.bands())
    return PixelSamples(
        values=values,
        learned=planes.learned(y, x),
        classes=classes[kept],
        paintings=np.zeros(len(kept), np.intp),
    )


def pooled_samples(parts: Sequence[PixelSamples]) -> PixelSamples:
    """Of several images. The parts number their paintings from 0, and the pool goes on counting."""
    counts = [part.paintings.max() + 1 for part in parts]
    firsts = np.cumsum(counts) - counts
    painted = [slice(len(part.classes)) for part in parts]
    anywhere = [
        len(part.classes)
        + _evenly(len(part.values) - len(part.classes), _KEPT_IMAGE_SAMPLE * count // sum(counts))
        for part, count in zip(parts, counts, strict=True)
    ]
    picks = [*zip(parts, painted, strict=True), *zip(parts, anywhere, strict=True)]
    return PixelSamples(
        values=np.concatenate([part.values[rows] for part, rows in picks]),
        learned=np.concatenate([part.learned[rows] for part, rows in picks]),
        classes=np.concatenate([part.classes for part in parts]),
        paintings=np.concatenate(
            [part.paintings + first for part, first in zip(parts, firsts, strict=True)]
        ),
    )


def _alike(samples: PixelSamples) -> PixelSamples:
    """With each class counting alike on each image, so that a small correction is heard."""
    groups = samples.groups
    each = max(1, _PAINTED_SAMPLE // (groups.max() + 1))
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    picked = np.concatenate([own[np.arange(each) * len(own) // each] for own in members])
    rows = np.r_[picked, len(groups) : len(samples.values)]
    return PixelSamples(
        values=samples.values[rows],
        learned=samples.learned[rows],
        classes=samples.classes[picked],
        paintings=samples.paintings[picked],
    )


def fit_pixels(sampled: PixelSamples, frame: NDArray | None) -> tuple[PixelModel, bool]:
    """The best model for the samples, and whether it parts the classes cleanly.

    `frame` is that of their learned features.
    """
    samples = _alike(sampled) if sampled.paintings.any() else sampled
    contrasts = _contrasts(samples)

    def cost(trial: _Trial) -> float:
        smoothing = trial.model.smoothing
        dimming = max(0, 1 - contrasts[SMOOTHINGS.index(smoothing)] / contrasts[0])
        total = trial.error + trial.ambiguity + _DIMMING_COST * dimming
        total += _SMOOTHING_COST * smoothing
        if trial.model.lighting != AS_IT_IS:
            total += _LIGHTING_COST
        return total

    simple_trials = (
        _try_model(samples, lighting, smoothing, texture=False, prototypes_each=1)
        for lighting, smoothing in itertools.product(LIGHTINGS, SMOOTHINGS)
    )
    best = min(simple_trials, key=cost)
    if best.error > _NEGLIGIBLE_ERROR:
        lighting, smoothing = best.model.lighting, best.model.smoothing
        for texture, count in _RICHER_MODELS:
            richer = _try_model(
                samples, lighting, smoothing, texture=texture, prototypes_each=count
            )
            if richer.error < min(best.error / 2, best.error - _NEGLIGIBLE_ERROR):
                best = richer
    model = best.model._replace(deep_frame=frame, samples=sampled.thinned())
    return model, best.error < _CLEAN_ERROR and best.ambiguity < _CLEAN_AMBIGUITY


def _contrasts(samples: PixelSamples) -> NDArray:
    """For each smoothing, how far apart the medians of the painted classes lie."""
    classes = samples.classes
    painted = samples.values[: len(classes), : len(SMOOTHINGS)]
    medians = [np.median(painted[classes == each], axis=0) for each in np.unique(classes)]
    return np.linalg.norm(np.ptp(medians, axis=0), axis=1) + 1e-9


def _try_model(
    samples: PixelSamples,
    lighting: str,
    smoothing: float,
    *,
    texture: bool,
    prototypes_each: int,
) -> _Trial:
    values = samples.values
    smoothed = values[:, SMOOTHINGS.index(smoothing)]
    columns = [evened(smoothed, values[:, _BACKGROUND], values[:, _BLACK], lighting)]
    if texture:
        columns.append(values[:, _ROUGHNESS])
    features = np.hstack([*columns, _LEARNED_WEIGHT * samples.learned])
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


def classify_pixels(
    image: Image,
    model: PixelModel,
    ids: NDArray,
    features: str,
    background: Callable[[slice], NDArray] | None = None,
) -> tuple[NDArray, NDArray]:
    """Each pixel's class id, and its doubt from 0 to 255.

    For a tile, `background` gives that of the whole image, at some of the tile's rows.
    """
    planes = Planes(image, features, model.deep_frame)
    background = background or planes.background
    labels = np.empty((image.height, image.width), ids.dtype)
    doubt = np.empty((image.height, image.width), np.uint8)

    def classify(rows: slice) -> None:
        values, *more = planes.smoothed(rows, (model.smoothing,), texture=model.texture)
        if model.lighting != AS_IT_IS:
            values = evened(values, background(rows), planes.black, model.lighting)
        if model.deep_frame is not None:
            more.append(_LEARNED_WEIGHT * planes.learned_band(rows))
        nearest, *others = model.distances(np.dstack([values, *more]) if more else values)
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
