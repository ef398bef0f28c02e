"""The matting Laplacian of Levin, Lischinski and Weiss, on the pixels whose alpha is unknown.

It says that within each 3×3 window, alpha is nearly a linear function of colour. That links a
pixel to those up to two away. Unknown pixels are numbered in reading order, and the symmetric
matrix is stored as its diagonal and each pixel's links to the 12 neighbours that come before it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from kernelscope.core.native import compiled

_LINKS = 12
_SIDE = 5  # of the square of a pixel's neighbours, whose first 12 places are its links
_WINDOW = 9
_FIRST_SHIFT = 0.016  # as a share of the diagonal


class Laplacian(NamedTuple):
    diagonal: NDArray[np.float64]
    links: NDArray[np.float64]  # (unknown, 12)
    neighbours: NDArray[np.uint32]  # (unknown, 12); a link of weight 0 points to its own pixel
    right_side: NDArray[np.float64]  # the pull of the pixels that are known to be opaque

    def operator(self) -> LinearOperator:
        return LinearOperator(
            shape=(len(self.diagonal),) * 2,
            matvec=lambda x: _multiply(self.diagonal, self.links, self.neighbours, x),
            dtype=np.float64,
        )

    def preconditioner(self) -> LinearOperator:
        """The inverse of an incomplete Cholesky factorisation with the matrix's own pattern."""
        pivots = np.empty_like(self.diagonal)
        factor = np.empty(self.links.shape, np.float32)
        # Links of both signs can use up a pivot. A heavy enough diagonal always prevents that.
        shift = _FIRST_SHIFT
        while not _factorise(
            (1 + shift) * self.diagonal, self.links, self.neighbours, pivots, factor
        ):
            shift *= 2
        return LinearOperator(
            shape=(len(self.diagonal),) * 2,
            matvec=lambda x: _substitute(pivots, factor, self.neighbours, x),
            dtype=np.float64,
        )


def matting_laplacian(
    rgb: NDArray[np.uint8], mask: NDArray[np.bool_], unknown: NDArray[np.bool_], epsilon: float
) -> Laplacian:
    """Outside `unknown`, alpha is `mask`. `epsilon` penalises alpha's slope against colour."""
    count = np.count_nonzero(unknown)
    numbers = np.full(unknown.shape, -1, np.int32)
    numbers[unknown] = np.arange(count, dtype=np.int32)
    laplacian = Laplacian(
        diagonal=np.zeros(count),
        links=np.zeros((count, _LINKS)),
        neighbours=np.empty((count, _LINKS), np.uint32),
        right_side=np.zeros(count),
    )
    _list_neighbours(numbers, laplacian.neighbours)
    _add_windows(
        np.ascontiguousarray(rgb),
        np.ascontiguousarray(mask),
        numbers,
        epsilon,
        laplacian.diagonal,
        laplacian.links,
        laplacian.right_side,
    )
    return laplacian


@compiled
def _list_neighbours(numbers: NDArray, neighbours: NDArray) -> None:
    height, width = numbers.shape
    for y in range(height):
        for x in range(width):
            pixel = numbers[y, x]
            if pixel < 0:
                continue
            for link in range(_LINKS):
                other_y = y + link // _SIDE - 2
                other_x = x + link % _SIDE - 2
                is_inside = other_y >= 0 and 0 <= other_x < width
                other = numbers[other_y, other_x] if is_inside else -1
                neighbours[pixel, link] = other if other >= 0 else pixel


@compiled
def _whiten(colours: NDArray, epsilon: float) -> None:
    """Centre a window's colours (3, 9), and make their scatter, plus epsilon, the identity."""
    for channel in range(3):
        mean = 0.0
        for place in range(_WINDOW):
            mean += colours[channel, place]
        for place in range(_WINDOW):
            colours[channel, place] -= mean / _WINDOW
    rr = gg = bb = epsilon
    rg = rb = gb = 0.0
    for place in range(_WINDOW):
        red, green, blue = colours[0, place], colours[1, place], colours[2, place]
        rr += red * red
        rg += red * green
        rb += red * blue
        gg += green * green
        gb += green * blue
        bb += blue * blue
    # The Cholesky factor of the scatter, and substitution with it.
    red_scale = 1 / np.sqrt(rr)
    green_on_red = rg * red_scale
    blue_on_red = rb * red_scale
    green_scale = 1 / np.sqrt(gg - green_on_red**2)
    blue_on_green = (gb - green_on_red * blue_on_red) * green_scale
    blue_scale = 1 / np.sqrt(bb - blue_on_red**2 - blue_on_green**2)
    for place in range(_WINDOW):
        red = colours[0, place] * red_scale
        green = (colours[1, place] - green_on_red * red) * green_scale
        blue = (colours[2, place] - blue_on_red * red - blue_on_green * green) * blue_scale
        colours[0, place], colours[1, place], colours[2, place] = red, green, blue


