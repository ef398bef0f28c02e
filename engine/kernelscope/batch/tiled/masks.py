"""Objects from a label image that is read tile by tile."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

from kernelscope.batch.tiled import stitching
from kernelscope.batch.tiled.field import Field
from kernelscope.batch.tiled.pieces import Piece, load_arrays, save_tile, tile_file
from kernelscope.batch.tiled.run import Run
from kernelscope.core.notices import InputError, Notice, counted
from kernelscope.data.tiles import Block
from kernelscope.io.annotations.label_images import refuse_photo
from kernelscope.io.annotations.mask import LARGEST_ID

_WAY_OUT = f"Save the labels with 0 for the background, and a whole number up to {LARGEST_ID:,}."


def _pages(field: Field, mask: Path) -> tuple[int, ...]:
    """The mask's page for each plane. One of a single frame serves every frame."""
    source = field.source_beside(mask)
    series = source.layout.series[0]
    _, height, width = field.whole.shape
    if (series.height, series.width) != (height, width):
        text = (
            f"{mask.name} is {series.width} × {series.height} pixels, but {field.path.name} is "
            f"{width} × {height}. Export the mask at the size of the image."
        )
        raise InputError("wrong-size", text)
    if source.pages == field.source.pages:
        return field.pages
    if source.pages == len(field.pages):
        return tuple(range(1, source.pages + 1))
    text = (
        f"{mask.name} has {counted(source.pages, 'page')}, but {field.path.name} has "
        f"{field.source.pages:,}. Export a mask for every plane."
    )
    raise InputError("wrong-size", text)


def _read(field: Field, mask: Path, block: Block) -> NDArray[np.int32]:
    source = field.source_beside(mask)
    labels = np.empty(block.shape, np.int32)
    for plane, page in zip(labels, _pages(field, mask)[block.z0 : block.z1], strict=True):
        values = source.read(page, area=block.area).pixels[..., 0]
        values = np.where(values > 0, values, 0)  # the others were not outlined
        if values.max() > LARGEST_ID or (values.dtype.kind == "f" and (values % 1).any()):
            text = f"{mask.name} holds fractions or huge numbers, not ids. {_WAY_OUT}"
            raise InputError("not-labels", text)
        plane[:] = values
    if not mask.name.endswith((".objects.tif", ".objects.ome.zarr")):
        refuse_photo(mask.name, labels[len(labels) // 2])
    return labels


def _save_ids(field: Field, mask: Path, file: Path, core: Block) -> None:
    labels = _read(field, mask, core)
    save_tile(file, Piece.of(labels, core), is_full=np.array(labels.all()))


def _with_rim(field: Field, core: Block) -> Block:
    return core.grown(1).cut_to(field.whole)


def _save_pieces(field: Field, mask: Path, file: Path, core: Block) -> None:
    block = _with_rim(field, core)
    save_tile(file, Piece.of(label(_read(field, mask, block) > 0), block, reaching=core))


def catalogue_of(
    run: Run, mask: Path, cores: list[Block]
) -> tuple[stitching.Catalogue, list[Notice]]:
    """The objects keep their ids, but a mask of one value is split into its pieces."""
    field = run.field
    _pages(field, mask)
    run.fill("Mask", partial(_save_ids, field, mask), cores)
    if all(load_arrays(tile_file(run.scratch, tile), "is_full")[0] for tile in range(len(cores))):
        raise InputError("not-labels", f"{mask.name} has no background. {_WAY_OUT}")
    catalogue = stitching.by_id(run, cores)
    if len(catalogue.ids) > 1:
        return catalogue, []
    if not len(catalogue.ids):
        text = f"{mask.name} holds no objects. Check that it is the mask of {field.path.name}."
        return catalogue, [Notice("warning", "empty-mask", text)]

    binary = replace(run, scratch=run.scratch / "pieces")
    binary.fill("Mask", partial(_save_pieces, field, mask), cores)
    blocks = [_with_rim(field, core) for core in cores]
    catalogue = stitching.by_overlap(binary, blocks, is_exact=True)
    text = (
        f"{mask.name} is a binary mask, so it was split into its "
        f"{counted(len(catalogue.ids), 'piece')}. Objects that touch count as one."
    )
    return catalogue, [Notice("info", "binary-mask", text)]
