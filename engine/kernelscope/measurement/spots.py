"""Finding small bright spots in one channel.

A spot is a peak of the Laplacian of a difference of Gaussians. Its strength is its curvature in
the flattest direction, so that edges and fibres have none. That is compared with the noise
around it, since bright places are noisier than the background.
"""

import itertools
import math
import weakref
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kernelscope.core.native import in_parallel, spans
from kernelscope.data.image import Image

_TILE = 1024
_BLOCK = 32  # the side of the samples from which the image's own noise is judged
_BLOCKS_PER_SIDE = 16
_QUIET_QUANTILE = 0.25  # of the blocks; the others may hold more than noise
_MAX_GRAIN = 4.0  # beyond this, a spot's own fine detail would hide it
# The limits on shape were set on generated spots, discs and domes, and on lysosomes in HeLa cells.
_LEAST_ROUNDNESS = 0.1  # the flattest curvature as a share of the steepest
_LEAST_FALL = 0.1  # the same for how far brightness falls; at a corner, one way it does not
_LEAST_NEAR_FALL = 0.3  # of the fall over three sizes, within one; a nucleus falls slowly
_DIRECTIONS = 16
_LEAST_NOISE = 1e-3  # as a share of the channel's range, for images that have none
_ROUNDING_NOISE = 0.5  # for whole numbers, among which single photons are no spots
_LOWER_QUARTILE = 0.3186  # of a standard normal's absolute value; edges and spots spare it
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32)

# Each image's latest spots: correcting an object measures all again, but moves no spot.
_latest: weakref.WeakKeyDictionary[Image, tuple[tuple, NDArray]] = weakref.WeakKeyDictionary()


def find_spots(image: Image, channel: int, size: float, threshold: float) -> NDArray[np.float64]:
    """The centres of the spots' middle pixels, as (n, 2) x and y, in reading order."""
    request = (channel, size, threshold)
    if image in _latest and _latest[image][0] == request:
        return _latest[image][1]
    finder = _Finder(image, channel, size)
    found = []
    tiles = itertools.product(spans(image.height, _TILE), spans(image.width, _TILE))
    in_parallel(lambda tile: found.append(finder.spots_in(tile[0], tile[1], threshold)), tiles)
    pixels = np.concatenate(found)
    spots: NDArray = pixels[np.lexsort(pixels.T)] + 0.5
    _latest[image] = (request, spots)
    return spots


def find_spots_in_planes(
    planes: Image, height: int, channel: int, size: float, threshold: float
) -> NDArray[np.float64]:
    """As (n, 3) x, y and z, in planes that lie one below the other.

    A spot that shows in neighbouring planes counts once, where it is brightest.
    """
    found = []
    for z, rows in enumerate(spans(planes.height, height)):
        valid = None if planes.valid is None else planes.valid[rows]
        if valid is None or valid.any():
            plane = replace(planes, pixels=planes.pixels[rows], valid=valid)
            flat = find_spots(plane, channel, size, threshold)
            found.append(np.column_stack([flat, np.full(len(flat), z + 0.5)]))
    spots = np.concatenate(found)
    reach = max(size / 2, 1)
    pairs = KDTree(spots * (1, 1, reach)).query_pairs(reach, p=np.inf, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(spots),) * 2)
    _, groups = connected_components(links, directed=False)
    x, y, z = spots.astype(np.int64).T
    brightest_first = np.argsort(planes.pixels[z * height + y, x, channel], kind="stable")[::-1]
    _, firsts = np.unique(groups[brightest_first], return_index=True)
    return spots[np.sort(brightest_first[firsts])]


