"""The files that an image's objects can be written as. A new one is a function and an entry."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.data.volume import Volume
from kernelscope.io.writing import refuse_inputs, replacing, write_csv
from kernelscope.workflows import segment_exports
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.objects import ObjectsPlan, Trained
from kernelscope.workflows.steps import Evaluator

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.measurement.analysis import Analysis

_SHEET_PLANES = 9


def _cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else float(f"{value:.10g}")


def columns_of(table: pd.DataFrame) -> dict[str, list]:
    """As a CSV file shows them: ten digits, and nothing for a value that is missing."""
    return {str(name): list(map(_cell, column.tolist())) for name, column in table.items()}


def _write_calibrated(field: str, path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    """`field` is that of the analysis which holds the labels."""
    from kernelscope.io.exports.label_stacks import write_label_stack
    from kernelscope.io.exports.segmentation import write_label_tiff

    image = get(plan.image)
    analysis = get(plan.analysis)
    labels = getattr(analysis, field)
    if isinstance(image, Volume):
        write_label_stack(path, labels, axes="ZYX", spacing=image.spacing)
    else:
        write_label_tiff(path, replace(image, pixel_size=analysis.pixel_size), labels)


def _brightened(image: Image) -> Image:
    """Fluorescence often fills little of its 8 bits, and outlines cannot be judged on black."""
    from kernelscope.render.channels import auto_levels, sample_values

    if image.pixels.dtype != np.uint8:  # others are scaled to their own range anyway
        return image
    channels = list(range(len(image.channel_names)))
    levels = auto_levels(sample_values(image, channels))
    if levels is None or not (image.is_colour or len(channels) == 1):
        return image
    _, white = levels
    return replace(image, fixed_range=np.tile([0.0, white], (len(channels), 1)))


def _outlined(
    image: Image, labels: NDArray, grown: NDArray | None, spots: NDArray | None
) -> NDArray:
    from kernelscope.features.levels import to_rgb
    from kernelscope.render.outlines import draw_outlines

    return draw_outlines(to_rgb(image), labels, grown=grown, spots=spots)


def _contact_sheet(volume: Volume, analysis: Analysis) -> NDArray:
    """Evenly spaced planes from the top, in rows. All have the contrast of the whole volume."""
    from skimage.util import montage

    count = min(_SHEET_PLANES, volume.shape[0])
    depths = ((np.arange(count) + 0.5) * volume.shape[0] / count).astype(int).tolist()
    shown = np.concatenate(volume.voxels[depths])
    valid = None if volume.valid is None else np.concatenate(volume.valid[depths])
    levels = _brightened(replace(volume.plane(0), pixels=shown, valid=valid)).intensity_range
    pictures = []
    for depth in depths:
        grown = None if analysis.grown is None else analysis.grown[depth]
        spots = analysis.spots
        if spots is not None:
            spots = spots[spots[:, 2].astype(int) == depth, :2]
        plane = replace(volume.plane(depth), fixed_range=levels)
        pictures.append(_outlined(plane, analysis.labels[depth], grown, spots))
    return montage(np.array(pictures), fill=(96, 96, 96), padding_width=2, channel_axis=-1)


def _overlay(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    import PIL.Image

    image = get(plan.image)
    analysis = get(plan.analysis)
    if isinstance(image, Volume):
        picture = _contact_sheet(image, analysis)
    else:
        picture = _outlined(_brightened(image), analysis.labels, analysis.grown, analysis.spots)
    with replacing(path) as file:
        PIL.Image.fromarray(picture).save(file, "PNG", compress_level=1)


def _table(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    columns = columns_of(get(plan.analysis).table)
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _planes(path: Path, plan: ObjectsPlan, get: Evaluator) -> Iterator[tuple[Path, NDArray]]:
    """Outlines are flat. For a volume `path` is a folder, with such a file for each plane."""
    image = get(plan.image)
    labels = get(plan.analysis).labels
    if not isinstance(image, Volume):
        yield path, labels
        return
    for depth, plane in enumerate(labels):
        progress.checkpoint()
        suffix = EXPORTS[path.suffix.removeprefix(".")].suffix
        yield path / f"page-{image.plane(depth).page}{suffix}", plane


def _rois(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_rois

    for file, labels in _planes(path, plan, get):
        write_rois(file, labels)


def _geojson(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_geojson

    for file, labels in _planes(path, plan, get):
        write_geojson(file, labels, table=get(plan.analysis).table)


def _coco(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_coco_outlines

    source = get(plan.image).path
    for file, labels in _planes(path, plan, get):
        write_coco_outlines(file, labels, image_name=source.name if source else "")


# The pictures end as Segment's do, so that no command takes them for inputs.
EXPORTS = by_id(
    Export(
        "labels",
        partial(_write_calibrated, "labels"),
        suffix=".objects.tif",
        title="Label image (TIFF)",
        help="Each pixel holds its object's number.",
        default=True,
        suggested=True,
    ),
    Export(
        "overlay",
        _overlay,
        suffix=".overlay.png",
        title="Overlay (PNG)",
        help="The outlines on the image, or on some planes of a volume.",
        suggested=True,
    ),
    Export(
        "table",
        _table,
        suffix=".objects.csv",
        title="Table of objects (CSV)",
        help="One image's measurements, a row for each object.",
        suggested=True,
    ),
    Export("rois", _rois, suffix=".rois.zip", title="ImageJ ROIs", help="For the ROI Manager."),
    Export(
        "geojson",
        _geojson,
        suffix=".objects.geojson",
        title="Outlines (GeoJSON)",
        help="With their measurements, for QuPath.",
    ),
    Export(
        "coco",
        _coco,
        suffix=".coco.json",
        title="Outlines (COCO JSON)",
        help="For training other tools.",
    ),
    Export(
        "grown",
        partial(_write_calibrated, "grown"),
        suffix=".grown.labels.tif",
        title="Cells or rings (TIFF)",
        help="Each has the number of the object that it grew from.",
        needs="grown",
        suggested=True,
    ),
    Export(
        "ome-zarr",
        partial(_write_calibrated, "labels"),
        suffix=".objects.ome.zarr",
        title="Label image (OME-Zarr)",
        help="In chunks and levels, for napari and large images.",
    ),
)
# The exports that are label images, and so can be stacks; each with the analysis' field for it.
LABEL_FIELDS = {"labels": "labels", "ome-zarr": "labels", "grown": "grown"}
_OUTLINES = ("rois", "geojson", "coco")
OUTPUT_ENDINGS = (*segment_exports.OUTPUT_ENDINGS, EXPORTS["ome-zarr"].suffix)
MODEL_NAME = "objects-model.npz"  # of the model that a batch leaves beside its results


def write_model(path: Path, trained: Trained) -> None:
    from kernelscope.io.models.objects import save_model

    save_model(trained.model, path)


def write_exports(
    plan: ObjectsPlan,
    get: Evaluator,
    *,
    kinds: Iterable[str],
    folder: Path,
    stem: str,
    protected: Iterable[Path],
) -> dict[str, Path]:
    """Write `folder/stem.…` for each possible kind, but never over a protected file."""
    exports = [EXPORTS[kind] for kind in kinds if EXPORTS[kind].is_possible(plan)]
    written = {export.id: folder / (stem + export.suffix) for export in exports}
    if isinstance(get(plan.image), Volume):
        written |= {kind: folder / f"{stem}.{kind}" for kind in _OUTLINES if kind in written}
    refuse_inputs(written.values(), protected)
    get(plan.analysis)  # so that a failure comes before the first file
    with progress.stage("Export", ", ".join(written)):
        for export in exports:
            export.run(written[export.id], plan, get)
            progress.checkpoint()
    return written
