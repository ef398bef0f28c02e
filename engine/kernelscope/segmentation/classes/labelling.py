"""From strokes, or classes painted elsewhere, to a class for every pixel."""

import functools
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image
from kernelscope.metric_learning.factor import SubspaceFactor
from kernelscope.segmentation.classes import spreading
from kernelscope.segmentation.classes.marks import Marks, indices_of, run_starts, with_classes
from kernelscope.segmentation.classes.model import (
    ClassStyle,
    PaintedClasses,
    Reference,
    SuperpixelModel,
)
from kernelscope.segmentation.classes.pixels import (
    PixelModel,
    classify_pixels,
    fit_pixels,
    sample_pixels,
)
from kernelscope.segmentation.classes.planes import learned_frame
from kernelscope.segmentation.classes.pooling import lesson_of, taught
from kernelscope.segmentation.classes.stroke_metric import stroke_metric
from kernelscope.segmentation.regions.descriptors import SuperpixelDescriptors
from kernelscope.segmentation.result import ClassMap, Superpixels
from kernelscope.segmentation.settings import ClassSettings

_SMALL_OBJECT = 0.005  # of the image's area
# Pixels are classified unasked if these shares of the dots and of the class lie on small objects.
_DOTS_ON_SMALL_OBJECTS = 0.6
_AREA_IN_SMALL_OBJECTS = 0.7
_SURE = 0.7  # the score from which a superpixel is kept as an example of its class


@serial_blas()
def learn_classes(
    image: Image,
    superpixels: Callable[[], Superpixels],
    strokes: NDArray[np.uint16],
    reference: Reference,
    settings: ClassSettings,
) -> ClassMap:
    """From the strokes on this image alone. `superpixels` is called only if they are needed."""
    started = time.perf_counter()
    marks = Marks.of(image, strokes)
    styles = _restyled(with_classes({}, marks.painted_ids), settings)
    _check_classes(styles, marks, image)
    order = list(styles)
    features = reference.features

    model: PixelModel | SuperpixelModel | None = None
    notices = []
    if len(order) > 1 and settings.classify == "pixels":
        with progress.stage("Pixel model"):
            model, _ = _fit_to_pixels(image, marks, features, learned_frame(image, features))
    elif len(order) > 1 and settings.classify == "auto":
        model = _model_of_small_objects(image, superpixels(), strokes, marks, features)
        if model:
            text = "The strokes mark small objects, so pixels are classified one by one."
            notices.append(Notice("info", "by-pixel", text))
    if isinstance(model, PixelModel):
        labels, doubt = _by_pixel(image, model, order, features)
    else:
        shares = marks.shares(superpixels(), order)
        scores, model = _spread(superpixels().descriptors, shares, features, settings)
        labels, doubt = _by_superpixel(superpixels(), scores, order)

    labels.ravel()[marks.pixels] = marks.ids
    classes = PaintedClasses(
        styles=styles, reference=reference, model=model, paintings=(marks.digest(image),)
    )
    timings = {"Classes": time.perf_counter() - started}
    return ClassMap(labels, doubt, classes=classes, notices=tuple(notices), timings=timings)


@serial_blas()
def apply_classes(
    image: Image,
    superpixels: Callable[[], Superpixels],
    strokes: NDArray[np.uint16] | None,
    saved: PaintedClasses,
    settings: ClassSettings,
) -> ClassMap:
    """To an image that matches their reference. Its strokes teach them first."""
    started = time.perf_counter()
    marks = Marks.of(image, strokes)
    classes = taught(saved, [lesson_of(image, superpixels, marks, saved)])
    styles = _restyled(with_classes(classes.styles, marks.painted_ids), settings)
    _check_classes(styles, marks, image)
    order = list(styles)
    model = classes.model
    notices = list(classes.notices)
    if isinstance(model, PixelModel):
        labels, doubt = _by_pixel(image, model, order, classes.features)
        if len(marks.pixels) and not classes.paintings:
            text = (
                f"{classes.reference.source} is of an older format, which cannot learn: strokes "
                "change only the pixels under them. Paint the classes anew to teach them more."
            )
            notices.append(Notice("info", "cannot-learn", text))
    else:
        descriptors = superpixels().descriptors
        shares = marks.shares(superpixels(), order)
        is_first_image = classes.paintings[:1] == (marks.digest(image),)
        if is_first_image and len(order) > 1 and shares.any(0).all():
            scores = _spread_again(descriptors, shares, model, classes.features)
        else:
            scores = _transfer(descriptors, shares, model, classes.features)
        if not classes.paintings:
            model = _with_painted_examples(descriptors, shares, model)
        labels, doubt = _by_superpixel(superpixels(), scores, order)

    labels.ravel()[marks.pixels] = marks.ids
    return ClassMap(
        labels,
        doubt,
        classes=replace(classes, styles=styles, model=model, notices=()),
        notices=tuple(notices),
        timings={"Classes": time.perf_counter() - started},
        has_strokes=strokes is not None,
    )


