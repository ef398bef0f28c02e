"""Writing label images, and pictures and tables of them."""

import re
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.axes import Spacing
from kernelscope.data.image import Image
from kernelscope.features.levels import to_rgb
from kernelscope.io.writing import replacing
from kernelscope.measurement.regions import measure
from kernelscope.render import overlays
from kernelscope.segmentation.result import Segmentation
from kernelscope.segmentation.settings import MAX_REGIONS

_MASK_NAME = re.compile(r"region-\d+\.png")


def colours_of(result: Segmentation) -> NDArray[np.uint8]:
    if result.classes:
        return overlays.class_palette(result.classes.styles)
    return overlays.palette(MAX_REGIONS)


def _write_png(path: Path, picture: PIL.Image.Image, **options: int) -> None:
    with replacing(path) as file:
        picture.save(file, "PNG", **options)


def write_label_png(path: Path, labels: NDArray, colours: NDArray) -> None:
    if labels.max() > 255:
        picture = PIL.Image.fromarray(labels.astype(np.uint16))
    else:
        picture = PIL.Image.fromarray(labels.astype(np.uint8))
        picture.putpalette(colours[:256].tobytes())
    _write_png(path, picture)


def write_rgba(path: Path, rgba: NDArray[np.uint8]) -> None:
    _write_png(path, PIL.Image.fromarray(rgba), compress_level=3)


def write_cutout(path: Path, image: Image, kept: NDArray[np.bool_]) -> None:
    rgba = np.dstack([to_rgb(image), np.full(kept.shape, 255, np.uint8)])
    rgba[~kept] = 0  # so that what is cut away cannot be found under the transparency
    write_rgba(path, rgba)


def write_overlay(path: Path, image: Image, result: Segmentation, opacity: float) -> None:
    tinted = overlays.overlay(to_rgb(image), result.labels, colours_of(result), opacity)
    picture = PIL.Image.fromarray(tinted)
    if image.valid is not None:
        picture.putalpha(PIL.Image.fromarray(image.valid))
    _write_png(path, picture, compress_level=1)


def write_masks(folder: Path, labels: NDArray) -> None:
    regions = np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1
    digits = max(3, len(str(regions[-1])))
    names = [f"region-{region:0{digits}}.png" for region in regions]
    for region, name in zip(regions, names, strict=True):
        mask = (labels == region).view(np.uint8) * np.uint8(255)
        _write_png(folder / name, PIL.Image.fromarray(mask), compress_level=3)
        progress.checkpoint()
    # Masks left by an export with more regions would pass for part of this one.
    for name in {path.name for path in folder.iterdir()}.difference(names):
        if _MASK_NAME.fullmatch(name):
            (folder / name).unlink()


def write_label_tiff(path: Path, image: Image, labels: NDArray) -> None:
    """Calibrated as the image is. A name that ends in .zarr gives an OME-Zarr instead."""
    from kernelscope.io.exports.label_stacks import write_label_stack

    size = image.pixel_size
    spacing = Spacing(None, size.y, size.x, size.unit) if size else None
    write_label_stack(path, labels, axes="YX", spacing=spacing)


def measured_columns(image: Image, labels: NDArray, id_column: str) -> dict[str, list]:
    regions = measure(image, labels)
    columns: dict[str, NDArray] = {id_column: regions.ids, "area_px": regions.areas}
    if size := image.pixel_size:
        columns[f"area_{size.unit.replace('µ', 'u')}2"] = regions.areas * size.x * size.y
    columns |= zip(("centre_x", "centre_y"), regions.centres.round(3).T, strict=True)
    columns |= zip(("x0", "y0", "x1", "y1"), regions.boxes.T, strict=True)
    columns |= zip((f"mean_{name}" for name in image.channel_names), regions.means.T, strict=True)
    return {name: [_rounded(cell) for cell in column.tolist()] for name, column in columns.items()}


def _rounded(cell: float) -> float:
    return float(f"{cell:.10g}") if isinstance(cell, float) else cell
