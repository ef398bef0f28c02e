"""The outline of the object under a click."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import segmentation

from kernelscope.data.objects import Area
from kernelscope.segmentation.objects.assembly import Assembly, at_size, candidates
from kernelscope.segmentation.objects.fields import INSIDE
from kernelscope.segmentation.objects.network import WORKING_DIAMETER
from kernelscope.segmentation.objects.views import resized

_THRESHOLD_SHARES = (1.0, 0.5, 0.2)  # the user knows that something is there
_LEAST_AREA = 0.15 * WORKING_DIAMETER**2  # of a model's object, for it to be believed
_SEED_RADIUS = 2
_REACH = 1.1 * WORKING_DIAMETER  # of an outline that follows the image's edges


def outline_at(
    fields: NDArray[np.float32],
    values: NDArray[np.float32],
    assembly: Assembly,
    clicked: Area,
    shape: tuple[int, int],
) -> NDArray[np.bool_]:
    """The model's own object if it sees even a faint one, or else what the edges enclose.

    `fields` and `values` are zoomed. `clicked` and the result are in a window of this `shape`.
    """
    row = int((clicked.y0 + 0.5) * fields.shape[1] / shape[0])
    column = int((clicked.x0 + 0.5) * fields.shape[2] / shape[1])
    for share in _THRESHOLD_SHARES:
        threshold = share * assembly.threshold
        found = candidates(fields, assembly._replace(threshold=threshold))
        label = found.labels[row, column]
        if label and found.areas[label] >= _LEAST_AREA:
            return at_size(found.labels, fields[INSIDE], threshold, shape) == label
    mask = _within_edges(values, row, column)
    return resized(cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1.0), shape) > 0.5


def _within_edges(values: NDArray[np.float32], row: int, column: int) -> NDArray[np.bool_]:
    """A watershed of the gradient, between the click and a circle around it."""
    edges = np.linalg.norm(ndimage.gaussian_gradient_magnitude(values, 1.5, axes=(0, 1)), axis=2)
    y, x = np.indices(edges.shape)
    distances = np.hypot(y - row, x - column)
    markers = np.select([distances <= _SEED_RADIUS, distances > _REACH], [1, 2])
    # Compactness makes it a disc where the image has no edges.
    basins = segmentation.watershed(edges, markers, compactness=1e-3 * edges.max() + 1e-9)
    return basins == 1
