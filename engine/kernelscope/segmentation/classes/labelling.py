"""From strokes, or classes painted elsewhere, to a class for every pixel."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image
from kernelscope.metric_learning.factor import SubspaceFactor
from kernelscope.segmentation.classes import spreading
from kernelscope.segmentation.classes.model import (
    ClassStyle,
    PaintedClasses,
    SuperpixelModel,
    default_style,
)
from kernelscope.segmentation.classes.pixels import PixelModel, classify_pixels, fit_pixels
from kernelscope.segmentation.classes.stroke_metric import stroke_metric
from kernelscope.segmentation.result import ClassMap, Segmentation
from kernelscope.segmentation.settings import MAX_CLASSES, ClassSettings, RegionSettings

_SMALL_OBJECT = 0.005  # of the image's area
# Pixels are classified unasked if these shares of the dots and of the class lie on small objects.
_DOTS_ON_SMALL_OBJECTS = 0.6
_AREA_IN_SMALL_OBJECTS = 0.7
# A class claims a superpixel by covering this share of it, or of the class's best-covered one.
_CLAIM_OF_AREA = 0.03
_CLAIM_OF_BEST = 0.2
_SURE = 0.7  # the score from which a superpixel is kept as an example of its class


class PaintedPixels(NamedTuple):
    pixels: NDArray[np.intp]  # flat indices
    classes: NDArray[np.intp]  # of each, as an index


def checked_strokes(strokes: Any, image: Image, name: str = "The strokes") -> NDArray[np.uint16]:
    array = np.asarray(strokes)
    if array.shape != image.pixels.shape[:2]:
        size = " × ".join(map(str, array.shape[::-1]))
        raise InputError(
            "wrong-size",
            f"{name}: {size} pixels, but the image has {image.width} × {image.height}. "
            "Paint on a copy of the same size.",
        )
    whole = array.dtype.kind in "bui" or (array.dtype.kind == "f" and not (array % 1).any())
    if not whole or not 0 <= array.min() <= array.max() < 2**16:
        text = f"{name} must hold whole numbers: 0 where unmarked, or a class from 1 to 65,535."
        raise InputError("bad-strokes", text)
    return array.astype(np.uint16, copy=False)


@serial_blas()
def label(
    image: Image,
    regions: Segmentation,
    *,
    strokes: NDArray[np.uint16] | None,
    saved: PaintedClasses | None,
    region_settings: RegionSettings,
    settings: ClassSettings,
) -> ClassMap:
    """`regions` is the image's automatic segmentation. Painted pixels keep their class."""
    flat_strokes = np.empty(0, np.uint16) if strokes is None else strokes.ravel()
    painted = np.flatnonzero(flat_strokes)
    if image.valid is not None:
        painted = painted[image.valid.ravel()[painted]]
    painted_ids = flat_strokes[painted]
    styles = _styles(painted_ids, saved, settings)
    _check_classes(styles, all_painted=len(painted) == regions.areas.sum())
    ids = np.array(list(styles), np.uint16)
    index_of_id = np.zeros(2**16, np.intp)
    index_of_id[ids] = range(len(ids))
    marks = PaintedPixels(pixels=painted, classes=index_of_id[painted_ids])

    model = saved.model if saved else None
    notices = []
    if model is None and strokes is not None and len(ids) > 1:
        automatic = settings.classify == "auto"
        if settings.classify == "pixels" or (automatic and region_settings.graph == "pixels"):
            with progress.stage("Pixel model"):
                model, _ = fit_pixels(image, marks.pixels, marks.classes)
        elif automatic and (model := _model_of_small_objects(image, regions, strokes, marks)):
            text = "The strokes mark small objects, so pixels are classified one by one."
            notices.append(Notice("info", "by-pixel", text))

    doubt: Callable[[], NDArray]
    if isinstance(model, PixelModel):
        with progress.stage("Classify pixels", model.description.capitalize()):
            labels, pixel_doubt = classify_pixels(image, model, ids[: model.owners.max() + 1])
        if image.valid is not None:
            labels *= image.valid
        doubt = pixel_doubt.view
    else:
        shares = painted_shares(regions, marks, class_count=len(ids))
        if model:
            scores, model = _apply_saved(regions, shares, model, region_settings.features)
        else:
            scores, model = _spread(regions, shares, region_settings.features, settings)
        # Superpixel ids start from 1, hence the padding.
        labels = np.pad(ids[scores.argmax(1)], (1, 0)).take(regions.superpixels)
        ranked = np.sort(np.pad(scores, ((1, 0), (1, 0))), axis=1)
        runner_up_share = 255 * ranked[:, -2] / np.maximum(ranked[:, -1], 1e-9)
        doubt = functools.partial(runner_up_share.astype(np.uint8).take, regions.superpixels)

    labels.ravel()[painted] = painted_ids
    classes = PaintedClasses(
        features=region_settings.features,
        styles=styles,
        channels=image.channel_names,
        is_colour=image.is_colour,
        intensity_range=image.intensity_range,
        model=model,
    )
    return ClassMap(labels=labels, doubt=doubt, classes=classes, notices=tuple(notices))


