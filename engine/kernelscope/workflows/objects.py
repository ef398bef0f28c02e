"""Finding, correcting and measuring the objects of an image, and learning them from examples.

    image -> detection -> corrected labels -> analysis

A correction changes only the nodes after the detection.

Corrections belong to one image. `plan` takes them from `ObjectsSpec.corrections`, so that spec is
one image's. A batch and a command take a `BatchSpec`, which `for_batch` makes: there each image's
corrections are a `CorrectedImage`, with its file's path and digest, and reach no other image. For
a copied command, `command_line.flags(COMMAND, for_batch(...), folder)` puts them in `--settings`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelscope.core.notices import InputError, Notice
from kernelscope.core.setting_kinds import Records
from kernelscope.core.settings import OWN_CONTROL, Settings, setting
from kernelscope.data.image import Image, as_image
from kernelscope.data.objects import Area, Correction, Example
from kernelscope.io import packing
from kernelscope.measurement.settings import FilterSettings, GrowthSettings, MeasureSettings
from kernelscope.segmentation.objects.detection import Detection
from kernelscope.segmentation.objects.settings import (
    CorrectionSettings,
    FindingSettings,
    LearningSettings,
)
from kernelscope.workflows import objects_boxes
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading
from kernelscope.workflows.objects_boxes import ImageBoxes
from kernelscope.workflows.objects_corrections import CorrectedImage
from kernelscope.workflows.steps import Codec, Evaluator, Input, Node, Source, given, step

if TYPE_CHECKING:
    import pandas as pd

    from kernelscope.io.annotations.masks import Mask, Pairing
    from kernelscope.measurement.analysis import Analysis
    from kernelscope.segmentation.objects.model import ObjectModel

COMMAND = "objects"
Labels = NDArray[np.int32]


class ObjectsSpec(Settings):
    reading: ImageReading = ImageReading()
    finding: FindingSettings = FindingSettings()
    learning: LearningSettings = LearningSettings()
    corrections: CorrectionSettings = CorrectionSettings()
    measuring: MeasureSettings = MeasureSettings()
    filters: FilterSettings = FilterSettings()
    growth: GrowthSettings = GrowthSettings()


class BatchSpec(Settings):
    shared: ObjectsSpec = ObjectsSpec()  # its corrections name no image, and are never applied
    corrected_images: tuple[CorrectedImage, ...] = setting(
        (),
        Records(
            "images with their corrections, as Copy Command Line writes them",
            load=CorrectedImage.from_json,
            dump=CorrectedImage.to_json,
        ),
        title="Corrected images",
        help="The corrections of each image.",
        group=OWN_CONTROL,
    )


def for_batch(spec: ObjectsSpec, corrected: Iterable[CorrectedImage]) -> BatchSpec:
    """`corrected` may list every open image: those without a correction are dropped."""
    return BatchSpec(
        shared=replace(spec, corrections=CorrectionSettings()),
        corrected_images=tuple(each for each in corrected if each.corrections.corrections),
    )


# The model


class Trained(NamedTuple):
    model: ObjectModel
    notices: tuple[Notice, ...] = ()
    examples: tuple[str, ...] = ()  # the names of the images that it learned from, if known


def _pack_model(trained: Trained) -> bytes:
    from kernelscope.io.models.objects import save_model

    facts = {"notices": trained.notices, "examples": trained.examples}
    return packing.pack(facts, model=packing.model_as_array(save_model, trained.model))


def _unpack_model(packed: bytes) -> Trained:
    from kernelscope.io.models.objects import load_model

    facts, arrays = packing.unpack(packed)
    model = packing.model_from_array(load_model, arrays["model"])
    return Trained(model, notices=facts["notices"], examples=tuple(facts["examples"]))


class Lesson(NamedTuple):
    """A corrected image to learn from.

    `seen` are the corrected labels that the user saw. Give a held result, such as
    `store.held(plan.corrected)`, and never a node that depends on the model being trained.
    """

    image: Input[Image]
    seen: Input[Labels]
    corrections: CorrectionSettings


def _mask_of(image: Image, path: Path) -> Mask:
    """The same page of a stack of masks. A mask of one page serves every page of its image."""
    from kernelscope.io.annotations.masks import read_mask

    shape = (image.height, image.width)
    name = image.path.name if image.path else ""
    try:
        return read_mask(path, shape, image_name=name, page=image.page)
    except InputError as error:
        if error.notice.code != "no-such-page":
            raise
        mask = read_mask(path, shape, image_name=name)
        if any(notice.code == "mask-pages" for notice in mask.notices):
            raise
        return mask


def _read_example(
    image_path: Path, mask_path: Path, reading: ImageReading
) -> tuple[Example | None, list[Notice]]:
    """A pair that cannot be used is named and left out, so that the others still teach."""
    from kernelscope.io.images.reading import read_image

    notices = []
    try:
        image = read_image(image_path, channels=reading.channels)
        if image.pages > 1:
            image = read_image(image_path, page=reading.page, channels=reading.channels)
            text = f"The example {image_path.name} is page {image.page} of {image.pages}."
            notices.append(Notice("warning", "one-page", text))
        mask = _mask_of(image, mask_path)
    except InputError as error:
        text = f"{error} The example {image_path.name} was left out."
        return None, [error.notice._replace(text=text)]
    notices += mask.notices
    if not mask.labels.any():  # more often a failed export than an empty field
        return None, notices
    return Example(image, mask.labels, known=mask.known, name=image_path.name), notices


@step("object model", codec=Codec(_pack_model, _unpack_model), asked=True, shared=True)
def _train(
    *,
    images: list[Image],
    seen: list[Labels],
    corrections: Sequence[CorrectionSettings],
    image_files: list[Source],
    mask_files: list[Source],
    pairing_notices: Sequence[Notice],
    reading: ImageReading,
    learning: LearningSettings,
) -> Trained:
    from kernelscope.segmentation.objects.corrections import example_of
    from kernelscope.segmentation.objects.model import ObjectModel

    notices = list(pairing_notices)
    found = [
        example_of(image, labels, settings, name=image.path.name if image.path else "")
        for image, labels, settings in zip(images, seen, corrections, strict=True)
    ]
    for image_file, mask_file in zip(image_files, mask_files, strict=True):
        example, of_pair = _read_example(image_file.path, mask_file.path, reading)
        found.append(example)
        notices += of_pair
    examples = [example for example in found if example]
    if not examples:
        causes = [notice.text for notice in notices if notice.level != "info"]
        advice = "Correct or check a part of an image, or give images with their masks."
        text = " ".join(["There is no example to learn from.", *(causes[:5] or [advice])])
        raise InputError("no-examples", text)
    model = ObjectModel(features=learning.features, random_state=learning.seed)
    model.fit_examples(examples)
    return Trained(model, tuple(notices), examples=tuple(example.name for example in examples))


def model_from(
    lessons: Sequence[Lesson],
    pairings: Sequence[Pairing],
    learning: LearningSettings,
    reading: ImageReading = WHOLE_FIRST_PAGE,
) -> Node[Trained]:
    """`pairings` are from `pair_masks`, one for each folder. `reading` is for their images."""
    pairs = [pair for pairing in pairings for pair in pairing.pairs]
    return _train.node(
        images=[lesson.image for lesson in lessons],
        seen=[lesson.seen for lesson in lessons],
        corrections=tuple(lesson.corrections for lesson in lessons),
        image_files=[Source(image) for image, _ in pairs],
        mask_files=[Source(mask) for _, mask in pairs],
        pairing_notices=tuple(notice for pairing in pairings for notice in pairing.notices),
        reading=reading if pairs else WHOLE_FIRST_PAGE,
        learning=learning,
    )


@step("saved object model", shared=True)
def load_model(source: Source) -> Trained:
    from kernelscope.io.models.objects import load_model

    return Trained(load_model(source.path))


# One image


def _pack_detection(found: Detection) -> bytes:
    facts = {
        "diameter": found.diameter,
        "doubt": found.doubt,
        "suggestions": found.suggestions,
        "channel": found.channel,
        "notices": found.notices,
    }
    return packing.pack(facts, labels=found.labels, doubts=found.doubts)


def _unpack_detection(packed: bytes) -> Detection:
    facts, arrays = packing.unpack(packed)
    return Detection(
        labels=arrays["labels"],
        diameter=facts["diameter"],
        doubts=arrays["doubts"],
        doubt=facts["doubt"],
        suggestions=tuple(map(Area._make, facts["suggestions"])),
        channel=facts["channel"],
        notices=facts["notices"],
    )


_DETECTION = Codec(_pack_detection, _unpack_detection)


@step("detection", codec=_DETECTION, summarise=lambda found: found.doubt)
def _detect(image: Image, trained: Trained | None, settings: FindingSettings) -> Detection:
    from kernelscope.segmentation.objects.finding import detect

    return detect(image, trained.model if trained else None, settings)


@step("detection", codec=_DETECTION, summarise=lambda found: found.doubt)
def _read_mask(image: Image, source: Source) -> Detection:
    mask = _mask_of(image, source.path)
    labels = mask.labels
    _, areas = np.unique(labels[labels > 0], return_counts=True)
    return Detection(
        labels=labels,
        diameter=2 * math.sqrt(np.median(areas) / math.pi) if len(areas) else 0.0,
        doubts=np.zeros(int(labels.max()) + 1, np.float32),
        notices=tuple(mask.notices),
    )


@step("corrected objects")
def _correct(detection: Detection, corrections: Sequence[Correction]) -> Labels:
    from kernelscope.segmentation.objects.corrections import corrected

    return corrected(detection.labels, corrections)


@step("object analysis", summarise=lambda analysis: len(analysis.table))
def _analyse(
    labels: Labels,
    image: Image,
    measuring: MeasureSettings,
    filters: FilterSettings,
    growth: GrowthSettings,
    outlined_boxes: Detection | None,
) -> Analysis:
    from kernelscope.measurement.analysis import analyse

    analysis = analyse(labels, image, measuring, filters, growth)
    if outlined_boxes is None:
        return analysis
    table = objects_boxes.with_classes(analysis.table, analysis.labels, outlined_boxes)
    return replace(analysis, table=table)


@dataclass(frozen=True)
class ObjectsPlan:
    """A field is None where the inputs do not call for it."""

    image: Input[Image]
    model: Input[Trained] | None
    mask: Path | None
    boxes: Input[ImageBoxes] | None
    detection: Node[Detection]  # projects keep it; its summary is the image's doubt
    corrected: Node[Labels]  # before the filters; may be the detection's array, so copy to edit
    analysis: Node[Analysis]  # its summary is the count
    grown: Node[Analysis] | None  # the same node, if the objects are grown


def plan(
    image: Input[Image],
    spec: ObjectsSpec,
    *,
    model: Input[Trained] | None = None,
    mask: Path | None = None,
    boxes: Input[ImageBoxes] | None = None,
) -> ObjectsPlan:
    """The objects are those of the `boxes`, the `mask` file or the `model`, or else nuclei."""
    if boxes:
        channel = spec.finding.channel
        detection = objects_boxes.outline.node(image=image, boxes=boxes, channel=channel)
    elif mask:
        detection = _read_mask.node(image=image, source=Source(mask))
    else:
        detection = _detect.node(image=image, trained=model, settings=spec.finding)
    corrected = _correct.node(detection=detection, corrections=spec.corrections.corrections)
    analysis = _analyse.node(
        labels=corrected,
        image=image,
        measuring=spec.measuring,
        filters=spec.filters,
        growth=spec.growth,
        outlined_boxes=detection if boxes else None,
    )
    return ObjectsPlan(
        image=image,
        model=model,
        mask=mask,
        boxes=boxes,
        detection=detection,
        corrected=corrected,
        analysis=analysis,
        grown=None if spec.growth.grow == "none" else analysis,
    )


def notices_of(image: Image, detection: Detection, analysis: Analysis) -> list[Notice]:
    """All that there is to say of one image's result, each once."""
    return list(dict.fromkeys([*image.notices, *detection.notices, *analysis.notices]))


