"""Reading boxes from PASCAL VOC XML, COCO JSON, labelme JSON, YOLO text and our own CSV."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.manifest import read_manifest
from kernelscope.io.writing import without_text_mark

NORMALISED = (1.0, 1.0)  # an entry's size, where its coordinates are fractions of the image
CLASS_LIST = "classes.txt"  # of YOLO
# The marks in our own exports.
COCO_FOUND = "kernelscope_detections"  # in its info
COCO_COMPLETE = "kernelscope_complete"  # of an image: the classes that are fully boxed
VOC_FOUND = "Kernelscope detections"  # as its source's annotation
VOC_DRAWN = "Kernelscope"

CSV_COLUMNS = ("image", "class", "score", "x0", "y0", "x1", "y1")
_THOUSANDS = re.compile(r"[1-9]\d?(,\d{3}(\.\d+)?|\.\d{3},\d+| \d{3}([,.]\d+)?)")
_HEADER_WITHIN = 4096  # characters; a title may stand above it
_LARGEST_FILE = 1_000_000_000
_LARGEST_YOLO_VALUE = 2  # a box may reach past the image; larger values are taken for pixels


class Entry(NamedTuple):
    """What one file says about one image."""

    source: Path
    image: str  # as the file names it; may be empty
    size: tuple[float, float] | None  # that the coordinates refer to
    boxes: list[Box]
    own_file: bool = True  # the file is about this image alone, so the two may share a stem
    found: bool = False  # by a detector, and not drawn
    complete: frozenset[str] | None = None  # as `Example.complete`


def read_entries(path: Path, class_names: Mapping[int, str]) -> list[Entry] | None:
    """None for a well-formed file that holds no annotations. `class_names` are for YOLO."""
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE // 10**9} GB")
        content = path.read_bytes()
        suffix = path.suffix.lower()
        if suffix == ".xml":
            return _read_voc(path, content)
        if suffix == ".json":
            return _read_json(path, json.loads(decode_text(content)))
        text = decode_text(content)
        if delimiter := csv_delimiter(text):
            return _read_csv(path, text, delimiter)
        if suffix == ".csv":  # an empty one must not pass for YOLO's image without objects
            return None
        return _read_yolo(path, text, class_names)
    except KeyError as error:
        cause = f"{error} is missing"
    except json.JSONDecodeError as error:
        cause = f"broken JSON in line {error.lineno}: {error.msg}"
    except SyntaxError as error:
        cause = f"broken XML: {error}"
    except csv.Error as error:
        cause = f"broken CSV: {error}"
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = str(error)
    text = f"The boxes in {path.name} cannot be read ({cause}). Mend it or export it again."
    raise InputError("bad-boxes", text)


def decode_text(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        return content.decode("cp1252", "replace")


def _number(value: Any) -> float:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{str(value)[:40]!r} is not a number")
    return number


def _size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where it is not known: some tools write 0, or nothing."""
    try:
        size = _number(width), _number(height)
    except ValueError:
        return None
    return size if min(size) > 1 else None


def _class_name(label: Any) -> str:
    name = "" if label is None else str(label).strip(" \t\r\n\0")
    return name or "object"


def _bounding_box(
    xs: Iterable[Any], ys: Iterable[Any], label: Any, *, difficult: bool = False
) -> Box:
    x = [_number(each) for each in xs]
    y = [_number(each) for each in ys]
    name = _class_name(label)
    return Box(x0=min(x), y0=min(y), x1=max(x), y1=max(y), label=name, difficult=difficult)


def _read_voc(path: Path, content: bytes) -> list[Entry] | None:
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
    boxes = []
    for item in root.findall("object"):
        corners = {child.tag: child.text for child in item.findall("bndbox/*")}
        xs = [_number(corners["xmin"]) - first_pixel, corners["xmax"]]
        ys = [_number(corners["ymin"]) - first_pixel, corners["ymax"]]
        difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
        boxes.append(_bounding_box(xs, ys, item.findtext("name", ""), difficult=difficult))
    size = _size(root.findtext("size/width"), root.findtext("size/height"))
    image = root.findtext("filename", "").strip()
    return [Entry(path, image=image, size=size, boxes=boxes, found=mark == VOC_FOUND)]


def _read_json(path: Path, content: Any) -> list[Entry] | None:
    if not isinstance(content, dict):
        return None
    if "shapes" in content:
        return [_read_labelme(path, content)]
    if "images" not in content or "annotations" not in content:
        return None
    return _read_coco(path, content)


def _read_coco(path: Path, content: dict[str, Any]) -> list[Entry]:
    names = {str(category["id"]): category["name"] for category in content.get("categories", [])}
    entries = {
        str(image["id"]): Entry(
            path,
            image=str(image["file_name"]),
            size=_size(image.get("width"), image.get("height")),
            boxes=[],
            own_file=False,
            found=COCO_FOUND in (content.get("info") or {}),
            complete=_complete_classes(image.get(COCO_COMPLETE)),
        )
        for image in content["images"]
    }
    for item in content["annotations"]:
        image_id = str(item["image_id"])
        if image_id not in entries:
            raise ValueError(f"a box belongs to image {image_id}, which is not listed")
        x, y, width, height = map(_number, item["bbox"])
        label = names.get(str(item["category_id"]), item["category_id"])
        is_crowd = item.get("iscrowd") in (1, "1")
        box = _bounding_box([x, x + width], [y, y + height], label, difficult=is_crowd)
        entries[image_id].boxes.append(box)
    return list(entries.values())