@compiled
def _add_windows(
    rgb: NDArray,
    mask: NDArray,
    numbers: NDArray,
    epsilon: float,
    diagonal: NDArray,
    links: NDArray,
    right_side: NDArray,
) -> None:
    height, width = numbers.shape
    colours = np.empty((3, _WINDOW))
    for top in range(height - 2):
        for left in range(width - 2):
            largest = -1
            for place in range(_WINDOW):
                largest = max(largest, numbers[top + place // 3, left + place % 3])
            if largest < 0:
                continue
            for place in range(_WINDOW):
                for channel in range(3):
                    level = rgb[top + place // 3, left + place % 3, channel]
                    colours[channel, place] = level * (1 / 255)
            _whiten(colours, epsilon)
            for first in range(_WINDOW):
                y, x = first // 3, first % 3
                pixel = numbers[top + y, left + x]
                for second in range(first + 1):
                    other_y, other_x = second // 3, second % 3
                    other = numbers[top + other_y, left + other_x]
                    affinity = 1 / _WINDOW
                    for channel in range(3):
                        affinity += colours[channel, first] * colours[channel, second]
                    if pixel < 0:
                        if other >= 0 and mask[top + y, left + x]:
                            right_side[other] += affinity
                    elif first == second:
                        diagonal[pixel] += 1 - affinity
                    elif other >= 0:
                        links[pixel, _LINKS + (other_y - y) * _SIDE + other_x - x] -= affinity
                    elif mask[top + other_y, left + other_x]:
                        right_side[pixel] += affinity


@compiled
def _multiply(diagonal: NDArray, links: NDArray, neighbours: NDArray, x: NDArray) -> NDArray:
    product = np.zeros_like(x)
    for pixel in range(len(x)):
        own = x[pixel]
        total = diagonal[pixel] * own
        for link in range(_LINKS):
            other = neighbours[pixel, link]
            weight = links[pixel, link]
            total += weight * x[other]
            product[other] += weight * own
        product[pixel] = total
    return product


@compiled
def _factorise(
    diagonal: NDArray, links: NDArray, neighbours: NDArray, inverse_pivots: NDArray, factor: NDArray
) -> bool:
    """Fill in D⁻¹ and L, of (I + L) D (I + L)ᵀ. False if a pivot is not positive."""
    inverse_pivots[:] = 0
    scaled = np.empty(_LINKS)  # this pixel's row of L D
    for pixel in range(len(diagonal)):
        pivot = diagonal[pixel]
        for link in range(_LINKS):
            other = neighbours[pixel, link]
            value = links[pixel, link]
            if other != pixel:
                for earlier in range(link):
                    if abs(earlier % _SIDE - link % _SIDE) <= 2:  # the two are neighbours too
                        value -= scaled[earlier] * factor[other, _LINKS + earlier - link]
            scaled[link] = value
            factor[pixel, link] = value * inverse_pivots[other]
            pivot -= value * value * inverse_pivots[other]
        if pivot <= 0:
            return False
        inverse_pivots[pixel] = 1 / pivot
    return True


@compiled
def _substitute(
    inverse_pivots: NDArray, factor: NDArray, neighbours: NDArray, residual: NDArray
) -> NDArray:
    x = residual.copy()
    for pixel in range(len(x)):
        total = x[pixel]
        for link in range(_LINKS):
            total -= factor[pixel, link] * x[neighbours[pixel, link]]
        x[pixel] = total
    x *= inverse_pivots
    for pixel in range(len(x) - 1, -1, -1):
        own = x[pixel]
        for link in range(_LINKS):
            x[neighbours[pixel, link]] -= factor[pixel, link] * own
    return x
