"""An outline for each box, without a model.

The box's inscribed ellipse is the prior. The colours inside it, against those around it, then move
the border: their histograms give each pixel a likelihood ratio, which is smoothed along the image's
edges. Where the colours tell nothing, the ellipse stays.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from kernelscope.core import progress
from kernelscope.data.boxes import overlaps
from kernelscope.data.image import Image
from kernelscope.data.objects import Area

_LEAST_SIDE = 4  # pixels; a thinner box has too few for a histogram
_WORKING_PIXELS = 128**2  # a larger box is shrunk to this
_MOST_COMPONENTS = 3  # of the channels
_BINS = {1: 32, 2: 16, 3: 12}  # along each, by their number
_NESTED_SHARE = 0.9  # of a box, within one of at least twice its area

# Tuned on boxes around the masks of the nuclei library and of half of the GrabCut photos.
_MARGIN = 0.25  # of the box's side, all around
_PRIOR_SLOPE = 3.0  # log odds for each radius of the ellipse
_MOST_PRIOR = 2.0  # log odds
_BIN_BLUR = 1.2  # bins
_STRAY_SHARE = 0.02  # of the pixels on either side have the other side's colours
_SMOOTHING = 0.04  # of the box's size
_ROUNDING = 0.03  # likewise
_EDGE_CONTRAST = 0.3  # deviations of the colours
_CUT_OFF = 0.4  # of its side, by which an object at the image's edge goes on beyond it
_ROUNDS = 4
_SHARPNESS = 5.0  # with which one round's odds sort the pixels for the next


def outline_boxes(image: Image, corners: NDArray) -> NDArray[np.int32]:
    """Labels in which the object of box `i`, as (x0, y0, x1, y1), has the id `i + 1`.

    An object stays within its box. A box gets no pixel only if it lies outside the image, on
    transparent pixels, or under other boxes' objects, as one that is given twice does.
    """
    labels = np.zeros((image.height, image.width), np.int32)
    boxes = _whole_pixels(corners, image)
    sizes = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    count = np.count_nonzero(sizes)
    largest_first = np.argsort(-sizes, kind="stable")[:count]
    with progress.stage("Outline", "boxes"):
        for done, index in enumerate(largest_first.tolist()):
            progress.advance(done / count, f"{done:,} of {count:,} boxes")
            box = Area(*boxes[index].tolist())
            mask = _mask_in(image, box)
            if image.valid is not None:
                mask &= image.valid[box.window]
            _claim(labels, boxes, index, mask)
    return labels


def _whole_pixels(corners: NDArray, image: Image) -> NDArray[np.int64]:
    """Clipped to the image. A box that is thinner than a pixel gets one."""
    corners = np.reshape(corners, (-1, 4))
    starts = np.floor(corners[:, :2] + 0.5)
    stops = np.maximum(np.floor(corners[:, 2:] + 0.5), starts + 1)
    return np.clip(np.hstack([starts, stops]), 0, [image.width, image.height] * 2).astype(np.int64)


def _radius(box: NDArray | Area, x: NDArray, y: NDArray) -> NDArray:
    """0 at the box's centre, and 1 on its inscribed ellipse."""
    x0, y0, x1, y1 = box
    return np.hypot((2 * x - x0 - x1) / (x1 - x0), (2 * y - y0 - y1) / (y1 - y0))


