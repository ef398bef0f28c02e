"""From labels to the finished table: measure, filter, grow, and count spots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.native import row_bands
from kernelscope.core.notices import Notice, counted
from kernelscope.data.image import Image, PixelSize
from kernelscope.measurement import filters, objects
from kernelscope.measurement.growth import grow
from kernelscope.measurement.runs import Runs, runs_of
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.measurement.spots import find_spots
from kernelscope.measurement.units import pixel_size_of

_PREFIXES = {"cells": "cell_", "rings": "ring_"}


@dataclass(frozen=True, eq=False)
class Analysis:
    labels: NDArray[np.integer]  # those that pass the filters; the given array itself if all do
    table: pd.DataFrame
    grown: NDArray[np.integer] | None  # cells or rings, with their objects' ids
    spots: NDArray[np.float64] | None  # x and y of those that were counted
    left_out: int
    pixel_size: PixelSize | None  # in µm
    notices: tuple[Notice, ...]


def analyse(
    labels: NDArray[np.integer],
    image: Image,
    measuring: MeasureSettings,
    filtering: FilterSettings,
    growth: GrowthSettings,
) -> Analysis:
    labels = objects.checked_labels(labels, image)
    size, notices = pixel_size_of(image, typed=measuring.pixel_size)
    spot_channel = None
    if growth.spot_channel is not None:
        spot_channel = filters.channel_index(image, growth.spot_channel, "to count spots in")

    runs = objects.checked_runs(labels)
    columns = objects.object_columns(runs, labels, image, size)
    kept = filters.passing(columns, image, filtering)
    left_out = int(np.count_nonzero(~kept))

    grown = None
    if growth.grow in _PREFIXES:
        # A cell that is left out still has its place, which its neighbours must not take.
        seeds = _without(labels, runs, filters.is_debris(columns, filtering))
        grown = _grown(seeds, image, growth)
        del seeds

    if left_out:
        labels = _without(labels, runs, ~kept)
        runs = runs.only(kept)
        columns = {name: values[kept] for name, values in columns.items()}
        columns |= objects.neighbour_columns(runs, columns["x"], columns["y"], size)
        if not kept.any():
            text = (
                f"The filters leave out every object ({counted(left_out, 'object')}). Areas are "
                f"in {'µm²' if size else 'pixels'}, and brightness is in raw values."
            )
            notices.append(Notice("warning", "all-left-out", text))

    counted_in = {"": labels}
    if grown is not None:
        prefix = _PREFIXES[growth.grow]
        grown_runs = _keep_only(runs.ids, grown)
        around = objects.area_columns(grown_runs.areas(), size)
        around |= objects.intensity_columns(grown_runs, image)
        columns |= {prefix + name: values for name, values in around.items()}
        counted_in[prefix] = grown

    spots = None
    if spot_channel is not None:
        spots = find_spots(image, spot_channel, growth.spot_size, growth.spot_threshold)
        x, y = spots.astype(np.int64).T
        is_counted = np.zeros(len(spots), bool)
        for prefix, areas in counted_in.items():
            owners = areas[y, x].astype(np.int64)
            positions = np.searchsorted(runs.ids, owners[owners > 0])
            columns[prefix + "spots"] = np.bincount(positions, minlength=len(runs.ids))
            is_counted |= owners > 0
        spots = spots[is_counted]

    return Analysis(
        labels=labels,
        table=pd.DataFrame(columns),
        grown=grown,
        spots=spots,
        left_out=left_out,
        pixel_size=size,
        notices=tuple(notices),
    )


def _without(labels: NDArray, runs: Runs, unwanted: NDArray[np.bool_]) -> NDArray:
    if not unwanted.any():
        return labels
    labels = labels.copy()
    runs.only(unwanted).erase_from(labels)
    return labels


def _grown(seeds: NDArray, image: Image, growth: GrowthSettings) -> NDArray:
    grown = grow(seeds, growth.grow_distance)
    for band in row_bands(image.height, image.width):
        is_seed = seeds[band] != 0
        if growth.grow == "rings":
            grown[band][is_seed] = 0
        if image.valid is not None:
            grown[band][~image.valid[band] & ~is_seed] = 0
    return grown


def _keep_only(ids: NDArray[np.int64], grown: NDArray) -> Runs:
    """Erase all other ids from `grown`. The runs list each of `ids`, though it has no pixels."""
    runs = runs_of(grown)
    is_wanted = np.isin(runs.ids, ids)
    if not is_wanted.all():
        runs.only(~is_wanted).erase_from(grown)
        runs = runs.only(is_wanted)
    owners = np.searchsorted(ids, runs.ids)[runs.owners]
    return Runs(runs.shape, ids, owners, runs.rows, runs.starts, runs.stops)
