"""From strokes, or classes painted elsewhere, to a class for every pixel."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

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
from kernelscope.segmentation.settings import MAX_CLASSES, SegmentSettings

if TYPE_CHECKING:
    from kernelscope.segmentation.result import Segmentation

_SMALL_OBJECT = 0.005  # of the image


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: NDArray[np.uint16] = field(repr=False)  # class ids, at full size
    doubt: Callable[[], NDArray[np.uint8]] = field(repr=False)  # 0 to 255, at full size
    classes: PaintedClasses
    notices: tuple[Notice, ...] = ()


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


def label(
    image: Image,
    regions: "Segmentation",
    strokes: NDArray[np.uint16] | None,
    saved: PaintedClasses | None,
    settings: SegmentSettings,
    styles: Mapping[int, ClassStyle] | None = None,
) -> Labelling:
    """`regions` is the image's automatic segmentation. Painted pixels keep their class."""
    flat = np.empty(0, np.uint16) if strokes is None else strokes.ravel()
    marked = np.flatnonzero(flat)
    if image.valid is not None:
        marked = marked[image.valid.ravel()[marked]]
    painted_ids, known = (
        np.flatnonzero(np.bincount(flat[marked])),
        dict(saved.styles if saved else {}),
    )
    ids = np.array([*known, *np.setdiff1d(painted_ids, list(known))], np.uint16)
    known |= styles or {}
    named = {i: known.get(i) or default_style(i) for i in ids.tolist()}
    _check_classes(named, complete=len(marked) == regions.areas.sum())
    index = np.zeros(2**16, np.intp)
    index[ids] = range(len(ids))
    marks, model, notices = index[flat[marked]], saved.model if saved else None, list[Notice]()
    with serial_blas():
        if model is None and len(ids) > 1:
            model = _pixel_model(image, regions, strokes, marked, marks, settings, notices)
        if isinstance(model, PixelModel):
            with progress.stage("Classify pixels", model.description.capitalize()):
                labels, doubt = classify_pixels(image, model, ids[: model.owners.max() + 1])
            labels *= True if image.valid is None else image.valid
            doubt_of: Callable[[], NDArray] = doubt.view
        else:
            shares = _painted_shares(regions, marked, marks, len(ids))
            found, model = _spread(regions, shares, model, settings)
            top = np.sort(np.pad(found, ((1, 0), (1, 0))), axis=1)
            doubts = (255 * top[:, -2] / np.maximum(top[:, -1], 1e-9)).astype(np.uint8)
            labels = np.pad(ids[found.argmax(1)], (1, 0)).take(regions.superpixels)
            doubt_of = functools.partial(doubts.take, regions.superpixels)

    labels.ravel()[marked] = flat[marked]
    source = image.channel_names, image.is_colour, image.intensity_range
    classes = PaintedClasses(settings.features, named, *source, model)
    return Labelling(labels, doubt_of, classes, tuple(notices))


def _check_classes(styles: Mapping[int, ClassStyle], complete: bool) -> None:
    if not styles:
        text = "Nothing is painted yet. Paint a stroke on the object, and one on the background."
        raise InputError("paint-more", text)
    if len(styles) == 1 and not complete:
        (only,) = styles.values()
        text = f"Only '{only.name}' is painted. Paint a stroke of another class, such as what is"
        raise InputError("paint-more", f"{text} around it.")
    if len(styles) > MAX_CLASSES:
        text = f"The strokes have {len(styles):,} classes; the limit is {MAX_CLASSES}."
        raise InputError("bad-strokes", f"{text} Paint with a hard brush, in a few flat values.")


