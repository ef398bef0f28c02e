"""Objects that were found in parts, joined into the labels of one volume."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kernelscope.segmentation.objects.volumes.assembly import Labels
from kernelscope.segmentation.objects.volumes.blocks import Block, Shape

_LEAST_PLANE_OVERLAP = 0.25  # IoU of an object's outlines in neighbouring planes


class Joined:
    def __init__(self, shape: Shape) -> None:
        self._labels = np.zeros(shape, np.int32)
        self._doubts = [0.0]

    def add_block(self, block: Block, labels: Labels, doubts: NDArray[np.float32]) -> None:
        """Takes the objects that reach into the core. One that is there already is continued."""
        old = self._labels[block.box]
        in_core = _sizes(labels[block.core_within], len(doubts))
        earlier, later, shared = _overlaps(old, labels)
        smaller = np.minimum(
            _sizes(old, len(self._doubts))[earlier], _sizes(labels, len(doubts))[later]
        )
        is_same = shared > smaller / 2
        ids = self._ids(in_core > 0, doubts, earlier[is_same], later[is_same])
        for plane, new in zip(old, labels, strict=True):
            np.copyto(plane, ids.take(new), where=plane == 0)

    def add_plane(self, depth: int, labels: Labels, doubts: NDArray[np.float32]) -> None:
        """From the top down. An outline continues the one above that it overlaps most."""
        above = self._labels[max(depth - 1, 0)][None]
        earlier, later, shared = _overlaps(above, labels[None])
        sizes = _sizes(labels[None], len(doubts))
        unions = _sizes(above, len(self._doubts))[earlier] + sizes[later] - shared
        most = np.zeros(len(self._doubts), np.intp)
        np.maximum.at(most, earlier, shared)
        is_same = (shared > _LEAST_PLANE_OVERLAP * unions) & (shared == most[earlier])
        ids = self._ids(sizes > 0, doubts, earlier[is_same], later[is_same])
        self._labels[depth] = ids.take(labels)

    def _ids(
        self, is_taken: NDArray[np.bool_], doubts: NDArray, earlier: NDArray, later: NDArray
    ) -> Labels:
        ids = np.zeros(len(doubts), np.int32)
        ids[later] = earlier  # the last pair, which shares most, stands
        is_new = is_taken & (ids == 0)
        is_new[0] = False
        ids[is_new] = len(self._doubts) + np.arange(is_new.sum())
        self._doubts += doubts[is_new].tolist()
        return ids * is_taken

    def finished(self) -> tuple[Labels, NDArray[np.float32]]:
        """The labels, numbered from 1 without gaps, and each id's doubt."""
        is_present = _sizes(self._labels, len(self._doubts)) > 0
        is_present[0] = True
        if not is_present.all():
            ids = (is_present.cumsum() - 1).astype(np.int32)
            for plane in self._labels:
                plane[:] = ids.take(plane)
        return self._labels, np.array(self._doubts, np.float32)[is_present]


def _sizes(planes: Iterable[Labels], count: int) -> NDArray[np.intp]:
    sizes = np.zeros(count, np.intp)
    for plane in planes:
        sizes += np.bincount(plane.ravel(), minlength=count)
    return sizes


def _overlaps(old: Labels, new: Labels) -> tuple[NDArray, NDArray, NDArray]:
    """Pairs of an old and a new id, and the voxels that they share, in rising order of those."""
    both = (old > 0) & (new > 0)
    pairs, shared = np.unique(old[both].astype(np.int64) << 32 | new[both], return_counts=True)
    order = shared.argsort()
    earlier, later = np.divmod(pairs[order], 1 << 32)
    return earlier, later, shared[order]
