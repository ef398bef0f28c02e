"""Boxes from COCO JSON, and the shapes of its `segmentation`."""

import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.boxes import Box
from kernelscope.io.annotations.box_entries import (
    BoxFile,
    Entry,
    bounding_box,
    class_name,
    number,
    rotated,
    stated_size,
)
from kernelscope.io.annotations.box_matching import is_there

# The marks in our own exports.
COCO_FOUND = "kernelscope_detections"  # in its info
COCO_COMPLETE = "kernelscope_complete"  # of an image: the classes that are fully boxed
COCO_PATH = "kernelscope_path"  # of an image: where it was

_MOST_BITS = 64  # of a run's length


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and "images" in content and "annotations" in content


def read_coco(path: Path, content: dict[str, Any]) -> BoxFile | None:
    """None for a file of captions, which would otherwise call every image empty."""
    items = content["annotations"]
    if path.name.startswith("captions_") or (items and all(map(_is_caption, items))):
        return None
    file = BoxFile()
    names = {}
    for place, category in enumerate(content.get("categories") or [], 1):
        with file.part(f"category {place}"):
            names[id_of(category["id"])] = category["name"]
    entries = _images(path, content, file)
    for place, item in enumerate(items, 1):
        name = f"annotation {place:,}"
        with file.part(name):
            entry = entries.get(id_of(item["image_id"]))
            if entry is None:
                raise ValueError(f"its image {id_of(item['image_id'])[:40]} is not listed once")
            with file.part(f"{name}, of {entry.image}", of=entry):
                entry.boxes.append(_box(item, names))
    return file


def id_of(value: Any) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_caption(item: Any) -> bool:
    return isinstance(item, dict) and "caption" in item and "category_id" not in item


def _images(path: Path, content: dict[str, Any], file: BoxFile) -> dict[str, Entry]:
    """By id. Boxes of an id that two images share could be either's, so neither is kept."""
    info = content.get("info")
    is_found = isinstance(info, dict) and COCO_FOUND in info
    pairs = []
    for place, image in enumerate(content["images"], 1):
        with file.part(f"image {place:,}"):
            was_at = str(image.get(COCO_PATH, ""))
            entry = Entry(
                path,
                image=was_at if was_at and is_there(was_at) else str(image["file_name"]),
                size=stated_size(image.get("width"), image.get("height")),
                boxes=[],
                own_file=False,
                found=is_found,
                complete=_complete_classes(image.get(COCO_COMPLETE)),
                page=int(image.get("page", 1)) if was_at else 1,
            )
            pairs.append((id_of(image["id"]), entry))
    uses = Counter(key for key, _ in {(key, entry.image) for key, entry in pairs})
    shared = [entry.image for key, entry in pairs if uses[key] > 1]
    file.faults += [f"{name}: another image has its id" for name in shared]
    entries = {key: entry for key, entry in pairs if uses[key] == 1}
    file.entries += entries.values()
    return entries


def _complete_classes(names: Any) -> frozenset[str] | None:
    if names is None:
        return None
    if not isinstance(names, list):
        raise ValueError(f"{COCO_COMPLETE} is not a list of classes")
    return frozenset(map(class_name, names))


def _box(item: dict[str, Any], names: dict[str, Any]) -> Box:
    label = names.get(id_of(item["category_id"]), item["category_id"])
    is_crowd = item.get("iscrowd") in (1, "1")
    bbox = item.get("bbox") or []
    if item.get("segmentation") and not any(bbox[2:]):
        points = np.concatenate(rings_of(item["segmentation"]))
        corners = np.array([points.min(axis=0), points.max(axis=0)])
        return bounding_box(corners[:, 0], corners[:, 1], label, difficult=is_crowd)
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError("it has neither an outline nor a bbox of four numbers")
    x, y, width, height = map(number, bbox)
    box = bounding_box([x, x + width], [y, y + height], label, difficult=is_crowd)
    attributes = item.get("attributes")
    degrees = (attributes if isinstance(attributes, dict) else item).get("rotation")  # of CVAT
    return rotated(box, number(degrees or 0))


def rings_of(segmentation: Any) -> list[NDArray[np.float64]]:
    """The (x, y) corners of each piece. Run lengths give rectangles that do not overlap."""
    if isinstance(segmentation, dict):
        rings = _rectangles(segmentation["counts"], height=int(segmentation["size"][0]))
    else:
        pieces = segmentation if isinstance(segmentation[0], list) else [segmentation]
        if any(len(piece) % 2 for piece in pieces):
            raise ValueError("its outline is not made of pairs of x and y")
        rings = [np.array(piece, np.float64).reshape(-1, 2) for piece in pieces if piece]
    if not rings:
        raise ValueError("its outline is empty")
    return rings


def _rectangles(counts: str | list[int], height: int) -> list[NDArray[np.float64]]:
    """The runs are outside and inside by turns, down the columns."""
    lengths = _decompressed(counts) if isinstance(counts, str) else list(map(int, counts))
    if height < 1 or min(lengths, default=0) < 0:
        raise ValueError("its run lengths are damaged")
    edges = list(itertools.accumulate(lengths))
    spans = []
    for start, end in zip(edges[::2], edges[1::2], strict=False):
        left, top = divmod(start, height)
        right, bottom = divmod(end, height)
        if left == right:
            spans.append((left, top, left + 1, bottom))
        else:
            spans.append((left, top, left + 1, height))
            spans.append((left + 1, 0, right, height))
            spans.append((right, 0, right + 1, bottom))
    return [
        np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float64)
        for x0, y0, x1, y1 in spans
        if x0 < x1 and y0 < y1
    ]


def _decompressed(text: str) -> list[int]:
    """Five bits to a character. From the fourth on, a length is relative to the last but one."""
    lengths: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - ord("0")
        value |= (code & 0b11111) << shift
        shift += 5
        if shift > _MOST_BITS:
            raise ValueError("its run lengths are damaged")
        if code & 0b100000:  # more characters follow
            continue
        if code & 0b10000:  # negative
            value -= 1 << shift
        lengths.append(value + lengths[-2] if len(lengths) > 2 else value)
        value = shift = 0
    return lengths