def _restyled(styles: Mapping[int, ClassStyle], settings: ClassSettings) -> dict[int, ClassStyle]:
    own = {class_id: ClassStyle(name, colour) for class_id, name, colour in settings.styles}
    return {class_id: own.get(class_id, style) for class_id, style in styles.items()}


def _check_classes(styles: Mapping[int, ClassStyle], marks: Marks, image: Image) -> None:
    if not styles:
        text = "Nothing is painted yet. Paint a stroke on the object, and one on the background."
        raise InputError("paint-more", text)
    if len(styles) > 1:
        return
    valid_pixels = image.height * image.width if image.valid is None else image.valid.sum()
    if len(marks.pixels) < valid_pixels:
        (only,) = styles.values()
        raise InputError(
            "paint-more",
            f"Only '{only.name}' is painted. "
            "Paint a stroke of another class, such as what is around it.",
        )


def _by_pixel(
    image: Image, model: PixelModel, order: list[int], features: str
) -> tuple[NDArray, Callable[[], NDArray]]:
    """Each pixel's class id, and a function that gives its doubt."""
    ids = np.array(order[: model.owners.max() + 1], np.uint16)
    with progress.stage("Classify pixels", model.description.capitalize()):
        labels, doubt = classify_pixels(image, model, ids, features)
    if image.valid is not None:
        labels *= image.valid
    return labels, doubt.view


def _by_superpixel(
    superpixels: Superpixels, scores: NDArray, order: list[int]
) -> tuple[NDArray, Callable[[], NDArray]]:
    """As `_by_pixel`, from each superpixel's score for each class."""
    ids = np.array(order, np.uint16)
    # Superpixel ids start from 1, hence the padding.
    labels = np.pad(ids[scores.argmax(1)], (1, 0)).take(superpixels.ids)
    ranked = np.sort(np.pad(scores, ((1, 0), (1, 0))), axis=1)
    runner_up_share = 255 * ranked[:, -2] / np.maximum(ranked[:, -1], 1e-9)
    return labels, functools.partial(runner_up_share.astype(np.uint8).take, superpixels.ids)


def _fit_to_pixels(
    image: Image, marks: Marks, features: str, frame: NDArray | None
) -> tuple[PixelModel, bool]:
    indices = indices_of(marks.ids, marks.painted_ids)
    samples = sample_pixels(image, marks.pixels, indices, features=features, frame=frame)
    return fit_pixels(samples, frame)


def _model_of_small_objects(
    image: Image, superpixels: Superpixels, strokes: NDArray, marks: Marks, features: str
) -> PixelModel | None:
    """A pixel model, if some class is painted as dots and comes out as many small objects.

    It leaves out learned features, whose patches are wider than such objects.
    """
    dotted = _dotted_classes(superpixels, strokes, marks)
    if not dotted:
        return None
    with progress.stage("Pixel model"):
        model, separable = _fit_to_pixels(image, marks, features, frame=None)
        if not separable:
            return None
        ids = np.array(marks.painted_ids, np.uint16)
        predicted, _ = classify_pixels(image, model, ids, features)
        for class_id in dotted:
            if _is_small_objects(predicted == class_id, dots=marks.pixels[marks.ids == class_id]):
                return model
    return None


