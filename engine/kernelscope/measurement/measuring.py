"""Measuring labels from Python."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from kernelscope.core.arrays import as_array
from kernelscope.data.image import Image, as_image
from kernelscope.data.source import ImageSource
from kernelscope.data.volume import Volume, as_volume
from kernelscope.measurement import objects, solids
from kernelscope.measurement.scenes import Solid
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.measurement.units import (
    from_spacing,
    from_volume_spacing,
    pixel_size_of,
    spacing_of,
)


def measure(
    labels: ArrayLike,
    image: Image | ImageSource | ArrayLike | None = None,
    spacing: float | Sequence[float] | str | None = None,
) -> pd.DataFrame:
    """Measure the size, shape, neighbours and brightness of each object.

    The definitions are those of scikit-image's ``regionprops``.

    Parameters
    ----------
    labels : array of int, shape (height, width) or (depth, height, width)
        0 is the background. All pixels with one id are one object, joined or not.
    image : Image, ImageSource or array, optional
        Of the same size, with any channels last. Pixels that are transparent, NaN or
        infinite count towards the shape, but not the brightness.
    spacing : float, sequence of float or str, optional
        A pixel's size in µm, as one number, ``(y, x)`` or ``(z, y, x)``, or with a unit, as in
        ``"500nm"``. The default is the size that `image` states, if any.

    Returns
    -------
    pandas.DataFrame
        A row for each object, by ascending id. The columns are ``object``; the centre ``x``
        and ``y``; ``area_px``; ``perimeter_px``, ``major_axis_px``, ``minor_axis_px`` and
        ``feret_diameter_px``; ``circularity``, ``eccentricity`` and ``solidity``;
        ``neighbours``, ``nearest_distance_px`` and ``touches_border``; the box ``x0``, ``y0``,
        ``x1``, ``y1``; and for each channel ``mean_``, ``std_``, ``min_``, ``max_`` and
        ``sum_`` with its name. With a pixel size, ``area_um2`` is added, and lengths end in
        ``_um``. The centre and the box stay in pixels: the top left one spans (0, 0) to (1, 1).
        A volume adds ``z``, ``z0`` and ``z1``, and has ``volume_px``, ``volume_um3``,
        ``surface_um2`` and ``sphericity`` in place of the measures of a flat outline.

    Raises
    ------
    InputError
        If the labels are not whole numbers from 0, or the image has another size.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelscope as ks
    >>> labels = np.zeros((20, 30), int)
    >>> labels[2:8, 2:12] = 1
    >>> labels[8:12, 4:8] = 2
    >>> table = ks.measure(labels, image=labels * 100, spacing=0.5)
    >>> table[["object", "x", "y", "area_um2", "neighbours", "mean_grey"]]
       object    x     y  area_um2  neighbours  mean_grey
    0       1  7.0   5.0      15.0           1      100.0
    1       2  6.0  10.0       4.0           1      200.0
    """
    labels = as_array("The labels", labels, code="bad-labels")
    shape = labels.shape
    if len(shape) == 3 and shape[2] > 1:  # `read_image` gives a grey plane as (height, width, 1)
        return _measure_solids(labels, image, spacing)
    plane = image.read() if isinstance(image, ImageSource) else image
    plane = None if plane is None else as_image(plane)
    labels = objects.checked_labels(labels, plane)
    size = None
    if spacing is not None:
        size = from_spacing(spacing)
    elif plane is not None:
        size, _ = pixel_size_of(plane)
    return pd.DataFrame(objects.object_columns(objects.checked_runs(labels), labels, plane, size))


def _measure_solids(labels: Any, image: Any, spacing: Any) -> pd.DataFrame:
    volume: Volume | None = None
    if image is not None:
        volume = image.read_volume() if isinstance(image, ImageSource) else as_volume(image)
    labels = objects.checked_solid_labels(labels, volume)
    if spacing is not None:
        spacing = from_volume_spacing(spacing)
    elif volume is not None:
        spacing, _ = spacing_of(volume.spacing, MeasureSettings())
    planes = solids.stacked(labels)
    runs = objects.checked_runs(planes)
    columns = Solid(labels.shape, spacing).columns(runs, planes)
    if volume is not None:
        columns |= objects.intensity_columns(runs, solids.stacked_image(volume))
    return pd.DataFrame(columns)