# From Python


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """The objects of one image, as `find_objects` returns them.

    Attributes
    ----------
    labels : ndarray of int32, shape (height, width)
        Each pixel's object, or 0. Objects that a filter left out leave gaps in the ids.
    count : int
        How many objects there are.
    diameter : float
        Of a typical object in pixels, as given or estimated; 0 if there is none.
    notices : tuple of Notice
        What the user should know about the result.
    """

    labels: Labels = field(repr=False)
    count: int
    diameter: float
    notices: tuple[Notice, ...]
    _table: pd.DataFrame = field(repr=False)

    def measure(self) -> pd.DataFrame:
        """A row for each object, with the columns of `kernelscope.measure`."""
        return self._table.copy()


_KEYWORDS = {
    name
    for part in (FindingSettings, MeasureSettings, FilterSettings, GrowthSettings)
    for name in part.declared()
}


def find_objects(
    image: Image | ArrayLike, model: ObjectModel | None = None, **settings: float | str | None
) -> FoundObjects:
    """Outline the nuclei in an image, or the objects that a model has learned.

    Parameters
    ----------
    image : Image or array_like
        From `read_image`, or an array: (H, W) is grey, (H, W, 3) RGB, uint8 (H, W, 4) RGBA, and
        any other (H, W, C) separate channels.
    model : ObjectModel, optional
        Fitted to examples, or from `load_model`. By default the bundled network looks for nuclei.
    **settings
        `diameter` in pixels, `channel`, `pixel_size` such as ``"0.5um"``, and the filters and other
        settings that ``kernelscope objects --help`` lists, with underscores.

    Returns
    -------
    FoundObjects
        With `labels`, `count`, `diameter`, `notices` and `measure()`.

    Raises
    ------
    InputError
        If the image or a setting cannot be used, or the model was made for other channels.

    Examples
    --------
    >>> import kernelscope as ks, numpy as np
    >>> y, x = np.mgrid[:80, :120]
    >>> discs = np.hypot(x % 40 - 20, y % 40 - 20) < 10
    >>> image = np.random.default_rng(0).normal(20 + 100 * discs, 5)
    >>> found = ks.find_objects(image)
    >>> found.count, found.labels.shape
    (6, (80, 120))
    >>> len(found.measure())
    6
    """
    if unknown := settings.keys() - _KEYWORDS:
        raise TypeError(f"find_objects() got an unexpected keyword argument '{min(unknown)}'")
    spec = ObjectsSpec().with_values(settings)
    image = as_image(image)
    planned = plan(given(image), spec, model=None if model is None else given(_checked(model)))
    get = Evaluator()
    detection = get(planned.detection)
    analysis = get(planned.analysis)
    return FoundObjects(
        labels=np.asarray(analysis.labels, np.int32),
        count=len(analysis.table),
        diameter=detection.diameter,
        notices=tuple(notices_of(image, detection, analysis)),
        _table=analysis.table,
    )


def _checked(model: object) -> Trained:
    from kernelscope.segmentation.objects.model import ObjectModel

    if not isinstance(model, ObjectModel):
        kind = type(model).__name__
        text = f"model must be an ObjectModel, not a {kind}. For a file, use load_model."
        raise InputError("not-a-model", text)
    return Trained(model)
