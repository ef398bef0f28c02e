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
    Described,
    box_sizes,
    deal_folds,
    describe,
    pooled,
    shapes_of,
)
from kernelscope.localisation.parts.trials import choose
from kernelscope.localisation.settings import TrainSettings

_WEAK_AUC = 0.6
_ENOUGH_OBJECTS = 200  # of a class, to calibrate it
_NO_POINTS = "No feature point lies in a box. Box larger or more textured objects."


def train_head(
    lessons: Sequence[Lesson], class_count: int, settings: TrainSettings
) -> tuple[PartsHead, list[Notice]]:
    object_size = _object_size(lessons, class_count)
    images, notices = describe(lessons, object_size)
    shapes = tuple(shapes_of(images, index) for index in range(class_count))
    if not any(shapes):
        causes = [notice.text for notice in notices[-3:] if notice.level != "info"]
        raise InputError("no-points", " ".join([_NO_POINTS, *causes]))
    if not all(shapes):
        text = "A class has no feature point in any box, and is never found. Box more of it."
        notices.append(Notice("warning", "class-without-points", text))

    random = np.random.default_rng(settings.seed)
    folds = deal_folds(images, random)
    sample = pooled(images, folds)
    notices += _sampling_notices(len(sample.folds), settings.most_points)
    sample = sample.at_most(settings.most_points, random)
    with progress.stage("Held-out images") as trying, serial_blas():
        choice = choose(sample, settings, random)
        trying.detail = f"Width {choice.width:.3g}, noise {choice.noise:g}"
    notices += _held_out_notices(len(set(folds)), choice.auc)
    fitted = fit(sample, choice, settings, random)
    trials = [fitted.without_fold.get(fold) for fold in folds]
    head = PartsHead(
        features=SIFT.id,
        object_size=object_size,
        posterior=fitted.posterior,
        noise=choice.noise,
        shapes=shapes,
        midpoints=_midpoints(images, trials, shapes, random),
        facts={
            "images": len({image.lesson.source for image in images}),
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
    return float(np.exp(np.log(typical_sides).mean()))


def _midpoints(
    images: Sequence[Described],
    trials: Sequence[Posterior | None],
    shapes: Sequence[Shapes | None],
    random: np.random.Generator,
) -> tuple[float, ...]:
    """`trials` has, for each image, a fit that has not seen it."""
    # Turned copies add little, so only the first lesson of each source is scored.
    firsts = {image.lesson.source: place for place, image in reversed(list(enumerate(images)))}
    results: list[list[HeldOut]] = [[] for _ in shapes]
    with progress.stage("Calibration", "Counting in held-out images"), serial_blas():
        for done, place in enumerate(random.permutation(list(firsts.values()))):
            progress.advance(done / len(firsts), "Images")
            image, trial = images[place], trials[place]
            wanting = {
                index: own
                for index, own in enumerate(shapes)
                if own and sum(result.count for result in results[index]) < _ENOUGH_OBJECTS
            }
            if trial is None or not wanting:
                continue
            with progress.unlisted():
                parts = trial.parts_both_ways(image.points)
                for index, own in wanting.items():
                    columns = slice(index * PARTS, (index + 1) * PARTS)
                    if trial.weights[:, columns].any():  # or else it has seen none of the class
                        places = image.points.places
                        result = held_out(image.lesson, index, places, parts[:, columns], own)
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
