"""Which objects of neighbouring tiles are one, and what each is called in the whole field."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from kernelscope.batch.tiled.pieces import load_arrays, load_piece, tile_file
from kernelscope.batch.tiled.run import Run
from kernelscope.data.tiles import Block
from kernelscope.segmentation.objects.mosaic import mostly_shared


def meeting(boxes: NDArray, block: Block) -> NDArray[np.bool_]:
    """Which of (n, 6) boxes share a voxel with a block."""
    return np.asarray((boxes[:, :3] < block.stop).all(1) & (boxes[:, 3:] > block.start).all(1))


class Saved(NamedTuple):
    """A tile's file, and the block that its labels cover."""

    path: Path
    block: Block


@dataclass(frozen=True)
class Catalogue:
    """Every object of the field. A tile's view of an object is a part of it."""

    folder: Path
    blocks: NDArray  # (tiles, 6), with their margins
    firsts: NDArray  # the number of each tile's first part, and then the count of all parts
    objects: NDArray  # of each part, as an index
    ids: NDArray  # of each object
    boxes: NDArray  # (objects, 6)
    owners: NDArray  # for each object the first tile that saw it, which measures it

    def objects_of(self, tile: int) -> NDArray:
        return self.objects[self.firsts[tile] : self.firsts[tile + 1]]

    def tiles_at(self, block: Block) -> list[int]:
        return np.flatnonzero(meeting(self.blocks, block)).tolist()

    def objects_at(self, block: Block) -> NDArray:
        """Those whose boxes meet it, as far as the tiles there saw them."""
        near = np.concatenate([self.objects_of(tile) for tile in self.tiles_at(block)])
        return near[meeting(self.boxes[near], block)]

    def layers(self, block: Block) -> list[tuple[Path, NDArray]]:
        """What `stitched` needs for a block: tiles' files, and the ids of their parts."""
        return [
            (tile_file(self.folder, tile), self.ids[self.objects_of(tile)])
            for tile in self.tiles_at(block)
        ]


def stitched(layers: list[tuple[Path, NDArray]], block: Block) -> NDArray[np.int32]:
    """Where tiles differ on a pixel's object, the first holds."""
    labels = np.zeros(block.shape, np.int32)
    for path, ids in reversed(layers):
        load_piece(path).paint(labels, block, ids)
    return labels


def _same_parts(tile: Saved, earlier: list[Saved], is_exact: bool) -> list[NDArray]:
    """For each earlier tile, (2, pairs) of indices of its parts and of this tile's."""
    piece = load_piece(tile.path)
    found = []
    for other in earlier:
        overlap = tile.block.cut_to(other.block)
        old, new = (
            each.labels(overlap, ids=np.arange(len(each.ids)) + 1)
            for each in (load_piece(other.path), piece)
        )
        if is_exact:
            both = (old > 0) & (new > 0)
            found.append(np.unique([old[both], new[both]], axis=1) - 1)
        else:
            found.append(mostly_shared(old, new) - 1)
    return found


def _links(run: Run, blocks: list[Block], firsts: NDArray, is_exact: bool) -> Iterator[NDArray]:
    boxes = np.array(blocks)
    saved = [Saved(tile_file(run.scratch, tile), block) for tile, block in enumerate(blocks)]
    earlier = [np.flatnonzero(meeting(boxes[:tile], block)) for tile, block in enumerate(blocks)]
    works = (
        partial(_same_parts, own, [saved[tile] for tile in others], is_exact)
        for own, others in zip(saved, earlier, strict=True)
    )
    for tile, found in enumerate(run.each("Seams", works, len(blocks))):
        for other, pairs in zip(earlier[tile].tolist(), found, strict=True):
            yield pairs + firsts[[other, tile], None]


def _parts(folder: Path, tiles: int, name: str) -> list[NDArray]:
    return [load_arrays(tile_file(folder, tile), name)[0] for tile in range(tiles)]


def by_overlap(run: Run, blocks: list[Block], *, is_exact: bool) -> Catalogue:
    """Ids count from 1, tile by tile. Tiles that agree exactly are joined by any shared pixel."""
    boxes = _parts(run.scratch, len(blocks), "boxes")
    firsts = np.cumsum([0, *map(len, boxes)])
    pairs = np.hstack([np.zeros((2, 0), int), *_links(run, blocks, firsts, is_exact)])
    links = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(firsts[-1],) * 2)
    count, objects = csgraph.connected_components(links, directed=False)
    return _catalogue(run.scratch, blocks, boxes, objects, ids=np.arange(1, count + 1))


def by_id(run: Run, blocks: list[Block]) -> Catalogue:
    """For tiles whose ids are already those of the whole field."""
    of_parts = np.concatenate(_parts(run.scratch, len(blocks), "ids"))
    ids, objects = np.unique(of_parts, return_inverse=True)
    boxes = _parts(run.scratch, len(blocks), "boxes")
    return _catalogue(run.scratch, blocks, boxes, objects, ids)


def _catalogue(
    folder: Path, blocks: list[Block], part_boxes: list[NDArray], objects: NDArray, ids: NDArray
) -> Catalogue:
    firsts = np.cumsum([0, *map(len, part_boxes)])
    boxes = np.zeros((len(ids), 6), np.int32)
    boxes[:, :3] = np.iinfo(np.int32).max
    owners = np.empty(len(ids), np.int32)
    for tile in reversed(range(len(blocks))):
        seen = objects[firsts[tile] : firsts[tile + 1]]
        np.minimum.at(boxes[:, :3], seen, part_boxes[tile][:, :3])
        np.maximum.at(boxes[:, 3:], seen, part_boxes[tile][:, 3:])
        owners[seen] = tile
    return Catalogue(
        folder=folder,
        blocks=np.array(blocks),
        firsts=firsts,
        objects=objects,
        ids=ids.astype(np.int32),
        boxes=boxes,
        owners=owners,
    )
