"""What was learned from the examples, and the fields that it predicts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.objects import Area
from kernelscope.numerics.sparse_gp import SparseRegressor
from kernelscope.segmentation.objects import network
from kernelscope.segmentation.objects.assembly import Assembly
from kernelscope.segmentation.objects.fields import DEPTH, FIELDS, INSIDE, VECTORS
from kernelscope.segmentation.objects.learning.descriptors import Channels, Plane, context, uphill
from kernelscope.segmentation.objects.views import View, resized

LEARNED = slice(INSIDE, DEPTH + 1)  # the vectors follow from the depth
DEEP_COLUMNS = 3

_VECTOR_SCALE = 1.5


@dataclass(frozen=True, eq=False)
class Lesson:
    """If the network knows the look, it is the prior mean, and one process corrects it.

    If not, a first process guesses from the image alone, and a second also sees that guess.
    """

    is_familiar: bool
    channel: int | None  # that the network sees
    is_inverted: bool
    diameter: float  # of the examples' objects, in pixels
    deep_weights: NDArray[np.float32] | None  # (dimensions + 1, DEEP_COLUMNS), the offset last
    processes: tuple[SparseRegressor, ...]  # none if the network did best alone
    trust: float  # in the process, against the network
    assembly: Assembly

    def fields(self, view: View, channels: Channels, area: Area, zoom: float) -> Plane:
        prior = network.careful_fields(view, area, zoom) if self.is_familiar else None
        if prior is not None and not self.processes:
            return prior
        columns = [channels.filters(area, zoom)]
        if self.deep_weights is not None:
            grid = channels.deep(area, zoom)
            columns.append(deep_columns(grid, self.deep_weights, columns[0].shape[1:]))
        guess = prior
        for process in self.processes:
            guess = predicted(process, columns if guess is None else [*columns, context(guess)])
        assert guess is not None
        return combined(prior, guess, self.trust)


def deep_columns(grid: Plane, weights: NDArray[np.float32], shape: tuple[int, ...]) -> Plane:
    """A linear guess at the fields from each patch, spread over its pixels."""
    return np.moveaxis(resized(grid @ weights[:-1] + weights[-1], shape), 2, 0)


def predicted(process: SparseRegressor, columns: list[Plane]) -> Plane:
    stacked = np.concatenate(columns)
    rows = stacked.reshape(len(stacked), -1).T
    return np.ascontiguousarray(process.predict(rows).T).reshape(-1, *stacked.shape[1:])


def combined(prior: Plane | None, learned: Plane, trust: float) -> Plane:
    """All fields, from the network's and from a process's inside and depth."""
    if prior is None:
        prior = np.zeros((FIELDS, *learned.shape[1:]), np.float32)
    fields = prior.copy()
    fields[LEARNED] = np.clip(prior[LEARNED] + trust * learned, 0, 1)
    # The network's vectors fade where it saw nothing, and there the depth's take over.
    gained = np.clip(2 * (fields[INSIDE] - prior[INSIDE]), 0, 1 - prior[INSIDE])
    fields[VECTORS] += gained * uphill(fields[DEPTH], _VECTOR_SCALE)
    return fields
