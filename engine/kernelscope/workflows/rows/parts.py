"""Objects, boxes and regions as rows, while their images are open. They follow each correction.

Each image has a node of its own, so a change to one image describes no other again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import Notice
from kernelscope.data.axes import Layout
from kernelscope.data.image import Image
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.data.tables.settings import Describing
from kernelscope.data.volume import Volume
from kernelscope.workflows.objects.frames import place_of
from kernelscope.workflows.objects_boxes import CLASS, ImageBoxes
from kernelscope.workflows.rows import volumes
from kernelscope.workflows.rows.metadata import with_metadata
from kernelscope.workflows.segment import SegmentPlan, cut_regions
from kernelscope.workflows.steps import Attempt, Deferred, Node, step
from kernelscope.workflows.tables import Place

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.data.tables.pictures import PlaneRows
    from kernelscope.data.tables.table import Table
    from kernelscope.measurement.analysis import Analysis
    from kernelscope.segmentation.result import ClassMap, RegionTree
    from kernelscope.segmentation.settings import CutSettings
    from kernelscope.workflows.objects import ObjectsPlan


def described(
    image: Image, origins: Origins, measured: pd.DataFrame, describe: str | None
) -> PlaneRows:
    from kernelscope.data.tables.pictures import PlaneRows
    from kernelscope.features.looks.describing import chosen_kind, describe_parts

    kind, notices = chosen_kind(describe)
    return PlaneRows(
        origins=origins,
        mark=image.page if image.pages > 1 else None,
        measured=measured,
        look=kind,
        looks=describe_parts(image, origins, kind) if len(measured) else None,
        notices=tuple(notices),
    )


def _plane(image: Image, name: str) -> Plane:
    assert image.path
    return Plane(image.path, image.page, name)


def _outlined(
    image: Image, name: str, labels: NDArray, measured: pd.DataFrame, describe: str | None
) -> PlaneRows:
    origins = Origins.of_labels(_plane(image, name), labels, measured["object"].to_numpy())
    return described(image, origins, measured, describe)


@step("rows of objects")
def _object_rows(
    image: Image | Volume,
    analysis: Analysis,
    *,
    name: str,
    layout: Layout | None,
    axes: str | None,
    time_step: str | None,
    describe: str | None,
) -> PlaneRows:
    assert image.path
    table = analysis.table
    plane = Plane(image.path, image.page, name, axes)
    if isinstance(image, Volume):
        mark = volumes.mark_of(layout, image.page) if layout else None
        rows = volumes.described_sections(
            image, plane, table, analysis.labels, mark=mark, describe=describe
        )
    else:
        origins = Origins.of_labels(plane, analysis.labels, table["object"].to_numpy())
        rows = described(image, origins, table.drop(columns=CLASS, errors="ignore"), describe)
    notes = {CLASS: table[CLASS].to_numpy(object)} if CLASS in table else {}
    if layout:
        place = place_of(layout, image.page, time_step)
        notes |= {column: np.full(len(rows), value, float) for column, value in place.items()}
    return replace(rows, notes=notes | rows.notes)


def object_rows(
    plan: ObjectsPlan,
    name: str,
    describing: Describing,
    *,
    layout: Layout | None = None,
    axes: str | None = None,
) -> Node[PlaneRows]:
    """`name` is the image's path below its folder, with which its rows' ids start.

    A stack needs its `layout`, and the `axes` that this was read with.
    """
    return _object_rows.node(
        image=plan.image,
        analysis=plan.analysis,
        name=name,
        layout=layout if layout and layout.pages > 1 else None,
        axes=axes,
        time_step=plan.analysis.inputs["measuring"].time_step,
        describe=describing.describe,
    )


def boxed(image: Image, name: str, corners: NDArray, describe: str | None) -> PlaneRows:
    """Boxes are numbered in their order. Each keeps at least one pixel of the image."""
    import pandas as pd

    size = np.array([image.width, image.height])
    starts = np.clip(np.rint(corners[:, :2]), 0, size - 1)
    stops = np.clip(np.rint(corners[:, 2:]), starts + 1, size)
    numbers = np.arange(1, len(corners) + 1)
    origins = Origins.of_boxes(_plane(image, name), np.hstack([starts, stops]), numbers)
    measured = pd.DataFrame(stops - starts, columns=["width_px", "height_px"])
    return described(image, origins, measured, describe)


@step("rows of boxes")
def _box_rows(
    image: Image, boxes: ImageBoxes, labelled: bool, name: str, describe: str | None
) -> PlaneRows:
    classes = [box.label for box in boxes.boxes]
    drawn = boxes.drawn_count
    return replace(
        boxed(image, name, boxes.corners, describe),
        labels=classes[:drawn] + [""] * len(boxes.scores) if labelled else None,
        notes={
            CLASS: np.array(classes, object),
            "box": np.array(["drawn"] * drawn + ["found"] * len(boxes.scores), object),
            "score": np.array([*[np.nan] * drawn, *boxes.scores]),
        },
    )


def box_rows(
    boxes: Node[ImageBoxes], name: str, describing: Describing, *, labelled: bool
) -> Node[PlaneRows]:
    """If `labelled`, a drawn box's class is its label. A found one's is only a guess."""
    return _box_rows.node(
        image=boxes.inputs["image"],
        boxes=boxes,
        labelled=labelled,
        name=name,
        describe=describing.describe,
    )


@step("rows of regions")
def _region_rows(
    image: Image,
    regions: Callable[[], RegionTree],
    classes: ClassMap | Notice | None,
    objects: NDArray | Notice | None,
    cut: CutSettings,
    name: str,
    describe: str | None,
) -> PlaneRows:
    from skimage.measure import label as connected

    from kernelscope.measurement.measuring import measure

    if isinstance(objects, np.ndarray) and objects.any():
        return _outlined(image, name, objects, measure(objects, image), describe)
    if classes is None or isinstance(classes, Notice):
        labels = cut_regions(regions(), cut).labels
        return _outlined(image, name, labels, measure(labels, image), describe)
    pieces = connected(classes.labels)
    class_of_piece = np.zeros(pieces.max() + 1, int)
    class_of_piece[pieces] = classes.labels
    rows = _outlined(image, name, pieces, measure(pieces, image), describe)
    return replace(rows, labels=[classes.classes.names[i] for i in class_of_piece[1:].tolist()])


def region_rows(
    plan: SegmentPlan, cut: CutSettings, name: str, describing: Describing
) -> Node[PlaneRows]:
    """What Segment shows: its objects, else each piece of a painted class, else its regions."""
    return _region_rows.node(
        image=plan.image,
        regions=Deferred(plan.regions),
        classes=Attempt(plan.classes) if plan.classes else None,
        objects=Attempt(plan.objects) if plan.objects else None,
        cut=cut,
        name=name,
        describe=describing.describe,
    )


@step("cells of parts", lays_out=True)
def _join(place: Place, parts: list[PlaneRows | Notice], names: Sequence[str]) -> Table:
    from kernelscope.data.tables.pictures import table_of_planes

    outcomes = zip(names, parts, strict=True)
    return table_of_planes(
        place.path,
        [part for part in parts if not isinstance(part, Notice)],
        failures=[
            (Plane(Path(name), page=1, name=name), part)
            for name, part in outcomes
            if isinstance(part, Notice)
        ],
    )


def table_of_parts(parts: list[Node[PlaneRows]], path: Path, describing: Describing) -> Node[Table]:
    """`path` only names the table. An image that fails is named and left out."""
    cells = _join.node(
        place=Place(path),
        parts=[Attempt(part) for part in parts],
        names=tuple(part.inputs["name"] for part in parts),
    )
    return with_metadata(cells, describing.metadata)
