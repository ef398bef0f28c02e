"""What a detector's head is taught, and what it gives. All lengths are in zoomed pixels.

A detector decides how far each image is zoomed. Its head finds boxes in the zoomed image, which
may be of any size.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class View(NamedTuple):
    """An image as a head sees it."""

    rgb: NDArray[np.uint8]
    valid: NDArray[np.bool_] | None = None  # False on transparent or NaN pixels
    unrounded_size: NDArray | None = None  # version 1 measures the zoomed image by this

    @property
    def size(self) -> NDArray[np.float64]:
        """Width and height."""
        if self.unrounded_size is None:
            return np.array(self.rgb.shape[1::-1], float)
        return self.unrounded_size


class Lesson(NamedTuple):
    """An image with its boxes. Its turned copies are lessons with the same `source`."""

    name: str
    source: int  # lessons of one source are held out together
    view: Callable[[], View]  # reads it; for many large images, do not keep the result
    size: tuple[int, int]  # width, height
    corners: NDArray[np.float64]  # (boxes, 4)
    classes: NDArray[np.intp]  # of each box, as an index
    is_difficult: NDArray[np.bool_]  # of each box: neither an example nor background
    # For each class, whether all of its objects are boxed. If not, only boxes teach that class.
    is_complete: NDArray[np.bool_]


class Found(NamedTuple):
    corners: NDArray[np.float64]  # (boxes, 4), best first
    scores: NDArray[np.float64]  # from `LOWEST_SCORE` to 1; those from 0.5 give about the count
    classes: NDArray[np.intp]
    places: NDArray[np.float64]  # (points, 2)
    point_scores: NDArray[np.floating]  # (points, classes): near 1 in a box, near 0 outside
    heat: NDArray[np.float32]  # (rows, columns): a coarse map of how much is like any class


class Head(Protocol):
    @property
    def midpoints(self) -> tuple[float, ...]:
        """For each class, the raw score that is reported as one half."""

    def search(self, view: View) -> Found: ...

    def uncertainty(self, view: View) -> NDArray[np.float32]:
        """A coarse map of the posterior standard deviation."""

    def summary(self) -> dict[str, Any]:
        """width, noise, method, points, iterations, residual and held_out_auc, for people."""

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """JSON data and arrays, of which its class's `from_stored` makes it again."""