def _styles(
    painted_ids: NDArray, saved: PaintedClasses | None, settings: ClassSettings
) -> dict[int, ClassStyle]:
    """Of the saved classes, in their model's order, and then of the newly painted ones."""
    styles = dict(saved.styles) if saved else {}
    for class_id in np.flatnonzero(np.bincount(painted_ids)).tolist():
        styles.setdefault(class_id, default_style(class_id))
    for class_id, name, colour in settings.styles:
        if class_id in styles:
            styles[class_id] = ClassStyle(name, colour)
    return styles


def _check_classes(styles: Mapping[int, ClassStyle], all_painted: bool) -> None:
    if not styles:
        text = "Nothing is painted yet. Paint a stroke on the object, and one on the background."
        raise InputError("paint-more", text)
    if len(styles) == 1 and not all_painted:
        (only,) = styles.values()
        raise InputError(
            "paint-more",
            f"Only '{only.name}' is painted. "
            "Paint a stroke of another class, such as what is around it.",
        )
    if len(styles) > MAX_CLASSES:
        raise InputError(
            "bad-strokes",
            f"The strokes have {len(styles):,} classes; the limit is {MAX_CLASSES}. "
            "Paint with a hard brush, in a few flat values.",
        )


def _model_of_small_objects(
    image: Image, regions: Segmentation, strokes: NDArray, marks: PaintedPixels
) -> PixelModel | None:
    """A pixel model, if some class is painted as dots and comes out as many small objects."""
    dotted = _dotted_classes(regions, strokes, marks)
    if not dotted:
        return None
    with progress.stage("Pixel model"):
        model, separable = fit_pixels(image, marks.pixels, marks.classes)
        if not separable:
            return None
        indices = np.arange(marks.classes.max() + 1, dtype=np.uint8)
        predicted, _ = classify_pixels(image, model, indices)
        for index in dotted:
            if _is_small_objects(predicted == index, dots=marks.pixels[marks.classes == index]):
                return model
    return None


def _dotted_classes(regions: Segmentation, strokes: NDArray, marks: PaintedPixels) -> list[int]:
    """The classes that are painted as separate dots, hardly wider than a superpixel."""
    _, spots, statistics, _ = cv2.connectedComponentsWithStats((strokes > 0).view(np.uint8))
    extents = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    spot_of_mark = spots.ravel()[marks.pixels]
    superpixel_side = (strokes.size / len(regions.areas)) ** 0.5
    dotted = []
    for index in range(marks.classes.max() + 1):
        own_extents = extents[np.unique(spot_of_mark[marks.classes == index])]
        if len(own_extents) >= 2 and np.median(own_extents) < 2 * superpixel_side:
            dotted.append(index)
    return dotted


def _is_small_objects(mask: NDArray[np.bool_], dots: NDArray) -> bool:
    _, objects, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    is_small = areas < _SMALL_OBJECT * mask.size
    dots_on_small = is_small[objects.ravel()[dots]].mean() > _DOTS_ON_SMALL_OBJECTS
    mostly_small = areas[is_small].sum() > _AREA_IN_SMALL_OBJECTS * mask.sum()
    return bool(dots_on_small and mostly_small)


def painted_shares(regions: Segmentation, marks: PaintedPixels, class_count: int) -> NDArray:
    """(superpixels, classes). A stroke that only grazes a superpixel does not claim it."""
    owners = regions.superpixels.ravel()[marks.pixels].astype(np.intp) - 1
    cells = owners * class_count + marks.classes
    counts = np.bincount(cells, minlength=len(regions.areas) * class_count)
    counts = counts.reshape(-1, class_count)
    enough = np.minimum(_CLAIM_OF_AREA * regions.areas[:, None], _CLAIM_OF_BEST * counts.max(0))
    counts = np.where(counts >= enough, counts, 0)
    return counts / np.maximum(counts.sum(1, keepdims=True), 1)


def _apply_saved(
    regions: Segmentation, shares: NDArray, saved: SuperpixelModel, features: str
) -> tuple[NDArray, SuperpixelModel]:
    """Each superpixel's score for each class, and the model with this image's strokes added."""
    assert regions.descriptors
    rows = regions.descriptors.rows(saved.deep_frame)
    scores = spreading.transfer(
        regions.descriptors,
        saved.metric.apply(rows),
        shares,
        saved.metric.apply(saved.examples),
        saved.classes,
        spreading.PARAMETERS[features],
    )
    is_painted = shares.any(1)
    return scores, saved._replace(
        examples=np.vstack([saved.examples, rows[is_painted]]),
        classes=np.r_[saved.classes, shares[is_painted].argmax(1)],
    )


def _spread(
    regions: Segmentation, shares: NDArray, features: str, settings: ClassSettings
) -> tuple[NDArray, SuperpixelModel]:
    """Each superpixel's score for each class, and a model that carries them to other images."""
    descriptors = regions.descriptors
    assert descriptors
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
        metric=metric, examples=rows[sure], classes=scores[sure].argmax(1), deep_frame=frame
    )
    return scores, model
