"""A tile's labels as runs along its rows, which are small to keep and to send."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.data.tiles import Block
from kernelscope.io.writing import replacing
from kernelscope.measurement import solids
from kernelscope.measurement.runs import runs_of


class Piece(NamedTuple):
    """Coordinates are those of the whole field."""

    ids: NDArray[np.int64]  # of its objects, as they were in the tile
    boxes: NDArray[np.int32]  # (objects, 6), as the fields of a Block
    runs: NDArray[np.int32]  # (runs, 5): z, y, the first x, the last x + 1, and an index into ids

    @classmethod
    def of(cls, labels: NDArray, block: Block, reaching: Block | None = None) -> "Piece":
        """The `labels` of a block; with `reaching`, only the objects with a pixel in that."""
        labels = labels.reshape(block.shape)
        runs = runs_of(solids.stacked(labels))
        height = block.shape[1]
        if reaching:
            planes, rows, columns = reaching.window_in(block)
            z, y = np.divmod(runs.rows, height)
            reaches = (planes.start <= z) & (z < planes.stop) & (rows.start <= y) & (y < rows.stop)
            reaches &= (columns.start < runs.stops) & (runs.starts < columns.stop)
            runs = runs.only(np.bincount(runs.owners[reaches], minlength=len(runs.ids)) > 0)
        table = np.column_stack(
            [*np.divmod(runs.rows, height), runs.starts, runs.stops, runs.owners]
        )
        table += (*block.start, block.x0, 0)
        boxes = np.vstack(solids.boxes(runs, height)).T + np.tile(block.start, 2)
        return cls(runs.ids, boxes.astype(np.int32), table.astype(np.int32))

    def paint(self, labels: NDArray[np.int32], block: Block, ids: NDArray) -> None:
        """Draw each object with its entry in `ids` on the labels of a block."""
        _paint(labels, self.runs, ids.astype(np.int32), block.z0, block.y0, block.x0)

    def labels(self, block: Block, ids: NDArray | None = None) -> NDArray[np.int32]:
        labels = np.zeros(block.shape, np.int32)
        self.paint(labels, block, self.ids if ids is None else ids)
        return labels


@compiled
def _paint(labels: NDArray, runs: NDArray, ids: NDArray, z0: int, y0: int, x0: int) -> None:
    depth, height, width = labels.shape
    for run in range(len(runs)):
        z = runs[run, 0] - z0
        y = runs[run, 1] - y0
        if 0 <= z < depth and 0 <= y < height:
            for x in range(max(runs[run, 2] - x0, 0), min(runs[run, 3] - x0, width)):
                labels[z, y, x] = ids[runs[run, 4]]


def tile_file(folder: Path, index: int) -> Path:
    return folder / f"{index}.npz"


def save_tile(path: Path, piece: Piece, **more: NDArray) -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **piece._asdict(), **more)


def load_arrays(path: Path, *names: str) -> list[NDArray]:
    with np.load(path) as arrays:
        return [arrays[name] for name in names]


def load_piece(path: Path) -> Piece:
    return Piece._make(load_arrays(path, *Piece._fields))
