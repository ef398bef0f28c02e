"""The raw score of each class that is reported as one half, from boxes on held-out images."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.data.boxes import overlaps
from kernelscope.localisation.heads import Lesson
from kernelscope.localisation.parts.boxes import Shapes
from kernelscope.localisation.parts.samples import boxes_of
from kernelscope.localisation.parts.search import search_boxes

_FOUND_IOU = 0.4
_CLUTTER = 0.058  # the raw score that BSDS photos without the object seldom reach
_LEAST_MIDPOINT = 0.01
_COUNT_SLACK = 0.1  # the midpoint lies midway between the scores that miscount by this share
_LEAST_SHARE = 0.15  # of the objects' median score: the lower of those two is no less

# Where no image with all objects boxed was held out, there is no count to meet.
_USUAL_SHARE = 0.38  # of the objects' median score, given many images
_FEW_IMAGES = 4  # with this many, that share is halved
_OBJECTS_OVER_CLUTTER = 4  # assumed where no held-out object was scored

_MOST_SHARE = 1.3  # of the objects' median score, to which clutter may raise the midpoint


class HeldOut(NamedTuple):
    """What was found of one class in one held-out image."""

    object_scores: list[float]  # of the best box on each object that was found at all
    box_scores: list[float]  # of all boxes, if the image is complete for the class
    object_count: int  # of the objects, if it is


def held_out(
    lesson: Lesson, index: int, places: NDArray, parts: NDArray, shapes: Shapes
) -> HeldOut:
    size = np.array(lesson.size, float)
    corners, scores = search_boxes(places, parts, size, shapes, floor=_LEAST_MIDPOINT)
    objects = boxes_of(lesson, index)
    matches = [overlaps(box, corners)[0] >= _FOUND_IOU for box in objects]
    object_scores = [float(scores[own].max()) for own in matches if own.any()]
    if not lesson.is_complete[index]:
        return HeldOut(object_scores, box_scores=[], object_count=0)
    is_counted = np.ones(len(corners), bool)
    for box in boxes_of(lesson, index, difficult=True):
        is_counted &= overlaps(box, corners)[0] < _FOUND_IOU
    return HeldOut(object_scores, box_scores=scores[is_counted].tolist(), object_count=len(objects))


def midpoint(results: Sequence[HeldOut], images: int) -> float:
    """The raw score that as many boxes reach as there are objects.

    It is also above clutter, unless the objects themselves score well below that.
    """
    object_scores = [score for result in results for score in result.object_scores]
    box_scores = sorted((score for result in results for score in result.box_scores), reverse=True)
    count = sum(result.object_count for result in results)
    usual = _OBJECTS_OVER_CLUTTER * _CLUTTER
    if object_scores:
        usual = float(np.median(object_scores))
    if count and object_scores:
        slack = int(_COUNT_SLACK * count)
        ranked = np.maximum(np.pad(box_scores, (0, 2 * count)), _LEAST_SHARE * usual)
        wanted = math.sqrt(ranked[count - 1 - slack] * ranked[count + slack])
    else:
        # A few images resemble each other more than later ones will, so they score high.
        wanted = usual * _USUAL_SHARE * images / (images + _FEW_IMAGES)
    above_clutter = min(_CLUTTER, _MOST_SHARE * usual)
    return max(wanted, above_clutter, _LEAST_MIDPOINT)
