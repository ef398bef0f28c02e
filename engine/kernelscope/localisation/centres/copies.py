"""Altered copies of a few examples, which teach smaller objects and objects side by side."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.localisation.centres.decoding import LARGE_SIDE
from kernelscope.localisation.centres.grids import PITCHES, Grid
from kernelscope.localisation.centres.scenes import Piece, pieces_of
from kernelscope.localisation.heads import Lesson, View
from kernelscope.localisation.settings import TrainSettings

_LEAST_SMALLER_SIDE = 4  # in patches
_MOST_COPIED_PATCHES = 13_000  # about ten photos
_COPIED_SHARE = 0.15  # of the setting "most points"
_TWIN_MARGIN = 15  # pixels that are kept beside the boxes


def copied_pieces(
    lessons: Sequence[Lesson], pitch: float, usual_sides: dict[int, float], settings: TrainSettings
) -> list[Piece]:
    """Each piece has the number of the lesson that it is a copy of."""
    numbers = _originals(lessons, pitch, settings)
    lessons = [lessons[number] for number in numbers]
    smallest = min(usual_sides.values())
    coarser = [
        each
        for each in PITCHES
        if pitch < each <= 2 * pitch and smallest * pitch / each >= _LEAST_SMALLER_SIDE
    ]
    copies = [(lessons, each) for each in coarser]
    if smallest >= LARGE_SIDE:
        twins = [_twins(lesson) for lesson in lessons]
        copies += [(twins, each) for each in [pitch, *coarser]]
    pieces = []
    for shown, each in copies:
        tiles = [Grid.over(lesson.size, each).tiles() for lesson in shown]
        pieces += pieces_of(shown, tiles, each, usual_sides)
    return [piece._replace(lesson=numbers[piece.lesson]) for piece in pieces]


def _originals(lessons: Sequence[Lesson], pitch: float, settings: TrainSettings) -> list[int]:
    """The numbers of as many lessons with boxes as there is room to copy."""
    room = min(_MOST_COPIED_PATCHES, _COPIED_SHARE * settings.most_points)
    numbers = []
    luck = np.random.default_rng(settings.seed).random(len(lessons))
    for number in np.argsort(luck).tolist():
        patches = math.prod(Grid.over(lessons[number].size, pitch).shape)
        if len(lessons[number].corners) and patches <= room:
            numbers.append(number)
            room -= patches
    return sorted(numbers)


def _twins(lesson: Lesson) -> Lesson:
    """The columns that hold the boxes, twice side by side, in no more area than the lesson.

    Photos of one animal each would otherwise teach that all fur belongs in one box.
    """
    width, height = lesson.size
    left = int(np.clip(lesson.corners[:, 0].min() - _TWIN_MARGIN, 0, width - 1))
    right = int(np.clip(lesson.corners[:, 2].max() + _TWIN_MARGIN, left + 1, width))
    strip = right - left
    zoom = min(1.0, math.sqrt(width / (2 * strip)))
    size = (max(1, round(2 * strip * zoom)), max(1, round(height * zoom)))

    def doubled(pixels: NDArray) -> NDArray:
        return cv2.resize(
            np.hstack([pixels[:, left:right]] * 2), size, interpolation=cv2.INTER_AREA
        )

    def view() -> View:
        rgb, valid, _ = lesson.view()
        return View(doubled(rgb), None if valid is None else doubled(valid.astype(np.uint8)) > 0)

    first = lesson.corners - (left, 0, left, 0)
    second = first + np.array([strip, 0, strip, 0])
    return lesson._replace(
        view=view,
        size=size,
        corners=zoom * np.vstack([first, second]),
        classes=np.tile(lesson.classes, 2),
        is_difficult=np.tile(lesson.is_difficult, 2),
    )
