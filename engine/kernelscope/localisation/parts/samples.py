"""The lessons' feature points, with what each teaches."""

import hashlib
import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.notices import InputError, Notice, counted, listed
from kernelscope.data.boxes import contains
from kernelscope.features.extractors import FeaturePoints
from kernelscope.features.points import tiled_points
from kernelscope.localisation.heads import Lesson
from kernelscope.localisation.parts.boxes import PARTS, Shapes, flipped, part_targets

# In object sizes. The narrowest sees a part, and the widest where that lies on the object. They
# were chosen by cross-validation on the Penn-Fudan training photos.
WINDOWS = (0.4, 0.8, 1.6)
_FOLDS = 4
_THINNING = 0.75  # the share of points that stays, whenever twice too many are held

_MOST_REMEMBERED_POINTS = 150_000  # of 0.8 kB each
_remembered: OrderedDict[tuple[object, ...], FeaturePoints] = OrderedDict()  # the last used last


class Sample(NamedTuple):
    descriptors: NDArray  # in float16
    targets: NDArray[np.bool_]  # (points, PARTS for each class)
    is_known: NDArray[np.bool_]  # (points, classes): whether the point teaches the class
    folds: NDArray[np.intp]

    def only(self, kept: NDArray) -> "Sample":
        return Sample._make(array[kept] for array in self)

    def at_most(self, most: int, random: np.random.Generator) -> "Sample":
        """Points in boxes may be rare, so a third of the room is first shared among the classes."""
        order = random.permutation(len(self.targets))
        in_box = in_boxes(self.targets)[order]
        reserved = (in_box & (in_box.cumsum(0) <= most // (3 * in_box.shape[1]))).any(1)
        return self.only(np.sort(np.concatenate([order[reserved], order[~reserved]])[:most]))


class Described(NamedTuple):
    lesson: Lesson
    sample: Sample  # of the points that teach something, not yet in folds
    point_count: int  # before they were sampled
    points_in_boxes: NDArray[np.intp]  # for each class, likewise

    def thinned(self, share: float, random: np.random.Generator) -> "Described":
        return self._replace(
            sample=self.sample.at_most(math.ceil(share * self.point_count), random)
        )


def in_boxes(targets: NDArray) -> NDArray[np.bool_]:
    """(points, classes), from the targets of all parts."""
    return np.asarray(targets.reshape(len(targets), targets.shape[1] // PARTS, PARTS).any(2))


def boxes_of(lesson: Lesson, index: int, *, difficult: bool = False) -> NDArray:
    return lesson.corners[(lesson.classes == index) & (lesson.is_difficult == difficult)]


def box_sizes(lessons: Sequence[Lesson], index: int) -> NDArray:
    corners = np.vstack([boxes_of(lesson, index) for lesson in lessons])
    return corners[:, 2:] - corners[:, :2]


def points_of(lesson: Lesson, object_size: float) -> FeaturePoints:
    """With descriptors in float16, as they are saved. Training again finds them in memory."""
    rgb, valid, _ = lesson.view()
    digest = hashlib.sha256(rgb.tobytes())
    if valid is not None:
        digest.update(valid.tobytes())
    key = (digest.digest(), rgb.shape, object_size)
    points = _remembered.pop(key, None)
    if points is None:
        tiles = [
            tile._replace(descriptors=tile.descriptors.astype(np.float16))
            for tile in tiled_points(rgb, valid, object_size, WINDOWS)
        ]
        points = FeaturePoints._make(map(np.concatenate, zip(*tiles, strict=True)))
    _remembered[key] = points
    while sum(len(each.places) for each in _remembered.values()) > _MOST_REMEMBERED_POINTS:
        _remembered.popitem(last=False)
    return points


def describe(
    lessons: Sequence[Lesson], object_size: float, most_points: int, random: np.random.Generator
) -> tuple[list[Described], list[Notice]]:
    """The lessons that have points, and notices about the others."""
    images: list[Described] = []
    notices = []
    featureless = []
    share = 1.0
    with progress.stage("Feature points") as extracting:
        for index, lesson in enumerate(lessons):
            progress.advance(index / len(lessons), "Images")
            try:
                with progress.unlisted():
                    points = points_of(lesson, object_size)
            except InputError as error:
                notices.append(error.notice)
                continue
            if not len(points.places):
                featureless.append(lesson.name)
                continue
            images.append(_described(lesson, points).thinned(share, random))
            while share * sum(image.point_count for image in images) > 2 * most_points:
                share *= _THINNING
                images = [image.thinned(share, random) for image in images]
        total = sum(image.point_count for image in images)
        extracting.detail = f"{counted(total, 'point')} in {counted(len(images), 'image')}"
    if featureless:
        names = list(dict.fromkeys(featureless))
        text = f"Skipped, having no feature points: {listed(names, 20)}."
        notices.append(Notice("warning", "featureless", text))
    return images, list(dict.fromkeys(notices))  # turned copies repeat their image's notices


def _described(lesson: Lesson, points: FeaturePoints) -> Described:
    """A point that a class has only in a box marked as difficult teaches nothing."""
    classes = range(len(lesson.is_complete))
    parts = [part_targets(points.places, boxes_of(lesson, index)) > 0 for index in classes]
    targets = flipped(np.hstack(parts), points.mirrored)
    in_box = in_boxes(targets)
    is_known = in_box | lesson.is_complete
    for index in classes:
        in_difficult = contains(boxes_of(lesson, index, difficult=True), points.places).any(1)
        is_known[in_difficult & ~in_box[:, index]] = False
    sample = Sample(points.descriptors, targets, is_known, folds=np.zeros(len(targets), np.intp))
    sample = sample.only(np.flatnonzero(is_known.any(1)))
    return Described(lesson, sample, point_count=len(sample.folds), points_in_boxes=in_box.sum(0))


def shapes_of(images: Sequence[Described], index: int) -> Shapes | None:
    """None if no point lies in a box of the class."""
    points_in_boxes = sum(int(image.points_in_boxes[index]) for image in images)
    if not points_in_boxes:
        return None
    sizes = box_sizes([image.lesson for image in images], index)
    return Shapes(sizes, spacing=float(sizes.prod(1).sum() / points_in_boxes) ** 0.5)


def deal_folds(images: Sequence[Described], random: np.random.Generator) -> list[int]:
    """The fold of each image. Points of one image resemble each other, so they stay together."""
    has_class = {image.lesson.source: image.points_in_boxes > 0 for image in images}
    images_of_class = np.sum(list(has_class.values()), axis=0)
    count = int(np.clip(sum(own.any() for own in has_class.values()), 1, _FOLDS))
    # Dealt with the rarest class first and the empty images last, each class is spread widely.
    dealt = sorted(
        random.permutation(list(has_class)).tolist(),
        key=lambda source: images_of_class[has_class[source]].min(initial=len(images) + 1),
    )
    fold_of = {source: place % count for place, source in enumerate(dealt)}
    return [fold_of[image.lesson.source] for image in images]


def pooled(images: Sequence[Described], folds: Sequence[int]) -> Sample:
    return Sample(
        descriptors=np.vstack([image.sample.descriptors for image in images]),
        targets=np.vstack([image.sample.targets for image in images]),
        is_known=np.vstack([image.sample.is_known for image in images]),
        folds=np.repeat(folds, [len(image.sample.folds) for image in images]),
    )
