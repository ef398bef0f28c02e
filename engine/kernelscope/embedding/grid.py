"""t-SNE's sums over all pairs of a flat map, by cubic splines on grids and FFT convolutions.

One convolution gives Σ w. The second sum is its slope, as ∇w = -2 w² (y_i - y_j).

A grid must be padded by the reach of its kernel, or the convolution wraps around. So for a wide
map, w is split as in Ewald summation: a sharp part of short reach goes on the fine grid, and the
smooth remainder on a coarse one.
"""

import functools
from typing import Any, Literal

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.embedding.map_lanes import BLOCK_SIDE, LANES, add_into_block, lane_sum, load_block
from kernelscope.numerics.sums.lanes import load

SPACING = 0.35  # of the fine grid, for an error of about 1%; see benchmarks/maps/tsne.py

_COARSE_SPACING = 1.8
_SHARP_DECAY = 0.06  # the sharp part is w exp(-this / w)
_SHARP_REACH = 10.0  # where it has fallen to 0.2% of w
_SPLIT_EXTENT = 40.0  # of a map's longer side, beyond which the split saves time
# The grid of a small map is refined towards this many cells across, by so many halvings at most.
_FINE_CELLS = 100
_MOST_HALVINGS = 4
_SIDE_MULTIPLE = 16  # sides grow in these steps, so that the kernel's spectrum can be reused

# The cubic B-spline's weights of four nodes (columns), as polynomials in the place within a cell,
# highest power first. `_DOWN` and `_ACROSS` repeat them for the 16 nodes of a block.
_SPLINE = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]], np.float32) / 6
_DOWN = np.repeat(_SPLINE, BLOCK_SIDE, axis=1)
_ACROSS = np.tile(_SPLINE, BLOCK_SIDE)

Part = Literal["whole", "sharp", "smooth"]


def by_grid(points: NDArray) -> NDArray:
    """For each point, Σ w and the two coordinates of Σ w² (y_i - y_j)."""
    points = np.ascontiguousarray(points)
    low, extent = bounds(points)
    spacings: dict[Part, float]
    if extent.max() > _SPLIT_EXTENT:
        spacings = {"sharp": SPACING, "smooth": _COARSE_SPACING}
    else:
        coarseness = _FINE_CELLS * SPACING / max(extent.max(), 1e-9)
        halvings = int(np.clip(np.log2(coarseness), 0, _MOST_HALVINGS))
        spacings = {"whole": SPACING / 2**halvings}

    out = np.zeros((len(points), 3))
    for part, spacing in spacings.items():
        nodes = extent / spacing + BLOCK_SIDE
        shape = [_SIDE_MULTIPLE * (int(side) // _SIDE_MULTIPLE + 1) for side in nodes]
        grid = np.zeros(shape, np.float32)
        _spread(points, low, spacing, grid)
        _add_field(points, low, spacing, _convolved(grid, spacing, part), out)
    return out


@compiled
def bounds(points: NDArray) -> tuple[NDArray, NDArray]:
    """The lowest corner and the sides of the box around a flat map. numpy's reductions are slow."""
    low_y = high_y = points[0, 0]
    low_x = high_x = points[0, 1]
    has_nan = False
    for i in range(len(points)):
        y, x = points[i, 0], points[i, 1]
        low_y, high_y = min(low_y, y), max(high_y, y)
        low_x, high_x = min(low_x, x), max(high_x, x)
        has_nan |= np.isnan(y + x)
    if has_nan:  # it must show, as the loops over a grid check no bounds
        low_y = np.nan
    return np.array([low_y, low_x]), np.array([high_y - low_y, high_x - low_x])


def _convolved(grid: NDArray, spacing: float, part: Part) -> NDArray:
    """The grid convolved with a part of w. The result has further columns, which mean nothing."""
    padded_rows, padded_columns = (
        scipy.fft.next_fast_len(
            side + (int(_SHARP_REACH / spacing) if part == "sharp" else side), real=True
        )
        for side in grid.shape
    )
    # An axis at a time, since the rows of padding are zeros going in, and unwanted coming out.
    spectrum = scipy.fft.rfft(grid, n=padded_columns)
    spectrum = scipy.fft.fft(spectrum, n=padded_rows, axis=0)
    spectrum *= _kernel_spectrum((padded_rows, padded_columns), spacing, part)
    spectrum = scipy.fft.ifft(spectrum, axis=0, overwrite_x=True)[: len(grid)]
    return np.ascontiguousarray(scipy.fft.irfft(spectrum, n=padded_columns))


@functools.lru_cache(maxsize=4)
def _kernel_spectrum(shape: tuple[int, int], spacing: float, part: Part) -> NDArray:
    """The spectrum of a part of w on the periodic grid, with the blur of the two splines undone."""
    y, x = (np.minimum(np.arange(n), n - np.arange(n)) * spacing for n in shape)
    kernel = 1 / (1 + y[:, None] ** 2 + x**2)
    if part != "whole":
        sharp_share = np.outer(np.exp(-_SHARP_DECAY * (1 + y**2)), np.exp(-_SHARP_DECAY * x**2))
        kernel *= sharp_share if part == "sharp" else 1 - sharp_share
    spectrum = scipy.fft.rfft2(kernel).real
    blur_y, blur_x = ((2 + np.cos(2 * np.pi * np.arange(n) / n)) / 3 for n in shape)
    blur = blur_y[:, None] * blur_x[: spectrum.shape[1]]
    return (spectrum / np.square(blur)).astype(np.complex64)  # a real factor multiplies slower


@compiled
def _coefficients(polynomials: NDArray) -> tuple:
    return (
        load(polynomials, 0),
        load(polynomials, LANES),
        load(polynomials, 2 * LANES),
        load(polynomials, 3 * LANES),
    )


@compiled
def _spline(place: float, coefficients: tuple) -> tuple[int, Any, Any]:
    """Along one axis: the first node of a place's block, the nodes' weights, and their slopes."""
    node = int(place)
    t = np.float32(place - node)
    cubic, square, linear, constant = coefficients
    weights = ((cubic * t + square) * t + linear) * t + constant
    slopes = (3 * cubic * t + 2 * square) * t + linear
    return node, weights, slopes


@compiled
def _spread(points: NDArray, low: NDArray, spacing: float, grid: NDArray) -> None:
    per_unit = 1 / spacing
    by_row, by_column = _coefficients(_DOWN), _coefficients(_ACROSS)
    for i in range(len(points)):
        row, down, _ = _spline((points[i, 0] - low[0]) * per_unit, by_row)
        column, across, _ = _spline((points[i, 1] - low[1]) * per_unit, by_column)
        add_into_block(grid, row, column, down * across)


@compiled
def _add_field(points: NDArray, low: NDArray, spacing: float, field: NDArray, out: NDArray) -> None:
    """Add the field's value at each point, and minus half its two slopes."""
    per_unit = 1 / spacing
    by_row, by_column = _coefficients(_DOWN), _coefficients(_ACROSS)
    for i in range(len(points)):
        row, down, down_slope = _spline((points[i, 0] - low[0]) * per_unit, by_row)
        column, across, across_slope = _spline((points[i, 1] - low[1]) * per_unit, by_column)
        block = load_block(field, row, column)
        out[i, 0] += lane_sum(block * across * down)
        out[i, 1] -= lane_sum(block * across * down_slope) * (per_unit / 2)
        out[i, 2] -= lane_sum(block * down * across_slope) * (per_unit / 2)
