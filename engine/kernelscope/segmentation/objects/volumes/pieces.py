"""Outlined volumes cut into zoomed blocks, with the fields that their outlines imply."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure

from kernelscope.data.volume import VolumeExample
from kernelscope.segmentation.objects.learning.regression import FOLDS, Outlined, deal_in_strips
from kernelscope.segmentation.objects.learning.scoring import Matches, matches
from kernelscope.segmentation.objects.views import resized_labels
from kernelscope.segmentation.objects.volumes.assembly import Labels
from kernelscope.segmentation.objects.volumes.blocks import (
    WORKING_DIAMETER,
    Block,
    Box,
    Scale,
    blocks_of,
    grown,
    shape_of,
)
from kernelscope.segmentation.objects.volumes.fields import Grid, depths_of

# In zoomed voxels.
_SIDE = 72
_MARGIN = 10
_MOST_VOXELS = 1_200_000  # of all pieces
_LEAST_RADIUS = 0.4 * WORKING_DIAMETER  # of an object that is known only in part


@dataclass(eq=False)
class Piece(Outlined):
    box: Box
    is_outlined: NDArray[np.bool_]  # as `given`, but in the margin too

    @cached_property
    def truth(self) -> Grid:
        """Inside and depth."""
        if self.is_outlined.all():
            depths = depths_of(self.labels)
        else:
            depths = _partial_depths(self.labels, self.is_outlined | self.known)
        return np.stack([self.labels > 0, depths], dtype=np.float32)

    def matches(self, found: Labels, where: NDArray[np.bool_]) -> tuple[Matches, NDArray]:
        """Also gives the found id of each thing matched.

        Planes in which nothing is known are left out, so a lone plane is scored by its sections.
        """
        planes = (where | self.is_outlined).any(axis=(1, 2), keepdims=True)
        parts = measure.label(found * planes)
        ids = np.zeros(parts.max() + 1, np.intp)
        ids[parts] = found * planes
        truth = self.labels if planes.all() else measure.label(self.labels * planes)
        return matches(parts, truth, where), ids


def _partial_depths(labels: Labels, known: NDArray[np.bool_]) -> Grid:
    """An object may go on where nothing is known, and a small section may be only its cap."""
    depths = np.zeros(labels.shape, np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            around = grown(box, np.ones(3), labels.shape)
            own = labels[around] == label
            distances = ndimage.distance_transform_edt(own | ~known[around]) * own
            depths[around] += distances / max(distances.max(), _LEAST_RADIUS)
    return depths


def cut(
    examples: Sequence[VolumeExample], scales: Sequence[Scale], most_voxels: int = _MOST_VOXELS
) -> list[Piece]:
    """Past `most_voxels`, each example gives an equal share, with the most objects first."""
    blocks = [_blocks(example, scale) for example, scale in zip(examples, scales, strict=True)]
    pieces: list[Piece] = []
    for one_of_each in itertools.zip_longest(*blocks):
        for index, block in enumerate(one_of_each):
            if block and sum(piece.labels.size for piece in pieces) < most_voxels:
                piece = _piece(index, examples[index], scales[index], block)
                if piece.given.any():
                    pieces.append(piece)
    deal_in_strips(pieces)
    return pieces


def _known(example: VolumeExample, box: Box) -> NDArray[np.bool_]:
    known = np.ones(shape_of(box), bool)
    for mask in (example.known, example.volume.valid):
        if mask is not None:
            known &= mask[box]
    return known


def _blocks(example: VolumeExample, scale: Scale) -> list[Block]:
    """Those in which something is known."""
    object_voxels = {}
    blocks = blocks_of(example.volume.shape, scale, _SIDE, _MARGIN)
    for index, block in enumerate(blocks):
        known = _known(example, block.core)
        if known.any():
            object_voxels[index] = np.count_nonzero(example.labels[block.core][known])
    return [blocks[index] for index in sorted(object_voxels, key=lambda at: -object_voxels[at])]


def _piece(index: int, example: VolumeExample, scale: Scale, block: Block) -> Piece:
    shape = scale.zoomed(shape_of(block.box))
    known = _known(example, block.box)
    in_core = np.zeros(known.shape, bool)
    in_core[block.core_within] = True
    depths = _standing_planes(known.mean(axis=(1, 2)), shape[0])

    def zoomed(values: NDArray) -> NDArray:
        return np.stack([resized_labels(values[depth], shape[1:]) for depth in depths])

    ids, numbers = np.unique(zoomed(example.labels[block.box]), return_inverse=True)
    given = zoomed(known & in_core)
    return Piece(
        example=index,
        box=block.box,
        labels=(numbers + (ids[0] != 0)).astype(np.int32),
        in_core=zoomed(in_core),
        is_outlined=zoomed(known),
        given=given,
        known=given,
        folds=np.full(shape[2], index % FOLDS),
    )


def _standing_planes(known_shares: NDArray, count: int) -> list[int]:
    """The plane that stands for each zoomed one: the nearest, unless that would skip outlines."""
    step = len(known_shares) / count
    planes = []
    for zoomed in range(count):
        nearest = int((zoomed + 0.5) * step)
        merged = range(round(zoomed * step), round((zoomed + 1) * step))
        planes.append(max([nearest, *merged], key=lambda plane: known_shares[plane]))
    return planes
