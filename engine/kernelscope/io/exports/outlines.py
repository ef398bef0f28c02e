"""Writing objects as ImageJ ROIs, GeoJSON or COCO outlines, which enclose exactly their pixels."""

import json
import math
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from roifile import ROI_TYPE, ImagejRoi

from kernelscope.io.annotations.imagej_rois import CLOSE, LINE, MOVE
from kernelscope.io.exports.tracing import Traced, trace
from kernelscope.io.writing import replacing

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_SHORT = 2**15 - 1  # a polygon ROI stores its corners, and their count, in 16 bits
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def write_rois(path: Path, labels: NDArray) -> None:
    """A zip for ImageJ's ROI Manager."""
    digits = len(str(labels.max()))  # so that the names sort by id
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for traced in trace(labels):
            name = f"object-{traced.id:0{digits}}"
            archive.writestr(zipfile.ZipInfo(f"{name}.roi"), _roi(traced, name).tobytes())


def write_geojson(path: Path, labels: NDArray, table: "pd.DataFrame | None" = None) -> None:
    """QuPath's detections. Their measurements are the numbers in `table`, by its `object`."""
    with replacing(path) as file:
        file.write(b'{"type":"FeatureCollection","features":')
        _write_list(file, _features(labels, table))
        file.write(b"}\n")


def write_coco_outlines(path: Path, labels: NDArray, image_name: str) -> None:
    height, width = labels.shape
    image = {"id": 1, "file_name": image_name, "width": width, "height": height}
    annotations = (
        {"id": count, "image_id": 1, **_annotation(traced, height, width)}
        for count, traced in enumerate(trace(labels), 1)
    )
    with replacing(path) as file:
        # The mark keeps Locate from taking these for boxes that someone drew.
        file.write(b'{"info":{"kernelscope_detections":true},"licenses":[],')
        file.write(b'"categories":[{"id":1,"name":"object"}],"annotations":')
        _write_list(file, annotations)
        file.write(b',"images":')
        _write_list(file, [image])
        file.write(b"}\n")


def _write_list(file: BinaryIO, items: Iterable[dict[str, Any]]) -> None:
    """A JSON list with an item on each line, never whole in memory."""
    file.write(b"[")
    separator = "\n"
    for item in items:
        file.write((separator + _encode(item)).encode())
        separator = ",\n"
    file.write(b"\n]")


def _roi(traced: Traced, name: str) -> ImagejRoi:
    """As ImageJ's wand would trace it, or a composite if it has holes or several pieces."""
    height, width = traced.mask.shape
    left, top = traced.left, traced.top
    roi = ImagejRoi(name=name, left=left, top=top, right=left + width, bottom=top + height)
    rings = [ring[:-1] for polygon in traced.polygons for ring in polygon]
    if len(rings) == 1 and max(roi.right, roi.bottom, len(rings[0])) <= _LARGEST_SHORT:
        roi.roitype = ROI_TYPE.TRACED
        roi.integer_coordinates = rings[0] - np.array([left, top], np.int32)
        roi.n_coordinates = len(rings[0])
        return roi
    parts = []
    for ring in rings:
        steps = np.column_stack([np.full(len(ring), LINE), ring])
        steps[0, 0] = MOVE
        parts += [steps.ravel(), np.array([CLOSE])]
    roi.roitype = ROI_TYPE.RECT
    roi.multi_coordinates = np.concatenate(parts).astype(np.float32)
    roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def _features(labels: NDArray, table: "pd.DataFrame | None") -> Iterator[dict[str, Any]]:
    rows: dict[int, NDArray] = {}
    columns: list[str] = []
    if table is not None:
        numbers = table.select_dtypes(["number", "bool"])
        columns = list(map(str, numbers.columns))
        values = numbers.to_numpy(np.float64, na_value=np.nan)
        rows = dict(zip(table["object"].tolist(), values, strict=True))
    for traced in trace(labels):
        polygons = [[ring.tolist() for ring in polygon] for polygon in traced.polygons]
        if len(polygons) == 1:
            geometry = {"type": "Polygon", "coordinates": polygons[0]}
        else:
            geometry = {"type": "MultiPolygon", "coordinates": polygons}
        properties: dict[str, Any] = {"objectType": "detection", "name": f"object-{traced.id}"}
        if traced.id in rows:
            cells = zip(columns, rows[traced.id].tolist(), strict=True)
            properties["measurements"] = {name: cell for name, cell in cells if math.isfinite(cell)}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _annotation(traced: Traced, height: int, width: int) -> dict[str, Any]:
    segmentation: Any
    if any(len(polygon) > 1 for polygon in traced.polygons):  # COCO's polygons have no holes
        segmentation = {"size": [height, width], "counts": _run_lengths(traced, height, width)}
    else:
        segmentation = [polygon[0][:-1].ravel().tolist() for polygon in traced.polygons]
    return {
        "category_id": 1,
        "object": traced.id,
        "segmentation": segmentation,
        "area": int(np.count_nonzero(traced.mask)),
        "bbox": [traced.left, traced.top, traced.mask.shape[1], traced.mask.shape[0]],
        "iscrowd": 0,
    }


def _run_lengths(traced: Traced, height: int, width: int) -> list[int]:
    """Outside and inside by turns, down the columns of the whole image."""
    columns, rows = np.nonzero(np.diff(traced.mask.T, prepend=False, append=False))
    changes = (columns + traced.left) * height + rows + traced.top
    # A run may go on from the foot of one column to the head of the next.
    places, repeats = np.unique(changes, return_counts=True)
    changes = places[(repeats == 1) & (places < height * width)]
    return list(np.diff(changes, prepend=0, append=height * width).tolist())
