"""Joining the objects of overlapping tiles across their seams."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from kernelscope.core.native import row_bands
from kernelscope.data.tiles import Tile


class Mosaic:
    """Takes each tile's objects that reach into its core. Those seen twice become one."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._labels = np.zeros(shape[:2], np.int32)
        self._doubts: list[NDArray[np.float32]] = [np.zeros(1, np.float32)]
        self._count = 1
        self._same: list[NDArray] = []  # pairs of ids

    def add(self, tile: Tile, labels: NDArray[np.int32], doubts: NDArray[np.float32]) -> None:
        in_core = labels[tile.core.within(tile.area).window]
        is_taken = np.bincount(in_core.ravel(), minlength=len(doubts)) > 0
        is_taken[0] = False
        ids = np.where(is_taken, self._count + is_taken.cumsum() - 1, 0).astype(np.int32)
        new = ids.take(labels)
        old = self._labels[tile.area.window]
        self._same.append(mostly_shared(old, new))
        np.copyto(old, new, where=old == 0)
        self._doubts.append(doubts[is_taken])
        self._count += int(is_taken.sum())

    def finished(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The labels, numbered from 1 without gaps, and each id's doubt."""
        first, second = np.concatenate(self._same, axis=1)
        links = sparse.coo_array((np.ones(len(first)), (first, second)), (self._count,) * 2)
        count, groups = csgraph.connected_components(links, directed=False)
        ids = groups.astype(np.int32)  # the background is the first group
        if count < self._count:
            for rows in row_bands(*self._labels.shape):
                self._labels[rows] = ids.take(self._labels[rows])
        doubts = np.zeros(count, np.float32)
        np.maximum.at(doubts, ids, np.concatenate(self._doubts))
        return self._labels, doubts


def mostly_shared(old: NDArray[np.int32], new: NDArray[np.int32]) -> NDArray:
    """(2, pairs) of ids where over half of the smaller object lies in the other."""
    both = (old > 0) & (new > 0)
    if not both.any():
        return np.zeros((2, 0), np.int32)
    codes, shared = np.unique(old[both].astype(np.int64) << 32 | new[both], return_counts=True)
    pairs = np.array(np.divmod(codes, 2**32))
    smaller = np.minimum(np.bincount(old.ravel())[pairs[0]], np.bincount(new.ravel())[pairs[1]])
    return pairs[:, shared > smaller / 2]
