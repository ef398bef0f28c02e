"""Reading boxes from PASCAL VOC XML, COCO JSON, labelme JSON and YOLO text."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import InputError
from kernelscope.data.boxes import Box

_LARGEST = 1_000_000_000


class Entry(NamedTuple):
    """What one file says about one image."""

    source: Path
    image: str  # as the file names it; may be empty
    size: tuple[float, float] | None  # that the coordinates refer to
    boxes: list[Box]
    own_file: bool = True  # it is about this image alone, so the two may share a stem


SHARES = (1.0, 1.0)  # the size for coordinates that are shares of the image


def read_entries(path: Path, class_names: Mapping[int, str]) -> list[Entry] | None:
    """None for a sound file that is about something else. `class_names` are for YOLO."""
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError(f"it is larger than {_LARGEST // 10**9} GB")
        content = path.read_bytes()
        if (suffix := path.suffix.lower()) == ".xml":
            return _voc(path, content)
        if suffix == ".json":
            return _json(path, json.loads(decoded(content)))
        return _yolo(path, decoded(content), class_names)
    except KeyError as error:
        cause = f"{error} is missing"
    except json.JSONDecodeError as error:
        cause = f"broken JSON in line {error.lineno}: {error.msg}"
    except SyntaxError as error:
        cause = f"broken XML: {error}"
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = str(error)
    text = f"The boxes in {path.name} cannot be read ({cause}). Mend it or export it again."
    raise InputError("bad-boxes", text)


def decoded(content: bytes) -> str:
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
    """Some tools write 0, or nothing."""
    try:
        size = _number(width), _number(height)
    except ValueError:
        return None
    return size if min(size) > 1 else None


def _around(xs: Iterable[Any], ys: Iterable[Any], label: Any, difficult: bool = False) -> Box:
    x, y = [_number(each) for each in xs], [_number(each) for each in ys]
    return Box(
        min(x),
        min(y),
        max(x),
        max(y),
        str("" if label is None else label).strip(" \t\r\n\0") or "object",
        difficult,
    )


def _voc(path: Path, content: bytes) -> list[Entry] | None:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        try:
            root = ElementTree.fromstring(content.lstrip())
        except SyntaxError:  # perhaps only its encoding is not the declared one
            root = ElementTree.fromstring(decoded(content).lstrip())
    except DefusedXmlException as error:
        raise ValueError("it defines XML entities, which are never expanded") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        return None
    boxes = []
    for item in root.findall("object"):
        corners = {child.tag: child.text for child in item.findall("bndbox/*")}
        xs, ys = ([corners[f"{axis}{end}"] for end in ("min", "max")] for axis in "xy")
        difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
        boxes.append(_around(xs, ys, item.findtext("name", ""), difficult))
    size = _size(root.findtext("size/width"), root.findtext("size/height"))
    return [Entry(path, root.findtext("filename", "").strip(), size, boxes)]


def _json(path: Path, content: Any) -> list[Entry] | None:
    if not isinstance(content, dict):
        return None
    if "shapes" in content:
        size = _size(content.get("imageWidth"), content.get("imageHeight"))
        shapes = [s for s in content["shapes"] if s.get("shape_type") not in ("point", "points")]
        if content["shapes"] and not shapes:
            raise ValueError("it marks points, not boxes or outlines")
        return [Entry(path, str(content.get("imagePath") or ""), size, list(map(_labelme, shapes)))]
    if "images" not in content or "annotations" not in content:
        return None
    if "kernelscope_detections" in (content.get("info") or {}):  # guesses are not annotations
        return None
    names = {str(category["id"]): category["name"] for category in content.get("categories", [])}
    entries = {
        str(image["id"]): Entry(
            path, str(image["file_name"]), _size(image.get("width"), image.get("height")), [], False
        )
        for image in content["images"]
    }
    for item in content["annotations"]:
        if (image := str(item["image_id"])) not in entries:
            raise ValueError(f"a box belongs to image {image}, which is not listed")
        x, y, width, height = map(_number, item["bbox"])
        label = names.get(str(item["category_id"]), item["category_id"])
        crowd = item.get("iscrowd") in (1, "1")
        entries[image].boxes.append(_around([x, x + width], [y, y + height], label, crowd))
    return list(entries.values())


def _labelme(shape: dict[str, Any]) -> Box:
    xs, ys = ([_number(value) for value in axis] for axis in zip(*shape["points"], strict=True))
    if shape.get("shape_type") == "circle":
        radius = math.hypot(xs[1] - xs[0], ys[1] - ys[0])
        xs, ys = [xs[0] - radius, xs[0] + radius], [ys[0] - radius, ys[0] + radius]
    return _around(xs, ys, shape["label"], shape.get("difficult") is True)


def _yolo(path: Path, text: str, class_names: Mapping[int, str]) -> list[Entry] | None:
    lines = [line.split() for line in text.splitlines()]
    rows = [(n, cells) for n, cells in enumerate(lines, 1) if cells and cells[0][0] != "#"]
    if rows and not any(re.fullmatch(r"\d+(\.0*)?", cells[0]) for _, cells in rows):
        return None  # a caption, say
    boxes = []
    for line, cells in rows:
        index, *values = map(_number, cells)
        if len(values) < 4 or max(map(abs, values)) > 2:
            raise ValueError(f"line {line} is not a class and four shares of the image")
        label = class_names.get(int(index), str(int(index)))
        if len(values) <= 5:  # the fifth is a confidence
            x, y, width, height = values[:4]
            xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
        elif len(values) % 2 == 0 and max(values) <= 1.001:  # an outline
            xs, ys = values[::2], values[1::2]
        else:
            raise ValueError(f"line {line} is neither a box nor an outline")
        boxes.append(_around(xs, ys, label))
    return [Entry(path, "", SHARES, boxes)]


def yolo_names(near: Path) -> dict[int, str]:
    """From the first list of classes in this folder or the two above, if there is one."""
    import yaml

    for folder in (near, *near.parents[:2]):
        for pattern in ("classes.txt", "*.names", "*.yaml", "*.yml"):
            for path in sorted(folder.glob(pattern)):
                try:
                    text = decoded(path.read_bytes())
                    plain = path.suffix in (".txt", ".names")
                    names = text.strip().splitlines() if plain else yaml.safe_load(text)["names"]
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(index): str(name).strip() for index, name in pairs}
                except (OSError, ValueError, TypeError, KeyError, yaml.YAMLError):
                    continue
    return {}
