"""Annotated images as the lessons of a head: read, zoomed, and turned if that is asked for."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.boxes import Example
from kernelscope.data.image import Image
from kernelscope.localisation.channels import Channels, channels_of
from kernelscope.localisation.framing import Framing
from kernelscope.localisation.heads import Lesson, View

_KEPT_BYTES = 200_000_000  # of images; further ones are read again when they are needed


class Readable(NamedTuple):
    examples: list[Example]
    channels: list[Channels | None]  # of each
    notices: list[Notice]  # on those that were skipped


def readable(examples: Sequence[Example]) -> Readable:
    """The examples whose images can be read, fit their boxes and are not blank."""
    found = Readable([], [], [])
    blank = []
    total_bytes = 0
    for index, example in enumerate(examples):
        progress.advance(index / len(examples), "Images")
        try:
            with progress.unlisted():
                image = _checked_image(example)
        except InputError as error:
            found.notices.append(error.notice)
            continue
        if (image.pixels == image.pixels[0, 0]).all():
            blank.append(example.name)
            continue
        total_bytes += image.pixels.nbytes
        is_kept = total_bytes <= _KEPT_BYTES
        found.examples.append(example._replace(read=_giving(image)) if is_kept else example)
        found.channels.append(channels_of(image))
    if blank:
        text = f"Skipped, having no feature points: {listed(blank, 20)}."
        found.notices.append(Notice("warning", "featureless", text))
    return found


def _giving(image: Image) -> Callable[[], Image]:
    return lambda: image


def _checked_image(example: Example) -> Image:
    image = example.read()
    width, height = example.size
    if (image.width, image.height) != (width, height):
        raise InputError(
            "wrong-size",
            f"{example.name} is not used: it is {image.width} × {image.height}, but its boxes were "
            f"drawn on {width} × {height}. Box it again.",
        )
    return image


def lesson_of(
    example: Example,
    source: int,
    classes: Sequence[str],
    framing: Framing,
    channels: Channels | None,
) -> Lesson:
    def view() -> View:
        with progress.unlisted():
            image = example.read()
        return framing.view(channels.picked_from(image)[0] if channels else image)

    boxes = [box for box in example.boxes if box.label in classes]
    size = framing.zoomed(example.size)
    zoom = np.divide(size, example.size)
    return Lesson(
        name=example.name,
        source=source,
        view=view,
        size=size,
        corners=np.array([box[:4] for box in boxes], float).reshape(-1, 4) * np.tile(zoom, 2),
        classes=np.array([classes.index(box.label) for box in boxes], np.intp),
        is_difficult=np.array([box.difficult for box in boxes], bool),
        is_complete=np.array([example.is_complete(name, classes) for name in classes]),
    )


def with_turns(lesson: Lesson) -> list[Lesson]:
    """The lesson, and its copies after one, two and three quarter turns."""
    lessons = [lesson]
    for _ in range(3):
        lessons.append(_turned(lessons[-1]))
    return lessons


def _turned(lesson: Lesson) -> Lesson:
    """By a quarter turn to the left."""
    width, height = lesson.size
    x0, y0, x1, y1 = lesson.corners.T
    return lesson._replace(
        view=functools.partial(_turned_view, lesson.view),
        size=(height, width),
        corners=np.column_stack([y0, width - x1, y1, width - x0]),
    )


def _turned_view(view: Callable[[], View]) -> View:
    rgb, valid, _ = view()
    return View(np.rot90(rgb).copy(), None if valid is None else np.rot90(valid).copy())
