"""Finding objects in every tile alike."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernelscope.batch.tiled import stitching
from kernelscope.batch.tiled.field import Field, Survey, samples
from kernelscope.batch.tiled.pieces import Piece, load_arrays, save_tile, tile_file
from kernelscope.batch.tiled.run import Run
from kernelscope.core import progress
from kernelscope.core.notices import Notice
from kernelscope.data.tiles import Block
from kernelscope.io.models.objects import load_model
from kernelscope.segmentation.objects.settings import FindingSettings
from kernelscope.segmentation.objects.volumes.finder import Finder, settled


class Found(NamedTuple):
    catalogue: stitching.Catalogue
    cores: list[Block]
    diameter: float = 0.0
    doubt: float | None = None
    channel: str = ""
    notices: tuple[Notice, ...] = ()


def _with_margin(field: Field, finder: Finder, core: Block) -> Block:
    return core.grown(field.margins(finder.margin)).cut_to(field.whole)


def _save_objects(field: Field, finder: Finder, file: Path, core: Block) -> None:
    block = _with_margin(field, finder, core)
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
    cores = field.cores(finder.margin)
    run.fill("Objects", partial(_save_objects, field, finder), cores)
    blocks = [_with_margin(field, finder, core) for core in cores]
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
