"""The graph of superpixels: what each looks like, and what lies between neighbours."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.features.colour import TEXTURE_BINS, PixelFeatures, each_channel, nearest_where
from kernelscope.features.grids import principal_frame, sample_grid
from kernelscope.features.superpixels import border_pixels, superpixels
from kernelscope.numerics.label_sums import sums_by_label

ACTIVITY_FLOOR = 0.5  # added to an activity before it is a divisor or its log is taken

_MOST_SUPERPIXELS = 40_000  # asked of SLIC; full-size ids must fit 16 bits
_MOST_ISLANDS = 500
_COLOUR_BINS = 20
_FINE_BINS_EACH = 4  # in one of those
_BIN_BLUR = 0.6  # a standard deviation, in colour bins
_LEAST_COLOUR_RANGE = 60.0  # that the bins span, so that noise is not spread over all of them
_FULL_WEIGHT_DEVIATION = 6  # the histogram of a channel that varies less counts for less
_FINE_SCALE = 0.8  # of the blur before a colour step is measured, in pixels
_COARSE_SCALE = 2.5


@dataclass(frozen=True)
class RegionGraph:
    labels: NDArray[np.int32]  # (h, w) at the working size; every pixel has a superpixel
    pixels: int  # valid ones, at the working size
    shares: NDArray[np.float64]  # (n,) share of those
    islands: NDArray[np.int32]  # (n,) which patch of valid pixels it lies in
    centres: NDArray[np.float64]  # (n, 2) in image diagonals
    colours: NDArray[np.float64]  # (n, channels)
    activity: NDArray[np.float64]  # (n,)
    colour_histograms: NDArray[np.float64]  # rows sum to 1
    texture_histograms: NDArray[np.float64]  # rows sum to 1
    pairs: NDArray[np.int64]  # (edges, 2) neighbours
    lengths: NDArray[np.float64]  # (edges,) in units of sqrt(valid area)
    steps: NDArray[np.float64]  # (edges, 3): fine, coarse and activity-relative colour step
    learned: NDArray[np.float32] | None = None  # (n, dimensions) learned features, if they are used
    deep_frame: NDArray[np.float32] | None = None  # their mean and leading axes

    def with_learned(self, grid: NDArray[np.float32]) -> "RegionGraph":
        """With a grid of learned features, sampled at each superpixel's centre."""
        shape = np.array(self.labels.shape)
        deep = sample_grid(grid, (self.centres * np.hypot(*shape) + 0.5) / shape)
        return replace(self, learned=deep, deep_frame=principal_frame(deep))

    def deep_components(self, frame: NDArray | None = None) -> NDArray[np.float32]:
        """The learned features along their principal axes, or along another image's `frame`.

        Without learned features, there are no columns.
        """
        if frame is None:
            frame = self.deep_frame
        if self.learned is None or frame is None:
            return np.empty((len(self.shares), 0), np.float32)
        mean, axes = frame[0], frame[1:]
        return (self.learned - mean) @ axes.T


class _Members:
    """The valid pixels of each superpixel, and statistics over them."""

    def __init__(self, labels: NDArray, valid: NDArray[np.bool_]) -> None:
        self._pixels = labels.size
        self._inside = slice(None) if valid.all() else np.flatnonzero(valid)
        self.count = int(labels.max()) + 1
        self.labels = labels.ravel()[self._inside].astype(np.intp)
        self.sizes = np.bincount(self.labels)

    def rows(self, image: NDArray) -> NDArray:
        """A row for each valid pixel."""
        return image.reshape(self._pixels, -1)[self._inside]

    def means(self, image: NDArray) -> NDArray:
        return sums_by_label(self.labels, self.rows(image), self.count) / self.sizes[:, None]

    def histograms(self, bins: NDArray, bin_count: int) -> NDArray:
        """From the bin of each valid pixel. Rows sum to 1."""
        counts = np.bincount(self.labels * bin_count + bins, minlength=self.count * bin_count)
        return counts.reshape(self.count, bin_count) / self.sizes[:, None]


