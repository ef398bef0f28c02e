"""Training a head of parts on SIFT points."""

from collections.abc import Sequence

import numpy as np

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice
from kernelscope.features.extractors import SIFT
from kernelscope.localisation.heads import Lesson
from kernelscope.localisation.parts.boxes import PARTS, Shapes
from kernelscope.localisation.parts.calibration import HeldOut, held_out, midpoint
from kernelscope.localisation.parts.head import PartsHead, Posterior
from kernelscope.localisation.parts.regression import fit
from kernelscope.localisation.parts.samples import (
    WINDOWS,
    box_sizes,
    deal_folds,
    describe,
    points_of,
    pooled,
    shapes_of,
)
from kernelscope.localisation.parts.trials import choose
from kernelscope.localisation.settings import TrainSettings

_WEAK_AUC = 0.6
_STEPS_AN_OCTAVE = 4
_MOST_SCORED_IMAGES = 40
_ENOUGH_OBJECTS = 200  # of a class, to calibrate it
_NO_POINTS = "No feature point lies in a box. Box larger or more textured objects."


def train_head(
    lessons: Sequence[Lesson], class_count: int, settings: TrainSettings
) -> tuple[PartsHead, list[Notice]]:
    object_size = _object_size(lessons, class_count)
    random = np.random.default_rng(settings.seed)
    images, notices = describe(lessons, object_size, settings.most_points, random)
    shapes = tuple(shapes_of(images, index) for index in range(class_count))
    if not any(shapes):
        causes = [notice.text for notice in notices[-3:] if notice.level != "info"]
        raise InputError("no-points", " ".join([_NO_POINTS, *causes]))
    if not all(shapes):
        text = "A class has no feature point in any box, and is never found. Box more of it."
        notices.append(Notice("warning", "class-without-points", text))

    folds = deal_folds(images, random)
    sample = pooled(images, folds).at_most(settings.most_points, random)
    notices += _sampling_notices(sum(image.point_count for image in images), settings.most_points)
    lessons = [image.lesson for image in images]
    del images  # their points are in the sample now
    with progress.stage("Held-out images") as trying, serial_blas():
        choice = choose(sample, settings, random)
        trying.detail = f"Width {choice.width:.3g}, noise {choice.noise:g}"
    notices += _held_out_notices(len(set(folds)), choice.auc)
    fitted = fit(sample, choice, settings, random)
    trials = [fitted.without_fold.get(fold) for fold in folds]
    head = PartsHead(
        features=SIFT.id,
        object_size=object_size,
        windows=WINDOWS,
        posterior=fitted.posterior,
        noise=choice.noise,
        shapes=shapes,
        midpoints=_midpoints(lessons, trials, shapes, object_size, random),
        facts={
            "images": len({lesson.source for lesson in lessons}),
            "points": len(sample.folds),
            "held_out_auc": choice.auc,
            "iterations": fitted.iterations,
            "residual": fitted.residual,
        },
    )
    return head, notices


def _object_size(lessons: Sequence[Lesson], class_count: int) -> float:
    """The classes share their points, so their size is the geometric mean of the classes' own."""
    areas = [box_sizes(lessons, index).prod(1) for index in range(class_count)]
    typical_sides = [np.median(own) ** 0.5 for own in areas if len(own)]
    if not typical_sides:
        raise InputError("no-points", _NO_POINTS)
    # In steps, so that one more box seldom changes it and the points can be reused.
    return float(2 ** (round(_STEPS_AN_OCTAVE * np.log2(typical_sides).mean()) / _STEPS_AN_OCTAVE))


def _midpoints(
    lessons: Sequence[Lesson],
    trials: Sequence[Posterior | None],
    shapes: Sequence[Shapes | None],
    object_size: float,
    random: np.random.Generator,
) -> tuple[float, ...]:
    """`trials` has, for each lesson, a fit that has not seen it."""
    # Turned copies add little, so only the first lesson of each source is scored.
    firsts = {lesson.source: place for place, lesson in reversed(list(enumerate(lessons)))}
    scored = random.permutation(list(firsts.values()))[:_MOST_SCORED_IMAGES]
    results: list[list[HeldOut]] = [[] for _ in shapes]
    with progress.stage("Calibration", "Counting in held-out images"), serial_blas():
        for done, place in enumerate(scored):
            progress.advance(done / len(scored), "Images")
            lesson, trial = lessons[place], trials[place]
            wanting = {
                index: own
                for index, own in enumerate(shapes)
                if own and sum(result.object_count for result in results[index]) < _ENOUGH_OBJECTS
            }
            if trial is None or not wanting:
                continue
            with progress.unlisted():
                points = points_of(lesson, object_size)
                parts = trial.parts_both_ways(points)
                for index, own in wanting.items():
                    columns = slice(index * PARTS, (index + 1) * PARTS)
                    if trial.weights[:, columns].any():  # or else it has seen none of the class
                        result = held_out(lesson, index, points.places, parts[:, columns], own)
                        results[index].append(result)
    return tuple(midpoint(own, images=len(firsts)) for own in results)


def _sampling_notices(total: int, most: int) -> list[Notice]:
    if total <= most:
        return []
    text = f"Of {total:,} points, {most:,} are used. Raise 'most points' for all."
    return [Notice("info", "sampled", text)]


def _held_out_notices(folds: int, auc: float | None) -> list[Notice]:
    if folds < 2:
        text = "Only one image has boxes, so the settings could not be checked. Box a few more."
        return [Notice("warning", "nothing-held-out", text)]
    if auc is not None and auc < _WEAK_AUC:
        text = f"On held-out images this is little better than chance (AUC {auc:.2f})."
        return [Notice("warning", "weak", f"{text} Box more images.")]
    return []
