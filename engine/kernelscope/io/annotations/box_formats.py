"""Reading a file of boxes in any format. VOC XML, labelme JSON and our own CSV are read here."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.box_entries import (
    MALFORMED,
    BoxFile,
    Entry,
    bounding_box,
    cause_of,
    number,
    rotated,
    stated_size,
)
from kernelscope.io.annotations.coco import is_coco, read_coco
from kernelscope.io.annotations.yolo import Legend, read_yolo
from kernelscope.io.text import decode_text
from kernelscope.io.writing import without_text_mark

# The marks in our own exports, as the annotation of their source.
VOC_FOUND = "Kernelscope detections"
VOC_DRAWN = "Kernelscope"

CSV_COLUMNS = ("image", "class", "score", "x0", "y0", "x1", "y1")
LARGEST_FILE = 1_000_000_000
_THOUSANDS = re.compile(r"[1-9]\d?(,\d{3}(\.\d+)?|\.\d{3},\d+| \d{3}([,.]\d+)?)")
_HEADER_WITHIN = 4096  # characters; a title may stand above it
_LABELME_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_LABELME_NO_OBJECT = ("__ignore__", "_background_")


def read_entries(path: Path, legend: Legend) -> BoxFile | None:
    """None for a well-formed file that holds no annotations. `legend` is for YOLO."""
    try:
        file = _read_by_format(path, legend)
        if file is None or file.usable or not file.faults:
            return file
        cause = file.listed_faults
    except json.JSONDecodeError as error:
        cause = f"broken JSON in line {error.lineno}: {error.msg}"
    except SyntaxError as error:
        cause = f"broken XML: {error}"
    except csv.Error as error:
        cause = f"broken CSV: {error}"
    except (OSError, RecursionError, *MALFORMED) as error:
        cause = cause_of(error)
    text = f"The boxes in {path.name} cannot be read ({cause}). Mend it or export it again."
    raise InputError("bad-boxes", text)


def _read_by_format(path: Path, legend: Legend) -> BoxFile | None:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is larger than {LARGEST_FILE // 10**9} GB")
    content = path.read_bytes()
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return _read_voc(path, content)
    text = decode_text(content)
    if suffix == ".json":
        return _read_json(path, json.loads(text))
    if delimiter := csv_delimiter(text):
        return _read_csv(path, text, delimiter)
    if suffix == ".csv":  # an empty one must not pass for YOLO's image without objects
        return None
    return read_yolo(path, text, legend)


def _read_voc(path: Path, content: bytes) -> BoxFile | None:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        try:
            root = ElementTree.fromstring(content.lstrip())
        except SyntaxError:  # perhaps only its encoding is not the declared one
            root = ElementTree.fromstring(decode_text(content).lstrip())
    except DefusedXmlException as error:
        raise ValueError("it defines XML entities, which are never expanded") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # without its namespace
    if root.tag != "annotation":
        return None
    mark = root.findtext("source/annotation", "").strip()
    # We count pixels from 1, as VOC does. Most other tools write the box's edges.
    first_pixel = 1 if mark in (VOC_FOUND, VOC_DRAWN) else 0
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    image = root.findtext("filename", "").strip()
    entry = Entry(path, image=image, size=size, boxes=[], found=mark == VOC_FOUND)
    file = BoxFile([entry])
    for place, item in enumerate(root.findall("object"), 1):
        with file.part(f"object {place:,}", of=entry):
            entry.boxes.append(_voc_box(item, first_pixel))
    return file


def _voc_box(item: Element, first_pixel: int) -> Box:
    label = item.findtext("name", "")
    difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
    if turned := {child.tag: number(child.text) for child in item.findall("robndbox/*")}:
        xs = [turned["cx"] - turned["w"] / 2, turned["cx"] + turned["w"] / 2]  # of roLabelImg
        ys = [turned["cy"] - turned["h"] / 2, turned["cy"] + turned["h"] / 2]
        box = bounding_box(xs, ys, label, difficult=difficult)
        return rotated(box, math.degrees(turned["angle"]))
    if item.find("bndbox/*") is None and (outline := item.findall("polygon//*")):
        xs = [number(each.text) for each in outline if each.tag.startswith("x")]
        ys = [number(each.text) for each in outline if each.tag.startswith("y")]
        return bounding_box(xs, ys, label, difficult=difficult)
    corners = {child.tag: child.text for child in item.findall("bndbox/*")}
    xs = [number(corners["xmin"]) - first_pixel, number(corners["xmax"])]
    ys = [number(corners["ymin"]) - first_pixel, number(corners["ymax"])]
    degrees = item.findtext("attributes/attribute[name='rotation']/value")  # of CVAT
    return rotated(bounding_box(xs, ys, label, difficult=difficult), number(degrees or 0))


def _read_json(path: Path, content: Any) -> BoxFile | None:
    if isinstance(content, dict) and "shapes" in content:
        return _read_labelme(path, content)
    return read_coco(path, content) if is_coco(content) else None


def _read_labelme(path: Path, content: dict[str, Any]) -> BoxFile:
    size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
    entry = Entry(path, image=str(content.get("imagePath") or ""), size=size, boxes=[])
    file = BoxFile([entry])
    objects: dict[object, list[Box]] = {}
    for place, shape in enumerate(content["shapes"], 1):
        with file.part(f"shape {place:,}", of=entry):
            has_area = shape.get("shape_type") not in _LABELME_WITHOUT_AREA
            if has_area and shape["label"] not in _LABELME_NO_OBJECT:
                box = _labelme_box(shape)
                group = shape.get("group_id")
                key = place if group is None else (box.label, group)
                objects.setdefault(key, []).append(box)
    if content["shapes"] and not objects and not file.faults:
        raise ValueError("it marks points, lines or parts to ignore, not boxes or outlines")
    entry.boxes.extend(map(_joined, objects.values()))
    return file


def _joined(parts: list[Box]) -> Box:
    xs = [x for part in parts for x in (part.x0, part.x1)]
    ys = [y for part in parts for y in (part.y0, part.y1)]
    return bounding_box(xs, ys, parts[0].label, difficult=any(part.difficult for part in parts))


def _labelme_box(shape: dict[str, Any]) -> Box:
    xs = [number(point[0]) for point in shape["points"]]
    ys = [number(point[1]) for point in shape["points"]]
    if shape.get("shape_type") == "circle":  # its centre, and a point on its rim
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        xs = [xs[0] - radius, xs[0] + radius]
        ys = [ys[0] - radius, ys[0] + radius]
    return bounding_box(xs, ys, shape["label"], difficult=shape.get("difficult") is True)


def _column_names(cells: Iterable[str]) -> list[str]:
    return [cell.strip(' "').lower() for cell in cells]


def csv_delimiter(text: str) -> str | None:
    """Of a CSV of found boxes, which a spreadsheet may have saved again. None for other text."""
    for line in text[:_HEADER_WITHIN].splitlines():
        for delimiter in ",;\t|":
            if set(_column_names(line.split(delimiter))) >= set(CSV_COLUMNS):
                return delimiter
    return None


def _read_csv(path: Path, text: str, delimiter: str) -> BoxFile:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    header = next((names for names in map(_column_names, rows) if "x0" in names), [])
    file = BoxFile()
    entries: dict[tuple[str, int], Entry] = {}
    for cells in rows:
        if not "".join(cells).strip() or _column_names(cells) == header:
            continue
        row = dict(zip(header, map(without_text_mark, cells), strict=False))
        for name in ("x0", "y0", "x1", "y1"):
            if _THOUSANDS.fullmatch(row.get(name, "").strip()):
                text = f"{row[name]!r} in line {rows.line_num:,} may have a mark for thousands"
                raise ValueError(text)
        part = f"line {rows.line_num:,} holds no box"
        with file.part(part):
            image = row["image"].strip()
            page = int(number(row.get("page") or 1))
            new = Entry(path, image, size=None, boxes=[], own_file=False, found=True, page=page)
            entry = entries.setdefault((image, page), new)
            with file.part(part, of=entry):
                xs, ys = [row["x0"], row["x1"]], [row["y0"], row["y1"]]
                entry.boxes.append(bounding_box(xs, ys, row["class"]))
    file.entries += entries.values()
    return file