def region_graph(features: PixelFeatures, count: int) -> RegionGraph:
    """The graph of about `count` superpixels over the valid pixels."""
    islands = _islands(features.valid)
    labels = _superpixel_labels(features, islands, count)
    members = _Members(labels, features.valid)
    colours = members.means(features.smooth)
    textures = [members.histograms(bins, TEXTURE_BINS) for bins in members.rows(features.textons).T]
    island_of = np.zeros(members.count, np.int32)
    island_of[members.labels] = members.rows(islands)[:, 0]
    places = np.indices(labels.shape, np.float32).transpose(1, 2, 0)
    pairs, lengths, steps = _borders(labels, members.count, features)
    valid_area = members.sizes.sum()
    return RegionGraph(
        labels=labels.astype(np.int32),
        pixels=len(members.labels),
        shares=members.sizes / valid_area,
        islands=island_of,
        centres=members.means(places) / np.hypot(*labels.shape),
        colours=colours,
        activity=members.means(features.activity)[:, 0],
        colour_histograms=_colour_histograms(members, features.colour, colours),
        texture_histograms=np.hstack(textures) / len(textures),
        pairs=pairs,
        lengths=lengths / valid_area**0.5,
        steps=steps,
    )


def _superpixel_labels(features: PixelFeatures, islands: NDArray, count: int) -> NDArray:
    """Ids from 0. A left-out pixel takes the id of the nearest valid one."""
    over_whole_image = min(int(count / features.valid.mean()), _MOST_SUPERPIXELS)
    labels = superpixels(features.smooth, islands, over_whole_image)
    if features.valid.all():
        return labels
    labels = labels[nearest_where(features.valid)]
    _, renumbered = np.unique(labels, return_inverse=True)
    return renumbered.reshape(labels.shape)


def _colour_histograms(members: _Members, colour: NDArray, mean_colours: NDArray) -> NDArray:
    """A histogram for each channel, side by side, weighted by how much the channel varies."""
    covariance = np.atleast_2d(np.cov(mean_colours.T, aweights=members.sizes, ddof=0))
    deviations = np.minimum(np.sqrt(np.diag(covariance) + 1e-3), _FULL_WEIGHT_DEVIATION)
    histograms = []
    for values, weight in zip(members.rows(colour).T, deviations / deviations.sum(), strict=True):
        bins, blur = _soft_bins(values)
        histograms.append(members.histograms(bins, len(blur)) @ blur * weight)
    return np.hstack(histograms)


def _islands(valid: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Connected patches of valid pixels; specks and left-out pixels go with the nearest patch."""
    if valid.all():
        return np.zeros(valid.shape, np.int32)
    patches: NDArray = cv2.connectedComponents(valid.view(np.uint8), connectivity=8)[1]
    areas = np.bincount(patches[valid])
    large = valid & (areas[patches] * _MOST_ISLANDS >= areas.sum())
    if not large.any():
        return np.zeros(valid.shape, np.int32)
    return np.asarray(patches[nearest_where(large)], np.int32)


def _soft_bins(values: NDArray) -> tuple[NDArray, NDArray]:
    """Fine bins, and the matrix that blurs them into coarse ones free of hard limits."""
    fine_count = _FINE_BINS_EACH * _COLOUR_BINS
    low = values.min()
    width = max(float(values.max() - low), _LEAST_COLOUR_RANGE) / (fine_count - 1)
    bins = ((values - low) / width + 0.5).astype(np.intp)
    centres = (np.arange(fine_count) - (_FINE_BINS_EACH - 1) / 2) / _FINE_BINS_EACH
    offsets = centres[:, None] - np.arange(_COLOUR_BINS)
    blur = np.exp(-0.5 * (offsets / _BIN_BLUR) ** 2)
    return bins, blur / blur.sum(1, keepdims=True)


def _borders(labels: NDArray, n: int, features: PixelFeatures) -> tuple[NDArray, NDArray, NDArray]:
    """The pairs of neighbours, their borders' lengths in pixels, and the colour steps across."""
    near, far = border_pixels(labels)
    a = labels.ravel()[near].astype(np.int64)
    b = labels.ravel()[far].astype(np.int64)
    keys, edge = np.unique(np.minimum(a, b) * n + np.maximum(a, b), return_inverse=True)
    lengths = np.bincount(edge)
    if not len(keys):
        return np.empty((0, 2), np.int64), np.empty(0), np.empty((0, 3))

    def step(scale: float) -> NDArray:
        # Signed, so that texture cancels along a border while a real edge adds up.
        blurred = each_channel(lambda x: cv2.GaussianBlur(x, (0, 0), scale), features.colour)
        flat = blurred.reshape(labels.size, -1)
        signed = (flat.take(near, 0) - flat.take(far, 0)) * np.sign(a - b)[:, None]
        return scale * np.linalg.norm(sums_by_label(edge, signed, len(keys)), axis=1) / lengths

    fine = step(_FINE_SCALE)
    coarse = step(_COARSE_SCALE)
    activity = np.bincount(edge, features.activity.ravel()[near]) / lengths
    steps = np.column_stack([fine, coarse, fine / (activity + ACTIVITY_FLOOR)])
    return np.column_stack(np.divmod(keys, n)), lengths, steps