class _Finder:
    def __init__(self, image: Image, channel: int, size: float) -> None:
        self._image = image
        self._channel = channel
        self._sigma = size / math.sqrt(8)  # where a disc of this diameter answers most
        self._window = 2 * max(3, round(size)) + 1  # over which the noise is measured
        self._reach = math.ceil(size)
        self._margin = 6 * self._reach + 4  # what the blurs and the tests of shape look at
        self._low, high = image.intensity_range[channel]
        self._range = high - self._low
        impulse = np.zeros((2 * self._margin + 1,) * 2, np.float32)
        impulse[self._margin, self._margin] = 1
        self._gain = float(np.linalg.norm(_peakedness(self._band_pass(impulse))))
        self._grain, self._least_noise = self._overall_noise()

    def _values(self, rows: slice, columns: slice) -> tuple[NDArray, tuple[slice, slice]]:
        """An area with its margin, as shares of the channel's range; and its place in that."""
        top, left = max(rows.start - self._margin, 0), max(columns.start - self._margin, 0)
        padded = np.s_[top : rows.stop + self._margin, left : columns.stop + self._margin]
        raw = self._image.pixels[padded][..., self._channel]
        values = ((raw - self._low) / self._range).astype(np.float32)
        if self._image.valid is not None:
            values = _filled(values, self._image.valid[padded])
        own_rows = slice(rows.start - top, rows.stop - top)
        return values, (own_rows, slice(columns.start - left, columns.stop - left))

    def _band_pass(self, values: NDArray) -> NDArray:
        """Taking off a wider blur removes the curvature of large things, such as nuclei."""
        narrow = cv2.GaussianBlur(values, (0, 0), self._sigma)
        return narrow - cv2.GaussianBlur(values, (0, 0), 2 * self._sigma)

    def _overall_noise(self) -> tuple[float, float]:
        """How much more noise there is at a spot's size than between pixels, and its floor."""
        floor = _LEAST_NOISE
        if self._image.pixels.dtype.kind != "f":
            floor = max(floor, _ROUNDING_NOISE / self._range)
        levels = []
        for block in itertools.product(_blocks(self._image.height), _blocks(self._image.width)):
            values, own = self._values(*block)
            coarse = _peakedness(self._band_pass(values))[own] / self._gain
            fine = _pixel_noise(values)[own]
            levels.append(np.quantile(np.abs([coarse, fine]), 0.25, axis=(1, 2)))
        coarse, fine = np.array(levels).T / _LOWER_QUARTILE
        has_noise = fine > 0
        if has_noise.mean() <= _QUIET_QUANTILE:
            return 1.0, floor
        grain = np.quantile(coarse[has_noise] / fine[has_noise], _QUIET_QUANTILE)
        quiet = np.quantile(coarse, _QUIET_QUANTILE)
        return float(np.clip(grain, 1, _MAX_GRAIN)), max(floor, float(quiet))

    def spots_in(self, rows: slice, columns: slice, threshold: float) -> NDArray[np.int64]:
        values, own = self._values(rows, columns)
        smooth = self._band_pass(values)
        peakedness = _peakedness(smooth)
        window = (self._window, self._window)
        # The greatest variance nearby, so that a dark background does not lower a rim's.
        variance = cv2.dilate(cv2.blur(_pixel_noise(values) ** 2, window), np.ones(window))
        noise = np.maximum(self._grain * np.sqrt(np.abs(variance)), self._least_noise)
        needed = threshold * self._gain * noise
        y, x = np.nonzero(_is_peak(peakedness) & (peakedness > needed))

        flattest, steepest = _curvatures(smooth, y, x)
        is_spot = (2 * flattest > needed[y, x]) & (flattest > _LEAST_ROUNDNESS * steepest)
        y, x = y[is_spot], x[is_spot]
        blurred = cv2.GaussianBlur(values, (0, 0), self._sigma / 2)
        is_spot = _stands_alone(blurred, y, x, reach=self._reach)
        y, x = y[is_spot], x[is_spot]
        is_spot = ~_is_repeat(blurred, noise, y, x, within=2 * self._reach)

        y, x = y - own[0].start + rows.start, x - own[1].start + columns.start
        is_spot &= (rows.start <= y) & (y < rows.stop) & (columns.start <= x) & (x < columns.stop)
        y, x = y[is_spot], x[is_spot]
        found = np.column_stack([x, y])
        return found if self._image.valid is None else found[self._image.valid[y, x]]


