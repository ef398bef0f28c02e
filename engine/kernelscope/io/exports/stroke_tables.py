"""Tables and metrics made of an image, for the Learn and Embed workspaces."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tables.preparation import Encoding, Scaling
from kernelscope.io.exports.segmentation import Exportable
from kernelscope.io.models.metric import save_metric
from kernelscope.io.writing import write_csv
from kernelscope.measurement.regions import measure
from kernelscope.metric_learning.factor import DenseFactor
from kernelscope.metric_learning.table_metric import TableMetric
from kernelscope.segmentation.classes.model import PaintedClasses, SuperpixelModel, feature_names
from kernelscope.segmentation.classes.spreading import RECIPES

ID, LABEL = "part", "class"


def _write(path: Path, names: list[str], rows: NDArray, labels: list[str]) -> None:
    cells = zip(range(1, len(rows) + 1), rows.round(5).tolist(), labels, strict=True)
    write_csv(path, [ID, *names, LABEL], ([number, *row, name] for number, row, name in cells))


def write_examples(classes: PaintedClasses, table: Path, metric: Path) -> list[str]:
    """The labelled examples and their metric. Gives the names of the features."""
    model, titles = classes.model, list(classes.names.values())
    if isinstance(model, SuperpixelModel):
        names = feature_names(classes.channels, classes.is_colour, model.examples.shape[1])
        factor = DenseFactor(model.metric.columns())
    else:
        rough = [f"{name} roughness" for name in classes.channels] * model.texture
        names, factor = [*classes.channels, *rough], DenseFactor(model.projection)
    _write(table, names, model.examples, [titles[index] for index in model.classes])
    parts = Encoding(names, {}), Scaling.fit(model.examples, "none"), factor
    save_metric(TableMetric(*parts, "the metric of the painted classes", LABEL), metric)
    return names


def write_parts(what: Exportable, table: Path) -> tuple[list[str], NDArray]:
    """A row for each object, or else each superpixel. Gives the features, and each pixel's row."""
    result, image = what.result, what.image
    if what.objects is not None and what.objects.any():
        found = measure(image, what.objects)
        sides = np.log(found.boxes[:, 2:] - found.boxes[:, :2])
        rows = np.column_stack([np.log(found.areas), np.ptp(sides, axis=1), found.means])
        names = ["log_area", "elongation", *(f"mean_{name}" for name in image.channel_names)]
        _write(table, names, Scaling.fit(rows, "standard").apply(rows), ["object"] * len(rows))
        return names, what.objects
    model = result.classes and result.classes.model
    if isinstance(model, SuperpixelModel):
        rows = model.metric.apply(result.descriptors.rows(model.deep_frame))
    else:
        rows, kind = (
            result.descriptors.rows(),
            "colour" if result.descriptors.graph.deep is None else "deep",
        )
        rows = rows * RECIPES[kind].weights(result.descriptors, rows.shape[1])
    owners = np.zeros(len(rows) + 1, int)
    owners[result.superpixels] = what.labels
    titles = result.classes.names if result.classes else {}
    names = feature_names(image.channel_names, image.is_colour, rows.shape[1])
    _write(table, names, rows, [titles.get(i, f"Region {i}") for i in owners[1:].tolist()])
    return names, result.superpixels
