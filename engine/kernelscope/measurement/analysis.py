"""From labels to the finished table: measure, filter, grow, and count spots."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kernelscope.core.native import row_bands
from kernelscope.core.notices import Notice, counted
from kernelscope.data.image import Image, PixelSize
from kernelscope.data.volume import Volume
from kernelscope.measurement import filters, objects, solids
from kernelscope.measurement.runs import Runs, runs_of
from kernelscope.measurement.scenes import Flat, Scene, Solid
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.measurement.units import pixel_size_of, spacing_of

_PREFIXES = {"cells": "cell_", "rings": "ring_"}


@dataclass(frozen=True, eq=False)
class Analysis:
    labels: NDArray[np.integer]  # those that pass the filters; the given array itself if all do
    table: pd.DataFrame
    grown: NDArray[np.integer] | None  # cells or rings, with their objects' ids
    spots: NDArray[np.float64] | None  # x, y and in a volume z, of those that were counted
    left_out: int
    pixel_size: PixelSize | None  # in µm
    notices: tuple[Notice, ...]
    z_step: float | None = None  # in µm


def analyse(
    labels: NDArray[np.integer],
    image: Image | Volume,
    measuring: MeasureSettings,
    filtering: FilterSettings,
    growth: GrowthSettings,
) -> Analysis:
    if isinstance(image, Image):
        labels = objects.checked_labels(labels, image)
        size, notices = pixel_size_of(image, typed=measuring.pixel_size)
        flat = _analyse(labels, image, Flat(size), filtering, growth)
        return replace(flat, pixel_size=size, notices=(*notices, *flat.notices))

    labels = objects.checked_solid_labels(labels, image)
    spacing, notices = spacing_of(image.spacing, measuring)
    scene = Solid(image.shape, spacing)
    planes = solids.stacked(labels)
    tall = _analyse(planes, solids.stacked_image(image), scene, filtering, growth)
    return replace(
        tall,
        labels=labels if tall.labels is planes else tall.labels.reshape(image.shape),
        grown=None if tall.grown is None else tall.grown.reshape(image.shape),
        pixel_size=PixelSize(spacing.x, spacing.y, spacing.unit) if spacing else None,
        z_step=spacing.z if spacing else None,
        notices=(*notices, *tall.notices),
    )


def _analyse(
    labels: NDArray[np.integer],
    image: Image,
    scene: Scene,
    filtering: FilterSettings,
    growth: GrowthSettings,
) -> Analysis:
    notices = []
    spot_channel = None
    if growth.spot_channel is not None:
        spot_channel = filters.channel_index(image, growth.spot_channel, "to count spots in")

    runs = objects.checked_runs(labels)
    columns = scene.columns(runs, labels) | objects.intensity_columns(runs, image)
    kept = filters.passing(columns, image, filtering)
    left_out = int(np.count_nonzero(~kept))

    grown = None
    if growth.grow in _PREFIXES:
        # A cell that is left out still has its place, which its neighbours must not take.
        seeds = _without(labels, runs, filters.is_debris(columns, filtering))
        grown = _grown(seeds, image, scene, growth)
        del seeds

    if left_out:
        labels = _without(labels, runs, ~kept)
        runs = runs.only(kept)
        columns = {name: values[kept] for name, values in columns.items()}
        columns |= scene.neighbour_columns(runs, labels, columns)
        if not kept.any():
            text = (
                f"The filters leave out every object ({counted(left_out, 'object')}). Sizes are "
                f"in {scene.size_unit}, and brightness is in raw values."
            )
            notices.append(Notice("warning", "all-left-out", text))

    counted_in = {"": labels}
    if grown is not None:
        prefix = _PREFIXES[growth.grow]
        grown_runs = _keep_only(runs.ids, grown)
        around = scene.size_columns(grown_runs.areas())
        around |= objects.intensity_columns(grown_runs, image)
        columns |= {prefix + name: values for name, values in around.items()}
        counted_in[prefix] = grown

    spots = None
    if spot_channel is not None:
        spots = scene.spots(image, spot_channel, growth.spot_size, growth.spot_threshold)
        is_counted = np.zeros(len(spots), bool)
        for prefix, areas in counted_in.items():
            owners = scene.labels_at(areas, spots).astype(np.int64)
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
        pixel_size=None,
        notices=tuple(notices),
    )


def _without(labels: NDArray, runs: Runs, unwanted: NDArray[np.bool_]) -> NDArray:
    if not unwanted.any():
        return labels
    labels = labels.copy()
    runs.only(unwanted).erase_from(labels)
    return labels


def _grown(seeds: NDArray, image: Image, scene: Scene, growth: GrowthSettings) -> NDArray:
    grown = scene.grow(seeds, growth.grow_distance)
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
