"""Tables made of a segmentation, for Learn and Embed. Their rows know where they came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image
from kernelscope.data.tables.origins import Origins, Plane
from kernelscope.segmentation.classes.model import PaintedClasses, SuperpixelModel, feature_names
from kernelscope.workflows.learn import Metric
from kernelscope.workflows.segment import SegmentPlan, cut_regions
from kernelscope.workflows.steps import Attempt, Deferred, Node, Source, step

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table
    from kernelscope.segmentation.result import ClassMap, RegionTree, Superpixels
    from kernelscope.segmentation.settings import CutSettings

_ID = "part"
_LABEL = "class"
_DECIMALS = 5  # further digits would only clutter the grid


def _table(path: Path, names: Sequence[str], rows: NDArray, labels: Sequence[str]) -> Table:
    from kernelscope.data.tables.column import Column
    from kernelscope.data.tables.table import Table

    ids = Column(_ID, np.arange(1, len(rows) + 1))
    rounded = rows.astype(np.float64).round(_DECIMALS)
    features = [Column(name, cells) for name, cells in zip(names, rounded.T, strict=True)]
    classes = Column(_LABEL, np.array(labels, object))
    return Table(
        columns=(ids, *features, classes),
        column_roles=("id", *("feature" for _ in features), "label"),
        path=path,
        format="made from an image",
    )


def _with_origins(table: Table, image: Image, labels: NDArray) -> Table:
    assert image.path
    ids = np.arange(1, len(table) + 1)
    plane = Plane(image.path, page=image.page, name=image.path.name)
    return replace(table, origins=Origins.of_labels(plane, labels, ids))


def _object_rows(path: Path, image: Image, objects: NDArray) -> Table:
    from kernelscope.data.tables.preparation import Scaling
    from kernelscope.measurement.regions import measure

    measured = measure(image, objects)
    log_sides = np.log(measured.boxes[:, 2:] - measured.boxes[:, :2])
    rows = np.column_stack([np.log(measured.areas), np.ptp(log_sides, axis=1), measured.means])
    rows = Scaling.fit(rows, "standard").apply(rows)
    names = ["log_area", "elongation", *(f"mean_{name}" for name in image.channel_names)]
    return _table(path, names, rows, labels=["object" for _ in rows])


def _superpixel_rows(
    path: Path,
    image: Image,
    superpixels: Superpixels,
    labels: NDArray,
    classes: PaintedClasses | None,
    features: str,
) -> Table:
    """In the space where strokes spread, so that the map shows what painting sees."""
    from kernelscope.segmentation.classes.spreading import PARAMETERS

    descriptors = superpixels.descriptors
    model = classes.model if classes else None
    if isinstance(model, SuperpixelModel):
        rows = model.metric.apply(descriptors.rows(model.deep_frame))
    else:
        rows = descriptors.rows()
        rows = rows * PARAMETERS[features].weights(descriptors, rows.shape[1])
    label_of_superpixel = np.zeros(len(rows) + 1, int)
    label_of_superpixel[superpixels.ids] = labels
    class_names = classes.names if classes else {}
    row_labels = [class_names.get(i, f"Region {i}") for i in label_of_superpixel[1:].tolist()]
    names = feature_names(image.channel_names, image.is_colour, rows.shape[1])
    return _with_origins(_table(path, names, rows, row_labels), image, superpixels.ids)


@step("parts", lays_out=True)
def _parts(
    image: Image,
    superpixels: Callable[[], Superpixels],
    regions: Callable[[], RegionTree],
    classes: ClassMap | Notice | None,
    objects: NDArray | Notice | None,
    cut: CutSettings,
    features: str,
    path: Path,
) -> Table:
    if isinstance(objects, np.ndarray) and objects.any():
        return _with_origins(_object_rows(path, image, objects), image, objects)
    if classes is None or isinstance(classes, Notice):
        labels = cut_regions(regions(), cut).labels
        return _superpixel_rows(path, image, superpixels(), labels, None, features)
    return _superpixel_rows(path, image, superpixels(), classes.labels, classes.classes, features)


def parts_of(plan: SegmentPlan, cut: CutSettings, features: str, path: Path) -> Node[Table]:
    """A row for each object, or else for each superpixel. `path` only names the table."""
    return _parts.node(
        image=plan.image,
        superpixels=Deferred(plan.superpixels),
        regions=Deferred(plan.regions),
        classes=Attempt(plan.classes) if plan.classes else None,
        objects=Attempt(plan.objects) if plan.objects else None,
        cut=cut,
        features=features,
        path=path,
        variant="parts",
    )


@step("examples", lays_out=True)
def _examples(image: Image, classes: ClassMap | None, path: Path) -> Table:
    if classes is None:
        text = f"{path.name} holds the painted examples, and there are none now. Paint two classes."
        raise InputError("paint-more", text)
    painted = classes.classes
    model = painted.model
    columns = model.examples.shape[1]
    if isinstance(model, SuperpixelModel):
        names = feature_names(painted.channels, painted.reference.is_colour, columns)
    else:
        names = list(painted.channels)
        if model.texture:
            names += [f"{name} roughness" for name in painted.channels]
        names += [f"deep_{number}" for number in range(1, columns - len(names) + 1)]
    class_names = list(painted.names.values())
    return _table(path, names, model.examples, [class_names[index] for index in model.classes])


def examples_of(plan: SegmentPlan, path: Path) -> Node[Table]:
    """The labelled examples that the painted classes keep. `path` only names the table."""
    return _examples.node(image=plan.image, classes=plan.classes, path=path, variant="examples")


@step("metric of the classes")
def metric_of_classes(examples: Table, classes: ClassMap) -> Metric:
    from kernelscope.data.tables.preparation import Encoding, Scaling
    from kernelscope.metric_learning.factor import DenseFactor
    from kernelscope.metric_learning.table_metric import TableMetric

    model = classes.classes.model
    components = model.metric.columns() if isinstance(model, SuperpixelModel) else model.projection
    metric = TableMetric(
        encoding=Encoding(examples.feature_names, {}),
        scaling=Scaling.fit(model.examples, "none"),
        factor=DenseFactor(components),
        description="the metric of the painted classes",
        label=_LABEL,
    )
    return Metric(metric, notices=())


@step("linked cells", lays_out=True)
def link_to_image(cells: Table, image: Image, parts: Source) -> Table:
    """For a table that a version 1 project keeps as a file, beside a label image of its rows."""
    from kernelscope.io.images.reading import read_labels

    labels = read_labels(parts.path)
    if labels.shape != (image.height, image.width):
        return cells
    return _with_origins(cells, image, labels)
