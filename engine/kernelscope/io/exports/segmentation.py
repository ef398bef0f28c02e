"""Writing a segmentation: labels, overlay, masks and the table of regions."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.image import Image
from kernelscope.features.levels import to_rgb
from kernelscope.io.exports.segmentation_kinds import EXPORT_KINDS
from kernelscope.io.writing import refuse_inputs, replacing, write_csv
from kernelscope.measurement.regions import measure
from kernelscope.render import overlays as paint
from kernelscope.segmentation.result import Segmentation
from kernelscope.segmentation.settings import DEFAULT_OPACITY, MAX_REGIONS

_MASK_NAME = re.compile(r"region-\d+\.png")
Columns = dict[str, list]


@dataclass(frozen=True, eq=False)
class Exportable:
    image: Image
    result: Segmentation
    strokes: NDArray | None = None
    objects: NDArray[np.int32] | None = None

    @property
    def labels(self) -> NDArray[np.int32]:
        return self.result.labels

    @property
    def colours(self) -> NDArray[np.uint8]:
        classes = self.result.classes
        return paint.class_palette(classes.styles) if classes else paint.palette(MAX_REGIONS)

    def offers(self, kind: str) -> bool:
        has = {"classes": self.result.classes, "strokes": self.strokes, "objects": self.objects}
        return has.get(EXPORT_KINDS[kind].needs, True) is not None

    @cached_property
    def regions_table(self) -> Columns:
        columns = _measured(self.image, self.labels, "region")
        if classes := self.result.classes:
            names = [classes.names[region] for region in columns["region"]]
            return {"region": columns["region"], "class": names} | columns
        return columns

    @cached_property
    def objects_table(self) -> Columns:
        assert self.objects is not None
        return _measured(self.image, self.objects, "object")


def export_segmentation(
    what: Exportable,
    folder: Path,
    stem: str,
    kinds: Collection[str],
    inputs: Iterable[Path] = (),
    opacity: float = DEFAULT_OPACITY,
) -> dict[str, Path]:
    """Write `folder/stem.…` for each kind on offer. Refuses to write over any of `inputs`."""
    paths = {
        kind: folder / (stem + EXPORT_KINDS[kind].suffix) for kind in filter(what.offers, kinds)
    }
    refuse_inputs(paths.values(), inputs)
    writers: dict[str, Callable[[Path], None]] = {
        "labels": lambda path: write_label_png(path, what.labels, what.colours),
        "overlay": lambda path: _write_overlay(path, what, opacity),
        "table": lambda path: _write_table(path, what.regions_table),
        "masks": lambda path: _write_masks(path, what.labels),
        "tiff": lambda path: write_label_tiff(path, what.image, what.labels),
        "cutout": lambda path: _write_cutout(path, what),
        "objects": lambda path: _write_table(path, what.objects_table),
        "object-labels": lambda path: write_label_tiff(path, what.image, what.objects),
        "strokes": lambda path: write_label_png(path, what.strokes, what.colours),
        "classes": lambda path: _write_classes(path, what.result),
    }
    with progress.stage("Export", ", ".join(paths)):
        for kind, path in paths.items():
            writers[kind](path)
            progress.checkpoint()
    return paths


def _write_classes(path: Path, result: Segmentation) -> None:
    from kernelscope.io.models.classes import save_classes

    assert result.classes
    save_classes(result.classes, path)


def _write_png(path: Path, picture: PIL.Image.Image, **options: int) -> None:
    with replacing(path) as file:
        picture.save(file, "PNG", **options)


def write_label_png(path: Path, labels: Any, colours: NDArray) -> None:
    if labels.max() > 255:
        picture = PIL.Image.fromarray(labels.astype(np.uint16))
    else:
        picture = PIL.Image.fromarray(labels.astype(np.uint8))
        picture.putpalette(colours[:256].tobytes())
    _write_png(path, picture)


def _write_cutout(path: Path, what: Exportable) -> None:
    """Keeps the counted class, or else all classes but the first."""
    assert what.result.classes
    kept = (
        what.labels > min(what.result.classes.styles) if what.objects is None else what.objects > 0
    )
    # What is cut away is not left to be found under the transparency.
    rgba = np.dstack([to_rgb(what.image), np.full(kept.shape, 255, np.uint8)]) * kept[..., None]
    _write_png(path, PIL.Image.fromarray(rgba), compress_level=3)


def _write_overlay(path: Path, what: Exportable, opacity: float) -> None:
    image = what.image
    picture = PIL.Image.fromarray(paint.overlay(to_rgb(image), what.labels, what.colours, opacity))
    if image.valid is not None:
        picture.putalpha(PIL.Image.fromarray(image.valid))
    _write_png(path, picture, compress_level=1)


def _write_masks(folder: Path, labels: NDArray) -> None:
    regions = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    names = [f"region-{region:0{max(3, len(str(regions[-1])))}}.png" for region in regions]
    for region, name in zip(regions, names, strict=True):
        mask = (labels == region).view(np.uint8) * np.uint8(255)
        _write_png(folder / name, PIL.Image.fromarray(mask), compress_level=3)
        progress.checkpoint()
    # Masks left by an export with more regions would pass for part of this one.
    for name in {path.name for path in folder.iterdir()}.difference(names):
        if _MASK_NAME.fullmatch(name):
            (folder / name).unlink()


def write_label_tiff(path: Path, image: Image, labels: Any) -> None:
    import tifffile

    calibration: dict = {}
    if size := image.pixel_size:
        unit = size.unit.replace("µ", "u").encode("ascii", "replace").decode()
        calibration = {"resolution": (1 / size.x, 1 / size.y), "metadata": {"unit": unit}}
    with replacing(path) as file:
        ids = labels.astype(np.uint16 if labels.max() < 2**16 else np.float32)  # as ImageJ has it
        tifffile.imwrite(file, ids, imagej=True, compression="zlib", **calibration)


def _measured(image: Image, labels: NDArray, noun: str) -> Columns:
    regions = measure(image, labels)
    columns: dict[str, NDArray] = {noun: regions.ids, "area_px": regions.areas}
    if size := image.pixel_size:
        columns[f"area_{size.unit.replace('µ', 'u')}2"] = regions.areas * size.x * size.y
    columns |= zip(("centre_x", "centre_y"), regions.centres.round(3).T, strict=True)
    columns |= zip(("x0", "y0", "x1", "y1"), regions.boxes.T, strict=True)
    columns |= zip((f"mean_{name}" for name in image.channel_names), regions.means.T, strict=True)
    return {name: [_rounded(cell) for cell in column.tolist()] for name, column in columns.items()}


def _write_table(path: Path, columns: Columns) -> None:
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def _rounded(cell: float) -> float:
    return float(f"{cell:.10g}") if isinstance(cell, float) else cell
