"""Outlines from GeoJSON as QuPath writes it, in pixels from the top left corner."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.io.annotations.polygons import Drawing, Outline, encloses
from kernelscope.io.text import decode_text

_LARGEST_FILE = 1_000_000_000
_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
_GEOMETRIES = ("Polygon", "MultiPolygon", "GeometryCollection", *_WITHOUT_AREA)
# QuPath's types of object, as named now and up to its version 0.2.
_DETECTIONS = ("detection", "cell", "PathDetectionObject", "PathCellObject")
_SCAFFOLDING = ("tile", "tmaCore", "tma_core", "root", "PathTileObject", "TMACoreObject")
_FEWEST_ENCLOSED_ANNOTATIONS = 2  # an annotation around just one may be a cell with its nucleus


def geojson_drawing(content: Any, path: Path) -> Drawing:
    try:
        features = list(_features(content))
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, str(error)) from error
    drawing = Drawing()
    outlines = []
    is_detection = []
    nuclei = 0
    for number, feature in enumerate(features, 1):
        progress.checkpoint()
        name = ""
        try:
            properties = feature.get("properties") or {}
            name = str(properties.get("name") or "")
            kind = properties.get("objectType", properties.get("object_type", feature.get("id")))
            geometry = feature.get("nucleusGeometry") or feature["geometry"]
            if kind in _SCAFFOLDING or geometry is None:
                continue
            if not (rings := _rings(geometry)):
                drawing.without_area += 1
                continue
            outlines.append(Outline.of(name, rings))
            is_detection.append(kind in _DETECTIONS)
            nuclei += bool(feature.get("nucleusGeometry"))
            drawing.planes.add(_plane(geometry))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            drawing.damaged.append(name or f"number {number}")
    for outline, is_region in zip(outlines, _find_regions(outlines, is_detection), strict=True):
        (drawing.regions if is_region else drawing.objects).append(outline)
    if drawing.regions:
        regions = counted(len(drawing.regions), "annotation")
        text = f"{path.name} has {regions} around other objects. Only those within are objects."
        drawing.notices.append(Notice("info", "enclosing-annotations", text))
    if nuclei:
        text = (
            f"{path.name} has {counted(nuclei, 'cell')} with a nucleus. The nucleus is the object."
        )
        drawing.notices.append(Notice("info", "nuclei-of-cells", text))
    return drawing


def load_outlines(path: Path) -> Any:
    """The content of a JSON file."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE // 10**9} GB")
        return json.loads(decode_text(path.read_bytes()), object_hook=_compact)
    except json.JSONDecodeError as error:
        cause = f"broken JSON in line {error.lineno}: {error.msg}"
    except (OSError, ValueError, RecursionError) as error:
        cause = str(error)
    raise _unreadable(path, cause)


def _unreadable(path: Path, cause: str) -> InputError:
    text = f"The outlines in {path.name} cannot be read ({cause}). Export them again as GeoJSON."
    return InputError("bad-mask", text)


def _compact(item: dict[str, Any]) -> dict[str, Any]:
    """Shrink each part as it is parsed: as lists, a large file would take gigabytes."""
    item.pop("measurements", None)
    if item.get("type") == "Polygon":
        with suppress(ValueError, TypeError, KeyError, OverflowError):  # reported when it is used
            item["coordinates"] = [np.array(ring, np.float64) for ring in item["coordinates"]]
    return item


def _features(content: Any) -> Iterator[Any]:
    """Those of a collection, a list or a single feature, and their children."""
    if isinstance(content, list):
        for item in content:
            yield from _features(item)
    elif not isinstance(content, dict):
        raise ValueError("it holds no GeoJSON features")
    elif "features" in content:
        yield from _features(content["features"])
    elif content.get("type") in _GEOMETRIES:
        yield {"geometry": content}
    elif "geometry" in content or content.get("type") == "Feature":
        yield content
        if isinstance(properties := content.get("properties"), dict):
            yield from _features(properties.get("childObjects") or [])
    else:
        raise ValueError("it holds no GeoJSON features")


def _rings(geometry: dict[str, Any]) -> list[NDArray]:
    kind = geometry["type"]
    if kind in _WITHOUT_AREA:
        return []
    if kind == "GeometryCollection":
        return [ring for part in geometry["geometries"] for ring in _rings(part)]
    coordinates = geometry["coordinates"]
    polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}[kind]
    return [np.asarray(ring, np.float64)[:, :2] for polygon in polygons for ring in polygon]


def _plane(geometry: dict[str, Any]) -> tuple[int, int]:
    plane = geometry.get("plane")
    if not isinstance(plane, dict):
        return 0, 0
    return int(plane.get("z", 0)), int(plane.get("t", 0))


def _find_regions(outlines: Sequence[Outline], is_detection: Sequence[bool]) -> list[bool]:
    """Which annotations only mark where objects were detected or drawn."""
    bounds = np.array([outline.bounds for outline in outlines]).reshape(-1, 4)
    centres = (bounds[:, :2] + bounds[:, 2:]) / 2
    box_areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)
    by_x = np.argsort(centres[:, 0])
    sorted_x = centres[by_x, 0]

    def is_region(index: int) -> bool:
        outline = outlines[index]
        x0, y0, x1, y1 = outline.bounds
        near = by_x[np.searchsorted(sorted_x, x0) : np.searchsorted(sorted_x, x1)]
        near = near[(centres[near, 1] > y0) & (centres[near, 1] < y1)]
        annotations = 0
        for other in near[box_areas[near] < box_areas[index]].tolist():
            # The corner tells an object inside from a neighbour that bends around this one.
            corner = outlines[other].points[0]
            probes = (centres[other], 0.99 * corner + 0.01 * centres[other])
            if all(encloses(outline.points, outline.ends, x, y) for x, y in probes):
                annotations += 1
                if is_detection[other] or annotations >= _FEWEST_ENCLOSED_ANNOTATIONS:
                    return True
        return False

    return [not detected and is_region(index) for index, detected in enumerate(is_detection)]
