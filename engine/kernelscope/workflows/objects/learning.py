"""An object model: learned from corrected images and from masks, or loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernelscope.core.notices import InputError, Notice
from kernelscope.data.image import Image
from kernelscope.data.volume import Volume
from kernelscope.io import packing
from kernelscope.measurement.settings import MeasureSettings
from kernelscope.segmentation.objects.settings import (
    CorrectionSettings,
    LearningSettings,
)
from kernelscope.workflows.images import WHOLE_FIRST_PAGE, ImageReading
from kernelscope.workflows.objects.examples import read_examples
from kernelscope.workflows.objects.spec import Labels
from kernelscope.workflows.steps import Codec, Input, Node, Source, step

if TYPE_CHECKING:
    from kernelscope.io.annotations.masks import Pairing
    from kernelscope.segmentation.objects.model import ObjectModel

_AS_STATED = MeasureSettings()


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

    image: Input[Image] | Input[Volume]
    seen: Input[Labels]
    corrections: CorrectionSettings


@step("object model", codec=Codec(_pack_model, _unpack_model), asked=True, shared=True)
def _train(
    *,
    images: list[Image | Volume],
    seen: list[Labels],
    corrections: Sequence[CorrectionSettings],
    image_files: list[Source],
    mask_files: list[Source],
    pairing_notices: Sequence[Notice],
    reading: ImageReading,
    measuring: MeasureSettings,
    flat: bool,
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
        read, of_pair = read_examples(image_file.path, mask_file.path, reading, measuring, flat)
        found += read
        notices += of_pair
    examples = [example for example in found if example]
    if not examples:
        causes = [notice.text for notice in notices if notice.level != "info"]
        advice = "Correct or check a part of an image, or give images with their masks."
        text = " ".join(["There is no example to learn from.", *(causes[:5] or [advice])])
        raise InputError("no-examples", text)
    model = ObjectModel(features=learning.features, random_state=learning.seed)
    model.fit_examples(examples)
    names = dict.fromkeys(example.name for example in examples)
    return Trained(model, tuple(notices), examples=tuple(names))


def model_from(
    lessons: Sequence[Lesson],
    pairings: Sequence[Pairing],
    learning: LearningSettings,
    reading: ImageReading = WHOLE_FIRST_PAGE,
    *,
    measuring: MeasureSettings = _AS_STATED,
    flat: bool = False,
) -> Node[Trained]:
    """`pairings` are from `pair_masks`, one for each folder.

    `reading`, the spacing of `measuring`, and `flat` are for their images.
    """
    spacing = MeasureSettings(pixel_size=measuring.pixel_size, z_step=measuring.z_step)
    pairs = [pair for pairing in pairings for pair in pairing.pairs]
    return _train.node(
        images=[lesson.image for lesson in lessons],
        seen=[lesson.seen for lesson in lessons],
        corrections=tuple(lesson.corrections for lesson in lessons),
        image_files=[Source(image) for image, _ in pairs],
        mask_files=[Source(mask) for _, mask in pairs],
        pairing_notices=tuple(notice for pairing in pairings for notice in pairing.notices),
        reading=reading if pairs else WHOLE_FIRST_PAGE,
        measuring=spacing if pairs else _AS_STATED,
        flat=flat and bool(pairs),
        learning=learning,
    )


@step("saved object model", shared=True)
def load_model(source: Source) -> Trained:
    from kernelscope.io.models.objects import load_model

    return Trained(load_model(source.path))
