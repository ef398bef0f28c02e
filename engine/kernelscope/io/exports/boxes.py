"""Writing found and drawn boxes as one file: CSV, COCO JSON, or a table of counts."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kernelscope.core.notices import Notice
from kernelscope.data.boxes import Box
from kernelscope.io.annotations.coco import COCO_COMPLETE, COCO_FOUND, COCO_PATH
from kernelscope.io.paths import natural_order
from kernelscope.io.writing import replacing, write_csv


class Boxed(NamedTuple):
    """An image's boxes, found or drawn."""

    path: Path
    size: Sequence[int]
    boxes: Sequence[Box]
    scores: Sequence[float] | None = None  # None if they were drawn
    complete: Collection[str] | None = None  # as `Example.complete`
    page: int | None = None  # if the file has several


class Detections(NamedTuple):
    image: Path
    size: Sequence[int]
    objects: Sequence[Mapping[str, Any]]  # as `Finding.objects` gives them
    page: int | None = None  # if the file has several

    def boxed(self) -> Boxed:
        boxes = [Box._make([*item["box"], item["class"], False]) for item in self.objects]
        scores = [item["score"] for item in self.objects]
        return Boxed(self.image, self.size, boxes, scores=scores, page=self.page)


def counts_of(objects: Iterable[Mapping[str, Any]], classes: Sequence[str]) -> dict[str, int]:
    counts = Counter(item["class"] for item in objects)
    return {name: counts[name] for name in classes}


def relative_names(images: Sequence[Path]) -> list[str]:
    """Their paths from the deepest folder that holds them all."""
    absolute = [Path(os.path.abspath(image)) for image in images]
    try:
        root = Path(os.path.commonpath([image.parent for image in absolute]))
    except ValueError:  # there are none, or they are on several drives
        return [image.as_posix().replace(":", "").lstrip("/") for image in absolute]
    return [image.relative_to(root).as_posix() for image in absolute]


def write_detections(path: Path, classes: Sequence[str], found: Sequence[Detections]) -> None:
    """COCO for a name that ends in .json; otherwise CSV."""
    if path.suffix.lower() == ".json":
        write_coco(path, [image.boxed() for image in found], classes, found=True)
        return
    header = ["image", "class", "score", "x0", "y0", "x1", "y1", "centre_x", "centre_y"]
    rows = (
        [str(image), item["class"], item["score"], *item["box"], *item["centre"], page or 1]
        for image, _, objects, page in found
        for item in objects
    )
    _write_paged(path, header, rows, found)


def _write_paged(
    path: Path, header: list[str], rows: Iterable[Sequence[object]], found: Sequence[Detections]
) -> None:
    """Each row ends with its page, which is written only if some image is a stack."""
    if any(image.page for image in found):
        header = [*header, "page"]
    write_csv(path, header, (row[: len(header)] for row in rows))


def write_counts(
    path: Path,
    classes: Sequence[str],
    found: Sequence[Detections],
    failed: Iterable[tuple[Path, Notice]],
) -> None:
    """A row for each image or page. One that was not searched has blanks, and the reason."""
    rows: list[tuple[Path, list[object]]] = []
    for image, _, objects, page in found:
        counts = counts_of(objects, classes).values()
        rows.append((image, [str(image), *counts, len(objects), "", page or 1]))
    for image, notice in failed:
        rows.append((image, [str(image), *[""] * len(classes), "", notice.text, ""]))
    rows.sort(key=lambda row: (row[0].parent, natural_order(row[0])))
    others = ["image", "total", "error", *["page"] * any(image.page for image in found)]
    header = ["image", *_class_columns(classes, others), "total", "error"]
    _write_paged(path, header, (cells for _, cells in rows), found)


def _class_columns(classes: Sequence[str], others: Collection[str]) -> list[str]:
    """Each class's own name, unless another column has it."""
    taken = {*others, *classes}
    columns = []
    for name in classes:
        column = name
        if name in others:
            while column in taken:
                column = f"class_{column}"
        columns.append(column)
    return columns


def write_coco(path: Path, images: Sequence[Boxed], classes: Sequence[str], *, found: bool) -> None:
    category_ids = {name: number for number, name in enumerate(classes, 1)}
    names = relative_names([image.path for image in images])
    image_records = []
    annotations: list[dict] = []
    for image_id, (image, name) in enumerate(zip(images, names, strict=True), 1):
        width, height = image.size
        record = {"id": image_id, "file_name": name, "width": width, "height": height}
        record[COCO_PATH] = Path(os.path.abspath(image.path)).as_posix()
        if image.complete is not None:
            record[COCO_COMPLETE] = sorted(image.complete)
        if image.page:
            record["page"] = image.page
        image_records.append(record)
        for index, box in enumerate(image.boxes):
            bbox = [round(value, 3) for value in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0)]
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": category_ids[box.label],
                "bbox": bbox,
                "area": round(bbox[2] * bbox[3], 3),
                "iscrowd": int(box.difficult),
            }
            if image.scores is not None:
                annotation["score"] = image.scores[index]
            annotations.append(annotation)
    content = {
        "info": {COCO_FOUND: True} if found else {},
        "images": image_records,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
    }
    with replacing(path) as file:
        file.write(json.dumps(content, indent=1).encode())
