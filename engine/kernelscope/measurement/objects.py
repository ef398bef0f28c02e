"""The table of objects: its columns, their names and their units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError
from kernelscope.data.image import Image, PixelSize
from kernelscope.data.volume import Volume
from kernelscope.measurement import neighbours, shapes
from kernelscope.measurement.intensities import intensities
from kernelscope.measurement.runs import Runs, runs_of

Columns = dict[str, NDArray]


def checked_labels(source: Any, image: Image | None) -> NDArray[np.integer]:
    labels = np.asarray(source)
    if labels.ndim == 3 and labels.shape[2] == 1:  # as `read_image` gives a grey file
        labels = labels[..., 0]
    if labels.ndim != 2 or labels.size == 0 or labels.dtype.kind not in "buif":
        raise InputError(
            "bad-labels",
            f"Labels are an array of whole numbers with shape (height, width), not "
            f"{labels.dtype} {labels.shape}. For a file, use read_labels.",
        )
    if image is not None and labels.shape != (image.height, image.width):
        raise InputError(
            "wrong-size",
            f"The labels are {labels.shape[1]:,} × {labels.shape[0]:,} pixels, but the image is "
            f"{image.width:,} × {image.height:,}. Give the image that they were made for.",
        )
    return _whole_numbers(labels)


def checked_solid_labels(source: Any, volume: Volume | None) -> NDArray[np.integer]:
    labels = np.asarray(source)
    if labels.ndim != 3 or labels.size == 0 or labels.dtype.kind not in "buif":
        raise InputError(
            "bad-labels",
            "The labels of a volume are an array of whole numbers with shape (depth, height, "
            f"width), not {labels.dtype} {labels.shape}.",
        )
    if volume is not None and labels.shape != volume.shape:
        raise InputError(
            "wrong-size",
            f"The labels have shape {labels.shape}, but the volume has {volume.shape}. "
            "Give the volume that they were made for.",
        )
    return _whole_numbers(labels)


def _whole_numbers(labels: NDArray) -> NDArray[np.integer]:
    if labels.dtype.kind == "b":
        raise InputError(
            "bad-labels",
            "The labels are true and false, which does not tell objects apart. Give each its "
            "own number, as skimage.measure.label(mask) does.",
        )
    if labels.dtype.kind != "f":
        return labels
    with np.errstate(invalid="ignore"):  # ImageJ keeps large ids as floats
        whole = labels.astype(np.int64)
    if not np.array_equal(whole, labels):
        raise InputError(
            "bad-labels",
            "The labels hold fractions or NaN, but an id is a whole number. Give the labels "
            "first, and then the image.",
        )
    return whole


def checked_runs(labels: NDArray[np.integer]) -> Runs:
    runs = runs_of(labels)
    if len(runs.ids) and runs.ids[0] < 0:
        raise InputError(
            "bad-labels",
            f"The labels hold {runs.ids[0]}, but ids start at 1. Set the background to 0.",
        )
    return runs


def object_columns(
    runs: Runs, labels: NDArray[np.integer], image: Image | None, size: PixelSize | None
) -> Columns:
    pixel_width, pixel_height, unit = _scale(size)
    x, y = shapes.centres(runs)
    x0, y0, x1, y1 = shapes.boxes(runs)
    areas = runs.areas()
    perimeters = shapes.perimeters(runs, labels, pixel_width, pixel_height)
    major, minor = shapes.axes(runs, x, y, pixel_width, pixel_height)
    hull_areas, diameters = shapes.hulls(runs, y0, y1, pixel_width, pixel_height)
    # The smallest objects have a perimeter of 0, and so no circularity.
    disc_areas = np.where(perimeters > 0, perimeters**2 / (4 * np.pi), np.nan)
    axis_ratios = np.divide(minor, major, out=np.ones_like(major), where=major > 0)
    height, width = runs.shape
    return {
        "object": runs.ids,
        "x": x,
        "y": y,
        **area_columns(areas, size),
        f"perimeter_{unit}": perimeters,
        f"major_axis_{unit}": major,
        f"minor_axis_{unit}": minor,
        f"feret_diameter_{unit}": diameters,
        "circularity": areas * pixel_width * pixel_height / disc_areas,
        "eccentricity": np.sqrt(1 - axis_ratios**2),
        "solidity": areas / hull_areas,
        **neighbour_columns(runs, x, y, size),
        "touches_border": (x0 == 0) | (y0 == 0) | (x1 == width) | (y1 == height),
        "x0": x0,
        "y0": y0,
        "x1": x1,
        "y1": y1,
        **({} if image is None else intensity_columns(runs, image)),
    }


def _scale(size: PixelSize | None) -> tuple[float, float, str]:
    """A pixel's width and height, and the unit that ends a length's name."""
    return (size.x, size.y, "um") if size else (1.0, 1.0, "px")


def area_columns(areas: NDArray[np.int64], size: PixelSize | None) -> Columns:
    if size is None:
        return {"area_px": areas}
    return {"area_px": areas, "area_um2": areas * (size.x * size.y)}


def neighbour_columns(runs: Runs, x: NDArray, y: NDArray, size: PixelSize | None) -> Columns:
    pixel_width, pixel_height, unit = _scale(size)
    distances = neighbours.nearest_distances(x * pixel_width, y * pixel_height)
    return {"neighbours": neighbours.touching(runs), f"nearest_distance_{unit}": distances}


def intensity_columns(runs: Runs, image: Image) -> Columns:
    statistics = intensities(runs, image)
    return {
        f"{statistic}_{name}": values[channel]
        for channel, name in enumerate(image.channel_names)
        for statistic, values in statistics.items()
    }
