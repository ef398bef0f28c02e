"""Writing detections as CSV or COCO JSON, and drawn boxes as COCO JSON."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.data.boxes import Example
from kernelscope.io.writing import replacing, write_csv


class Detections(NamedTuple):
    image: Path
    size: Sequence[int]
    objects: Sequence[Mapping[str, Any]]  # as `Finding.objects` gives them


class _CocoBox(NamedTuple):
    corners: Sequence[float]
    label: str
    extra: dict[str, Any]  # further keys of its annotation


class _CocoImage(NamedTuple):
    path: Path
    size: Sequence[int]
    boxes: list[_CocoBox]


def write_detections(path: Path, label: str, found: Sequence[Detections]) -> None:
    """COCO for a name that ends in .json; otherwise CSV."""
    if path.suffix.lower() == ".json":
        images = []
        for image, size, objects in found:
            boxes = [_CocoBox(item["box"], label, {"score": item["score"]}) for item in objects]
            images.append(_CocoImage(image, size, boxes))
        _write_coco(path, images, labels=[label], info={"kernelscope_detections": True})
        return
    header = ["image", "class", "score", "x0", "y0", "x1", "y1", "centre_x", "centre_y"]
    rows = (
        [str(image), label, item["score"], *item["box"], *item["centre"]]
        for image, _, objects in found
        for item in objects
    )
    write_csv(path, header, rows)


def write_boxes(path: Path, examples: Mapping[Path, Example]) -> None:
    images = []
    for image, example in examples.items():
        boxes = [
            _CocoBox(box[:4], box.label, {"iscrowd": int(box.difficult)}) for box in example.boxes
        ]
        images.append(_CocoImage(image, example.size, boxes))
    labels = [box.label for image in images for box in image.boxes]
    _write_coco(path, images, labels=labels, info={})


def _write_coco(
    path: Path, images: Sequence[_CocoImage], labels: Iterable[str], info: dict
) -> None:
    category_ids = {name: number for number, name in enumerate(dict.fromkeys(labels), 1)}
    folders = [os.path.dirname(os.path.abspath(image.path)) for image in images]
    root = os.path.commonpath(folders) if folders else ""
    image_records = []
    annotations: list[dict] = []
    for image_id, image in enumerate(images, 1):
        name = Path(os.path.relpath(image.path, root)).as_posix()
        width, height = image.size
        image_records.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for box in image.boxes:
            x0, y0, x1, y1 = box.corners
            bbox = [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)]
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": category_ids[box.label],
                "bbox": bbox,
                "area": round(bbox[2] * bbox[3], 3),
                "iscrowd": 0,
            }
            annotations.append(annotation | box.extra)
    content = {
        "info": info,
        "images": image_records,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
    }
    with replacing(path) as file:
        file.write(json.dumps(content, indent=1).encode())
