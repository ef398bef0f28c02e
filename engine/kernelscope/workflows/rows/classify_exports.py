"""What can be written of a prediction."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, listed
from kernelscope.data.tables.origins import Origins
from kernelscope.io.paths import output_stems
from kernelscope.io.writing import refuse_inputs, replacing, write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.rows.classify import ClassifyPlan, Prediction
from kernelscope.workflows.steps import Evaluator

if TYPE_CHECKING:
    from kernelscope.data.tables.table import Table

# Batches pass over images that end in ".overlay.png".
_OVERLAY_SUFFIX = ".classes.overlay.png"


def _write_predictions(path: Path, plan: ClassifyPlan, get: Evaluator) -> None:
    prediction = get(plan.prediction)
    columns = {
        "id": get(plan.table).ids,
        "label": prediction.names_of(prediction.given).tolist(),
        "predicted": prediction.names_of(prediction.predicted).tolist(),
        "confidence": prediction.confidence.round(4).tolist(),
    }
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _write_counts(path: Path, plan: ClassifyPlan, get: Evaluator) -> None:
    from kernelscope.workflows.rows.class_counts import class_counts

    columns = class_counts(get(plan.table), get(plan.prediction))
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _write_classifier(path: Path, plan: ClassifyPlan, get: Evaluator) -> None:
    from kernelscope.io.models.classifier import save_classifier

    save_classifier(get(plan.prediction).classifier, path)


def _write_confusion(path: Path, plan: ClassifyPlan, get: Evaluator) -> list[Notice]:
    """As a table or as a figure, by the name's suffix."""
    from kernelscope.io.exports.figures import write_confusion

    scored = get(plan.held_out)
    if scored is None:
        text = (
            "No label could be held out, so there is no confusion matrix. "
            "It needs a few labels of each class, and not a saved classifier."
        )
        raise InputError("nothing-held-out", text)
    names = get(plan.prediction).class_names
    if path.suffix.lower() != ".csv":
        return write_confusion(path, scored.confusion, names, plan.figure)
    rows = ([name, *counts] for name, counts in zip(names, scored.confusion.tolist(), strict=True))
    write_csv(path, ["label", *(f"predicted {name}" for name in names)], rows)
    return []


def origins_of_parts(table: Table) -> Origins:
    """Raise `InputError` unless the rows can be drawn on images."""
    if table.origins is None or table.origins.boxes is None:
        text = (
            f"The rows of {table.path.name} are not objects in images, so their classes cannot be "
            "drawn. Classify a folder that 'kernelscope objects' wrote."
        )
        raise InputError("no-objects", text)
    return table.origins


def _overlay_names(origins: Origins) -> list[PurePosixPath]:
    """A different one for each plane. They mirror the images' subfolders, and never lead out."""
    by_folder: dict[PurePosixPath, dict[int, Path]] = defaultdict(dict)
    for index, plane in enumerate(origins.planes):
        folder = PurePosixPath(plane.name).parent
        if folder.is_absolute() or ".." in folder.parts or re.search(r"[:\\]", plane.name):
            folder = PurePosixPath()
        page = f".page-{plane.page}" if plane.page > 1 else ""
        by_folder[folder][index] = Path(f"{plane.source.stem}{page}.png")
    names = {
        index: folder / (stem + _OVERLAY_SUFFIX)
        for folder, files in by_folder.items()
        for index, stem in zip(files, output_stems(list(files.values())), strict=True)
    }
    return [names[index] for index in range(len(names))]


def _overlay(origins: Origins, plane: int, prediction: Prediction) -> bytes:
    import PIL.Image

    from kernelscope.render.class_overlay import class_overlay
    from kernelscope.workflows.rows.thumbnails import read_plane

    pyramid = read_plane(origins.planes[plane])
    rgb = class_overlay(pyramid, origins, plane, prediction.predicted, prediction.class_names)
    png = io.BytesIO()
    PIL.Image.fromarray(rgb).save(png, "PNG", compress_level=1)
    return png.getvalue()


def _write_overlays(path: Path, plan: ClassifyPlan, get: Evaluator) -> list[Notice]:
    """Into a zip file if the name says so, and else into a folder."""
    origins = origins_of_parts(get(plan.table))
    names = _overlay_names(origins)
    prediction = get(plan.prediction)
    refuse_inputs([path / name for name in names], [plane.source for plane in origins.planes])
    unreadable = []
    with ExitStack() as stack:
        archive = None
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(
                zipfile.ZipFile(stack.enter_context(replacing(path)), "w")
            )
        stack.enter_context(progress.stage("Overlays"))
        for index, (plane, name) in enumerate(zip(origins.planes, names, strict=True)):
            progress.advance(index / len(names), f"{index:,} of {len(names):,} images")
            try:
                png = _overlay(origins, index, prediction)
            except InputError:
                unreadable.append(plane.name)
                continue
            if archive:
                archive.writestr(str(name), png)
            else:
                with replacing(path / name) as file:
                    file.write(png)
    if unreadable:
        text = f"No overlay of {listed(unreadable)}, which cannot be read. Put the images back."
        return [Notice("warning", "unreadable", text)]
    return []


EXPORTS = by_id(
    Export(
        "predictions",
        _write_predictions,
        suffix=".predictions.csv",
        title="Predictions (CSV)",
        default=True,
    ),
    Export(
        "counts",
        _write_counts,
        suffix=".class-counts.csv",
        title="Count of each class in each image (CSV)",
        help="also write each image's count of each class; of a plain table, each group's",
    ),
    Export(
        "overlays",
        _write_overlays,
        suffix=".overlays.zip",
        title="Classes drawn on each image (zip of PNGs)",
        help="also draw the classes of the objects on each image, in a folder or a .zip",
    ),
    Export(
        "confusion",
        _write_confusion,
        suffix=".confusion.png",
        title="Confusion matrix (PNG, SVG, PDF or CSV)",
        help="also write the confusion matrix of held-out labels, as .csv, .png, .svg or .pdf",
    ),
    Export(
        "classifier",
        _write_classifier,
        suffix=".classifier.npz",
        title="Classifier, to apply later (.npz)",
        help="also save the classifier, for --model",
    ),
)
