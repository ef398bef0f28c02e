"""The graph of superpixels: what each looks like, and what lies between neighbours."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.features.colour import TEXTURE_BINS, PixelFeatures, each_channel, nearest_where
from kernelscope.features.grids import principal_frame, sample_grid
from kernelscope.features.superpixels import border_pixels, superpixels
from kernelscope.numerics.label_sums import sums_by_label

_COLOUR_BINS = 20
_MOST_ISLANDS = 500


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
    deep: NDArray[np.float32] | None = None  # (n, dimensions) learned features, if they are used
    deep_frame: NDArray[np.float32] | None = None  # their mean and leading axes

    def with_deep(self, grid: NDArray[np.float32]) -> "RegionGraph":
        shape = np.array(self.labels.shape)
        deep = sample_grid(grid, (self.centres * np.hypot(*shape) + 0.5) / shape)
        return replace(self, deep=deep, deep_frame=principal_frame(deep))

    def deep_components(self, frame: NDArray | None = None) -> NDArray[np.float32]:
        """Along its own axes, or those of another image; no columns without deep features."""
        if self.deep is None or (frame := self.deep_frame if frame is None else frame) is None:
            return np.empty((len(self.shares), 0), np.float32)
        return (self.deep - frame[0]) @ frame[1:].T


def region_graph(features: PixelFeatures, count: int) -> RegionGraph:
    islands = _islands(features.valid)
    labels = superpixels(features.smooth, islands, min(int(count / features.valid.mean()), 40_000))
    inside: NDArray | slice = slice(None)
    if not features.valid.all():
        inside = np.flatnonzero(features.valid)
        labels = labels[nearest_where(features.valid)]
        labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    n, members = int(labels.max()) + 1, labels.ravel()[inside].astype(np.intp)
    sizes = np.bincount(members)

    def rows(array: NDArray) -> NDArray:
        return array.reshape(labels.size, -1)[inside]

    def means(array: NDArray) -> NDArray:
        return sums_by_label(members, rows(array), n) / sizes[:, None]

    def histogram(bins: NDArray, count: int) -> NDArray:
        counts = np.bincount(members * count + bins, minlength=n * count)
        return counts.reshape(n, count) / sizes[:, None]

    colours = means(features.smooth)
    spreads = np.sqrt(np.diag(np.atleast_2d(np.cov(colours.T, aweights=sizes, ddof=0))) + 1e-3)
    spreads = np.minimum(spreads, 6)  # a nearly flat channel has little say
    colour_histograms = [
        histogram(bins, len(blur)) @ blur * share
        for (bins, blur), share in zip(
            map(_soft_bins, rows(features.colour).T), spreads / spreads.sum(), strict=True
        )
    ]
    textures = [histogram(bins, TEXTURE_BINS) for bins in rows(features.textons).T]
    island_of = np.zeros(n, np.int32)
    island_of[members] = islands.ravel()[inside]
    places = np.indices(labels.shape, np.float32).transpose(1, 2, 0)
    pairs, lengths, steps = _borders(labels, n, features)
    return RegionGraph(
        labels=labels.astype(np.int32),
        pixels=len(members),
        shares=sizes / sizes.sum(),
        islands=island_of,
        centres=means(places) / np.hypot(*labels.shape),
        colours=colours,
        activity=means(features.activity)[:, 0],
        colour_histograms=np.hstack(colour_histograms),
        texture_histograms=np.hstack(textures) / len(textures),
        pairs=pairs,
        lengths=lengths / sizes.sum() ** 0.5,
        steps=steps,
    )


def _islands(valid: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Connected patches of valid pixels; specks and gaps go with the nearest patch."""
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
    low, fine = values.min(), 4 * _COLOUR_BINS
    width = max(float(values.max() - low), 60.0) / (fine - 1)
    gaps = (np.arange(fine)[:, None] - 1.5) / 4 - np.arange(_COLOUR_BINS)
    blur = np.exp(-0.5 * (gaps / 0.6) ** 2)
    return ((values - low) / width + 0.5).astype(np.intp), blur / blur.sum(1, keepdims=True)


def _borders(labels: NDArray, n: int, features: PixelFeatures) -> tuple[NDArray, NDArray, NDArray]:
    near, far = border_pixels(labels)
    a, b = labels.ravel()[near].astype(np.int64), labels.ravel()[far].astype(np.int64)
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

    fine, coarse = step(0.8), step(2.5)
    activity = np.bincount(edge, features.activity.ravel()[near]) / lengths
    steps = np.column_stack([fine, coarse, fine / (activity + 0.5)])
    return np.column_stack(np.divmod(keys, n)), lengths, steps