def _blocks(length: int) -> list[slice]:
    blocks = spans(length, _BLOCK)
    return blocks[:: math.ceil(len(blocks) / _BLOCKS_PER_SIDE)]


def _filled(values: NDArray, valid: NDArray[np.bool_]) -> NDArray:
    """With the nearest valid value in each gap, so that a gap's rim is no edge."""
    if valid.all():
        return values
    if not valid.any():
        return np.zeros_like(values)
    nearest = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    return values[tuple(nearest)]


def _peakedness(smooth: NDArray) -> NDArray:
    return -cv2.Laplacian(smooth, cv2.CV_32F)


def _pixel_noise(values: NDArray) -> NDArray:
    """Immerkær's filter, which passes white noise at its own strength and little else."""
    return cv2.sepFilter2D(values, cv2.CV_32F, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE) / 6


def _is_peak(values: NDArray) -> NDArray[np.bool_]:
    """Of equal neighbours, only the first in reading order is a peak."""
    earlier = np.array([[1, 1, 1], [1, 0, 0], [0, 0, 0]], np.uint8)
    later = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 1]], np.uint8)
    return (values > cv2.dilate(values, earlier)) & (values >= cv2.dilate(values, later))


def _curvatures(smooth: NDArray, y: NDArray, x: NDArray) -> tuple[NDArray, NDArray]:
    """The Hessian's eigenvalues at some pixels, negated: the lesser, then the greater."""
    padded = np.pad(smooth, 1, mode="reflect")

    def at(down: int, across: int) -> NDArray:
        return padded[y + 1 + down, x + 1 + across]

    xx = 2 * at(0, 0) - at(0, -1) - at(0, 1)
    yy = 2 * at(0, 0) - at(-1, 0) - at(1, 0)
    xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    half_gap = np.hypot((xx - yy) / 2, xy)
    return (xx + yy) / 2 - half_gap, (xx + yy) / 2 + half_gap


def _stands_alone(values: NDArray, y: NDArray, x: NDArray, reach: int) -> NDArray[np.bool_]:
    """Whether the values fall in every direction from some pixels, and soon."""
    near = _falls(values, y, x, reach)
    far = _falls(values, y, x, 3 * reach)
    is_closed = far.min(axis=0) > _LEAST_FALL * far.max(axis=0)
    return is_closed & (near.mean(axis=0) > _LEAST_NEAR_FALL * far.mean(axis=0))


def _is_repeat(
    values: NDArray, noise: NDArray, y: NDArray, x: NDArray, within: int
) -> NDArray[np.bool_]:
    """Whether a brighter peak is near, with no dip between: a large or flat spot has several."""
    points = np.column_stack([y, x])
    first, second = KDTree(points).query_pairs(within, output_type="ndarray").T
    line = np.rint(np.linspace(points[first], points[second], within + 1)).astype(int)
    lowest = values[line[..., 0], line[..., 1]].min(axis=0)
    heights = values[y, x]
    dimmer = np.where(heights[first] < heights[second], first, second)
    has_no_dip = heights[dimmer] - lowest < noise[y, x][dimmer]
    return np.isin(np.arange(len(points)), dimmer[has_no_dip])


def _falls(values: NDArray, y: NDArray, x: NDArray, reach: int) -> NDArray:
    """How far the values fall from some pixels within `reach`, as (directions, pixels)."""
    padded = np.pad(values, reach, mode="reflect")
    steps = np.arange(1, reach + 1)[:, None]
    lowest = []
    for angle in np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False):
        down = np.rint(steps * np.sin(angle)).astype(int)
        across = np.rint(steps * np.cos(angle)).astype(int)
        lowest.append(padded[y + reach + down, x + reach + across].min(axis=0))
    return values[y, x] - np.array(lowest)
