"""Segmenting an image: automatic regions, painted classes, and the objects of one class."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from kernelscope.core.notices import InputError
from kernelscope.core.setting_kinds import Number
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.image import Image, as_image
from kernelscope.data.strokes import Stroke, rasterise
from kernelscope.segmentation.classes.model import PaintedClasses
from kernelscope.segmentation.settings import (
    DEFAULT_OPACITY,
    ClassSettings,
    CutSettings,
    ObjectSettings,
    RegionSettings,
)
from kernelscope.workflows import segment_packing
from kernelscope.workflows.images import ImageReading
from kernelscope.workflows.steps import Evaluator, Input, Node, Source, given, step

if TYPE_CHECKING:
    from kernelscope.segmentation.result import ClassMap, Segmentation

COMMAND = "segment"


class SegmentSpec(Settings):
    reading: ImageReading = ImageReading()
    cut: CutSettings = CutSettings()
    solve: RegionSettings = RegionSettings()
    painting: ClassSettings = ClassSettings()
    counting: ObjectSettings = ObjectSettings()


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


@step("image for saved classes")
def _match_saved_classes(image: Image, saved: PaintedClasses, features: str) -> Image:
    return saved.fitted_to(image, features)


@step("strokes")
def draw_strokes(image: Image, strokes: tuple[Stroke, ...]) -> NDArray:
    return rasterise(strokes, image.pixels.shape)


@step("strokes")
def read_strokes(image: Image, source: Source) -> NDArray:
    from kernelscope.io.images.reading import read_strokes
    from kernelscope.segmentation.classes.labelling import checked_strokes

    return checked_strokes(read_strokes(source.path), image, name=source.path.name)


@step("regions", codec=segment_packing.REGIONS, quick=True)
def _find_regions(image: Image, settings: RegionSettings) -> Segmentation:
    from kernelscope.segmentation.pipeline import find_regions

    return find_regions(image, settings)


@step("described regions")
def _describe_regions(
    regions: Segmentation, image: Image, settings: RegionSettings
) -> Segmentation:
    """Painting needs the superpixels' descriptors, which a project does not keep."""
    from kernelscope.segmentation.pipeline import find_regions

    return regions if regions.descriptors else find_regions(image, settings)


@step("classes", codec=segment_packing.CLASSES, quick=True)
def _find_classes(image: Image, regions: Segmentation, **inputs: Any) -> ClassMap:
    from kernelscope.segmentation.classes.labelling import label

    return label(image, regions, **inputs)


@step("objects")
def _find_objects(classes: ClassMap, settings: ObjectSettings) -> NDArray:
    assert settings.objects is not None
    return classes.objects(settings.objects, settings.min_size)


def combine(regions: Segmentation, classes: ClassMap | None, cut: CutSettings) -> Segmentation:
    """The regions as they are cut, under any painted classes. Quick enough for a slider."""
    notices = (*regions.notices, *regions.tree.shortfall(cut.regions))
    if classes:
        count = len(classes.classes.styles)
        return replace(regions, regions=count, painted=classes, notices=notices + classes.notices)
    count = min(cut.regions or regions.tree.suggested, regions.max_regions)
    return replace(regions, regions=count, joins=cut.joins, notices=notices)


_combine = step("segmentation")(combine)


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
    regions: Node[Segmentation]
    described_regions: Node[Segmentation]
    classes: Node[ClassMap] | None
    objects: Node[NDArray] | None
    result: Node[Segmentation]
    region_table: Node[dict[str, list]]
    object_table: Node[dict[str, list]] | None
    overlay: OverlaySettings = OverlaySettings()  # noqa: RUF009


def plan(
    image: Input[Image],
    spec: SegmentSpec,
    *,
    strokes: Input[NDArray] | None = None,
    saved: Input[PaintedClasses] | None = None,
    variant: str = "",
) -> SegmentPlan:
    """`saved` are classes that were painted on another image."""
    if saved:
        features = spec.solve.features
        image = _match_saved_classes.node(
            image=image, saved=saved, features=features, variant="saved"
        )
    # Too few superpixels would leave nothing to merge into that many regions.
    superpixels = max(spec.solve.superpixels, 2 * (spec.cut.regions or 0))
    solve = replace(spec.solve, superpixels=superpixels)
    regions = _find_regions.node(image=image, settings=solve, variant=variant)
    described = _describe_regions.node(regions=regions, image=image, settings=solve)
    classes = objects = object_table = None
    if strokes or saved:
        classes = _find_classes.node(
            image=image,
            strokes=strokes,
            saved=saved,
            regions=described,
            region_settings=solve,
            settings=spec.painting,
        )
    if classes and spec.counting.objects is not None:
        objects = _find_objects.node(classes=classes, settings=spec.counting)
        object_table = _measure_objects.node(image=image, objects=objects)
    if classes:  # first, so that bad strokes are refused before the solve
        result = _combine.node(classes=classes, regions=regions, cut=spec.cut)
    else:
        result = _combine.node(regions=regions, classes=None, cut=spec.cut)
    return SegmentPlan(
        image=image,
        strokes=strokes,
        regions=regions,
        described_regions=described,
        classes=classes,
        objects=objects,
        result=result,
        region_table=_measure_regions.node(image=image, result=result),
        object_table=object_table,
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
        Painted on another image: a result's `classes`, or from `load_classes`.
    **settings
        `features`, `graph`, `method`, `classify`, `metric`, and the advanced settings that
        ``kernelscope segment --help`` lists, with underscores: `colour_width` and so on.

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
    from kernelscope.segmentation.classes.labelling import checked_strokes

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
    planned = plan(
        given(image),
        spec,
        strokes=None if strokes is None else given(checked_strokes(strokes, image)),
        saved=given(classes) if classes else None,
    )
    return Evaluator()(planned.result)
