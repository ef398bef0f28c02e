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


def write_detections(path: Path, label: str, found: Sequence[Detections]) -> None:
    """COCO for a name that ends in .json; otherwise CSV."""
    if path.suffix.lower() == ".json":
        images = [
            (image, size, [(o["box"], label, {"score": o["score"]}) for o in objects])
            for image, size, objects in found
        ]
        _write_coco(path, images, [label], {"kernelscope_detections": True})
        return
    header = ["image", "class", "score", "x0", "y0", "x1", "y1", "centre_x", "centre_y"]
    rows = (
        [str(image), label, item["score"], *item["box"], *item["centre"]]
        for image, _, objects in found
        for item in objects
    )
    write_csv(path, header, rows)


def write_boxes(path: Path, examples: Mapping[Path, Example]) -> None:
    images = [
        (image, each.size, [(b[:4], b.label, {"iscrowd": int(b.difficult)}) for b in each.boxes])
        for image, each in examples.items()
    ]
    _write_coco(path, images, (b.label for each in examples.values() for b in each.boxes), {})


def _write_coco(path: Path, images: Sequence[Any], labels: Iterable[str], info: dict) -> None:
    ids = {name: number for number, name in enumerate(dict.fromkeys(labels), 1)}
    folders = [os.path.dirname(os.path.abspath(image)) for image, _, _ in images]
    root = os.path.commonpath(folders) if folders else ""
    listed, annotations = [], list[dict]()
    for number, (image, (width, height), boxes) in enumerate(images, 1):
        name = Path(os.path.relpath(image, root)).as_posix()
        listed.append({"id": number, "file_name": name, "width": width, "height": height})
        for (x0, y0, x1, y1), label, extra in boxes:
            bbox = [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)]
            item = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[label]}
            area = round(bbox[2] * bbox[3], 3)
            annotations.append(item | {"bbox": bbox, "area": area, "iscrowd": 0} | extra)
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    content = {"info": info, "images": listed, "annotations": annotations, "categories": categories}
    with replacing(path) as file:
        file.write(json.dumps(content, indent=1).encode())
