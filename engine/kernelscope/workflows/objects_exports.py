"""The files that an image's objects can be written as. A new one is a function and an entry."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.io.writing import refuse_inputs, replacing, write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.objects import ObjectsPlan, Trained
from kernelscope.workflows.steps import Evaluator

if TYPE_CHECKING:
    import pandas as pd


def _cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else float(f"{value:.10g}")


def columns_of(table: pd.DataFrame) -> dict[str, list]:
    """As a CSV file shows them: ten digits, and nothing for a value that is missing."""
    return {str(name): list(map(_cell, column.tolist())) for name, column in table.items()}


def _write_calibrated(path: Path, plan: ObjectsPlan, get: Evaluator, labels: NDArray) -> None:
    from kernelscope.io.exports.segmentation import write_label_tiff

    scaled = replace(get(plan.image), pixel_size=get(plan.analysis).pixel_size)
    write_label_tiff(path, scaled, labels)


def _labels(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    _write_calibrated(path, plan, get, get(plan.analysis).labels)


def _grown(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    grown = get(plan.analysis).grown
    assert grown is not None
    _write_calibrated(path, plan, get, grown)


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


def _overlay(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    import PIL.Image

    from kernelscope.features.levels import to_rgb
    from kernelscope.render.outlines import draw_outlines

    analysis = get(plan.analysis)
    rgb = to_rgb(_brightened(get(plan.image)))
    outlined = draw_outlines(rgb, analysis.labels, grown=analysis.grown, spots=analysis.spots)
    with replacing(path) as file:
        PIL.Image.fromarray(outlined).save(file, "PNG", compress_level=1)


def _table(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    columns = columns_of(get(plan.analysis).table)
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _rois(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_rois

    write_rois(path, get(plan.analysis).labels)


def _geojson(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_geojson

    analysis = get(plan.analysis)
    write_geojson(path, analysis.labels, table=analysis.table)


def _coco(path: Path, plan: ObjectsPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.outlines import write_coco_outlines

    source = get(plan.image).path
    write_coco_outlines(path, get(plan.analysis).labels, image_name=source.name if source else "")


# The pictures end as Segment's do, so that no command takes them for inputs.
EXPORTS = by_id(
    Export(
        "labels",
        _labels,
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
        help="The outlines on the image.",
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
        _grown,
        suffix=".grown.labels.tif",
        title="Cells or rings (TIFF)",
        help="Each has the number of the object that it grew from.",
        needs="grown",
        suggested=True,
    ),
)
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
    refuse_inputs(written.values(), protected)
    get(plan.analysis)  # so that a failure comes before the first file
    with progress.stage("Export", ", ".join(written)):
        for export in exports:
            export.run(written[export.id], plan, get)
            progress.checkpoint()
    return written
