"""Writing a segmentation: labels, overlay, masks and the table of regions."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from kernelscope import progress
from kernelscope.features.levels import to_rgb
from kernelscope.files.export_kinds import EXPORT_KINDS
from kernelscope.files.writing import refuse_inputs, replacing, write_csv
from kernelscope.image import Image
from kernelscope.segmentation import paint
from kernelscope.segmentation.measure import measure
from kernelscope.segmentation.settings import DEFAULT_OPACITY

_MASK_NAME = re.compile(r"region-\d+\.png")


def export_segmentation(
    image: Image,
    labels: NDArray[np.int32],
    folder: Path,
    stem: str,
    kinds: Collection[str],
    inputs: Iterable[Path] = (),
    opacity: float = DEFAULT_OPACITY,
) -> dict[str, Path]:
    """Write `folder/stem.…` for each kind. Refuses to write over any of `inputs`."""
    paths = {kind: folder / (stem + EXPORT_KINDS[kind].suffix) for kind in kinds}
    refuse_inputs(paths.values(), inputs)
    writers = {
        "labels": lambda path: write_label_png(path, labels),
        "overlay": lambda path: _write_overlay(path, image, labels, opacity),
        "table": lambda path: _write_table(path, image, labels),
        "masks": lambda path: _write_masks(path, labels),
        "tiff": lambda path: _write_label_tiff(path, image, labels),
    }
    with progress.stage("Export", ", ".join(kinds)):
        for kind, path in paths.items():
            writers[kind](path)
            progress.checkpoint()
    return paths


def _write_png(path: Path, picture: PIL.Image.Image, **options: int) -> None:
    with replacing(path) as file:
        picture.save(file, "PNG", **options)


def write_label_png(path: Path, labels: NDArray[np.integer]) -> None:
    if labels.max() > 255:
        picture = PIL.Image.fromarray(labels.astype(np.uint16))
    else:
        picture = PIL.Image.fromarray(labels.astype(np.uint8))
        picture.putpalette(paint.palette(255).tobytes())
    _write_png(path, picture)


def _write_overlay(path: Path, image: Image, labels: NDArray, opacity: float) -> None:
    picture = PIL.Image.fromarray(paint.overlay(to_rgb(image), labels, opacity))
    if image.valid is not None:
        picture.putalpha(PIL.Image.fromarray(image.valid))
    _write_png(path, picture, compress_level=1)


def _write_masks(folder: Path, labels: NDArray) -> None:
    count = int(labels.max())
    names = [f"region-{region:0{max(3, len(str(count)))}}.png" for region in range(1, count + 1)]
    for region, name in enumerate(names, start=1):
        mask = (labels == region).view(np.uint8) * np.uint8(255)
        _write_png(folder / name, PIL.Image.fromarray(mask), compress_level=3)
        progress.checkpoint()
    # Masks left by an export with more regions would pass for part of this one.
    for name in {path.name for path in folder.iterdir()}.difference(names):
        if _MASK_NAME.fullmatch(name):
            (folder / name).unlink()


def _write_label_tiff(path: Path, image: Image, labels: NDArray) -> None:
    import tifffile

    calibration: dict = {}
    if size := image.pixel_size:
        unit = size.unit.replace("µ", "u").encode("ascii", "replace").decode()
        calibration = {"resolution": (1 / size.x, 1 / size.y), "metadata": {"unit": unit}}
    with replacing(path) as file:
        ids = labels.astype(np.uint16)
        tifffile.imwrite(file, ids, imagej=True, compression="zlib", **calibration)


def _write_table(path: Path, image: Image, labels: NDArray) -> None:
    regions = measure(image, labels)
    columns: dict[str, NDArray] = {"region": regions.ids, "area_px": regions.areas}
    if size := image.pixel_size:
        columns[f"area_{size.unit.replace('µ', 'u')}2"] = regions.areas * size.x * size.y
    columns |= zip(("centre_x", "centre_y"), regions.centres.round(3).T, strict=True)
    columns |= zip(("x0", "y0", "x1", "y1"), regions.boxes.T, strict=True)
    columns |= zip((f"mean_{name}" for name in image.channel_names), regions.means.T, strict=True)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    write_csv(path, list(columns), ([_rounded(cell) for cell in row] for row in rows))


def _rounded(cell: float) -> float:
    return float(f"{cell:.10g}") if isinstance(cell, float) else cell
