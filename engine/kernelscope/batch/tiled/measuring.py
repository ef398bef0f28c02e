"""Measuring stitched objects. Each is measured once, whole, and among all that bear on it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from kernelscope.batch.tiled.choice import TiledResult
from kernelscope.batch.tiled.field import Field
from kernelscope.batch.tiled.pieces import Piece, load_arrays
from kernelscope.batch.tiled.rows import write_numbers
from kernelscope.batch.tiled.run import Run
from kernelscope.batch.tiled.stitching import Catalogue, stitched
from kernelscope.core import progress
from kernelscope.core.notices import Notice, counted
from kernelscope.data.axes import Spacing
from kernelscope.data.tiles import Block
from kernelscope.io.exports.label_stacks import open_label_stack
from kernelscope.io.writing import replacing
from kernelscope.measurement.analysis import Analysis, analyse
from kernelscope.measurement.settings import GrowthSettings
from kernelscope.segmentation.objects import network
from kernelscope.workflows.objects import ObjectsSpec

TABLE = "table"
GROWN = "grown"

_SPOT_REACH = 7  # in spot sizes; what the blurs and the tests of shape look at
_LEAST_OVERHANG = 256  # pixels by which an object may leave the tile that measures it


class _Measured(NamedTuple):
    columns: dict[str, NDArray]
    labels: Piece  # of the core
    grown: Piece | None
    left_out: int


def trial(field: Field, spec: ObjectsSpec) -> Analysis:
    """Of a corner without objects. It tells the units and columns, and refuses bad settings."""
    corner = Block(0, 0, 0, 2, 64, 64).cut_to(field.whole)
    part = replace(field.read(corner), valid=None)
    labels = np.zeros(corner.shape if field.is_volume else corner.shape[1:], np.int32)
    return analyse(labels, part, spec.measuring, spec.filters, spec.growth)


def _measure(
    field: Field,
    spec: ObjectsSpec,
    *,
    layers: list[tuple[Path, NDArray]],
    window: Block,
    core: Block,
    owned: NDArray,
) -> _Measured | None:
    network.release()  # the search is over
    labels = stitched(layers, window)
    if not labels.any():
        return None
    shaped = labels if field.is_volume else labels[0]
    analysis = analyse(shaped, field.read(window), spec.measuring, spec.filters, spec.growth)
    table = analysis.table[analysis.table["object"].isin(owned)]
    columns = {str(name): column.to_numpy() for name, column in table.items()}
    for axis, offset in zip("zyx", window.start, strict=True):
        for name in columns.keys() & {axis, f"{axis}0", f"{axis}1"}:
            columns[name] = columns[name] + offset
    left_out = 0
    if analysis.left_out:
        left_out = int(np.isin(Piece.of(labels, window).ids, owned).sum()) - len(table)

    def of_core(ids: NDArray) -> Piece:
        return Piece.of(ids.reshape(window.shape)[core.window_in(window)], core)

    grown = None if analysis.grown is None else of_core(analysis.grown)
    return _Measured(columns, of_core(analysis.labels), grown, left_out)


def _reach(growth: GrowthSettings) -> int:
    """From how far off other pixels bear on an object's measures."""
    reach = 1  # neighbours touch it
    if growth.grow != "none":
        reach += 2 * growth.grow_distance  # others may grow towards it
    if growth.spot_channel is not None:
        reach += _SPOT_REACH * math.ceil(growth.spot_size)
    return reach


def _around(core: Block, boxes: NDArray) -> Block:
    boxes = np.vstack([core, boxes])
    return Block.between(boxes[:, :3].min(0), boxes[:, 3:].max(0))


