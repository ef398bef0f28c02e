"""Segmenting an image: automatic regions, painted classes, and the objects of one class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import ArrayLike, NDArray

from kernelscope.core.arrays import as_array
from kernelscope.core.notices import InputError, Notice
from kernelscope.core.setting_kinds import Number
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.image import Image, as_image
from kernelscope.data.strokes import Stroke, rasterise
from kernelscope.segmentation.classes.model import PaintedClasses, Reference
from kernelscope.segmentation.settings import (
    DEFAULT_OPACITY,
    ClassSettings,
    CutSettings,
    MatteSettings,
    ObjectSettings,
    RegionSettings,
)
from kernelscope.workflows import segment_packing
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.matte import matte_of_classes
from kernelscope.workflows.steps import (
    Attempt,
    Deferred,
    Evaluator,
    Input,
    Node,
    Source,
    given,
    step,
)

if TYPE_CHECKING:
    from kernelscope.segmentation.classes.pooling import Lesson
    from kernelscope.segmentation.matte.cutting import Matte
    from kernelscope.segmentation.result import ClassMap, RegionTree, Segmentation, Superpixels

COMMAND = "segment"


class SegmentSpec(Settings):
    reading: ImageReading = ImageReading()
    cut: CutSettings = CutSettings()
    solve: RegionSettings = RegionSettings()
    painting: ClassSettings = ClassSettings()
    counting: ObjectSettings = ObjectSettings()
    cutting_out: MatteSettings = MatteSettings()


class OverlaySettings(Settings):
    opacity: float = setting(
        DEFAULT_OPACITY,
        Number(0.0, 1.0),
        title="Opacity",
        help="Of the overlay, from 0 to 1.",
        group=OWN_CONTROL,
    )


@step("saved classes")
def load_classes(source: Source) -> PaintedClasses:
    from kernelscope.io.models.classes import load_classes

    return load_classes(source.path)


_reference_of_image = step("reference")(Reference.of)


@step("reference of saved classes")
def _reference_of_classes(saved: PaintedClasses) -> Reference:
    return saved.reference


@step("image for saved classes")
def _match_channels(image: Image, reference: Reference, features: str) -> Image:
    return reference.with_same_channels(image, features)


@step("image for the model")
def _match_brightness(image: Image, reference: Reference, match_brightness: bool) -> Image:
    return reference.with_same_brightness(image, match_brightness)


@step("strokes")
def draw_strokes(image: Image, strokes: tuple[Stroke, ...]) -> NDArray:
    return rasterise(strokes, image.pixels.shape)


@step("strokes")
def read_strokes(image: Image, source: Source) -> NDArray:
    from kernelscope.io.images.strokes import read_strokes
    from kernelscope.segmentation.classes.marks import checked_strokes

    return checked_strokes(read_strokes(source.path), image, name=source.path.name)


@step("superpixels")
def _find_superpixels(image: Image, count: int, features: str) -> Superpixels:
    from kernelscope.segmentation.pipeline import find_superpixels

    return find_superpixels(image, count, kind=features)


@step("regions", codec=segment_packing.REGIONS, quick=True)
def _find_regions(
    image: Image, settings: RegionSettings, superpixels: Superpixels | None = None
) -> RegionTree:
    from kernelscope.segmentation.pipeline import find_regions

    return find_regions(image, settings, superpixels)


@step("classes", codec=segment_packing.CLASSES, quick=True)
def _find_classes(
    image: Image,
    strokes: NDArray | None,
    superpixels: Callable[[], Superpixels],
    start: Reference | PaintedClasses,
    settings: ClassSettings,
) -> ClassMap:
    from kernelscope.segmentation.classes.labelling import apply_classes, learn_classes

    if isinstance(start, PaintedClasses):
        return apply_classes(image, superpixels, strokes, saved=start, settings=settings)
    assert strokes is not None
    return learn_classes(image, superpixels, strokes, reference=start, settings=settings)


@step("first classes")
def _first_classes(found: ClassMap) -> PaintedClasses:
    return found.classes


@step("lesson")
def _find_lesson(
    image: Image, strokes: NDArray, superpixels: Callable[[], Superpixels], first: PaintedClasses
) -> Lesson | None:
    from kernelscope.segmentation.classes.marks import Marks
    from kernelscope.segmentation.classes.pooling import lesson_of

    return lesson_of(image, superpixels, Marks.of(image, strokes), first)


@step("pooled classes", shared=True)
def _pool(
    first: PaintedClasses, lessons: list[Lesson | Notice | None], names: list[str]
) -> PaintedClasses:
    """An image whose strokes cannot be used is named, and costs the others nothing."""
    from kernelscope.segmentation.classes.pooling import taught

    notices = tuple(
        Notice("warning", "strokes-unused", f"The strokes on {name} are not used. {each.text}")
        for name, each in zip(names, lessons, strict=True)
        if isinstance(each, Notice)
    )
    usable = [each for each in lessons if not isinstance(each, Notice)]
    return replace(taught(first, usable), notices=notices)


@step("objects")
def _find_objects(classes: ClassMap, settings: ObjectSettings) -> NDArray:
    assert settings.objects is not None
    return classes.objects(settings.objects, settings.min_size, settings.split_touching)


@step("segmentation")
def _automatic_result(regions: RegionTree, cut: CutSettings) -> Segmentation:
    return cut_regions(regions, cut)


def cut_regions(regions: RegionTree, cut: CutSettings) -> Segmentation:
    """Quick enough for a slider."""
    from kernelscope.segmentation.result import Segmentation

    tree = regions.tree
    return Segmentation(
        regions=min(cut.regions or tree.suggested, tree.most),
        notices=(*regions.notices, *tree.shortfall(cut.regions)),
        timings=regions.timings,
        solved=regions,
        joins=cut.joins,
    )


@step("segmentation")
def _painted_result(image: Image, classes: ClassMap, solve: RegionSettings) -> Segmentation:
    from kernelscope.segmentation.pipeline import find_regions
    from kernelscope.segmentation.result import Segmentation

    return Segmentation(
        regions=len(classes.classes.styles),
        notices=(*image.notices, *classes.notices),
        timings=classes.timings,
        solved=partial(find_regions, image, solve),
        painted=classes,
    )


@step("region table")
def _measure_regions(image: Image, result: Segmentation) -> dict[str, list]:
    from kernelscope.io.exports.segmentation import measured_columns

    columns = measured_columns(image, result.labels, id_column="region")
    if result.classes is None:
        return columns
    names = [result.classes.names[region] for region in columns["region"]]
    return {"region": columns["region"], "class": names} | columns


@step("object table")
def _measure_objects(image: Image, objects: NDArray) -> dict[str, list]:
    from kernelscope.io.exports.segmentation import measured_columns

    return measured_columns(image, objects, id_column="object")


@dataclass(frozen=True)
class SegmentPlan:
    """A field is None where the inputs do not call for it."""

    image: Input[Image]
    strokes: Input[NDArray] | None
    superpixels: Node[Superpixels]
    regions: Node[RegionTree]
    classes: Node[ClassMap] | None
    objects: Node[NDArray] | None
    result: Node[Segmentation]
    region_table: Node[dict[str, list]]
    object_table: Node[dict[str, list]] | None
    matte: Node[Matte] | None
    crop_matte: bool
    overlay: OverlaySettings = OverlaySettings()  # noqa: RUF009


class Applied(NamedTuple):
    """Classes from other images. Their reference is apart, since no new stroke changes it."""

    classes: Input[PaintedClasses]
    reference: Node[Reference]

    @classmethod
    def saved(cls, classes: Input[PaintedClasses]) -> Applied:
        return cls(classes, _reference_of_classes.node(saved=classes))


class PaintedImage(NamedTuple):
    name: str  # for messages
    image: Input[Image]
    spec: SegmentSpec
    strokes: Input[NDArray] | None


def _solve_settings(spec: SegmentSpec) -> RegionSettings:
    # Too few superpixels would leave nothing to merge into that many regions.
    superpixels = max(spec.solve.superpixels, 2 * (spec.cut.regions or 0))
    return replace(spec.solve, superpixels=superpixels)


def _superpixels(image: Input[Image], spec: SegmentSpec) -> Node[Superpixels]:
    solve = _solve_settings(spec)
    return _find_superpixels.node(image=image, count=solve.superpixels, features=solve.features)


def _matched(
    image: Input[Image], spec: SegmentSpec, reference: Node[Reference]
) -> tuple[Node[Image], Node[Image]]:
    """The image as it is shown and measured, and as the model sees it."""
    shown = _match_channels.node(
        image=image, reference=reference, features=spec.solve.features, variant="saved"
    )
    matching = spec.painting.match_brightness
    return shown, _match_brightness.node(
        image=shown, reference=reference, match_brightness=matching
    )


def _classes(
    image: Input[Image],
    spec: SegmentSpec,
    strokes: Input[NDArray] | None,
    start: Input[Reference] | Input[PaintedClasses],
    variant: str = "",
) -> Node[ClassMap]:
    settings = spec.painting
    if settings.classify == "auto" and spec.solve.graph == "pixels":
        settings = replace(settings, classify="pixels")
    return _find_classes.node(
        image=image,
        strokes=strokes,
        superpixels=Deferred(_superpixels(image, spec)),
        start=start,
        settings=settings,
        variant=variant,
    )


def first_classes(painted: PaintedImage) -> Applied:
    """Those that the strokes on one image give, to start a pool with."""
    reference = _reference_of_image.node(image=painted.image, features=painted.spec.solve.features)
    found = _classes(painted.image, painted.spec, painted.strokes, reference, variant="first")
    return Applied(_first_classes.node(found=found), reference)


def pooled(first: Applied, others: Sequence[PaintedImage], pool: str = "") -> Applied:
    """The classes, taught by the strokes on other images. `pool` is a word that names them."""
    lessons = []
    for painted in others:
        _, image = _matched(painted.image, painted.spec, first.reference)
        lesson = _find_lesson.node(
            image=image,
            strokes=painted.strokes,
            superpixels=Deferred(_superpixels(image, painted.spec)),
            first=first.classes,
        )
        lessons.append(Attempt(lesson))
    names = [painted.name for painted in others]
    classes = _pool.node(first=first.classes, lessons=lessons, names=names, variant=pool)
    return first._replace(classes=classes)


def plan(
    image: Input[Image],
    spec: SegmentSpec,
    *,
    strokes: Input[NDArray] | None = None,
    applied: Applied | None = None,
    variant: str = "",
) -> SegmentPlan:
    """With strokes or applied classes, nothing in the plan needs its `regions`."""
    classes = objects = object_table = matte = None
    seen = image
    if applied:
        image, seen = _matched(image, spec, applied.reference)
        classes = _classes(seen, spec, strokes, start=applied.classes)
    elif strokes:
        reference = _reference_of_image.node(image=image, features=spec.solve.features)
        classes = _classes(image, spec, strokes, start=reference)
    if classes and spec.counting.objects is not None:
        objects = _find_objects.node(classes=classes, settings=spec.counting)
        object_table = _measure_objects.node(image=image, objects=objects)
    if classes:
        width = spec.cutting_out.matte_width
        matte = matte_of_classes.node(image=image, classes=classes, objects=objects, width=width)
    solve = _solve_settings(spec)
    superpixels = _superpixels(seen, spec)
    regions = _find_regions.node(
        image=seen, settings=solve, superpixels=superpixels, variant=variant
    )
    if classes:
        result = _painted_result.node(image=seen, classes=classes, solve=solve)
    else:
        result = _automatic_result.node(regions=regions, cut=spec.cut)
    return SegmentPlan(
        image=image,
        strokes=strokes,
        superpixels=superpixels,
        regions=regions,
        classes=classes,
        objects=objects,
        result=result,
        region_table=_measure_regions.node(image=image, result=result),
        object_table=object_table,
        matte=matte,
        crop_matte=spec.cutting_out.crop_matte,
    )


_KEYWORDS = {*RegionSettings.declared(), *ClassSettings.declared()}


def segment(
    image: Image | ArrayLike,
    regions: int | None = None,
    *,
    strokes: ArrayLike | None = None,
    classes: PaintedClasses | None = None,
    **settings: float | str,
) -> Segmentation:
    """Split an image into regions, or into painted classes.

    Parameters
    ----------
    image : Image or array_like
        From `read_image`, or an array: (H, W) is grey, (H, W, 3) RGB, uint8 (H, W, 4) RGBA, and
        any other (H, W, C) separate channels.
    regions : int, optional
        How many regions. By default the count is chosen from the image.
    strokes : array_like, (H, W), optional
        0 where unmarked, or a class's id. Two classes are enough.
    classes : PaintedClasses, optional
        Painted on another image: a result's `classes`, or from `load_classes`. With
        `strokes` too, the result's `classes` have learned from both, and so on for more images.
    **settings
        `features`, `graph`, `method`, `classify`, `metric`, `match_brightness`, and the advanced
        settings that ``kernelscope segment --help`` lists, with underscores.

    Returns
    -------
    Segmentation

    Raises
    ------
    InputError
        If the image, the strokes or a setting cannot be used.

    Examples
    --------
    >>> import kernelscope as ks, numpy as np
    >>> halves = np.repeat([30, 220], 30) * np.ones((40, 1))
    >>> ks.segment(halves).regions
    2
    >>> strokes = np.zeros(halves.shape, int)
    >>> strokes[20, 5:20] = 1
    >>> strokes[20, 40:55] = 7
    >>> ks.segment(halves, strokes=strokes).labels[0, [0, -1]].tolist()
    [1, 7]
    """
    from kernelscope.segmentation.classes.marks import checked_strokes

    if unknown := settings.keys() - _KEYWORDS:
        raise TypeError(f"segment() got an unexpected keyword argument '{min(unknown)}'")
    if not isinstance(classes, PaintedClasses | None):
        kind = type(classes).__name__
        text = f"classes must come from load_classes or a result, not be a {kind}."
        raise InputError("other-features", text)
    if classes:
        settings.setdefault("features", classes.features)
    spec = SegmentSpec().with_values({"regions": regions, **settings})
    image = as_image(image)
    if strokes is not None:
        strokes = as_array("The strokes", strokes, code="bad-strokes")
    planned = plan(
        given(image),
        spec,
        strokes=None if strokes is None else given(checked_strokes(strokes, image)),
        applied=Applied.saved(given(classes)) if classes else None,
    )
    return Evaluator()(planned.result)
