"""The files that a segmentation can be written as. A new one is a function and an entry."""

from collections.abc import Iterable
from pathlib import Path

from kernelscope.core import progress
from kernelscope.io import paths
from kernelscope.io.writing import refuse_inputs, write_csv
from kernelscope.workflows.exports import Export, by_id
from kernelscope.workflows.matte import kept_pixels
from kernelscope.workflows.segment import SegmentPlan
from kernelscope.workflows.steps import Evaluator


def _labels(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import colours_of, write_label_png

    result = get(plan.result)
    write_label_png(path, result.labels, colours_of(result))


def _overlay(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_overlay

    write_overlay(path, get(plan.image), get(plan.result), plan.overlay.opacity)


def _write_columns(path: Path, columns: dict[str, list]) -> None:
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _region_table(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    _write_columns(path, get(plan.region_table))


def _masks(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_masks

    write_masks(path, get(plan.result).labels)


def _label_tiff(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_label_tiff

    write_label_tiff(path, get(plan.image), get(plan.result).labels)


def _cutout(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_cutout

    write_cutout(path, get(plan.image), kept_pixels(get(plan.classes), get(plan.objects)))


def _matte(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_rgba

    write_rgba(path, get(plan.matte).picture(crop=plan.crop_matte))


def _object_table(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    _write_columns(path, get(plan.object_table))


def _object_tiff(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import write_label_tiff

    write_label_tiff(path, get(plan.image), get(plan.objects))


def _strokes(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.exports.segmentation import colours_of, write_label_png

    write_label_png(path, get(plan.strokes), colours_of(get(plan.result)))


def _classes(path: Path, plan: SegmentPlan, get: Evaluator) -> None:
    from kernelscope.io.models.classes import save_classes

    save_classes(get(plan.classes).classes, path)


EXPORTS = by_id(
    Export(
        "labels",
        _labels,
        suffix=".labels.png",
        title="Label image (PNG)",
        help="Each pixel holds its region's id.",
        default=True,
        suggested=True,
    ),
    Export(
        "overlay",
        _overlay,
        suffix=".overlay.png",
        title="Overlay (PNG)",
        help="The image under its regions' colours.",
        default=True,
        suggested=True,
    ),
    Export(
        "table",
        _region_table,
        suffix=".regions.csv",
        title="Table of regions (CSV)",
        help="Area, centre, box and mean of each channel.",
        suggested=True,
    ),
    Export(
        "masks",
        _masks,
        suffix=".masks",
        title="One mask per region",
        help="A folder of black-and-white PNG files.",
    ),
    Export(
        "tiff",
        _label_tiff,
        suffix=".labels.tif",
        title="Label image (TIFF)",
        help="Plain integers, for readers that expand palettes.",
    ),
    Export(
        "ome-zarr",
        _label_tiff,
        suffix=".labels.ome.zarr",
        title="Label image (OME-Zarr)",
        help="A folder of chunks, for napari and very large images.",
    ),
    Export(
        "cutout",
        _cutout,
        suffix=".cutout.png",
        title="Cut-out (PNG)",
        help="The image, with the first class transparent.",
        needs="classes",
        suggested=True,
    ),
    Export(
        "matte",
        _matte,
        suffix=".matte.png",
        title="Soft cut-out (PNG)",
        help="The same with a soft edge, free of the background's colour.",
        needs="classes",
    ),
    Export(
        "objects",
        _object_table,
        suffix=".objects.csv",
        title="Table of objects (CSV)",
        help="A row for each connected object.",
        needs="objects",
        default=True,
        suggested=True,
    ),
    Export(
        "object-labels",
        _object_tiff,
        suffix=".objects.tif",
        title="Object image (TIFF)",
        help="Each pixel holds its object's id.",
        needs="objects",
        default=True,
    ),
    Export(
        "strokes",
        _strokes,
        suffix=".strokes.png",
        title="Strokes (PNG)",
        help="For --strokes, or to load again.",
        needs="strokes",
    ),
    Export(
        "classes",
        _classes,
        suffix=".classes.npz",
        title="Painted classes",
        help="With their metric, to apply to other images.",
        needs="strokes",
    ),
)
OUTPUT_ENDINGS = tuple(export.suffix for export in EXPORTS.values())


def write_exports(
    plan: SegmentPlan,
    get: Evaluator,
    *,
    kinds: Iterable[str],
    folder: Path,
    stem: str,
    protected: Iterable[Path],
) -> dict[str, Path]:
    """Write `folder/stem.…` for each possible kind, but never over a protected file."""
    exports = [EXPORTS[kind] for kind in kinds if EXPORTS[kind].is_possible(plan)]
    written = {export.id: folder / (stem + export.suffix) for export in exports}
    refuse_inputs(written.values(), protected)
    # So that a failure comes before the first file, and no solve is timed as the export.
    get([plan.result, plan.objects, plan.matte if "matte" in written else None])
    with progress.stage("Export", ", ".join(written)):
        for export in exports:
            export.run(written[export.id], plan, get)
            progress.checkpoint()
    return written


def page_stem(stem: str, page: int) -> str:
    return f"{stem}.page-{page}"


def images_in(path: Path) -> list[Path]:
    """A file as it is, or a folder's images without those that exports left there."""
    return paths.images_in(path, ignored_endings=OUTPUT_ENDINGS)
