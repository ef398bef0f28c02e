"""Finding objects in every tile alike."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernelscope.batch.tiled import stitching
from kernelscope.batch.tiled.field import MOST_VOXELS, Field, Survey, samples
from kernelscope.batch.tiled.pieces import Piece, load_arrays, save_tile, tile_file
from kernelscope.batch.tiled.run import Run
from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.data.objects import Area
from kernelscope.data.tiles import Block
from kernelscope.io.models.objects import load_model
from kernelscope.segmentation.objects.finding import PlaneSearch
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.volumes.blocks import Box
from kernelscope.segmentation.objects.volumes.finder import Finder, settled
from kernelscope.segmentation.objects.volumes.search import VolumeSearch


class Found(NamedTuple):
    catalogue: stitching.Catalogue
    cores: list[Block]
    diameter: float = 0.0
    doubt: float | None = None
    channel: str = ""
    notices: tuple[Notice, ...] = ()


def _block_of(box: Box) -> Block:
    return Block.between([side.start for side in box], [side.stop for side in box])


def _flat_block(area: Area) -> Block:
    return Block(0, area.y0, area.x0, 1, area.y1, area.x1)


def _tiling(field: Field, finder: Finder) -> tuple[Finder, dict[Block, Block]]:
    """Each core with its margin, and the finder to call on those.

    They are the parts in which the field would be searched if it were held, unless those are too
    large. Other parts are resampled on another grid, which tips faint objects either way.
    """
    if isinstance(finder.search, PlaneSearch) and not field.is_volume:
        flat = finder.search.tiles(field.whole.shape[1:])
        tiles = {_flat_block(each.core): _flat_block(each.area) for each in flat}
        return replace(finder, search=replace(finder.search, is_given_tiles=True)), tiles
    if isinstance(finder.search, VolumeSearch):
        own = finder.search.blocks(field.whole.shape)
        tiles = {_block_of(each.core): _block_of(each.box) for each in own}
        if max(math.prod(core.shape) for core in tiles) <= MOST_VOXELS:
            return replace(finder, search=replace(finder.search, is_given_blocks=True)), tiles
    margins = field.margins(finder.margin)
    cores = field.cores(finder.margin)
    return finder, {core: core.grown(margins).cut_to(field.whole) for core in cores}


def _save_objects(field: Field, finder: Finder, file: Path, tile: tuple[Block, Block]) -> None:
    core, block = tile
    detection = finder(field.read(block))
    piece = Piece.of(detection.labels, block, reaching=core)
    save_tile(
        file,
        piece,
        doubt=np.array([detection.doubt, len(piece.ids)]),
        channel=np.array(detection.channel),
        notices=np.array(detection.notices, str),
    )


def _settle(
    field: Field, surveys: Sequence[Survey], model: Path | None, settings: FindingSettings
) -> Finder:
    return settled(samples(field, surveys), load_model(model) if model else None, settings)


def find(
    run: Run, surveys: Sequence[Survey], model: Path | None, settings: FindingSettings
) -> Found:
    field = run.field
    with progress.stage("Size"):
        # On a worker, which holds the network's buffers anyway.
        (finder,) = run.crew.results([partial(_settle, field, surveys, model, settings)])
    finder, tiles = _tiling(field, finder)
    cores = list(tiles)
    blocks = list(tiles.values())
    run.fill("Objects", partial(_save_objects, field, finder), list(tiles.items()))
    files = (tile_file(run.scratch, tile) for tile in range(len(cores)))
    facts = [load_arrays(file, "doubt", "channel", "notices") for file in files]
    doubts, counts = np.array([doubt for doubt, _, _ in facts]).T
    by_code = {row[1]: Notice(*row) for *_, notices in facts for row in notices.tolist()}
    return Found(
        catalogue=stitching.by_overlap(run, blocks, is_exact=False),
        cores=cores,
        diameter=finder.diameter,
        doubt=float(doubts @ counts / max(counts.sum(), 1)),
        channel=max(str(channel) for _, channel, _ in facts),
        notices=tuple(by_code.values()),
    )
