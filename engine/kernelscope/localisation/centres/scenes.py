"""The lessons as tiles of features at one pitch, each also mirrored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.data.boxes import contains
from kernelscope.data.tiles import Tile
from kernelscope.localisation.centres.grids import Grid, centres_of, features_of
from kernelscope.localisation.centres.targets import targets_at
from kernelscope.localisation.heads import Lesson


class Piece(NamedTuple):
    """A tile of a lesson. What is given for each patch covers its core, row by row."""

    lesson: int
    grid: Grid
    is_mirrored: bool
    tile: Tile
    features: NDArray[np.float16]  # of the tile with its margin
    values: NDArray[np.float32]  # (patches, classes, OUTPUTS)
    in_box: NDArray[np.bool_]  # (patches, classes)
    is_known: NDArray[np.bool_]  # (patches, classes): whether the patch teaches the class


def boxes_in_patches(lesson: Lesson, grid: Grid) -> NDArray[np.float64]:
    return lesson.corners / np.tile(grid.cell, 2)


def choose_tiles(
    lessons: Sequence[Lesson], pitch: float, classes: Sequence[int], most: int, seed: int
) -> list[list[Tile]]:
    """For each lesson, the tiles to learn from: in all about `most` patches, or every tile.

    The classes and the background take turns to get a tile, so that rare classes keep theirs.
    """
    tiles: list[tuple[int, Tile]] = []
    queues: list[list[int]] = [[] for _ in range(len(classes) + 1)]
    for index, lesson in enumerate(lessons):
        grid = Grid.over(lesson.size, pitch)
        boxes = boxes_in_patches(lesson, grid)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        for tile in grid.tiles():
            is_here = contains(np.array([tile.core]), centres)[:, 0] & ~lesson.is_difficult
            for place in np.flatnonzero(np.isin(classes, lesson.classes[is_here])):
                queues[place].append(len(tiles))
            queues[-1].append(len(tiles))
            tiles.append((index, tile))
    # The same order after a correction picks nearly the same tiles, whose features are cached.
    luck = np.random.default_rng(seed).random(len(tiles))
    turns = np.full(len(tiles), np.inf)
    for queue in queues:
        ordered = sorted(queue, key=luck.__getitem__)
        delay = 0.5 if queue is queues[-1] else 0
        turns[ordered] = np.minimum(turns[ordered], np.arange(len(ordered)) + delay)
    order = np.argsort(turns, kind="stable")
    patches = np.cumsum([np.prod(tiles[each][1].core.shape) for each in order])
    count = max(np.count_nonzero(patches <= most), len(classes))
    chosen: list[list[Tile]] = [[] for _ in lessons]
    for each in sorted(order[:count]):
        index, tile = tiles[each]
        chosen[index].append(tile)
    return chosen


def pieces_of(
    lessons: Sequence[Lesson],
    tiles: Sequence[Sequence[Tile]],
    pitch: float,
    usual_sides: dict[int, float],
) -> list[Piece]:
    """`usual_sides` has the classes to learn, each with its boxes' usual side in patches."""
    pieces: list[Piece] = []
    total = 2 * sum(map(len, tiles))
    for index, lesson in enumerate(lessons):
        if not tiles[index]:
            continue
        view = lesson.view()
        grid = Grid.over(lesson.size, pitch)
        is_valid = grid.validity(view.valid)
        boxes = boxes_in_patches(lesson, grid)
        for tile in tiles[index]:
            pixels = grid.pixels(view.rgb, tile.area)
            for is_mirrored in (False, True):
                progress.advance(len(pieces) / total, "Tiles")
                with progress.unlisted():
                    features = features_of(pixels, is_mirrored=is_mirrored)
                places = centres_of(tile.core)
                # Seen in a mirror, every x changes its sign.
                seen_places = places * (-1, 1) if is_mirrored else places
                seen_boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) if is_mirrored else boxes
                values, in_box, is_known = _teaching(lesson, seen_places, seen_boxes, usual_sides)
                is_known &= is_valid[tile.core.window].reshape(-1, 1)
                in_box &= is_known
                pieces.append(
                    Piece(index, grid, is_mirrored, tile, features, values, in_box, is_known)
                )
    return pieces


def _teaching(
    lesson: Lesson, places: NDArray, boxes: NDArray, usual_sides: dict[int, float]
) -> tuple[NDArray, NDArray, NDArray]:
    """The values, `in_box` and `is_known` of a piece."""
    is_example = ~lesson.is_difficult
    in_any_box = contains(boxes[is_example], places).any(1)
    values = []
    in_box = []
    is_known = []
    for index, side in usual_sides.items():
        is_own = lesson.classes == index
        targets = targets_at(places, boxes[is_own & is_example], side)
        in_difficult = contains(boxes[is_own & ~is_example], places).any(1)
        is_background = (lesson.is_complete[index] | in_any_box) & ~in_difficult
        values.append(targets.values)
        in_box.append(targets.in_box)
        is_known.append(targets.in_box | is_background)
    return np.stack(values, axis=1), np.column_stack(in_box), np.column_stack(is_known)
