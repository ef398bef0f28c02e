"""Boxes as objects: their outlines, and each outline's class."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice, counted
from kernelscope.data.boxes import Box
from kernelscope.data.image import Image
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.workflows.steps import step

if TYPE_CHECKING:
    import pandas as pd

CLASS = "class"  # the column


class ImageBoxes(NamedTuple):
    """The drawn ones first."""

    boxes: tuple[Box, ...]
    scores: tuple[float, ...] = ()  # of the found ones

    @property
    def drawn_count(self) -> int:
        return len(self.boxes) - len(self.scores)

    @property
    def corners(self) -> NDArray[np.float64]:
        return np.array([box[:4] for box in self.boxes], float).reshape(-1, 4)


def _only_channel(image: Image, channel: int | str) -> Image:
    from kernelscope.measurement.filters import channel_index

    index = channel_index(image, channel, "to outline the boxes in")
    return replace(
        image,
        pixels=image.pixels[..., index : index + 1],
        channel_names=(image.channel_names[index],),
        is_colour=False,
        fixed_range=None,
    )


@step("detection", summarise=lambda found: found.doubt)
def outline(image: Image, boxes: ImageBoxes, channel: int | str | None) -> Detection:
    from kernelscope.segmentation.objects.from_boxes import outline_boxes

    seen = image if channel is None else _only_channel(image, channel)
    labels = outline_boxes(seen, boxes.corners)
    _, areas = np.unique(labels[labels > 0], return_counts=True)
    notices = []
    if lost := len(boxes.boxes) - len(areas):
        text = f"No outline for {counted(lost, 'box')}, being under others or off the image."
        notices.append(Notice("warning", "box-without-outline", text))
    return Detection(
        labels=labels,
        diameter=2 * math.sqrt(np.median(areas) / math.pi) if len(areas) else 0.0,
        doubts=np.zeros(len(boxes.boxes) + 1, np.float32),
        channel="" if channel is None else seen.channel_names[0],
        notices=tuple(notices),
        classes=("", *(box.label for box in boxes.boxes)),
    )


def with_classes(table: pd.DataFrame, labels: NDArray, outlined: Detection) -> pd.DataFrame:
    """An object that was corrected has the class of the outline that it covers most, or none."""
    classes = []
    for number, x0, y0, x1, y1 in table[["object", "x0", "y0", "x1", "y1"]].to_numpy(int):
        window = np.s_[y0:y1, x0:x1]
        covered = outlined.labels[window][labels[window] == number]
        covered = covered[covered > 0]
        classes.append(outlined.classes[np.bincount(covered).argmax() if len(covered) else 0])
    table = table.copy()
    table.insert(1, CLASS, np.array(classes, object))
    return table
