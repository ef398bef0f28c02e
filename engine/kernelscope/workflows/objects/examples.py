"""Examples to learn from, out of an image file and its mask file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.axes import DEPTH
from kernelscope.data.objects import Example
from kernelscope.data.source import ImageSource, check_page
from kernelscope.data.volume import VolumeExample
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.workflows.images import ImageReading, volume_of
from kernelscope.workflows.objects.masks import mask_of
from kernelscope.workflows.steps import Evaluator, Source

_MOST_PAGES = 8  # of one stack; its neighbouring pages would teach little more

Examples = tuple[list[Example | VolumeExample], list[Notice]]


def read_examples(
    image: Path, mask: Path, reading: ImageReading, measuring: MeasureSettings, flat: bool
) -> Examples:
    """A pair that cannot be used is named and left out, so that the others still teach."""
    from kernelscope.io.images.opening import open_image

    try:
        source = open_image(image)
        if source.pages == 1:  # flat examples may teach for a stack, whose page and axes these are
            reading = replace(reading, page=1, axes=None)
        elif reading.axes:
            source = open_image(image, reading.axes)
        check_page(image.name, reading.page, source.pages)
        mask_pages = _pages_of(mask) if source.pages > 1 else 1
        has_depth = source.layout.series_of(reading.page).size(DEPTH) > 1
        if has_depth and mask_pages != 1 and not flat:
            return _of_volume(image, mask, reading, measuring)
        is_stack = reading.page == 1 and mask_pages == source.pages > 1
        pages = _outlined_pages(mask) if is_stack else [reading.page]
        return _of_pages(source, mask, pages, reading)
    except InputError as error:
        text = f"{error} The example {image.name} was left out."
        return [], [error.notice._replace(text=text)]


def _pages_of(mask: Path) -> int | None:
    """None for a Cellpose session, which may hold a plane or a volume."""
    from kernelscope.io.images.opening import open_image

    if mask.suffix.lower() == ".npy":
        return None
    try:
        return open_image(mask).pages
    except InputError:  # outlines, or a file whose reader will say what is wrong
        return 1


def _outlined_pages(mask: Path) -> list[int]:
    from kernelscope.io.images.opening import open_image

    source = open_image(mask)
    pages = [page for page in range(1, source.pages + 1) if source.read(page).pixels.any()]
    if len(pages) <= _MOST_PAGES:
        return pages or [1]
    return [pages[round(index)] for index in np.linspace(0, len(pages) - 1, _MOST_PAGES)]


def _of_volume(
    image: Path, mask_path: Path, reading: ImageReading, measuring: MeasureSettings
) -> Examples:
    volume = Evaluator()(volume_of(Source(image), reading, measuring))
    mask = mask_of(volume, mask_path, as_example=True)
    notices = list(mask.notices)
    if volume.pages > volume.shape[0]:
        text = f"The example {image.name} is the volume at page {volume.page} of {volume.pages}."
        notices.append(Notice("warning", "one-page", text))
    if not mask.labels.any():
        return [], notices
    return [VolumeExample(volume, mask.labels, known=mask.known, name=image.name)], notices


def _of_pages(
    source: ImageSource, mask_path: Path, pages: list[int], reading: ImageReading
) -> Examples:
    name = source.path.name
    examples: list[Example | VolumeExample] = []
    notices = []
    if len(pages) > 1:
        text = f"{name} is learned from on {counted(len(pages), 'outlined page')}."
        notices.append(Notice("info", "example-pages", text))
    elif source.pages > 1:
        text = f"The example {name} is page {pages[0]} of {source.pages}."
        notices.append(Notice("warning", "one-page", text))
    for page in pages:
        image = source.read(page, channels=reading.channels)
        mask = mask_of(image, mask_path)
        notices += [
            notice for notice in mask.notices if notice.code != "mask-pages" or len(pages) == 1
        ]
        if mask.labels.any():  # an empty one is more often a failed export than an empty field
            examples.append(Example(image, mask.labels, known=mask.known, name=name))
    return examples, notices
