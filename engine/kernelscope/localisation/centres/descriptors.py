"""What describes a patch: its own features, and how those of its neighbours differ."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.tiles import Tile
from kernelscope.features.dinov2_weights import DIMENSIONS
from kernelscope.localisation.centres.grids import core_of

_AXES = 48


class Describer(NamedTuple):
    axes: NDArray[np.float32]  # (DIMENSIONS, axes): those along which the examples vary most

    @classmethod
    def fitted(cls, features: NDArray[np.floating]) -> Self:
        centred = features - features.mean(0, dtype=np.float64)
        _, axes = np.linalg.eigh(centred.T @ centred)
        return cls(axes[:, -_AXES:].astype(np.float32))

    @property
    def length(self) -> int:
        return DIMENSIONS + 2 * self.axes.shape[1]

    def core(
        self, features: NDArray[np.float16], tile: Tile, *, is_mirrored: bool = False
    ) -> NDArray[np.float32]:
        """The descriptors of a tile's core, row by row."""
        return core_of(self._described(features), tile, is_mirrored=is_mirrored)

    def _described(self, tile: NDArray[np.float16]) -> NDArray[np.float32]:
        """(rows, columns, length), from a tile's features."""
        own = tile.astype(np.float32)
        leading = (own.reshape(-1, DIMENSIONS) @ self.axes).reshape(*own.shape[:2], -1)
        padded = np.pad(leading, ((1, 1), (1, 1), (0, 0)), mode="edge")
        across = padded[1:-1, 2:] - padded[1:-1, :-2]
        down = padded[2:, 1:-1] - padded[:-2, 1:-1]
        return np.dstack([own, across, down])
