"""What was learned from outlined volumes, and the fields that it predicts."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kernelscope.core.native import in_parallel
from kernelscope.numerics.sparse_gp import SparseRegressor
from kernelscope.segmentation.objects.assembly import Assembly
from kernelscope.segmentation.objects.learning.lesson import LEARNED, predicted
from kernelscope.segmentation.objects.volumes import network
from kernelscope.segmentation.objects.volumes.fields import DEPTH, INSIDE, VECTORS, Grid

_WIDTHS = (0.7, 1.5, 3.0)  # of the filters, in zoomed voxels
_CONTEXT_WIDTHS = (1.0, 2.5)
_SURROUNDINGS = 7.0
_FILTERS_PER_WIDTH = 5

_FILTER_COLUMNS = _FILTERS_PER_WIDTH * len(_WIDTHS) + 1
_CHANNEL_COLUMNS = len(_CONTEXT_WIDTHS)  # for each channel, if there are several
_CONTEXT_COLUMNS = 2 + 2 * len(_CONTEXT_WIDTHS)

LOOKS = 4  # of the network


@dataclass(frozen=True, eq=False)
class VolumeLesson:
    """As a flat `Lesson`: one process corrects the network, or two stand in for it."""

    is_familiar: bool
    channel: int | None  # that the network sees
    is_inverted: bool
    diameter: float  # of the examples' objects, in pixels
    anisotropy: float  # of the examples, for a volume that does not state its own
    processes: tuple[SparseRegressor, ...]  # none if the network did best alone
    trust: float  # in the process, against the network
    assembly: Assembly

    def fields(self, values: Grid, channels: list[Grid]) -> Grid:
        prior = network.fields(values, LOOKS) if self.is_familiar else None
        if prior is not None and not self.processes:
            return prior
        columns = [filters(values, channels)]
        guess = prior
        for process in self.processes:
            guess = predicted(process, columns if guess is None else [*columns, context(guess)])
        assert guess is not None
        return combined(prior, guess, self.trust)


def column_counts(channels: int) -> list[int]:
    """Of the first guess, and of the process that follows a guess."""
    count = _FILTER_COLUMNS + (_CHANNEL_COLUMNS * channels if channels > 1 else 0)
    return [count, count + _CONTEXT_COLUMNS]


def filters(values: Grid, channels: list[Grid]) -> Grid:
    """Columns that no mirror or quarter turn of the planes changes, so one example serves for 16.

    Depth is kept apart, since a microscope blurs it more.
    """
    columns = np.empty(
        (_FILTER_COLUMNS + _CHANNEL_COLUMNS * len(channels), *values.shape), np.float32
    )
    surroundings = ndimage.gaussian_filter(values, _SURROUNDINGS, truncate=2)

    def add_width(index: int) -> None:
        smooth = ndimage.gaussian_filter(values, _WIDTHS[index])
        slopes = np.gradient(smooth)
        zz, yy, xx = (ndimage.correlate1d(smooth, [1, -2, 1], axis) for axis in range(3))
        xy = np.gradient(slopes[1], axis=2)
        columns[index * _FILTERS_PER_WIDTH :][:_FILTERS_PER_WIDTH] = (
            smooth - surroundings,
            np.sqrt(sum(np.square(each) for each in slopes)),
            zz,
            yy + xx,
            np.hypot(yy - xx, 2 * xy),
        )

    in_parallel(add_width, range(len(_WIDTHS)))
    columns[_FILTER_COLUMNS - 1 :] = [
        surroundings,
        *(ndimage.gaussian_filter(each, width) for each in channels for width in _CONTEXT_WIDTHS),
    ]
    return columns


def context(guess: Grid) -> Grid:
    """An earlier guess at inside and depth, at each voxel and around it."""
    own = guess[LEARNED]
    around = [ndimage.gaussian_filter(own, (0, *[width] * 3)) for width in _CONTEXT_WIDTHS]
    return np.concatenate([own, *around])


def combined(prior: Grid | None, learned: Grid, trust: float) -> Grid:
    """All fields, from the network's and from a process's inside and depth."""
    if prior is None:
        prior = np.zeros((VECTORS.stop, *learned.shape[1:]), np.float32)
    fields = prior.copy()
    fields[LEARNED] = np.clip(prior[LEARNED] + trust * learned, 0, 1)
    # The network's vectors fade where it saw nothing, and there the depth's take over.
    gained = np.clip(2 * (fields[INSIDE] - prior[INSIDE]), 0, 1 - prior[INSIDE])
    slopes = np.array(np.gradient(ndimage.gaussian_filter(fields[DEPTH], 1.0)))
    fields[VECTORS] += gained * slopes / (np.linalg.norm(slopes, axis=0) + 0.03)
    return fields
