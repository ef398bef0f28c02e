"""The objects of a volume as rows. Each is shown by one section, and measured as a whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.axes import DEPTH, TIME, Layout
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.volume import Volume

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.data.tables.pictures import PlaneRows


def mark_of(layout: Layout, page: int) -> int | None:
    """What tells the volume at this page from the file's others: its frame, or else its page."""
    series = layout.series_of(page)
    if layout.pages == series.size(DEPTH):
        return None
    if layout.pages == series.size(DEPTH) * series.size(TIME):
        return layout.position(page).time + 1
    return page


def sections(
    top: Plane, pages: Sequence[int], measured: pd.DataFrame, labels: NDArray | None
) -> list[tuple[int, Origins, pd.DataFrame]]:
    """By depth, the objects that are largest there; without labels, those centred there."""
    from kernelscope.data.tables.pictures import BOX, OBJECT

    if labels is None:
        depth_of_row = measured["z"].to_numpy().astype(np.intp).clip(0, len(pages) - 1)
    else:
        depth_of_row = _depths_of_largest(labels, measured[OBJECT].to_numpy(np.int64))
    found = []
    for depth in np.unique(depth_of_row).tolist():
        rows = measured[depth_of_row == depth]
        plane = top._replace(page=pages[depth])
        numbers = rows[OBJECT].to_numpy(np.int64)
        if labels is None:
            origins = Origins.of_boxes(plane, rows[list(BOX)].to_numpy(), numbers)
        else:
            origins = Origins.of_labels(plane, labels[depth], numbers)
        found.append((depth, origins, rows))
    return found


def _depths_of_largest(labels: NDArray, numbers: NDArray[np.int64]) -> NDArray[np.intp]:
    largest = np.zeros(len(numbers), np.int64)
    depths = np.zeros(len(numbers), np.intp)
    for depth, plane in enumerate(labels):
        areas = np.bincount(plane.ravel(), minlength=numbers.max(initial=0) + 1)[numbers]
        depths[areas > largest] = depth
        largest = np.maximum(largest, areas)
    return depths


def rows_of_sections(
    top: Plane, found: Sequence[tuple[int, Origins, pd.DataFrame]], mark: int | None
) -> PlaneRows:
    """Without their looks. The measurements keep their index, but are ordered by depth."""
    import pandas as pd

    from kernelscope.data.tables.pictures import TOP_PAGE, PlaneRows

    if not found:
        return PlaneRows(Origins.empty(top), mark, pd.DataFrame(), look=None, looks=None)
    measured = pd.concat([rows for _, _, rows in found])
    return PlaneRows(
        origins=Origins.joined([origins for _, origins, _ in found]),
        mark=mark,
        measured=measured,
        look=None,
        looks=None,
        notes={TOP_PAGE: np.full(len(measured), top.page)},
    )


def described_sections(
    volume: Volume,
    top: Plane,
    measured: pd.DataFrame,
    labels: NDArray | None,
    *,
    mark: int | None,
    describe: str | None,
) -> PlaneRows:
    from kernelscope.features.looks.describing import chosen_kind, describe_parts
    from kernelscope.measurement.solids import stacked_image

    found = sections(top, volume.plane_pages, measured, labels)
    kind, notices = chosen_kind(describe)
    # One contrast for all planes, or an object's look would depend on what lies beside it.
    levels = stacked_image(volume).intensity_range
    looks = []
    with progress.stage("Describe", "sections"):
        for done, (depth, origins, _) in enumerate(found):
            progress.advance(done / len(found), "Planes")
            plane = replace(volume.plane(depth), fixed_range=levels)
            with progress.unlisted():
                looks.append(describe_parts(plane, origins, kind))
    return replace(
        rows_of_sections(top, found, mark),
        look=kind,
        looks=np.concatenate(looks) if looks else None,
        notices=tuple(notices),
    )
