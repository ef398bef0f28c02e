"""The label images and tables of classified tiles. Their measures add up, at any size."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelscope.batch.tiled import stitching
from kernelscope.batch.tiled.choice import TiledResult
from kernelscope.batch.tiled.classifying import BOX, ID, SUMS, Classified, load_classes_of
from kernelscope.batch.tiled.pieces import load_arrays, load_piece, tile_file
from kernelscope.batch.tiled.rows import rounded, write_numbers
from kernelscope.batch.tiled.run import Run
from kernelscope.core import progress
from kernelscope.core.native import spans
from kernelscope.data.axes import Spacing
from kernelscope.data.image import Image
from kernelscope.io.exports.label_stacks import open_label_stack
from kernelscope.io.writing import write_csv

_PART_ROWS = 50_000


def _added_up(count: int, tiles: Iterable[tuple[NDArray, NDArray]], channels: int) -> NDArray:
    """From each tile's totals, with the row of the result that each belongs to."""
    totals = np.zeros((count, SUMS.start + 3 + channels))
    boxes = totals[:, BOX]
    boxes[:, :2] = np.inf
    for rows, own in tiles:
        np.minimum.at(boxes[:, :2], rows, own[:, BOX][:, :2])
        np.maximum.at(boxes[:, 2:], rows, own[:, BOX][:, 2:])
        np.add.at(totals[:, SUMS], rows, own[:, SUMS])
    return totals


def _columns(totals: NDArray, image: Image, id_column: str) -> dict[str, NDArray]:
    """Those of `measured_columns`."""
    areas = totals[:, SUMS.start]
    x, y, *means = (totals[:, SUMS][:, 1:] / areas[:, None]).T
    columns = {id_column: totals[:, ID].astype(np.int64), "area_px": areas.astype(np.int64)}
    if size := image.pixel_size:
        columns[f"area_{size.unit.replace('µ', 'u')}2"] = areas * size.x * size.y
    columns |= {"centre_x": x.round(3), "centre_y": y.round(3)}
    columns |= zip(("x0", "y0", "x1", "y1"), totals[:, BOX].astype(np.int64).T, strict=True)
    columns |= zip((f"mean_{name}" for name in image.channel_names), means, strict=True)
    return columns


def _write_labels(path: Path, done: Classified, tiles: Iterator[NDArray], dtype: DTypeLike) -> None:
    size = done.sample.pixel_size
    spacing = Spacing(None, size.y, size.x, size.unit) if size else None
    shape = done.classifier.field.whole.shape[1:]
    with (
        progress.stage("Export", path.name),
        open_label_stack(path, axes="YX", shape=shape, dtype=dtype, spacing=spacing) as writer,
    ):
        for index, (core, labels) in enumerate(zip(done.cores, tiles, strict=True)):
            progress.advance(index / len(done.cores), "Tiles")
            writer.write(labels, corner=core.start)


def _write_classes(files: list[Path], done: Classified, outputs: Mapping[str, Path]) -> None:
    if "tiff" in outputs:
        tiles = map(load_classes_of, files, done.cores)
        _write_labels(outputs["tiff"], done, tiles, np.min_scalar_type(max(done.names)))
    if "table" in outputs:
        of_tiles = (load_arrays(file, "of_classes")[0] for file in files)
        parts = ((own[:, ID].astype(np.intp), own) for own in of_tiles)
        totals = _added_up(max(done.names) + 1, parts, len(done.sample.channel_names))
        totals[:, ID] = np.arange(len(totals))
        measured = _columns(totals[totals[:, SUMS.start] > 0], done.sample, "region")
        columns = {name: rounded(values).tolist() for name, values in measured.items()}
        names = [done.names[region] for region in columns["region"]]
        columns = {"region": columns["region"], "class": names} | columns
        write_csv(outputs["table"], list(columns), zip(*columns.values(), strict=True))


def _write_objects(
    run: Run, files: list[Path], done: Classified, outputs: Mapping[str, Path]
) -> int:
    counting = done.classifier.counting
    blocks = [done.classifier.block_of(core) for core in done.cores]
    catalogue = stitching.by_overlap(run, blocks, is_exact=not counting.split_touching)
    parts = (
        (catalogue.objects_of(tile), load_arrays(file, "of_objects")[0])
        for tile, file in enumerate(files)
    )
    totals = _added_up(len(catalogue.ids), parts, len(done.sample.channel_names))
    is_kept = totals[:, SUMS.start] >= counting.min_size
    totals[:, ID] = ids = is_kept.cumsum() * is_kept
    count = int(is_kept.sum())

    header = list(_columns(totals[:0], done.sample, "object"))
    rows = (totals[span][is_kept[span]] for span in spans(len(totals), _PART_ROWS))
    write_numbers(outputs["objects"], header, (_columns(r, done.sample, "object") for r in rows))
    if "object-labels" in outputs:
        tiles = (
            load_piece(file).labels(core, ids[catalogue.objects_of(tile)])
            for tile, (file, core) in enumerate(zip(files, done.cores, strict=True))
        )
        dtype = np.uint16 if count < 2**16 else np.uint32
        _write_labels(outputs["object-labels"], done, tiles, dtype)
    return count


def write_outputs(run: Run, done: Classified, outputs: Mapping[str, Path]) -> TiledResult:
    files = [tile_file(run.scratch, tile) for tile in range(len(done.cores))]
    _write_classes(files, done, outputs)
    has_objects = done.classifier.counted is not None
    return TiledResult(
        outputs=dict(outputs),
        count=_write_objects(run, files, done, outputs) if has_objects else len(done.names),
        rows=outputs["objects" if has_objects else "table"],
        notices=tuple(done.notices),
    )