def _dotted_classes(superpixels: Superpixels, strokes: NDArray, marks: Marks) -> list[int]:
    """The classes that are painted as separate dots, hardly wider than a superpixel."""
    _, spots, statistics, _ = cv2.connectedComponentsWithStats((strokes > 0).view(np.uint8))
    extents = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    spot_of_mark = spots.take(marks.pixels)
    starts = run_starts(spot_of_mark, marks.ids)
    spot_of_run = spot_of_mark[starts]
    class_of_run = marks.ids[starts]
    superpixel_side = (strokes.size / len(superpixels.areas)) ** 0.5
    dotted = []
    for class_id in marks.painted_ids:
        own_extents = extents[np.unique(spot_of_run[class_of_run == class_id])]
        if len(own_extents) >= 2 and np.median(own_extents) < 2 * superpixel_side:
            dotted.append(class_id)
    return dotted


def _is_small_objects(mask: NDArray[np.bool_], dots: NDArray) -> bool:
    _, objects, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    is_small = areas < _SMALL_OBJECT * mask.size
    dots_on_small = is_small[objects.ravel()[dots]].mean() > _DOTS_ON_SMALL_OBJECTS
    mostly_small = areas[is_small].sum() > _AREA_IN_SMALL_OBJECTS * mask.sum()
    return bool(dots_on_small and mostly_small)


def _transfer(
    descriptors: SuperpixelDescriptors, shares: NDArray, model: SuperpixelModel, features: str
) -> NDArray:
    """Each superpixel's score for each class, on another image than the first."""
    return spreading.transfer(
        descriptors,
        model.metric.apply(descriptors.rows(model.deep_frame)),
        shares,
        model.metric.apply(model.examples),
        model.classes,
        spreading.PARAMETERS[features],
    )


def _with_painted_examples(
    descriptors: SuperpixelDescriptors, shares: NDArray, model: SuperpixelModel
) -> SuperpixelModel:
    """How classes of version 1 learn: after they were applied, and as often as they are asked."""
    is_painted = shares.any(1)
    return model._replace(
        examples=np.vstack([model.examples, descriptors.rows(model.deep_frame)[is_painted]]),
        classes=np.r_[model.classes, shares[is_painted].argmax(1)],
    )


def _spread_again(
    descriptors: SuperpixelDescriptors, shares: NDArray, model: SuperpixelModel, features: str
) -> NDArray:
    """The first image's strokes spread as they did, swayed by what later images have added."""
    points = model.metric.apply(descriptors.rows(model.deep_frame))
    examples = model.metric.apply(model.examples)
    targets = np.eye(shares.shape[1])[model.classes]
    first = slice(model.first_examples)
    added = spreading.logits_from_examples(points, examples, targets)
    added -= spreading.logits_from_examples(points, examples[first], targets[first])
    parameters = spreading.PARAMETERS[features]
    return spreading.spread(descriptors, points, shares, parameters, from_elsewhere=added)


def _spread(
    descriptors: SuperpixelDescriptors, shares: NDArray, features: str, settings: ClassSettings
) -> tuple[NDArray, SuperpixelModel]:
    """Each superpixel's score for each class, and a model that carries them to other images."""
    parameters = spreading.PARAMETERS[features]
    frame = descriptors.graph.deep_frame
    rows = descriptors.rows(frame)
    is_painted = shares.any(1)
    weights = parameters.weights(descriptors, rows.shape[1])
    metric = SubspaceFactor.diagonal_only(weights)
    if settings.learns_metric(features):
        with progress.stage("Metric", "IGML's discriminants, shrunk"):
            metric = stroke_metric(rows[is_painted], shares[is_painted].argmax(1), weights)
    if shares.shape[1] == 1:
        scores = np.ones_like(shares)
    else:
        scores = spreading.spread(descriptors, metric.apply(rows), shares, parameters)
    # What the user saw and accepted says more than the strokes alone.
    sure = np.flatnonzero(is_painted | (scores.max(1) > _SURE))
    sure = sure[spreading.balanced_sample(scores[sure].argmax(1))]
    model = SuperpixelModel(
        metric=metric,
        examples=rows[sure],
        classes=scores[sure].argmax(1),
        deep_frame=frame,
        first_examples=len(sure),
    )
    return scores, model