def _complete_classes(names: Any) -> frozenset[str] | None:
    if names is None:
        return None
    if not isinstance(names, list):
        raise ValueError(f"{COCO_COMPLETE} is not a list of classes")
    return frozenset(map(_class_name, names))


def _read_labelme(path: Path, content: dict[str, Any]) -> Entry:
    size = _size(content.get("imageWidth"), content.get("imageHeight"))
    shapes = [
        shape for shape in content["shapes"] if shape.get("shape_type") not in ("point", "points")
    ]
    if content["shapes"] and not shapes:
        raise ValueError("it marks points, not boxes or outlines")
    boxes = [_labelme_box(shape) for shape in shapes]
    return Entry(path, image=str(content.get("imagePath") or ""), size=size, boxes=boxes)


def _labelme_box(shape: dict[str, Any]) -> Box:
    xs, ys = ([_number(value) for value in axis] for axis in zip(*shape["points"], strict=True))
    if shape.get("shape_type") == "circle":  # its centre, and a point on its rim
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        xs = [xs[0] - radius, xs[0] + radius]
        ys = [ys[0] - radius, ys[0] + radius]
    return _bounding_box(xs, ys, shape["label"], difficult=shape.get("difficult") is True)


def _column_names(cells: Iterable[str]) -> list[str]:
    return [cell.strip(' "').lower() for cell in cells]


def csv_delimiter(text: str) -> str | None:
    """Of a CSV of found boxes, which a spreadsheet may have saved again. None for other text."""
    for line in text[:_HEADER_WITHIN].splitlines():
        for delimiter in ",;\t|":
            if set(_column_names(line.split(delimiter))) >= set(CSV_COLUMNS):
                return delimiter
    return None


def _read_csv(path: Path, text: str, delimiter: str) -> list[Entry]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    header = next((names for names in map(_column_names, rows) if "x0" in names), [])
    entries: dict[str, Entry] = {}
    for cells in rows:
        if not "".join(cells).strip() or _column_names(cells) == header:
            continue
        row = dict(zip(header, map(without_text_mark, cells), strict=False))
        for name in ("x0", "y0", "x1", "y1"):
            if _THOUSANDS.fullmatch(row.get(name, "").strip()):
                text = f"{row[name]!r} in line {rows.line_num:,} may have a mark for thousands"
                raise ValueError(text)
        try:
            box = _bounding_box([row["x0"], row["x1"]], [row["y0"], row["y1"]], row["class"])
            image = row["image"].strip()
        except (KeyError, ValueError) as error:
            raise ValueError(f"line {rows.line_num:,} holds no box") from error
        if image not in entries:
            entries[image] = Entry(path, image, size=None, boxes=[], own_file=False, found=True)
        entries[image].boxes.append(box)
    return list(entries.values())


def _read_yolo(path: Path, text: str, class_names: Mapping[int, str]) -> list[Entry] | None:
    lines = [line.split() for line in text.splitlines()]
    rows = {n: cells for n, cells in enumerate(lines, 1) if cells and not cells[0].startswith("#")}
    if rows and not any(re.fullmatch(r"\d+(\.0*)?", cells[0]) for cells in rows.values()):
        return None  # a caption, say
    boxes = [_yolo_box(line, cells, class_names) for line, cells in rows.items()]
    return [Entry(path, image="", size=NORMALISED, boxes=boxes)]


def _yolo_box(line: int, cells: list[str], class_names: Mapping[int, str]) -> Box:
    class_id, *values = map(_number, cells)
    if len(values) < 4 or max(map(abs, values)) > _LARGEST_YOLO_VALUE:
        raise ValueError(f"line {line} is not a class and four shares of the image")
    if len(values) <= 5:  # the fifth is a confidence
        x, y, width, height = values[:4]
        xs = [x - width / 2, x + width / 2]
        ys = [y - height / 2, y + height / 2]
    elif len(values) % 2 == 0 and max(values) <= 1.001:  # an outline
        xs = values[::2]
        ys = values[1::2]
    else:
        raise ValueError(f"line {line} is neither a box nor an outline")
    return _bounding_box(xs, ys, class_names.get(int(class_id), str(int(class_id))))


def _is_exported(file: Path) -> bool:
    try:
        return file.name in read_manifest(file.parent)
    except InputError:
        return False


def yolo_names(near: Path) -> dict[int, str]:
    """Class names from the first list of them in this folder or the two above, if there is one."""
    import yaml

    patterns = (CLASS_LIST, "*.names", "*.yaml", "*.yml")
    lists = [
        path
        for folder in (near, *near.parents[:2])
        for pattern in patterns
        for path in sorted(folder.glob(pattern))
    ]
    # An export into a folder above must not rename the classes that a data set has its own list of.
    lists.sort(key=lambda path: path.parent != near and _is_exported(path))
    for path in lists:
        with suppress(OSError, ValueError, TypeError, KeyError, yaml.YAMLError):
            text = decode_text(path.read_bytes())
            is_plain = path.suffix in (".txt", ".names")
            names = text.strip().splitlines() if is_plain else yaml.safe_load(text)["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(index): str(name).strip() for index, name in pairs}
    return {}