def _centres(area: Area, shape: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """A row of x and a column of y, for a grid of this shape over the area."""
    x = area.x0 + (np.arange(shape[1]) + 0.5) * area.shape[1] / shape[1]
    y = area.y0 + (np.arange(shape[0]) + 0.5) * area.shape[0] / shape[0]
    return x[None], y[:, None]


def _mask_in(image: Image, box: Area) -> NDArray[np.bool_]:
    ellipse = _radius(box, *_centres(box, box.shape)) <= 1
    if min(box.shape) < _LEAST_SIDE:
        return ellipse
    size = math.sqrt(math.prod(box.shape))
    around = box.grown(max(2, round(_MARGIN * size)), image.pixels.shape[:2])
    zoom = min(1.0, math.sqrt(_WORKING_PIXELS) / size)
    colours = _colours(image, around, zoom)
    if colours is None:
        return ellipse
    odds = _log_odds(colours, box, around, smoothing=_SMOOTHING * size * zoom)
    # Clipped, so that a ragged border is rounded whatever the evidence on either side.
    odds = cv2.GaussianBlur(odds.clip(-1, 1), (0, 0), _ROUNDING * size * zoom)
    odds = cv2.resize(odds, around.shape[::-1], interpolation=cv2.INTER_LINEAR)
    mask = _largest_piece(odds[box.within(around).window] > 0)
    return mask if mask.any() else ellipse


def _colours(image: Image, area: Area, zoom: float) -> NDArray[np.float32] | None:
    """The channels' first principal components, with a total variance of 1. None if it is flat."""
    stride = max(1, int(0.5 / zoom))  # so that a huge box needs no huge copy
    values = image.pixels[area.window][::stride, ::stride].astype(np.float64)
    is_finite = np.isfinite(values).all(axis=2)
    if not is_finite.any():
        return None
    values -= values[is_finite].mean(axis=0)
    values[~is_finite] = 0
    if not image.is_colour:  # separate channels have their own units
        values /= np.diff(image.intensity_range).ravel()
    rows = values.reshape(-1, values.shape[2])
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    if not variances[-1] > 0:
        return None
    varying = min(_MOST_COMPONENTS, int(np.sum(variances > 1e-6 * variances[-1])))
    components = (values @ axes[:, -varying:] / math.sqrt(variances.sum())).astype(np.float32)
    height, width = (max(1, round(side * zoom)) for side in area.shape)
    return np.atleast_3d(cv2.resize(components, (width, height), interpolation=cv2.INTER_AREA))


def _uncut(box: Area, around: Area) -> NDArray:
    """The box of the whole object. It has no margin on a side where the image ends."""
    is_cut = np.equal(box, around)
    is_cut &= ~np.roll(is_cut, 2)  # an object that spans the image may just fill it
    height, width = box.shape
    return np.add(box, _CUT_OFF * is_cut * (-width, -height, width, height))


def _log_odds(colours: NDArray[np.float32], box: Area, around: Area, smoothing: float) -> NDArray:
    """That each pixel of `colours`, which cover `around`, belongs to the box's object."""
    x, y = _centres(around, colours.shape)
    in_box = (x > box.x0) & (x < box.x1) & (y > box.y0) & (y < box.y1)
    prior = np.clip(
        _PRIOR_SLOPE * (1 - _radius(_uncut(box, around), x, y)), -_MOST_PRIOR, _MOST_PRIOR
    )
    bins = _bins_of(colours)
    odds = prior
    for _ in range(_ROUNDS):
        inside = special.expit(_SHARPNESS * odds) * in_box
        of_object = _density(bins, inside, colours.shape[2])
        of_background = _density(bins, 1 - inside, colours.shape[2])
        stray = _STRAY_SHARE * (of_object + of_background) + np.finfo(float).tiny
        evidence = np.log((of_object + stray) / (of_background + stray))
        odds = prior + _smoothed(evidence, colours, smoothing)
    return odds.astype(np.float32)


def _bins_of(colours: NDArray[np.float32]) -> NDArray[np.intp]:
    count = _BINS[colours.shape[2]]
    rows = colours.reshape(-1, colours.shape[2])
    low, high = np.quantile(rows, [0.01, 0.99], axis=0)
    places = (colours - low) / np.maximum(high - low, 1e-6) * count
    indices = np.clip(places, 0, count - 1).astype(np.intp)
    return indices @ count ** np.arange(colours.shape[2])


def _density(bins: NDArray[np.intp], weights: NDArray, components: int) -> NDArray:
    """Of each pixel's colour, among the weighted pixels."""
    shape = (_BINS[components],) * components
    histogram = np.bincount(bins.ravel(), weights.ravel(), minlength=math.prod(shape))
    histogram = ndimage.gaussian_filter(histogram.reshape(shape), _BIN_BLUR)
    return histogram.ravel()[bins] / max(weights.sum(), 1e-9)


def _smoothed(values: NDArray, colours: NDArray[np.float32], reach: float) -> NDArray:
    """A guided filter (He, Sun and Tang, 2010), which keeps the first component's edges."""

    def mean(plane: NDArray) -> NDArray:
        return cv2.GaussianBlur(plane, (0, 0), max(reach, 0.5))

    guide = colours[..., -1]
    values = values.astype(np.float32)
    mean_guide = mean(guide)
    mean_value = mean(values)
    covariance = mean(guide * values) - mean_guide * mean_value
    variance = mean(guide * guide) - mean_guide**2
    slope = covariance / (variance + _EDGE_CONTRAST**2)
    return mean(slope) * guide + mean(mean_value - slope * mean_guide)


def _largest_piece(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Without holes."""
    pieces, count = ndimage.label(mask)
    if count > 1:
        mask = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    return ndimage.binary_fill_holes(mask)


def _claim(labels: NDArray[np.int32], boxes: NDArray, index: int, mask: NDArray[np.bool_]) -> None:
    """A shared pixel goes to the box that it lies deeper in, or to a small box within a large."""
    box = Area(*boxes[index].tolist())
    window = labels[box.window]
    rows, columns = np.nonzero(mask & (window > 0))
    if len(rows):
        rivals = boxes[window[rows, columns] - 1]
        x = box.x0 + columns + 0.5
        y = box.y0 + rows + 0.5
        iou, covered = overlaps(boxes[index], rivals)
        is_nested = (covered >= _NESTED_SHARE) & (iou <= 0.5)
        mask[rows, columns] = is_nested | (_radius(box, x, y) < _radius(rivals.T, x, y))
    window[mask] = index + 1