def _pixel_model(
    image: Image,
    regions: "Segmentation",
    strokes: Any,
    marked: NDArray,
    marks: NDArray,
    settings: SegmentSettings,
    notices: list[Notice],
) -> PixelModel | None:
    """Unasked, only where a class is dabbed on and comes out cleanly as many small objects."""
    asked = settings.classify == "pixels" or (settings.classify, settings.graph) == (
        "auto",
        "pixels",
    )
    automatic = settings.classify == "auto" and not asked
    dabbed = _dabbed(regions, strokes, marked, marks) if automatic else []
    if not (asked or dabbed):
        return None
    with progress.stage("Pixel model"):
        model, clean = fit_pixels(image, marked, marks)
        if asked or not clean:
            return model if asked else None
        found = classify_pixels(image, model, np.arange(marks.max() + 1, dtype=np.uint8))[0]
        if not any(_scattered(found == index, marked[marks == index]) for index in dabbed):
            return None
    text = "The strokes mark small objects, so pixels are classified one by one."
    notices.append(Notice("info", "by-pixel", text))
    return model


def _dabbed(
    regions: "Segmentation", strokes: NDArray, marked: NDArray, marks: NDArray
) -> list[int]:
    """The classes that are painted as separate spots, hardly wider than a superpixel."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats((strokes > 0).view(np.uint8))
    extents, part_of = boxes[:, 2:4].max(1), parts.ravel()[marked]
    side = (strokes.size / len(regions.areas)) ** 0.5
    dabs = (extents[np.unique(part_of[marks == index])] for index in range(marks.max() + 1))
    return [i for i, each in enumerate(dabs) if len(each) >= 2 and np.median(each) < 2 * side]


def _scattered(mask: NDArray[np.bool_], dabs: NDArray) -> bool:
    """Whether the dabs lie on small objects, and most of the class is such objects."""
    _, parts, facts, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = facts[:, cv2.CC_STAT_AREA]
    small = areas < _SMALL_OBJECT * mask.size
    return bool(small[parts.ravel()[dabs]].mean() > 0.6 and areas[small].sum() > 0.7 * mask.sum())


def _painted_shares(
    regions: "Segmentation", marked: NDArray, marks: NDArray, count: int
) -> NDArray:
    """(superpixels, classes). A stroke that only grazes a superpixel does not claim it."""
    owners = regions.superpixels.ravel()[marked].astype(np.intp) - 1
    counts = np.bincount(owners * count + marks, minlength=len(regions.areas) * count)
    counts = counts.reshape(-1, count)
    counts = counts * (counts >= np.minimum(0.03 * regions.areas[:, None], 0.2 * counts.max(0)))
    return counts / np.maximum(counts.sum(1, keepdims=True), 1)


def _spread(
    regions: "Segmentation",
    shares: NDArray,
    saved: SuperpixelModel | None,
    settings: SegmentSettings,
) -> tuple[NDArray, SuperpixelModel]:
    scene, recipe, seeds = regions.descriptors, spreading.RECIPES[settings.features], shares.any(1)
    frame = saved.deep_frame if saved else scene.graph.deep_frame
    rows = scene.rows(frame)
    if saved:
        metric = saved.metric
        examples = metric.apply(saved.examples)
        found = spreading.transfer(
            scene, metric.apply(rows), shares, examples, saved.classes, recipe
        )
        merged = (
            np.vstack([saved.examples, rows[seeds]]),
            np.r_[saved.classes, shares[seeds].argmax(1)],
        )
        return found, SuperpixelModel(metric, *merged, frame)
    metric = SubspaceFactor.diagonal_only(weights := recipe.weights(scene, rows.shape[1]))
    if settings.learns_metric:
        with progress.stage("Metric", "IGML's discriminants, shrunk"):
            metric = stroke_metric(rows[seeds], shares[seeds].argmax(1), weights)
    single = shares.shape[1] == 1
    found = (
        np.ones_like(shares)
        if single
        else spreading.spread(scene, metric.apply(rows), shares, recipe)
    )
    # What the user saw and accepted says more than the strokes alone.
    sure = np.flatnonzero(seeds | (found.max(1) > 0.7))
    sure = sure[spreading.balanced_sample(found[sure].argmax(1))]
    return found, SuperpixelModel(metric, rows[sure], found[sure].argmax(1), frame)