class Measuring:
    def __init__(
        self, run: Run, spec: ObjectsSpec, catalogue: Catalogue, cores: list[Block], units: Analysis
    ) -> None:
        self._run = run
        self._spec = spec
        self._catalogue = catalogue
        self._cores = cores
        self._units = units
        self._header = [str(name) for name in units.table]
        self._centres: list[NDArray] = []  # for each file of rows
        self._left_out = 0
        self._too_large = 0

    def _works(self) -> Iterator[partial[_Measured | None]]:
        field = self._run.field
        catalogue = self._catalogue
        reach = field.margins(_reach(self._spec.growth))
        overhang = np.maximum(np.array(self._cores[0].shape) // 2, field.margins(_LEAST_OVERHANG))
        for tile, core in enumerate(self._cores):
            seen = catalogue.objects_of(tile)
            owned = np.unique(seen[catalogue.owners[seen] == tile])
            boxes = catalogue.boxes[owned]
            limit = core.grown(overhang + reach).cut_to(field.whole)
            self._too_large += int(
                ((boxes[:, :3] < limit.start) | (boxes[:, 3:] > limit.stop)).any(1).sum()
            )
            near = _around(core, boxes).grown(reach).cut_to(limit)
            # Whether a neighbour passes the filters depends on all of it. One more pixel keeps
            # the window's edge from passing for the image's border.
            window = _around(near, catalogue.boxes[catalogue.objects_at(near)]).grown(1)
            window = window.cut_to(limit)
            yield partial(
                _measure,
                field,
                self._spec,
                layers=catalogue.layers(window),
                window=window,
                core=core,
                owned=catalogue.ids[owned],
            )

    def write(self, outputs: Mapping[str, Path]) -> TiledResult:
        """Every output but the table is of labels."""
        field = self._run.field
        size = self._units.pixel_size
        axes = "ZYX" if field.is_volume else "YX"
        opened = partial(
            open_label_stack,
            axes=axes,
            shape=field.whole.shape[-len(axes) :],
            dtype=np.uint16 if self._catalogue.ids.max(initial=0) < 2**16 else np.uint32,
            spacing=Spacing(self._units.z_step, size.y, size.x, size.unit) if size else None,
        )
        with ExitStack() as files:
            writers = {
                kind: files.enter_context(opened(path))
                for kind, path in outputs.items()
                if kind != TABLE
            }
            results = self._run.each("Measure", self._works(), len(self._cores))
            for core, measured in zip(self._cores, results, strict=True):
                if measured is None:
                    continue
                self._keep_rows(measured)
                for kind, writer in writers.items():
                    piece = measured.grown if kind == GROWN else measured.labels
                    assert piece is not None
                    writer.write(piece.labels(core), corner=core.start)
            with progress.stage("Export", ", ".join(outputs)):
                write_numbers(outputs[TABLE], self._header, self._rows())
                files.close()
        count = sum(map(len, self._centres))
        return TiledResult(
            outputs=dict(outputs),
            count=count,
            rows=outputs[TABLE],
            notices=(*self._units.notices, *self._notices(count)),
            left_out=self._left_out,
            pixel_size=size,
            z_step=self._units.z_step,
        )

    def _rows_file(self, index: int) -> Path:
        return self._run.scratch / f"rows-{index}.npz"

    def _keep_rows(self, measured: _Measured) -> None:
        columns = measured.columns
        self._left_out += measured.left_out
        with replacing(self._rows_file(len(self._centres))) as file:
            np.savez(file, *(columns[name] for name in self._header))
        centres = np.column_stack([columns[axis] for axis in "xyz" if axis in columns])
        size = self._units.pixel_size
        if size and "nearest_distance_um" in columns:
            centres *= np.array([size.x, size.y, self._units.z_step or 1])[: centres.shape[1]]
        self._centres.append(centres)

    def _rows(self) -> Iterator[dict[str, NDArray]]:
        """The nearest object may lie in any tile, so that distance is found only now."""
        if not self._centres:
            return
        nearest = next(name for name in self._header if name.startswith("nearest_distance_"))
        tree = KDTree(np.concatenate(self._centres), leafsize=64, balanced_tree=False)
        keys = [f"arr_{position}" for position in range(len(self._header))]
        for index, centres in enumerate(self._centres):
            part = dict(zip(self._header, load_arrays(self._rows_file(index), *keys), strict=True))
            distances = tree.query(centres, k=2)[0][:, 1]
            yield part | {nearest: np.where(np.isinf(distances), np.nan, distances)}

    def _notices(self, count: int) -> Iterator[Notice]:
        if self._left_out and not count:
            text = f"The filters leave out every object ({counted(self._left_out, 'object')})."
            yield Notice("warning", "all-left-out", text)
        if self._too_large:
            text = (
                f"Too large for a tile, and so measured only in part: "
                f"{counted(self._too_large, 'object')}. Scale the image down to measure them whole."
            )
            yield Notice("warning", "larger-than-tiles", text)
