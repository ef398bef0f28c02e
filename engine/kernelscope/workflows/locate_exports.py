"""What Locate writes: the detector, what it found, and the boxes that were drawn."""

from __future__ import annotations

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kernelscope.core.notices import Notice, counted, listed
from kernelscope.io.writing import write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.segment_exports import page_stem
from kernelscope.workflows.steps import Evaluator

if TYPE_CHECKING:
    from kernelscope.io.exports.box_folders import Format
    from kernelscope.io.exports.boxes import Boxed
    from kernelscope.workflows.locate import LocatePlan


def _write_detector(path: Path, plan: LocatePlan, get: Evaluator) -> None:
    from kernelscope.io.models.detector import save_detector

    save_detector(get(plan.detector).detector, path)


def _write_detections(path: Path, plan: LocatePlan, get: Evaluator) -> tuple[Notice, ...]:
    """COCO for a name that ends in .json, and otherwise CSV."""
    from kernelscope.io.exports.boxes import write_detections

    detected = get(plan.detections)
    write_detections(path, detected.classes, detected.images)
    return detected.problems


def _write_counts(path: Path, plan: LocatePlan, get: Evaluator) -> tuple[Notice, ...]:
    from kernelscope.io.exports.boxes import write_counts

    detected = get(plan.detections)
    write_counts(path, detected.classes, detected.images, detected.failed)
    return detected.problems


def _write_found_folder(
    format: Format, path: Path, plan: LocatePlan, get: Evaluator
) -> tuple[Notice, ...]:
    from kernelscope.io.exports.box_folders import write_box_folder

    detected = get(plan.detections)
    write_box_folder(path, format, [image.boxed() for image in detected.images], detected.classes)
    return detected.problems


def _stacks_in(plan: LocatePlan) -> list[Path]:
    """The files with several annotated pages."""
    counts = Counter(path for path, _ in plan.annotations or ())
    return [path for path, count in counts.items() if count > 1]


def _notices_on_pages(plan: LocatePlan) -> list[Notice]:
    stacks = _stacks_in(plan)
    if not stacks:
        return []
    example = stacks[0].with_stem(page_stem(stacks[0].stem, 2)).name
    text = (
        f"Box files know no pages, so each boxed page of {listed([each.name for each in stacks])} "
        f"is listed as an image of its own, named like {example}. A project keeps them as pages."
    )
    return [Notice("info", "boxes-by-page", text)]


def _drawn(plan: LocatePlan) -> tuple[list[Boxed], list[str]]:
    """The annotated images, and the classes in the order of their first boxes."""
    from kernelscope.io.exports.boxes import Boxed

    stacks = _stacks_in(plan)
    images = []
    for path, each in plan.annotations or ():
        if path in stacks:
            path = path.with_stem(page_stem(path.stem, each.reading.page))
        if each.size:
            images.append(Boxed(path, each.size, each.boxes, complete=each.complete))
    return images, list(dict.fromkeys(box.label for image in images for box in image.boxes))


def _write_drawn(path: Path, plan: LocatePlan, get: Evaluator) -> list[Notice]:
    from kernelscope.io.exports.boxes import write_coco

    images, classes = _drawn(plan)
    write_coco(path, images, classes, found=False)
    return _notices_on_pages(plan)


def _write_drawn_folder(
    format: Format, path: Path, plan: LocatePlan, get: Evaluator
) -> list[Notice]:
    from kernelscope.io.exports.box_folders import write_box_folder

    images, classes = _drawn(plan)
    write_box_folder(path, format, images, classes)
    difficult = sum(box.difficult for image in images for box in image.boxes)
    notices = _notices_on_pages(plan)
    if format == "yolo" and difficult:
        text = f"YOLO cannot mark a box as difficult, so it lacks {counted(difficult, 'such box')}."
        notices.append(Notice("warning", "difficult-left-out", f"{text} COCO and VOC keep them."))
    return notices


def _write_roc(path: Path, plan: LocatePlan, get: Evaluator) -> None:
    columns, rows = get(plan.evaluation).roc_table()
    write_csv(path, columns, rows)


EXPORTS = by_id(
    Export(
        "detector",
        _write_detector,
        suffix="detector.npz",
        title="Detector (.npz)",
        needs="detector",
    ),
    Export(
        "csv",
        _write_detections,
        suffix="detections.csv",
        title="Found objects (CSV)",
        help="A row for each box, in all images.",
        needs="detections",
        suggested=True,
    ),
    Export(
        "counts",
        _write_counts,
        suffix="detection-counts.csv",
        title="Counts (CSV)",
        help="A row for each image, and a column for each class.",
        needs="detections",
        suggested=True,
    ),
    Export(
        "coco",
        _write_detections,
        suffix="detections.json",
        title="Found objects (COCO JSON)",
        help="For other tools.",
        needs="detections",
    ),
    Export(
        "yolo",
        partial(_write_found_folder, "yolo"),
        suffix="detections-yolo.zip",
        title="Found objects (YOLO, zipped)",
        help="A text file for each image, and the list of classes.",
        needs="detections",
    ),
    Export(
        "voc",
        partial(_write_found_folder, "voc"),
        suffix="detections-voc.zip",
        title="Found objects (PASCAL VOC, zipped)",
        help="An XML file for each image.",
        needs="detections",
    ),
    Export(
        "boxes",
        _write_drawn,
        suffix="boxes.json",
        title="Drawn boxes (COCO JSON)",
        needs="annotations",
    ),
    Export(
        "boxes-yolo",
        partial(_write_drawn_folder, "yolo"),
        suffix="boxes-yolo.zip",
        title="Drawn boxes (YOLO, zipped)",
        needs="annotations",
    ),
    Export(
        "boxes-voc",
        partial(_write_drawn_folder, "voc"),
        suffix="boxes-voc.zip",
        title="Drawn boxes (PASCAL VOC, zipped)",
        needs="annotations",
    ),
    Export("roc", _write_roc, suffix="roc.csv", title="ROC curve (CSV)", needs="evaluation"),
)
