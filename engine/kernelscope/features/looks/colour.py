"""A look from colour and texture alone. It needs no model, and no direction is special."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import in_parallel, serial_blas
from kernelscope.features.colour import to_colour
from kernelscope.features.looks.views import EXPOSURES, View, centre_weights, cover_weights, resized

_SIDE = 84  # pixels
_CENTRE_WIDTH = 0.15  # of the Gaussian that stands for a picture's subject, as a share of its side
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_TEXTURE_SCALES = (0.7, 1.4, 2.8, 5.6)  # pixels
_TEXTURES = 3 * len(_TEXTURE_SCALES)
_RINGS = 8
_NOISE = 0.1  # in Lab's lightness: responses count linearly below it, and by their log above

# With these, the rows of a collection lie 0.5 to 1 from their mean.
_LAB_WEIGHTS = np.array([1 / 180, 1 / 120, 1 / 120], np.float32)
_TEXTURE_WEIGHT = 1 / 18
_WHOLE_VIEW_WEIGHT = 0.5  # beside 1 for the subject
_STOP_WEIGHT = 0.12

TONE_WIDTH = 2 * 3 * len(_QUANTILES) + EXPOSURES
WIDTH = TONE_WIDTH + 2 * _TEXTURES * len(_QUANTILES) + 3 * _RINGS


def colour_looks(views: Sequence[View]) -> NDArray[np.float32]:
    looks = np.empty((len(views), WIDTH), np.float32)

    def describe_view(row: int) -> None:
        view = views[row]
        lab = _lab(view)
        textures = _textures(lab[..., 0]) * _TEXTURE_WEIGHT
        rings = [_ring_means(values) for values in _colours(lab)]
        looks[row] = np.concatenate([tone(view), _distributions(textures, view), *rings])

    with serial_blas():
        in_parallel(describe_view, range(len(views)))
    return looks


def tone(view: View) -> NDArray:
    """Colour and brightness, without texture."""
    colours = _distributions(_colours(_lab(view)), view)
    return np.concatenate([colours, _STOP_WEIGHT * view.exposures])


def _lab(view: View) -> NDArray[np.float32]:
    return to_colour(resized(view.rgb, _SIDE), is_colour=True)


def _colours(lab: NDArray) -> NDArray:
    """(3, pixels)"""
    return (lab * _LAB_WEIGHTS).reshape(-1, 3).T


def _textures(lightness: NDArray) -> NDArray:
    """(`_TEXTURES`, pixels): the strength of edges, of blobs and of ridges at each scale."""
    responses = []
    for scale in _TEXTURE_SCALES:
        blurred = cv2.GaussianBlur(np.ascontiguousarray(lightness), (0, 0), scale)
        dx, dy, dxx, dyy, dxy = (
            cv2.Sobel(blurred, cv2.CV_32F, dx=x, dy=y, scale=scale ** (x + y) / 4)
            for x, y in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        responses += [np.hypot(dx, dy), dxx + dyy, np.hypot(dxx - dyy, 2 * dxy)]
    return np.arcsinh(np.reshape(responses, (_TEXTURES, -1)) / _NOISE)


def _distributions(maps: NDArray, view: View) -> NDArray:
    """The quantiles of each map over the subject, and over the whole view."""
    if view.cover is None:
        weights = centre_weights(_SIDE, _CENTRE_WIDTH)
    else:
        weights = cover_weights(view.cover, _SIDE)
    ranks = (_QUANTILES * len(weights)).astype(int)
    quantiles = []
    for values in maps:
        order = np.argsort(values)
        subject_ranks = np.searchsorted(weights[order].cumsum(), _QUANTILES)
        quantiles += [values[order[subject_ranks]], _WHOLE_VIEW_WEIGHT * values[order[ranks]]]
    return np.concatenate(quantiles)


def _ring_of_pixel() -> NDArray[np.intp]:
    """The corners belong to the outer ring."""
    radii = np.hypot(*(np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2)).ravel()
    return np.minimum(radii * 2 * _RINGS / _SIDE, _RINGS - 1).astype(np.intp)


_RING_OF_PIXEL = _ring_of_pixel()
_RING_SIZES = np.bincount(_RING_OF_PIXEL)


def _ring_means(values: NDArray) -> NDArray:
    """From the centre outwards. They tell the subject's size and its layers."""
    return np.bincount(_RING_OF_PIXEL, values) / _RING_SIZES
