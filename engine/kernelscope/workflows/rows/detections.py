"""A CSV that `locate` wrote, as a table of its boxes."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.origins import Plane
from kernelscope.data.tables.pictures import (
    BOX,
    IMAGE,
    OF_THE_PLACE,
    PAGE,
    PlaneRows,
    free_name,
    table_of_planes,
)
from kernelscope.data.tables.table import Table
from kernelscope.io.images.reading import read_image
from kernelscope.io.paths import find_again
from kernelscope.workflows.rows.parts import boxed

_CLASS = "class"
_COLUMNS = (IMAGE, _CLASS, "score", *BOX)


def are_detections(cells: Table) -> bool:
    return cells.roles.keys() >= set(_COLUMNS)


def table_of_detections(cells: Table, describe: str | None) -> Table:
    """A box's number is its place among those of its page. Columns added by hand are kept."""
    columns = {column.name: column for column in cells.columns}
    corners = np.column_stack([columns[name].numbers for name in BOX])
    is_box = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    if not is_box.all():
        text = f"{cells.path.name} has no box in data row {is_box.argmin() + 1:,}. Correct it."
        raise InputError("bad-box", text)
    pages = np.nan_to_num(columns[PAGE].numbers, nan=1) if PAGE in columns else np.ones(len(cells))
    rows_by_image: dict[tuple[str, int], list[int]] = {}
    for row, image in enumerate(columns[IMAGE].texts()):
        key = image.strip().replace("\\", "/"), int(pages[row])
        rows_by_image.setdefault(key, []).append(row)
    shared_depth = _shared_depth(written for written, _ in rows_by_image)
    notes = {
        free_name(name): column.cells
        for name, column in columns.items()
        if name not in (IMAGE, _CLASS, *OF_THE_PLACE)
    }
    classes = columns[_CLASS]

    planes = []
    elsewhere = []
    failures: list[tuple[Plane, Notice]] = []
    with progress.stage("Describe", "boxes"):
        for done, ((written, page), rows) in enumerate(rows_by_image.items()):
            progress.advance(
                done / len(rows_by_image), f"{done:,} of {len(rows_by_image):,} images"
            )
            name = "/".join(written.split("/")[shared_depth:])
            try:
                with progress.unlisted():
                    path = find_again(Path(written), near=cells.path.parent)
                    plane = _described(path, page, name, corners[rows], describe)
            except InputError as error:
                failures.append((Plane(Path(written), page, name), error.notice))
                continue
            if not path.as_posix().endswith(Path(written).as_posix()):
                elsewhere.append(str(path))
            own_notes = {column: values[rows] for column, values in notes.items()}
            planes.append(replace(plane, labels=classes.texts(np.array(rows)), notes=own_notes))
    notices = list(cells.reading_notices)
    if elsewhere:
        text = f"Some images are gone, so these of the same name were used: {listed(elsewhere)}."
        notices.append(Notice("warning", "image-moved", text))
    return table_of_planes(
        cells.path, planes, failures=failures, notices=notices, format="detections"
    )


def _shared_depth(paths: Iterable[str]) -> int:
    """How many folders all of them start with."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _described(
    path: Path, page: int, name: str, corners: NDArray, describe: str | None
) -> PlaneRows:
    image = read_image(path, page)
    if (corners[:, :2] >= (image.width, image.height)).any() or (corners[:, 2:] <= 0).any():
        text = f"{path.name} has boxes outside it, so it has changed. Run locate on it again."
        raise InputError("image-changed", text)
    return boxed(image, name, corners, describe)
