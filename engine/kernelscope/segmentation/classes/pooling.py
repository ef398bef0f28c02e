"""Strokes on further images teach classes that were first painted on one.

That first image settles the kind of model and the scale of brightness. Each other gives a lesson,
which does not depend on the rest, so a stroke there is quick however many are painted.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core import progress
from kernelscope.core.native import serial_blas
from kernelscope.core.notices import counted
from kernelscope.data.image import Image
from kernelscope.segmentation.classes.marks import Marks, indices_of, with_classes
from kernelscope.segmentation.classes.model import PaintedClasses, SuperpixelModel
from kernelscope.segmentation.classes.pixels import (
    PixelSamples,
    fit_pixels,
    pooled_samples,
    sample_pixels,
)
from kernelscope.segmentation.result import Superpixels


class Lesson(NamedTuple):
    """What the strokes on one image have to teach."""

    painting: str  # their digest
    ids: NDArray  # the class of each painted example
    examples: PixelSamples | NDArray  # or the descriptors of superpixels


@serial_blas()
def lesson_of(
    image: Image, superpixels: Callable[[], Superpixels], marks: Marks, classes: PaintedClasses
) -> Lesson | None:
    """For an image that matches the classes' reference. None if they would learn nothing."""
    painting = marks.digest(image)
    if not len(marks.pixels) or not classes.paintings or painting in classes.paintings:
        return None
    order = np.array(marks.painted_ids)
    model = classes.model
    if isinstance(model, SuperpixelModel):
        shares = marks.shares(superpixels(), marks.painted_ids)
        is_painted = shares.any(1)
        rows = superpixels().descriptors.rows(model.deep_frame)
        return Lesson(painting, ids=order[shares[is_painted].argmax(1)], examples=rows[is_painted])
    samples = sample_pixels(
        image,
        marks.pixels,
        indices_of(marks.ids, marks.painted_ids),
        features=classes.features,
        frame=model.deep_frame,
    )
    return Lesson(painting, ids=order[samples.classes], examples=samples.thinned())


@serial_blas()
def taught(classes: PaintedClasses, lessons: Sequence[Lesson | None]) -> PaintedClasses:
    """The classes with all that they knew, and the lessons too."""
    new = list({lesson.painting: lesson for lesson in lessons if lesson}.values())
    if not new:
        return classes
    paintings = (*classes.paintings, *(lesson.painting for lesson in new))
    ids = np.unique(np.concatenate([lesson.ids for lesson in new]))
    styles = with_classes(classes.styles, ids.tolist())
    indices = [indices_of(lesson.ids, list(styles)) for lesson in new]
    model = classes.model
    if isinstance(model, SuperpixelModel):
        model = model._replace(
            examples=np.vstack([model.examples, *(lesson.examples for lesson in new)]),
            classes=np.concatenate([model.classes, *indices]),
        )
    else:
        assert model.samples
        parts = [model.samples]
        for lesson, own_indices in zip(new, indices, strict=True):
            assert isinstance(lesson.examples, PixelSamples)
            parts.append(lesson.examples._replace(classes=own_indices))
        with progress.stage("Pixel model", f"Strokes on {counted(len(paintings), 'image')}"):
            model, _ = fit_pixels(pooled_samples(parts), model.deep_frame)
    return replace(classes, styles=styles, model=model, paintings=paintings)
